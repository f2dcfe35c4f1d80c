package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer/store/redisstore"
	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/store"
	"github.com/weir-dev/weir/internal/store/storetest"
	"github.com/weir-dev/weir/internal/testenv"
)

// calls is how often Redis has run a command.
func calls(t *testing.T, r *testenv.Redis, command string) int {
	match := regexp.MustCompile(`cmdstat_` + command + `:calls=(\d+)`).FindStringSubmatch(r.Client.Info(t.Context(), "commandstats").Val())
	if match == nil {
		return 0
	}
	n, _ := strconv.Atoi(match[1])
	return n
}

func TestIncrexAndTheScriptShareACounter(t *testing.T) {
	for flavor, wantIncrex := range map[testenv.Flavor]int{testenv.Redis8: 5, testenv.Redis7: 0} {
		r := flavor.Start(t)
		c := storetest.NewCounter(t, open(t, redisstore.Options{URL: r.URL}), algorithm.ClockWindow, 14, storetest.Hour)
		var used []int64
		for i := range 10 {
			c.FailsOpen = i%2 == 0
			used = append(used, c.Do(store.Take, 0, int64(1+i%3)).Used)
			if ttl := r.Client.PTTL(t.Context(), c.Charge(0, 1).Key).Val(); ttl <= 0 || ttl > time.Hour+2*time.Second {
				t.Errorf("%s: step %d left the key %v to live", flavor, i, ttl)
			}
		}
		if got := fmt.Sprint(used, calls(t, r, "increx")); got != fmt.Sprint("[1 3 6 7 9 12 13 13 13 14] ", wantIncrex) {
			t.Errorf("%s: usage and INCREX calls = %s", flavor, got)
		}
	}
}

func TestABatchReadsAndWritesAKeyOnce(t *testing.T) {
	r := testenv.StartRedis(t)
	s := open(t, redisstore.Options{URL: r.URL})
	c := storetest.NewCounter(t, s, algorithm.TokenBucket, 1000, storetest.Hour)
	txns := make([]store.Txn, 1000)
	for i := range txns {
		txns[i] = store.Txn{Now: storetest.Epoch, Charges: []store.Charge{c.Charge(0, 1)}}
	}
	// While Redis is paused, all but the first few queue up.
	testenv.Must(t, r.Client.ClientPause(t.Context(), 200*time.Millisecond).Err())
	s.Apply(t.Context(), txns)
	c.Admits(0, 0)
	if sets := calls(t, r, "set"); sets == 0 || sets > 100 || calls(t, r, "mget") != sets+1 {
		t.Errorf("1,000 charges took %d SETs and %d MGETs", sets, calls(t, r, "mget"))
	}
}

func TestOneIncrexServesABusyCounter(t *testing.T) {
	r := testenv.StartRedis(t)
	s := open(t, redisstore.Options{URL: r.URL})
	c := storetest.NewCounter(t, s, algorithm.ClockWindow, 1401, storetest.Hour)
	txns := make([]store.Txn, 1000)
	for i := range txns {
		txns[i] = store.Txn{Now: storetest.Epoch, Charges: []store.Charge{c.Charge(0, 2)}, FailsOpen: true}
	}
	testenv.Must(t, r.Client.ClientPause(t.Context(), 200*time.Millisecond).Err())
	s.Apply(t.Context(), txns)

	// Each admitted charge sees a usage of its own.
	seen := map[int64]bool{}
	for _, txn := range txns {
		testenv.Must(t, txn.Err)
		if used := txn.Charges[0].Used; !txn.Denied() {
			if seen[used] || used < 2 || used > 1400 {
				t.Fatalf("a charge saw the usage %d", used)
			}
			seen[used] = true
		}
	}
	if n := calls(t, r, "increx"); len(seen) != 700 || n == 0 || n > 100 {
		t.Errorf("admitted %d with %d INCREX calls, want 700 with few", len(seen), n)
	}
	c.Admits(0, 1)
}

// countingConn counts the writes to a connection.
type countingConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countingConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

func TestAScriptIsSentOnceOverTheWrappedConnection(t *testing.T) {
	var writes atomic.Int64
	wrap := func(conn net.Conn) net.Conn { return countingConn{conn, &writes} }
	r := testenv.StartRedis(t)
	s := open(t, redisstore.Options{URL: r.URL, WrapConn: wrap})
	before := writes.Load()
	testenv.Must(t, r.Client.ConfigResetStat(t.Context()).Err())
	for _, id := range []algorithm.ID{algorithm.TokenBucket, algorithm.SlidingLog, algorithm.TokenBucket} {
		storetest.NewCounter(t, s, id, 1, storetest.Hour).Do(store.Take, 0, 1)
	}
	if got := writes.Load() - before; got < 3 {
		t.Errorf("three calls made %d writes to the wrapped connection", got)
	}
	if evals, byHash := calls(t, r, "eval"), calls(t, r, "evalsha"); evals != 2 || byHash != 1 {
		t.Errorf("three calls to two scripts took %d EVALs and %d EVALSHAs, want 2 and 1", evals, byHash)
	}
}

