package enforcer_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/enforcer/store/redisstore"
	"github.com/weir-dev/weir/internal/testenv"
)

// run has the enforcer answer its peers until stop is called or the test ends.
func (r *rig) run() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(stop)
	return stop
}

func (r *rig) top(q enforcer.TopQuery) *enforcer.Top {
	r.t.Helper()
	top, err := r.Top(r.t.Context(), q)
	testenv.Must(r.t, err)
	return top
}

// awaitTop asks until so many enforcers answer, since one that has just started, or is short of CPU, may miss a question.
func (r *rig) awaitTop(q enforcer.TopQuery, enforcers int, partial bool) *enforcer.Top {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		top := r.top(q)
		if top.Enforcers == enforcers && top.Partial == partial {
			return top
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("%d enforcers answer, want %d: %v", top.Enforcers, enforcers, top.Notes)
		}
	}
}

// ranked writes each row as POLICY IDENTITY REQUESTS/DENIED.
func ranked(rows []enforcer.TopRow) string {
	var list []string
	for _, row := range rows {
		list = append(list, fmt.Sprintf("%s %s %d/%d", row.Policy, row.Who, row.Requests, row.Denied))
	}
	return strings.Join(list, ", ")
}

func (r *rig) repeat(req request, times int) {
	for range times {
		r.decide(req)
	}
}

func TestTopAddsUpAllEnforcers(t *testing.T) {
	for mode, url := range map[redisstore.Mode]string{redisstore.Standalone: sharedRedis.URL, redisstore.Cluster: sharedCluster.URL} {
		t.Run(string(mode), func(t *testing.T) {
			a := newRig(t, enforcer.Options{Store: openRedis(t, url, mode), IdentityKey: []byte("key")})
			b := a.another()
			a.options.Namespace = "default"
			sidecar := a.another()
			for _, r := range []*rig{a, b, sidecar} {
				r.apply(byUser("name: l, algorithm: FixedWindow, rate: 10/h", "name: m, algorithm: TokenBucket, rate: 99/h"),
					"trial: mode: Shadow, identity: [{attribute: user}], limits: [{name: l, algorithm: FixedWindow, rate: 4/h}]").run()
				// Most of these are answered from remembered denials.
				r.repeat(asUser("alice"), 20)
				r.repeat(asUser("bob"), 2)
			}
			for _, r := range []*rig{a, sidecar} {
				top := r.awaitTop(enforcer.TopQuery{Policy: "p"}, 3, false)
				same(t, "most requests", ranked(top.MostRequests), "p alice 60/50, p bob 6/0")
				same(t, "most denied", ranked(top.MostDenied), "p alice 60/50")
			}
			top := b.awaitTop(enforcer.TopQuery{}, 3, false)
			same(t, "most denied", ranked(top.MostDenied), "trial alice 60/56, p alice 60/50, trial bob 6/2")
			same(t, "in Shadow mode", top.MostDenied[0].Shadow, true)
		})
	}
}

// cutOff is a store whose board can be made to fail.
type cutOff struct {
	*redisstore.Store
	down atomic.Bool
}

func (c *cutOff) Texts(ctx context.Context, keys ...string) ([]string, error) {
	if c.down.Load() {
		return make([]string, len(keys)), errors.New("no route to host")
	}
	return c.Store.Texts(ctx, keys...)
}

// Append has no deadline, which a busy machine could miss.
func (c *cutOff) Append(ctx context.Context, key string, text []byte, keep int, ttl time.Duration) error {
	return c.Store.Append(context.WithoutCancel(ctx), key, text, keep, ttl)
}

func TestTopSaysWhenItIsPartial(t *testing.T) {
	policy, redis := byUser("name: l, algorithm: FixedWindow, rate: 10/h"), openRedis(t, sharedRedis.URL, redisstore.Standalone)
	a := newRig(t, enforcer.Options{Store: redis}).apply(policy)
	link := &cutOff{Store: redis}
	a.options.Store = link
	stop := a.another().run()
	a.awaitTop(enforcer.TopQuery{}, 2, false)
	stop()
	same(t, "partial after one has left in good order", a.top(enforcer.TopQuery{}).Partial, false)

	b := a.another().apply(policy)
	b.run()
	a.awaitTop(enforcer.TopQuery{}, 2, false)
	link.down.Store(true)
	mentions(t, a.awaitTop(enforcer.TopQuery{}, 1, true).Notes, "1 of 2 enforcers did not answer")
	b.decide(asUser("alice"))
	own := b.awaitTop(enforcer.TopQuery{}, 1, true)
	mentions(t, own.Notes, "could not be asked through Redis: no route to host")
	same(t, "its own counts", ranked(own.MostRequests), "p alice 1/0")
}

