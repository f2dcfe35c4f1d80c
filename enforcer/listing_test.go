package enforcer_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/enforcer/store/redisstore"
	"github.com/weir-dev/weir/internal/store"
	"github.com/weir-dev/weir/internal/testenv"
)

func (r *rig) allUsage(q enforcer.UsageQuery) (rows []enforcer.UsageRow) {
	r.t.Helper()
	for {
		page, err := r.AllUsage(r.t.Context(), q)
		testenv.Must(r.t, err)
		if len(page.Rows) > 2*store.ScanPage {
			r.t.Fatalf("a page has %d rows", len(page.Rows))
		}
		if rows, q.Cursor = append(rows, page.Rows...), page.Next; page.Next == "" {
			return rows
		}
	}
}

// listed writes each row as IDENTITY LIMIT[ROUTE] USED/LIMIT, in order.
func listed(rows []enforcer.UsageRow) string {
	var list []string
	for _, row := range rows {
		if row.Route != nil {
			row.Name += fmt.Sprint([]int{*row.Route})
		}
		list = append(list, fmt.Sprintf("%s %s %d/%d", row.Who, row.Name, row.Used, row.Limit))
	}
	slices.Sort(list)
	return strings.Join(list, ", ")
}

func TestAllUsageOfEveryAlgorithm(t *testing.T) {
	forEveryAlgorithm(t, func(t *testing.T, r *rig, algorithm string) {
		r.apply(byUser("name: l, rate: 3/h, " + algorithm))
		r.expect(asUser("gone"), 200)
		r.pass(3 * time.Hour)
		r.expect(asUser("alice"), 200, 200)
		r.expect(asUser("bob"), 200)
		same(t, "the listing", listed(r.allUsage(enforcer.UsageQuery{Policy: "p"})), "alice l 2/3, bob l 1/3")
	})
}

func TestAllUsageHasARowForEachCounter(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		policy := `p: routes: [{path: /a}, {path: /b}], identity: [{attribute: user}], limits: [
			{name: each, algorithm: FixedWindow, rate: 9/h, perRoute: true},
			{name: day, algorithm: FixedWindow, rate: 5/d, countStatuses: ["200"], overrides: [{when: [{attribute: plan}], rate: 50/d}]},
			{name: all, algorithm: TokenBucket, rate: 20/d, identity: [{shared: {}}]},
			{name: once, algorithm: BloomFilter, rate: 1/d, capacity: 100, identity: [{attribute: coupon}], whenNoIdentity: Skip}]`
		r.apply(policy, "other: identity: [{attribute: user}], limits: [{name: day, algorithm: FixedWindow, rate: 5/d}]")
		testenv.Must(t, r.Apply(ruleSet(t, "neighbor", policy)))
		for _, req := range []request{
			{Path: "/a", Attributes: fields("user", "alice")}, {Path: "/b", Attributes: fields("user", "alice", "plan", "pro")},
			{Path: "/b"}, {Namespace: "neighbor", Path: "/a", Attributes: fields("user", "bob")},
		} {
			r.expect(req, 200)
		}
		same(t, "the listing", listed(r.allUsage(enforcer.UsageQuery{Policy: "p"})),
			"(anonymous) day 1/5, (anonymous) each[1] 1/9, (shared) all 3/20, alice day 2/5, alice each[0] 1/9, alice each[1] 1/9")
		same(t, "one route", listed(r.allUsage(enforcer.UsageQuery{Policy: "p", Route: new(0)})), "alice each[0] 1/9")
		same(t, "one override", listed(r.allUsage(enforcer.UsageQuery{Policy: "p", Override: new(0)})), "(anonymous) day 1/50, alice day 2/50")

		// An enforcer that has just started knows no names.
		row := r.another().apply(policy).allUsage(enforcer.UsageQuery{Policy: "p", Route: new(0)})[0]
		same(t, "a row with no name", row.Source+" "+row.Value, "attribute:user ")
		same(t, "its hash", figures(r.usage(target{Policy: "p", Identity: row.String(), Limit: "day", Override: new(enforcer.OwnRate)})), "day 2/5+0=3")

		for want, q := range map[string]enforcer.UsageQuery{
			`no policy "q"`: {Policy: "q"}, `no limit "x"`: {Policy: "p", Limit: "x"}, "is a Bloom filter": {Policy: "p", Limit: "once"},
			"no counter has that": {Policy: "p", Route: new(2)}, "cannot go on from that cursor": {Policy: "p", Cursor: "1-9-9"},
		} {
			_, err := r.AllUsage(t.Context(), q)
			mentions(t, err, want)
		}
	})
}