func TestTwoIdentitiesOfATransactionReplaceACorruptBlockOnce(t *testing.T) {
	r := testenv.StartRedis(t)
	c := storetest.NewCounter(t, open(t, redisstore.Options{URL: r.URL}), algorithm.BloomFilter, 1, storetest.Hour)
	first, second := c.Charge(0, 1), c.Charge(0, 1)
	first.Bits, second.Bits = []uint16{1}, []uint16{2}
	testenv.Must(t, r.Client.HSet(t.Context(), first.Key, "field", 1).Err())
	c.Run(store.Take, 0, first, second)
	if again := c.Run(store.Take, 0, first, second); !again[0].Exceeded || !again[1].Exceeded {
		t.Errorf("the filter forgot an identity: %+v", again)
	}
}

func TestAFlushedScriptIsNoFailure(t *testing.T) {
	r := testenv.StartRedis(t)
	c := storetest.NewCounter(t, open(t, redisstore.Options{URL: r.URL}), algorithm.TokenBucket, 3, storetest.Hour)
	c.Do(store.Take, 0, 2)
	testenv.Must(t, r.Client.ScriptFlush(t.Context()).Err())
	c.Admits(0, 1)
}

func TestACorruptValueIsReplaced(t *testing.T) {
	r := testenv.StartRedis(t)
	s := open(t, redisstore.Options{URL: r.URL})
	for id, name := range storetest.Algorithms {
		for _, garbage := range [][]string{{"hset", "field", "1"}, {"rpush", "inf"}, {"set", "nan"}, {"set", strings.Repeat("\xff", 24)}, {"set", "1.5"}} {
			if id == algorithm.BloomFilter && garbage[0] == "set" {
				continue // Any string is a bitmap.
			}
			c := storetest.NewCounter(t, s, id, 1, storetest.Hour)
			c.FailsOpen = true
			charge := c.Charge(0, 1)
			charge.Bits = []uint16{7}
			args := []any{garbage[0], charge.Key}
			for _, arg := range garbage[1:] {
				args = append(args, arg)
			}
			testenv.Must(t, r.Client.Do(t.Context(), args...).Err())
			second := charge
			second.Members = c.Charge(0, 1).Members
			if c.Run(store.Take, 0, charge)[0].Exceeded || !c.Run(store.Take, 0, second)[0].Exceeded || r.Client.PTTL(t.Context(), charge.Key).Val() <= 0 {
				t.Errorf("%s over %q: want one admitted, one denied, and an expiry", name, garbage)
			}
		}
	}
}

func TestAForbiddenKeyFailsOnlyItsOwnTransaction(t *testing.T) {
	s := open(t, secureOptions(testenv.StartSecureRedis(t, "~weir:test:*", "+@all")))
	c := storetest.NewCounter(t, s, algorithm.TokenBucket, 100, storetest.Hour)
	txns := make([]store.Txn, 20)
	for i := range txns {
		txns[i] = store.Txn{Now: storetest.Epoch, Charges: []store.Charge{c.Charge(0, 1)}}
	}
	txns[10].Charges[0].Key = "weir:other:{a}"
	s.Apply(t.Context(), txns)
	for i, txn := range txns {
		if (txn.Err != nil) != (i == 10) {
			t.Errorf("transaction %d: %v", i, txn.Err)
		}
	}
	c.Admits(0, 81)
}

func TestItWorksWithoutTimeOrIncrex(t *testing.T) {
	s := open(t, secureOptions(testenv.StartSecureRedis(t, "~weir:*", "+@all", "-time", "-increx")))
	c := storetest.NewCounter(t, s, algorithm.ClockWindow, 3, storetest.Hour)
	c.FailsOpen = true
	c.Admits(0, 3)
}

