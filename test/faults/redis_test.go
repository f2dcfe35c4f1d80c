package faults_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/testenv"
)

// sufferOutage waits until every breaker is open, and every fail mode has had to decide for a while.
func (h *history) sufferOutage() []call {
	h.t.Helper()
	h.awaitUp(0)
	h.awaitReason(enforcer.FailedOpen)
	h.awaitReason(enforcer.Unavailable)
	h.awaitMetric("weir_fail_mode_decisions_total", "Local")
	return h.await(round)
}

func TestRedisFrozen(t *testing.T) {
	t.Parallel()
	r := testenv.StartRedis(t)
	h := startFleet(t, shortTimeout, "--redis", r.URL).startLoad()
	h.during(outage, func() {
		r.Freeze()
		defer r.Thaw()
		calls := h.sufferOutage()
		// Without a breaker, all would wait but the remembered denials.
		calls = slices.DeleteFunc(calls, func(c call) bool { return c.Reason != enforcer.Unavailable })
		if !slices.ContainsFunc(calls, func(c call) bool { return c.end.Sub(c.start) < shortTimeout }) {
			t.Errorf("all %d calls waited for Redis, with the breakers open", len(calls))
		}
	})
	h.check()
}

func TestRedisKilledAndRestarted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		args []string
		may  fault
	}{
		"empty":         {nil, dataLoss},
		"with its data": {[]string{"--appendonly", "yes"}, outage},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := testenv.StartRedis(t, c.args...)
			h := startFleet(t, longTimeout, "--redis", r.URL).startLoad()
			h.during(c.may, func() {
				r.Kill()
				h.sufferOutage()
				r.Restart()
			})
			h.check()
		})
	}
}

func TestRedisDownAtStart(t *testing.T) {
	t.Parallel()
	r := testenv.StartRedis(t)
	r.Kill()
	start := time.Now()
	h := startFleet(t, longTimeout, "--redis", r.URL).startLoad()
	h.during(outage, func() {
		h.sufferOutage()
		r.Restart()
	})
	h.faults[0].start = start
	h.check()
}

// loseReplies drops one reply in five, after its command has run.
func (h *history) loseReplies(proxies ...*proxy) {
	h.t.Helper()
	h.during(outage, func() {
		for _, p := range proxies {
			p.loseEvery.Store(5)
		}
		h.await(round)
		for _, p := range proxies {
			if p.loseEvery.Store(0); p.lost.Load() == 0 {
				h.t.Error("no reply was lost")
			}
		}
	})
}

func TestRepliesLost(t *testing.T) {
	t.Parallel()
	p := startProxy(t, testenv.StartRedis(t).Addr)
	h := startFleet(t, longTimeout, "--redis", p.url).startLoad()
	h.loseReplies(p)
	h.check()
}

func TestChargesArriveLate(t *testing.T) {
	t.Parallel()
	p := startProxy(t, testenv.StartRedis(t).Addr)
	h := startFleet(t, shortTimeout, "--redis", p.url).startLoad()
	var late []call
	h.during(outage, func() {
		p.gate.Lock()
		defer p.gate.Unlock()
		start := time.Now()
		h.awaitUp(0)
		late = h.since(start)
		time.Sleep(2 * shortTimeout)
	})
	h.check()

	callsOf := map[counter]int{}
	for _, c := range h.calls {
		callsOf[c.counter]++
	}
	late = slices.DeleteFunc(late, func(c call) bool { return c.policy.increx || callsOf[c.counter] > 1 })
	charged := slices.DeleteFunc(slices.Clone(late), func(c call) bool { return h.usage(c.counter) == 0 })
	if len(late) == 0 || len(charged) > 0 {
		t.Errorf("%d of %d calls were charged long after their answers", len(charged), len(late))
	}
}

func TestScriptsFlushed(t *testing.T) {
	t.Parallel()
	r := testenv.StartRedis(t)
	h := startFleet(t, longTimeout, "--redis", r.URL).startLoad()
	for range 10 {
		testenv.Must(t, r.Client.ScriptFlush(t.Context()).Err())
		h.await(10)
	}
	h.check()
}