func TestAllUsageFollowsEachCustomersBillingDay(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.apply(byUser("name: l, algorithm: FixedWindow, rate: 9/month, resetDayFrom: {attribute: day}"))
		r.expect(request{Attributes: fields("user", "alice", "day", "8")}, 200)
		r.expect(request{Attributes: fields("user", "bob", "day", "20")}, 200, 200)
		same(t, "on the 6th", listed(r.allUsage(enforcer.UsageQuery{Policy: "p"})), "alice l 1/9, bob l 2/9")
		r.pass(3 * 24 * time.Hour)
		same(t, "on the 9th", listed(r.allUsage(enforcer.UsageQuery{Policy: "p"})), "bob l 2/9")
	})
}

func TestAllUsageComesInPages(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		const identities, senders = 2*store.ScanPage + 100, 50
		r.apply(byUser("name: l, algorithm: FixedWindow, rate: 3/h"))
		var sending sync.WaitGroup
		for sender := range senders {
			sending.Go(func() {
				for n := sender; n < identities; n += senders {
					r.decide(asUser(fmt.Sprint(n)))
				}
			})
		}
		sending.Wait()
		used := map[enforcer.Hash]int64{}
		for _, row := range r.allUsage(enforcer.UsageQuery{Policy: "p"}) {
			used[row.Hash] = row.Used
			same(t, "used", row.Used, 1)
		}
		same(t, "identities", len(used), identities)
	})
}

func TestAllUsageHasTheNamesThatOtherEnforcersKnow(t *testing.T) {
	policy := byUser("name: l, algorithm: FixedWindow, rate: 3/h")
	a := newRig(t, enforcer.Options{Store: openRedis(t, sharedRedis.URL, redisstore.Standalone)}).apply(policy)
	b := a.another().apply(policy)
	b.run()
	b.expect(asUser("bob"), 200)
	for deadline := time.Now().Add(time.Minute); listed(a.allUsage(enforcer.UsageQuery{Policy: "p"})) != "bob l 1/3"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("bob is not named")
		}
	}
}

func TestATenantCannotListTheClientsOfOtherNamespaces(t *testing.T) {
	r, set := newRig(t, enforcer.Options{}), ruleSet(t, "default", "cluster/"+byUser("name: l, algorithm: FixedWindow, rate: 3/h"))
	set.Policies[0].SharedCounters = true
	testenv.Must(t, r.Apply(set))
	set.Namespace = "other"
	testenv.Must(t, r.Apply(set))
	r.expect(asUser("alice"), 200)
	r.expect(request{Namespace: "other", Attributes: fields("user", "bob")}, 200)

	tenant := enforcer.WithActor(t.Context(), enforcer.Actor{Name: "t", Namespace: "default"})
	_, err := r.AllUsage(tenant, enforcer.UsageQuery{Policy: "cluster/p"})
	same(t, "forbidden", errors.Is(err, enforcer.ErrForbidden), true)
	top, err := r.Top(tenant, enforcer.TopQuery{})
	testenv.Must(t, err)
	same(t, "its top", ranked(top.MostRequests), "cluster/p alice 1/0")
	same(t, "an administrator's rows", len(r.allUsage(enforcer.UsageQuery{Policy: "cluster/p"})), 2)
}