func TestOnAFullRedisSpentCountersStillDeny(t *testing.T) {
	r := testenv.StartRedis(t)
	s := open(t, redisstore.Options{URL: r.URL})
	for algorithm, name := range storetest.Algorithms {
		testenv.Must(t, r.Client.ConfigSet(t.Context(), "maxmemory", "0").Err())
		c := storetest.NewCounter(t, s, algorithm, 1, storetest.Hour)
		c.FailsOpen = true
		spent, fresh := c.Charge(0, 1), c.Beside(algorithm, 1, storetest.Hour).Charge(0, 1)
		spent.Bits, fresh.Bits = []uint16{7}, []uint16{7}
		c.Run(store.Take, 0, spent)
		spent.Members = fresh.Members
		testenv.Must(t, r.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
		if err := c.Try(store.Take, 0, fresh).Err; !c.Run(store.Take, 0, spent)[0].Exceeded || !errors.Is(err, store.ErrFull) {
			t.Errorf("%s: want the spent counter to deny, and ErrFull for the fresh one, which got %v", name, err)
		}
	}
}

func TestNoKeyOutlivesItsWindow(t *testing.T) {
	r := testenv.StartRedis(t)
	s := open(t, redisstore.Options{URL: r.URL})
	var wg sync.WaitGroup
	for algorithm := range storetest.Algorithms {
		wg.Go(func() {
			txns := make([]store.Txn, 1500)
			for i := range txns {
				charge := storetest.NewCounter(t, s, algorithm, 5, chrono.Second).Charge(0, 1)
				charge.Bits = []uint16{7}
				txns[i] = store.Txn{Now: storetest.Epoch, Charges: []store.Charge{charge}, FailsOpen: i%2 == 0}
			}
			// All at once, they could overflow the store's queue, and leave too few keys.
			for part := range slices.Chunk(txns, 250) {
				s.Apply(t.Context(), part)
			}
		})
	}
	wg.Wait()
	testenv.Eventually(t, func() error {
		stats := r.Client.InfoMap(t.Context(), "stats").Item("Stats", "expired_keys")
		if expired, _ := strconv.Atoi(stats); expired < 8000 || r.Client.DBSize(t.Context()).Val() > 0 {
			return fmt.Errorf("%d keys have expired, and %d remain", expired, r.Client.DBSize(t.Context()).Val())
		}
		return nil
	})
}

func TestBadOptionsNameTheirCause(t *testing.T) {
	for want, options := range map[string]redisstore.Options{
		"want a URL":       {URL: "redis://user:s3cret@host:port"},
		"rediss://":        {URL: "redis://127.0.0.1:1", CAFile: "ca.pem"},
		"master_name":      {URL: "redis://127.0.0.1:1", Mode: redisstore.Sentinel},
		"unknown mode":     {URL: "redis://127.0.0.1:1", Mode: "ring"},
		"no-such-file":     {URL: "redis://127.0.0.1:1", PasswordFile: "no-such-file"},
		"no PEM":           {URL: "rediss://127.0.0.1:1", CAFile: testenv.WriteFile(t, "ca", "text")},
		"must be positive": {URL: "redis://127.0.0.1:1", Timeout: -1},
	} {
		if _, err := redisstore.Open(options); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want an error with %q and no password", err, want)
		}
	}
}

// Silence for less than the store's timeout is no proof of an outage.
func TestEachCallEndsAtItsOwnDeadline(t *testing.T) {
	r := testenv.StartRedis(t)
	s := open(t, redisstore.Options{URL: r.URL})
	testenv.Must(t, r.Client.ClientPause(t.Context(), testenv.Patience).Err())
	var wg sync.WaitGroup
	for _, patience := range []time.Duration{300 * time.Millisecond, 5 * time.Millisecond, 80 * time.Millisecond} {
		txns := []store.Txn{{Now: storetest.Epoch, Charges: []store.Charge{storetest.NewCounter(t, s, algorithm.TokenBucket, 1, storetest.Hour).Charge(0, 1)}}}
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			if s.Apply(ctx, txns); !errors.Is(txns[0].Err, store.ErrOverloaded) {
				t.Errorf("with %v: got %v, want ErrOverloaded", patience, txns[0].Err)
			}
		})
	}
	wg.Wait()
}

func TestLargeSetsGiveRedisLittleToDoAtOnce(t *testing.T) {
	r := testenv.StartRedis(t)
	s := open(t, redisstore.Options{URL: r.URL})
	expiries := map[time.Duration]bool{}
	for range 20 {
		c := storetest.NewCounter(t, s, algorithm.Concurrency, 1000, storetest.Hour)
		txns := make([]store.Txn, 1000)
		for i := range txns {
			txns[i] = store.Txn{Now: storetest.Epoch, Charges: []store.Charge{c.Charge(0, 1)}}
		}
		s.Apply(t.Context(), txns)
		late := c.Do(store.Take, storetest.Hour, 1)
		if size := r.Client.ZCard(t.Context(), late.Key).Val(); late.Used != 1 || size != 1000-store.LapsedAtOnce+1 {
			t.Fatalf("once all have lapsed, %d slots count, and the set has %d", late.Used, size)
		}
		expiries[r.Client.TTL(t.Context(), late.Key).Val()] = true
	}
	if len(expiries) < 6 {
		t.Errorf("twenty sets have only these times to live: %v", expiries)
	}
}
