// Package redisstore keeps counters in Redis 7.0 or later, or in Valkey:
// standalone, behind Sentinel, or as a cluster. It finds out itself whether the server
// has slots, and which commands it takes.
//
// Each Redis node has a queue of transactions. When the node is idle, a transaction
// is sent at once. Those that arrive during the round trip go together as the next
// batch, so batches grow with the load. If the round trip is long, batches overlap. A batch runs as
// one Lua script, which reads the counters, decides and writes them back atomically.
//
// A caller waits no longer than the timeout. If Redis is silent, the node's circuit
// breaker opens, and callers fail at once until a probe gets an answer. If this process
// was too busy to read the reply, the error says overload instead, so that a flood is not
// mistaken for an outage. A command is sent again only if Redis says that it did not
// run it: the store would rather lose a charge than count it twice.
//
// If Redis answers but refuses the work, the error says so, and the log says what to change.
//
// Times come from Redis's clock, so all replicas agree on when a window ends.
package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/store"
)

// Store is a store.Store on Redis, and a prometheus.Collector.
type Store struct {
	options Options
	// endpoint reaches the address in the URL, or Sentinel's primary. cluster reaches every node, and is nil with Sentinel.
	endpoint *redis.Client
	cluster  *redis.ClusterClient
	// knownLayout holds a layout, and says which of the two is in use. It changes under discovering.
	knownLayout atomic.Int32
	discovering sync.Mutex
	scanning    sync.Mutex
	// notReady is the error for every transaction until the layout and the time are known, and nil from then on.
	notReady atomic.Pointer[error]
	noIncrex atomic.Bool
	// distant means that a decision may have no time for a second round trip.
	distant atomic.Bool
	// shortestTrip is the quickest that Redis has answered, which shows its distance rather than its load.
	shortestTrip atomic.Int64
	memory       memoryWatch
	refusals     refusals
	clock        clock
	detector     stallDetector

	// primary is the endpoint's queue, and queues maps the address of a cluster's node to its own.
	primary *nodeQueue
	queues  sync.Map
	stats   stats

	ctx        context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup
}

// Open connects to Redis. It fails for bad options, but not for a Redis that is
// down: transactions fail until that answers.
func Open(options Options) (*Store, error) {
	if options.Timeout < 0 {
		return nil, errors.New("redis: the timeout must be positive")
	}
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	options.Prefix = cmp.Or(options.Prefix, "weir")
	endpoint, cluster, err := options.newClients()
	if err != nil {
		return nil, fmt.Errorf("redis: %w", err)
	}

	s := &Store{options: options, endpoint: endpoint, cluster: cluster}
	s.refusals.byKind = map[workKind]*refusal{}
	s.notReady.Store(&errNeverReached)
	s.memory.start()
	s.clock.start()
	s.detector.start(options.Timeout)
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.primary = newNodeQueue(s, endpoint, "primary", "")
	tried := make(chan struct{})
	s.goroutines.Go(s.detectStalls)
	s.goroutines.Go(func() {
		if err := s.connect(); err != nil && !isRefusal(err) && s.ctx.Err() == nil {
			s.logUnreached(err)
		}
		s.goroutines.Go(s.watchMemory)
		close(tried)
		s.follow()
	})
	select {
	case <-tried:
	case <-time.After(startWait):
		s.logUnreached(context.DeadlineExceeded)
		s.goroutines.Go(func() {
			<-tried
			if s.notReady.Load() == nil {
				options.Logger.Info("Redis is answering")
			}
		})
	}
	return s, nil
}

// logUnreached reports a first contact that failed.
func (s *Store) logUnreached(err error) {
	log := s.options.Logger
	if fix := schemeAdvice(err, s.endpoint.Options().TLSConfig != nil); fix != "" {
		log = log.With("fix", fix)
	}
	log.Error("Redis is not answering; fail modes apply until it does", "error", err)
}

// connect learns the layout and the time, without which no transaction can be sent.
func (s *Store) connect() error {
	err := s.discover()
	if err == nil {
		err = s.syncClock()
	}
	switch {
	case err == nil:
		s.adaptToDistance()
		s.notReady.Store(nil)
	case isRefusal(err):
		s.notReady.Store(new(failure(err)))
		s.logRefusal(err, "")
	default:
		s.notReady.Store(&errNeverReached)
	}
	return err
}

// follow connects if Open could not, and then keeps up with the server's clock and with what the server takes.
// It logs no errors, because the queues report them.
func (s *Store) follow() {
	for s.notReady.Load() != nil {
		if !s.sleep(probeInterval) {
			return
		}
		if s.connect() == nil {
			s.options.Logger.Info("Redis is answering")
		}
	}
	for ticks := 1; s.sleep(clockInterval); ticks++ {
		// A refusal shows at once that the server takes less than it did. Only asking shows that it takes more.
		recheck := ticks%int(recheckInterval/clockInterval) == 0
		if recheck {
			s.noIncrex.Store(false)
		}
		if s.syncClock() != nil || s.nodeDown() || recheck && s.layout() == slotted {
			_ = s.discover()
		}
		s.adaptToDistance()
	}
}

