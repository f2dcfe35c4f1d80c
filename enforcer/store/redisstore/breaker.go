package redisstore

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"
)

const (
	// failuresToOpen lets a single lost connection pass without opening the breaker.
	failuresToOpen = 2
	probeInterval  = 100 * time.Millisecond
)

func (l *lane) newBreaker() *gobreaker.TwoStepCircuitBreaker[struct{}] {
	return gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     probeInterval / 2,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= failuresToOpen },
		IsExcluded:  func(err error) bool { return errors.Is(err, errStalled) },
		OnStateChange: func(_ string, from, _ gobreaker.State) {
			if from == gobreaker.StateClosed {
				l.down.Store(true)
				l.store.goroutines.Go(l.probeUntilUp)
			}
		},
	})
}

// downError is the error of an open breaker. Redis may be back while this process is too swamped to probe it.
func (l *lane) downError() error {
	if l.failing.Load() {
		return errBreakerOpen
	}
	return errStalled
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
	case !l.store.listenedSince(j.lapsesBefore):
		return errStalled
	default:
		return errSilent
	}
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
	case timedOut(ctx, err) && !l.store.listenedSince(lapses):
		return errStalled
	default:
		return err
	}
}
