package redisstore

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"

	"github.com/weir-dev/weir/enforcer/store"
)

const (
	// maxQueue bounds the jobs that wait in one lane.
	maxQueue = 8192
	// maxBatch keeps one script call to a millisecond or so of Redis's only thread.
	maxBatch = 256
	// A further batch goes into flight only when this many jobs wait. Near by,
	// that keeps batches large; over a long round trip, it keeps Redis busy.
	overlapAt  = 64
	maxSenders = 8
	// maxTurns bounds how often a sender lets others run before it sends.
	maxTurns = 4

	// failuresToOpen lets a single lost connection pass without opening the breaker.
	failuresToOpen = 2
	probeInterval  = 100 * time.Millisecond
)

var (
	errQueueFull   = fmt.Errorf("%w: the queue for Redis is full", store.ErrOverloaded)
	errNoTime      = fmt.Errorf("%w: no time was left to wait for Redis", store.ErrOverloaded)
	errStalled     = fmt.Errorf("%w: the enforcer did not run while it waited for Redis", store.ErrOverloaded)
	errOutdated    = fmt.Errorf("%w: the clock jumped during the decision", store.ErrOverloaded)
	errSilent      = fmt.Errorf("%w: Redis did not answer in time", store.ErrUnavailable)
	errBreakerOpen = fmt.Errorf("%w: the circuit breaker is open", store.ErrUnavailable)
)

// lane carries the jobs for one node, so that a dead shard holds up no other.
type lane struct {
	store *Store
	addr  string
	// sampleKey is a key that a cluster's node served when the lane was made.
	sampleKey string

	mu    sync.Mutex
	queue []*job
	// busy counts the senders at work, and senders those that exist.
	busy, senders int
	retired       bool
	wake          chan struct{}
	waiters       []waiter
	alarm         *time.Timer
	alarmAt       time.Duration

	breaker *gobreaker.TwoStepCircuitBreaker[struct{}]
	// down spares callers the wait from the moment that the breaker opens until a probe closes it.
	down atomic.Bool
	// failing means that the last batch or probe got no answer, through no fault of this process.
	failing atomic.Bool
	answers atomic.Uint64

	// lead is how far the node's clock is ahead of the store's, at most.
	lead     atomic.Int64
	noIncrex atomic.Bool
}

func newLane(s *Store, addr, sampleKey string) *lane {
	l := &lane{store: s, addr: addr, sampleKey: sampleKey, wake: make(chan struct{}, maxSenders), alarmAt: never}
	l.alarm = time.AfterFunc(never, l.ring)
	l.breaker = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     probeInterval / 2,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= failuresToOpen },
		IsExcluded:  func(err error) bool { return errors.Is(err, errStalled) },
		OnStateChange: func(_ string, from, _ gobreaker.State) {
			if from == gobreaker.StateClosed {
				l.down.Store(true)
				s.goroutines.Go(l.probeUntilUp)
			}
		},
	})
	return l
}

func (l *lane) enqueue(j *job) error {
	if l.down.Load() {
		return l.downError()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.retired:
		return errBreakerOpen
	case len(l.queue) >= maxQueue:
		return errQueueFull
	}
	l.queue = append(l.queue, j)
	l.watch(j)
	if l.busy == 0 || len(l.queue)%overlapAt == 0 && l.busy < maxSenders {
		if l.busy++; l.busy > l.senders {
			l.senders++
			l.store.goroutines.Go(l.runSender)
		}
		l.wake <- struct{}{}
	}
	return nil
}

// downError is the error of an open breaker. Redis may be back while this process is too swamped to probe it.
func (l *lane) downError() error {
	if l.failing.Load() {
		return errBreakerOpen
	}
	return errStalled
}

func (l *lane) runSender() {
	sender := newSender(l)
	var batch []*job
	for {
		select {
		case <-l.store.ctx.Done():
			return
		case _, open := <-l.wake:
			if !open {
				return
			}
		}
		for {
			l.gather()
			if batch = l.take(batch[:0]); len(batch) == 0 {
				break
			}
			sender.send(batch)
		}
	}
}