// Close ends the store's goroutines and connections. No call to Apply may be under way.
func (s *Store) Close() error {
	s.stop()
	err := s.endpoint.Close()
	if s.cluster != nil {
		err = errors.Join(err, s.cluster.Close())
	}
	s.goroutines.Wait()
	return err
}

// Now returns Redis's time, carried forward by the monotonic clock since it was last read.
// Until the first reading, it starts from this machine's wall clock instead.
func (s *Store) Now() chrono.Micros { return s.clock.now() }

// uptime is the time since Open. Deadlines use it, since it never jumps.
func (s *Store) uptime() time.Duration { return time.Since(s.clock.started) }

// Sharded reports whether Redis has slots, as far as the store has learned.
func (s *Store) Sharded() bool { return s.layout() != unsharded }

// Apply implements store.Store.
func (s *Store) Apply(ctx context.Context, txns []store.Txn) {
	s.apply(ctx, txns)
	for i := range txns {
		if txns[i].Err != nil {
			s.reroute(ctx, txns[i:])
			return
		}
	}
}

func (s *Store) apply(ctx context.Context, txns []store.Txn) {
	timeout := s.options.Timeout
	if deadline, ok := ctx.Deadline(); ok {
		// The caller needs some of its time to send its own answer.
		left := time.Until(deadline)
		timeout = min(timeout, left-min(left/8, 10*time.Millisecond))
	}

	if bytes := mostWritten(txns); bytes > 0 {
		if err := s.awaitRoom(txns, bytes, &timeout); err != nil {
			for i := range txns {
				txns[i].Err = err
			}
			return
		}
		defer s.memory.answered.Add(bytes)
	}

	var buffer [4]*job
	jobs := buffer[:0]
	for i := range txns {
		jobs = append(jobs, s.submit(&txns[i], timeout))
	}
	for i, j := range jobs {
		switch {
		case j == nil:
		case <-j.finished:
			j.collect(&txns[i])
		default:
			txns[i].Err, txns[i].Pending = j.queue.timeoutError(j, timeout == s.options.Timeout), j
		}
	}
}

// submit queues a transaction, or sets its error and returns nil.
func (s *Store) submit(txn *store.Txn, timeout time.Duration) *job {
	q, err := s.queueOf(txn)
	if err == nil {
		err = s.knownRefusal(txn)
	}
	if err != nil {
		txn.Err = err
		return nil
	}
	if timeout <= 0 && !outlivesCaller(txn.Op) {
		txn.Err = errNoTime
		return nil
	}
	now := s.uptime()
	j := newJob(txn, q, now+max(timeout, 1))
	if !outlivesCaller(txn.Op) {
		j.lastCall = now + timeout/2
	}
	if txn.Err = q.enqueue(j); txn.Err != nil {
		return nil
	}
	return j
}

func (s *Store) queueOf(txn *store.Txn) (*nodeQueue, error) {
	if err := s.notReady.Load(); err != nil {
		return nil, *err
	}
	switch l := s.layout(); {
	case l != unsharded && spansTags(txn):
		return nil, store.ErrSharded
	case l != clustered:
		return s.primary, nil
	}
	key := txn.Charges[0].Key
	addr, err := s.nodeOf(key)
	if err != nil {
		s.cluster.ReloadState(s.ctx)
		return nil, unavailable(err)
	}
	return s.queueAt(addr, key), nil
}

// primaries returns a client for each node that holds keys, by its address.
func (s *Store) primaries() (map[string]redis.Cmdable, error) {
	if s.layout() != clustered {
		return map[string]redis.Cmdable{s.primary.addr: s.endpoint}, nil
	}
	var mu sync.Mutex
	nodes := map[string]redis.Cmdable{}
	err := s.cluster.ForEachMaster(s.ctx, func(_ context.Context, node *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		nodes[node.Options().Addr] = node
		return nil
	})
	return nodes, err
}

// nodeOf returns the address of a key's node. It makes no request, since the client has loaded the cluster's map by now.
func (s *Store) nodeOf(key string) (addr string, err error) {
	node, err := s.cluster.MasterForKey(s.ctx, key)
	if err != nil {
		return "", err
	}
	return node.Options().Addr, nil
}

func (s *Store) queueAt(addr, key string) *nodeQueue {
	q, ok := s.queues.Load(addr)
	if !ok {
		q, _ = s.queues.LoadOrStore(addr, newNodeQueue(s, s.cluster, addr, key))
	}
	return q.(*nodeQueue) //nolint:forcetypeassert // The map holds nothing else.
}

// sleep pauses, and reports whether the store is still open.
func (s *Store) sleep(pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-s.ctx.Done():
		return false
	}
}