func TestTopCoversTheLastMinutes(t *testing.T) {
	policy := byUser("name: l, algorithm: FixedWindow, rate: 100/h, counts: Cost")
	r := newRig(t, enforcer.Options{}).apply(policy)
	r.repeat(asUser("alice"), 30)
	r.pass(time.Minute)
	r.repeat(asUser("bob"), 20)
	r.decide(request{Attributes: fields("user", "dry"), DryRun: true})
	r.adjust(request{Attributes: fields("user", "adjusted"), Cost: 1})
	r.decide(request{})
	r.apply(policy).pass(15 * time.Second)

	rows := r.top(enforcer.TopQuery{}).MostRequests
	same(t, "five minutes", ranked(rows), "p alice 30/0, p bob 20/0, p (anonymous) 1/0")
	same(t, "rates", fmt.Sprint(rows[0].RequestRate, rows[1].RequestRate), "0 1")
	same(t, "the series", fmt.Sprint(rows[0].RequestSeries[22:]), "[0 30 0 0 0 0 0 0 0]")
	same(t, "a minute", ranked(r.top(enforcer.TopQuery{Since: time.Minute, Rows: 1}).MostRequests), "p bob 20/0")
	r.pass(5 * time.Minute)
	same(t, "later", ranked(r.top(enforcer.TopQuery{}).MostRequests), "")

	_, err := r.Top(t.Context(), enforcer.TopQuery{Policy: "q"})
	mentions(t, err, `no policy "q" in force; it has p`)
	_, err = r.Top(t.Context(), enforcer.TopQuery{Rows: 101})
	mentions(t, err, "from 1 to 100 rows")
}

func TestTopShowsAHeaderOnlyWhileItIsRevealed(t *testing.T) {
	const policy = "p: identity: [{header: X-Org%s}], limits: [{name: l, algorithm: FixedWindow, rate: 9/s}]"
	r, acme := newRig(t, enforcer.Options{}), request{Headers: fields("x-org", "acme")}
	first := func() enforcer.Who { return r.top(enforcer.TopQuery{}).MostRequests[0].Who }
	r.apply(fmt.Sprintf(policy, "")).decide(acme)
	same(t, "hidden", first().Value, "")
	r.apply(fmt.Sprintf(policy, ", reveal: true"))
	same(t, "revealed, but never kept", first().Value, "")
	r.pass(enforcer.TopStep)
	r.decide(acme)
	same(t, "revealed", first().Value, "acme")
	r.apply(fmt.Sprintf(policy, ""))
	same(t, "hidden again", first().Value, "")

	r.pass(time.Minute)
	same(t, "a hash whose window has ended", figures(r.usage(target{Policy: "p", Identity: first().String()})), "l 0/9+0=9")
}

func TestATenantsFloodHidesNoOthersTop(t *testing.T) {
	r, policy := newRig(t, enforcer.Options{}), byUser("name: l, algorithm: FixedWindow, rate: 2/h")
	for _, namespace := range []string{"noisy", "quiet"} {
		testenv.Must(t, r.Apply(ruleSet(t, namespace, policy)))
	}
	in := func(namespace, user string) request {
		return request{Namespace: namespace, Attributes: fields("user", user)}
	}
	r.repeat(in("quiet", "before"), 3)
	for n := range 12_000 {
		r.decide(in("noisy", fmt.Sprint(n)))
	}
	r.repeat(in("quiet", "after"), 1)
	rows := r.top(enforcer.TopQuery{Namespace: "quiet"}).MostRequests
	same(t, "the quiet tenant's top", ranked(rows), "p before 3/1, p after 1/0")
	same(t, "it has an error", slices.ContainsFunc(rows, func(row enforcer.TopRow) bool { return row.Error > 0 }), false)
}

// BenchmarkAMillionIdentities times Top and a whole listing, on three enforcers and one Redis.
func BenchmarkAMillionIdentities(b *testing.B) {
	const million, senders = 1_000_000, 240
	first := newRig(b, enforcer.Options{Store: openRedis(b, sharedRedis.URL, redisstore.Standalone), IdentityKey: []byte("key"), Sleep: sleep})
	rigs := []*rig{first, first.another(), first.another()}
	for _, r := range rigs {
		r.apply(byUser("name: l, algorithm: FixedWindow, rate: 10000/h")).run()
	}
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for n := sender; n < million; n += senders {
				rigs[n%3].decide(asUser(fmt.Sprint("user-", n)))
				// heavy-0 asks 1,000 times, heavy-1 950 times, and so on.
				if turn, heavy := n/1000, n%1000; heavy < 10 && turn >= 50*heavy {
					rigs[turn%3].decide(asUser(fmt.Sprint("heavy-", heavy)))
				}
			}
		})
	}
	sending.Wait()

	b.Run("top", func(b *testing.B) {
		var slowest time.Duration
		for b.Loop() {
			// The other enforcers go back to their slow polling.
			b.StopTimer()
			time.Sleep(1700 * time.Millisecond)
			b.StartTimer()
			began := time.Now()
			top := first.top(enforcer.TopQuery{})
			slowest = max(slowest, time.Since(began))
			same(b, "enforcers", top.Enforcers, 3)
			for n := range 10 {
				same(b, "row", top.MostRequests[n].Value, fmt.Sprint("heavy-", n))
			}
		}
		b.ReportMetric(float64(slowest.Milliseconds()), "slowest-ms")
	})
	b.Run("all", func(b *testing.B) {
		for b.Loop() {
			same(b, "rows", len(first.allUsage(enforcer.UsageQuery{Policy: "p"})), million+10)
		}
	})
}

func sleep(_ context.Context, d time.Duration) error {
	time.Sleep(d)
	return nil
}
