package enforcer_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/enforcer/store/redisstore"
	"github.com/weir-dev/weir/internal/testenv"
)

func TestBansFromSeveralEnforcersAtOnceAreAllKept(t *testing.T) {
	r := newRig(t, enforcer.Options{Store: openRedis(t, sharedRedis.URL, redisstore.Standalone)})
	var running sync.WaitGroup
	rigs := []*rig{r.apply(), r.another().apply(), r.another().apply()}
	for i, one := range rigs {
		running.Go(func() {
			for j := range 5 {
				if _, err := one.Ban(t.Context(), order{Identity: fmt.Sprintf("10.0.%d.%d", i, j), For: time.Hour}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	for _, one := range slices.Concat(rigs, rigs) {
		one.syncBans()
	}
	for _, one := range rigs {
		for n := range 15 {
			one.expect(fromAddress(fmt.Sprintf("10.0.%d.%d", n/5, n%5)), 429)
		}
	}
}

func TestEnforcersRestoreTheBansThatRedisLoses(t *testing.T) {
	server := testenv.StartRedis(t)
	const policy, secret = "p: identity: [{header: X-Key}], " + roomy, "marker-of-a-secret"
	r := newRig(t, enforcer.Options{Store: openRedis(t, server.URL, redisstore.Standalone), IdentityKey: []byte("identity key")}).apply(policy)
	newcomer := func() *rig { return r.another().apply(policy) }
	keyHolder, first, second := request{Headers: fields("X-Key", secret)}, fromAddress("192.0.2.1"), fromAddress("192.0.2.2")
	dump := func() map[string]string {
		values := map[string]string{}
		for _, key := range server.Client.Keys(t.Context(), r.options.Prefix+":*bans*").Val() {
			values[key] = server.Client.Get(t.Context(), key).Val()
			same(t, key+" expires", server.Client.PTTL(t.Context(), key).Val() > 0, true)
		}
		return values
	}
	flush := func() { testenv.Must(t, server.Client.FlushAll(t.Context()).Err()) }

	made := r.ban(order{Identity: secret})
	r.ban(order{Identity: "192.0.2.1"})
	snapshot := dump()
	same(t, "the number of keys", len(snapshot), 4)
	if stored := fmt.Sprint(snapshot, r.log); strings.Contains(stored, "192.0.2.1") || strings.Contains(fmt.Sprintf("%s %+v %q", stored, made, made.Bans[0].Value), secret) {
		t.Errorf("an identity shows in %q or %+v", stored, made)
	}

	// Redis restarts with nothing.
	flush()
	r.syncBans().expect(keyHolder, 429)
	stale := newcomer().syncBans()
	stale.expect(keyHolder, 429)

	// It fails over to a replica that missed an unban, as one enforcer did.
	r.unban(order{Identity: "192.0.2.1"})
	for key, value := range snapshot {
		testenv.Must(t, server.Client.Set(t.Context(), key, value, time.Hour).Err())
	}
	stale.syncBans()
	r.syncBans().expect(first, 200)
	stale.syncBans().expect(first, 200)

	// It restarts, and the first to write is an enforcer that has just started too.
	flush()
	early := newcomer()
	early.ban(order{Identity: "192.0.2.2"})
	for _, one := range []*rig{r.syncBans(), early.syncBans(), newcomer().syncBans()} {
		one.expect(keyHolder, 429)
		one.expect(second, 429)
		one.expect(first, 200)
	}

	// It is full, and then it is down.
	testenv.Must(t, server.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	r.ban(order{Identity: "192.0.2.1"})
	server.Kill()
	mentions(t, r.SyncBans(t.Context()), "not answering")
	same(t, "the reason", r.decide(first).Reason, enforcer.Banned)
	same(t, "the listed bans", strings.Count(r.bans(t.Context()), "Manual"), 3)
	_, err := r.Unban(t.Context(), order{Identity: "192.0.2.1"})
	mentions(t, err, "nothing was changed")
}

func TestASidecarFollowsItsNamespacesBans(t *testing.T) {
	server := testenv.StartRedis(t)
	central := newRig(t, enforcer.Options{Store: openRedis(t, server.URL, redisstore.Standalone)}).apply()
	// These are the least rights that docs/redis.md lists.
	testenv.Must(t, server.Client.ACLSetUser(t.Context(), "fenced", "on", ">pw", "~"+central.options.Prefix+":default:*", "+eval", "+evalsha", "+mget", "+set", "+del", "+expire").Err())
	fenced, err := redisstore.Open(redisstore.Options{URL: strings.Replace(server.URL, "://", "://fenced:pw@", 1), Prefix: central.options.Prefix, Timeout: 30 * time.Second})
	testenv.Must(t, err)
	t.Cleanup(func() { _ = fenced.Close() })
	sidecar := newRig(t, enforcer.Options{Store: fenced, Prefix: central.options.Prefix, Namespace: "default"}).apply()

	central.ban(order{Identity: "192.0.2.1"})
	sidecar.syncBans().expect(fromAddress("192.0.2.1"), 429)
	testenv.Must(t, server.Client.FlushAll(t.Context()).Err())
	sidecar.syncBans().expect(fromAddress("192.0.2.1"), 429)
	notes := sidecar.unban(order{Identity: "192.0.2.1"}).Notes
	sidecar.expect(fromAddress("192.0.2.1"), 200)
	same(t, "a note that the others were not told", len(notes) == 1 && strings.Contains(notes[0], "have not been told"), true)
}

func TestTheBansThatASidecarRestoresReachEveryEnforcer(t *testing.T) {
	server := testenv.StartRedis(t)
	central := newRig(t, enforcer.Options{Store: openRedis(t, server.URL, redisstore.Standalone)}).apply()
	sidecar := newRig(t, enforcer.Options{Store: central.options.Store, Prefix: central.options.Prefix, Namespace: "default"}).apply()
	central.ban(order{Identity: "192.0.2.1"})
	sidecar.syncBans()

	testenv.Must(t, server.Client.FlushAll(t.Context()).Err())
	sidecar.syncBans()
	central.another().apply().syncBans().expect(fromAddress("192.0.2.1"), 429)

	// This time an enforcer with no copy begins another list first.
	central.pass(time.Second)
	testenv.Must(t, server.Client.FlushAll(t.Context()).Err())
	early := central.another().apply()
	early.ban(order{Identity: "192.0.2.2"})
	sidecar.syncBans()
	early.syncBans().expect(fromAddress("192.0.2.1"), 429)
}

// BenchmarkBans decides a request that no ban covers, in memory.
func BenchmarkBans(b *testing.B) {
	for _, c := range []struct {
		name  string
		count int
		ban   func(i int) string
	}{
		{"none", 0, nil},
		{"one address", 1, func(int) string { return "10.0.0.1" }},
		{"most addresses", enforcer.MaxBans, func(i int) string { return fmt.Sprintf("10.0.%d.%d", i/256, i%256) }},
		{"most keys and networks of every length", enforcer.MaxBans, func(i int) string {
			if i <= 24 {
				return fmt.Sprintf("10.0.0.0/%d", 8+i)
			}
			return fmt.Sprint("key", i)
		}},
	} {
		r := newRig(b, enforcer.Options{}).apply("p: identity: [{header: X-Key}], limits: [{name: l, algorithm: FixedWindow, rate: 999999999999/h}]")
		for i := range c.count {
			r.ban(order{Identity: c.ban(i)})
		}
		req := fromAddress("192.0.2.1", "X-Key", "innocent")
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for ctx := b.Context(); b.Loop(); {
				if d := r.Decide(ctx, &req); !d.Allowed() {
					b.Fatal(d)
				}
			}
		})
	}
}