// gather lets the decisions that are ready to run join the next batch. It never waits for one.
func (l *lane) gather() {
	for before, turn := l.queued(), 0; turn < maxTurns; turn++ {
		runtime.Gosched()
		now := l.queued()
		if now == before || now >= overlapAt {
			return
		}
		before = now
	}
}

func (l *lane) queued() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue)
}

// take moves the next batch out of the queue. If there is none for this sender, it marks the sender idle.
func (l *lane) take(batch []*job) []*job {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 || l.busy > 1 && len(l.queue) < overlapAt {
		l.busy--
		return batch
	}
	n := min(len(l.queue), maxBatch)
	batch = append(batch, l.queue[:n]...)
	l.queue = l.queue[:copy(l.queue, l.queue[n:])]
	return batch
}

// timeoutError tells an outage from overload, which must not fail open. Silence
// for less than the full timeout proves nothing, unless the last batch failed.
func (l *lane) timeoutError(j *job, waitedInFull bool) error {
	switch {
	case l.answers.Load() != j.answersBefore:
		return errNoTime
	case l.failing.Load():
		return errSilent
	case !waitedInFull:
		return errNoTime
	case !l.store.pulse.steadySince(j.lapsesBefore):
		return errStalled
	default:
		return errSilent
	}
}

// setLead takes a new measure of the node's clock. If that has jumped, the store's
// must follow before the next charge, as those of the other enforcers may have already.
func (l *lane) setLead(lead store.Micros) {
	if far(lead, store.Micros(l.lead.Load())) {
		_ = l.store.syncClock()
	}
	l.lead.Store(int64(lead))
}

// record notes whether the node answered a batch or a probe.
func (l *lane) record(done func(error), err error) {
	if errors.Is(err, errStalled) {
		l.failing.Store(false)
		done(err)
		return
	}
	if err == nil {
		l.answers.Add(1)
	} else if l.store.cluster != nil {
		// A replica may have taken over.
		l.store.cluster.ReloadState(l.store.ctx)
	}
	if l.failing.Swap(err != nil) && err != nil && !l.down.Load() {
		l.store.options.Logger.Error("Redis is not answering; fail modes apply until it does", "node", l.addr, "error", err)
	}
	done(err)
}

func (l *lane) probeUntilUp() {
	for l.store.sleep(probeInterval) {
		if l.store.cluster != nil {
			if addr, err := l.store.nodeOf(l.sampleKey); err == nil && addr != l.addr {
				l.retire()
				return
			}
		}
		done, err := l.breaker.Allow()
		if err != nil {
			continue
		}
		if err = l.probe(); err == nil {
			l.down.Store(false)
		}
		if l.record(done, err); err == nil {
			l.store.options.Logger.Info("Redis is answering again", "node", l.addr)
			return
		}
	}
}

// probe runs the script on nothing. Unlike a PING, that fails wherever a charge would.
func (l *lane) probe() error {
	ctx, cancel := context.WithTimeout(l.store.ctx, probeTimeout)
	defer cancel()
	var keys []string
	if l.sampleKey != "" {
		keys = []string{l.sampleKey}
	}
	lapses := l.store.pulse.lapses.Load()
	switch err := l.store.client.Eval(ctx, writingScript.source, keys, appendHeader(nil, arrival{}, 0, 0), "").Err(); {
	case answered(err) && !redis.IsReadOnlyError(err):
		return nil
	case timedOut(ctx, err) && !l.store.pulse.steadySince(lapses):
		return errStalled
	default:
		return err
	}
}

// retire drops the lane of a node whose keys have gone elsewhere. If it still serves others, it gets a new one.
func (l *lane) retire() {
	// A breaker that closed and opened between two probes has two goroutines to get here.
	if !l.store.lanes.CompareAndDelete(l.addr, l) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retired = true
	close(l.wake)
}