func TestRedisOutOfMemory(t *testing.T) {
	t.Parallel()
	r := testenv.StartRedis(t)
	h := startFleet(t, longTimeout, "--redis", r.URL).startLoad()
	var spent []counter
	for _, p := range policies {
		spent = append(spent, h.spend(p.name))
	}
	h.during(overloaded, func() {
		testenv.Must(t, r.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
		h.await(round)
		h.awaitMetric("weir_store_errors_total", "full")
		h.wantDenied(spent...)
		testenv.Must(t, r.Client.ConfigSet(t.Context(), "maxmemory", "0").Err())
	})
	h.check()
}

// spend uses up a new identity's limit, with no denial that an enforcer could remember.
func (f *fleet) spend(policy string) counter {
	f.t.Helper()
	spent := newcomer(policy)
	for range limit {
		if c := f.ask(0, spent, false); c.Reason != enforcer.WithinLimits {
			f.t.Fatalf("want room: %v", c)
		}
	}
	return spent
}

func (f *fleet) wantDenied(spent ...counter) {
	f.t.Helper()
	for _, of := range spent {
		for i := range f.enforcers {
			if c := f.ask(i, of, false); c.Reason != enforcer.OverLimit {
				f.t.Errorf("a spent counter did not deny: %v", c)
			}
		}
	}
}

func TestKeysSpoiled(t *testing.T) {
	t.Parallel()
	r := testenv.StartRedis(t)
	h := startFleet(t, longTimeout, "--redis", r.URL).startLoad()
	for _, spoil := range []string{"redis.call('HSET', key, 'a', 'b')", "redis.call('SET', key, 'garbage')"} {
		// No call may fail, so no breaker opens.
		h.during(fault{forgets: 1}, func() {
			script := "for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('DEL', key) " + spoil + " end return 0"
			testenv.Must(t, r.Client.Eval(t.Context(), script, nil).Err())
		})
		h.await(round / 2)
	}
	h.awaitMetric("weir_redis_bad_keys_total")
	h.check()
}

func TestKeysWithoutExpiry(t *testing.T) {
	t.Parallel()
	r := testenv.StartRedis(t)
	f := startFleet(t, longTimeout, "--redis", r.URL)
	var counters []counter
	for _, p := range policies {
		counters = append(counters, newcomer(p.name))
	}
	for charges := range int64(2) {
		for _, key := range r.Client.Keys(t.Context(), "weir:default:*").Val() {
			testenv.Must(t, r.Client.Persist(t.Context(), key).Err())
		}
		for _, of := range counters {
			if c := f.ask(int(charges), of, false); len(c.Limits) == 0 || c.Limits[0].Remaining != limit-1-charges {
				t.Errorf("want charge %d: %v", charges+1, c)
			}
		}
	}
	wantEveryKeyToExpire(t, r)
}

func wantEveryKeyToExpire(t *testing.T, r *testenv.Redis) {
	t.Helper()
	var keys, expiring int
	info := r.Client.InfoMap(t.Context(), "keyspace").Item("Keyspace", "db0")
	if _, err := fmt.Sscanf(info, "keys=%d,expires=%d", &keys, &expiring); err != nil || keys != expiring {
		t.Errorf("want keys that all expire, got %q", info)
	}
	t.Logf("%d of %d keys expire", expiring, keys)
}

func TestPasswordRotated(t *testing.T) {
	t.Parallel()
	r := testenv.StartSecureRedis(t, "~weir:*", "+@all")
	h := startFleet(t, longTimeout, "--redis", r.URL, "--redis-username-file", r.UsernameFile, "--redis-password-file", r.PasswordFile,
		"--redis-ca-file", r.CAFile, "--redis-cert-file", r.CertFile, "--redis-key-file", r.KeyFile).startLoad()
	// Dropping the connections is a short outage, before the refusals begin.
	h.during(outage, func() {
		testenv.Must(t, r.Client.ACLSetUser(t.Context(), r.Username, "resetpass", ">rotated").Err())
		testenv.Must(t, r.Client.ClientKillByFilter(t.Context(), "user", r.Username).Err())
		h.awaitUp(0)
		h.awaitMetric("weir_store_errors_total", "refused")
		for _, c := range h.await(round) {
			if c.Reason == enforcer.FailedOpen {
				t.Fatalf("a wrong password let a request go uncounted: %v", c)
			}
		}
		testenv.Must(t, os.WriteFile(r.PasswordFile, []byte("rotated\n"), 0o600))
	})
	h.check()
}

// A Redis that answers, but only to refuse every write, is down for a rate limiter. No request may go uncounted meanwhile.
func TestRedisRefusesWrites(t *testing.T) {
	t.Parallel()
	for name, commands := range map[string][2][]any{
		"as a replica":         {{"replicaof", "127.0.0.1", testenv.Port(testenv.FreeAddr(t))}, {"replicaof", "no", "one"}},
		"for want of replicas": {{"config", "set", "min-replicas-to-write", 1}, {"config", "set", "min-replicas-to-write", 0}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := testenv.StartRedis(t)
			h := startFleet(t, longTimeout, "--redis", r.URL).startLoad()
			h.during(overloaded, func() {
				testenv.Must(t, r.Client.Do(t.Context(), commands[0]...).Err())
				h.awaitUp(0)
				for range 5 {
					if h.await(round / 10); h.total("weir_redis_up") > 0 {
						t.Error("a breaker closed on a Redis that cannot count")
					}
				}
				testenv.Must(t, r.Client.Do(t.Context(), commands[1]...).Err())
			})
			h.check()
		})
	}
}
