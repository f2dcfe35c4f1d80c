package enforcer_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/store"
	"github.com/weir-dev/weir/internal/store/memstore"
	"github.com/weir-dev/weir/internal/testenv"
)

type outcome = enforcer.Outcome

const (
	perUser  = "identity: [{attribute: user}], "
	twoSlots = "limits: [{name: slots, algorithm: Concurrency, capacity: 2}]"
)

func (r *rig) settle(d *enforcer.Decision, o outcome, want enforcer.Reason) {
	r.t.Helper()
	if got := r.Settle(r.t.Context(), d.Receipt, o); got.Reason != want {
		r.t.Fatalf("settling: %+v, want %s", got, want)
	}
}

func (r *rig) renew(d *enforcer.Decision, want enforcer.Reason) {
	r.t.Helper()
	if got := r.Renew(r.t.Context(), d.Receipt); got.Reason != want {
		r.t.Fatalf("renewing: %+v, want %s", got, want)
	}
}

// used returns the usage of each of a policy's limits.
func (r *rig) used(policy, identity string) string {
	r.t.Helper()
	standing, err := r.Usage(r.t.Context(), enforcer.Target{Policy: policy, Identity: identity})
	testenv.Must(r.t, err)
	var used []string
	for _, c := range standing.Counters {
		used = append(used, fmt.Sprint(c.Used))
	}
	return strings.Join(used, " ")
}

func TestASlotIsHeldUntilItIsSettledOrLapses(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.apply("p: routes: [{cost: 5}], " + perUser + twoSlots)
		other, ann := r.another(), asUser("ann")
		first, second := r.expect(ann, 200), r.expect(ann, 200)
		denied := r.expect(ann, 429)
		same(t, "the denial", fmt.Sprint(denied.RetryAfter, denied.Receipt), "1s")
		r.expect(asUser("bob"), 200)

		// The other enforcer has no policy at all, and the first has just denied.
		other.settle(first, outcome{}, enforcer.Settled)
		r.settle(first, outcome{}, enforcer.AlreadySettled)
		r.renew(first, enforcer.ExpiredReceipt)
		third := r.expect(ann, 200)
		r.expect(ann, 429)

		r.pass(59 * time.Second)
		other.renew(second, enforcer.Renewed)
		r.pass(time.Second)
		r.expect(ann, 200, 429)
		r.renew(third, enforcer.ExpiredReceipt)
		r.settle(third, outcome{}, enforcer.ExpiredReceipt)
		r.expect(ann, 429)
		r.settle(second, outcome{}, enforcer.Settled)
		r.settle(second, outcome{}, enforcer.AlreadySettled)
		r.expect(ann, 200, 429)
	})
}

func TestSlotsOutlastAnEditAndFollowOverrides(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(_ *testing.T, r *rig) {
		r.apply("p: "+twoSlots).expect(request{}, 200, 200, 429)
		r.apply("p: limits: [{name: slots, algorithm: Concurrency, capacity: 2, maxHold: 5s, overrides: [{when: [{attribute: user}], capacity: 3}]}]")
		r.expect(asUser("ann"), 200, 429)
		r.pass(5 * time.Second)
		r.expect(request{}, 429)
		r.expect(asUser("ann"), 200, 429)
	})
}

func TestOnlyTheListedStatusesCount(t *testing.T) {
	forEveryAlgorithm(t, func(t *testing.T, r *rig, algorithm string) {
		r.apply(`p: ` + perUser + `limits: [{name: l, rate: 4/d, countStatuses: ["401", "5xx"], ` + algorithm + `}]`)
		for status, used := range map[int]string{200: "0", 403: "0", 401: "1", 503: "1", 0: "1"} {
			d := r.expect(asUser(fmt.Sprint(status)), 200)
			r.settle(d, outcome{Status: status, Cost: new(int64(3))}, enforcer.Settled)
			r.settle(d, outcome{Status: 200}, enforcer.AlreadySettled)
			same(t, fmt.Sprint("usage after ", status), r.used("p", fmt.Sprint(status)), used)
		}
	})
}

func TestParallelRequestsCannotOvershoot(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		for name, limit := range map[string]string{
			"slots":    "algorithm: Concurrency, capacity: 5",
			"failures": `algorithm: SlidingLog, rate: 5/h, countStatuses: ["401"]`,
			"budget":   "algorithm: FixedWindow, rate: 100/d, counts: Cost, reserve: 20",
			"accounts": "algorithm: FixedWindow, rate: 5/h, counts: Distinct, distinct: {attribute: user}",
		} {
			r.apply("p: limits: [{name: " + name + ", " + limit + "}]")
			var admitted atomic.Int64
			var wg sync.WaitGroup
			for i := range 50 {
				wg.Go(func() {
					if r.decide(asUser(fmt.Sprint(i))).Allowed() {
						admitted.Add(1)
					}
				})
			}
			wg.Wait()
			same(t, name, admitted.Load(), 5)
		}
	})
}

func TestEachLimitTakesItsOwnCostFromTheOutcome(t *testing.T) {
	limit := func(name, rest string) string {
		return "{name: " + name + ", algorithm: FixedWindow, rate: 1000/d, counts: Cost" + rest + "}, "
	}
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.apply("p: " + perUser + "limits: [" + limit("plain", "") + limit("reserved", ", reserve: 50") + limit("header", ", reserve: 50, costFrom: {responseHeader: X-Cost}") +
			limit("total", ", costFrom: {llmTokens: Total}") + limit("in", ", reserve: 50, costFrom: {llmTokens: Input}") + limit("out", ", reserve: 50, costFrom: {llmTokens: Output}") + "]")
		for i, c := range []struct {
			sent    int64
			outcome outcome
			want    string
		}{
			{0, outcome{Status: 500}, "0 50 50 100 50 50"},
			{9, outcome{}, "9 9 9 9 9 9"},
			{0, outcome{Cost: new(int64(7))}, "0 7 7 7 7 7"},
			{0, outcome{Cost: new(int64(0)), Tokens: &enforcer.Tokens{Input: 3, Output: 2000}, Headers: fields("x-cost", "4", "X-Cost", " 6 ")}, "0 0 6 2003 3 2000"},
		} {
			req := asUser(fmt.Sprint(i))
			req.Cost = c.sent
			d := r.expect(req, 200)
			same(t, "what the outcome must tell", fmt.Sprint(d.CountsTokens, d.CostHeaders), "true [X-Cost]")
			r.settle(d, c.outcome, enforcer.Settled)
			same(t, fmt.Sprint("usage ", i), r.used("p", fmt.Sprint(i)), c.want)
		}
		for _, nonsense := range []string{"", "-5", "+5", "1.5", "1e1", "0x1", "1,000", "NaN", "9999999999999999"} {
			r.settle(r.expect(asUser("u"+nonsense), 200), outcome{Headers: fields("X-Cost", "1", "X-Cost", nonsense)}, enforcer.Settled)
			same(t, "usage after "+nonsense, r.used("p", "u"+nonsense), "0 50 50 100 50 50")
		}
	})
}

func TestAReceiptSettlesTheWindowThatWasCharged(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.apply("p: limits: [{name: l, algorithm: FixedWindow, rate: 100/m, counts: Cost, reserve: 40}]")
		r.pass(59 * time.Second)
		keyed := request{IdempotencyKey: "k"}
		d := r.expect(request{}, 200)
		r.expect(keyed, 200)
		r.pass(time.Second)
		r.expect(request{}, 200)
		r.settle(d, outcome{Cost: new(int64(1))}, enforcer.Settled)
		r.settle(r.expect(keyed, 200), outcome{Cost: new(int64(2))}, enforcer.Settled)
		same(t, "the new window", r.used("p", ""), "40")
		r.pass(-time.Second)
		same(t, "the old window", r.used("p", ""), "3")
	})
}

func TestSettlingAfterAResetTakesNothingFromLaterRequests(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.apply(`p: limits: [{name: failures, algorithm: FixedWindow, rate: 9/d, countStatuses: ["401"]}, ` +
			`{name: values, algorithm: FixedWindow, rate: 9/d, counts: Distinct, distinct: {query: v}, countStatuses: ["401"]}]`)
		early := r.expect(request{}, 200)
		_, err := r.Reset(t.Context(), enforcer.Target{Policy: "p"})
		testenv.Must(t, err)
		r.pass(time.Second)
		r.settle(r.expect(request{}, 200), outcome{Status: 401}, enforcer.Settled)
		r.settle(early, outcome{Status: 200}, enforcer.Settled)
		r.settle(r.expect(request{}, 200), outcome{Status: 200}, enforcer.Settled)
		same(t, "usage", r.used("p", ""), "1 1")
	})
}

func TestARefusedRequestHoldsNothing(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		held := "limits: [{name: slots, algorithm: Concurrency, capacity: 9}, {name: values, algorithm: FixedWindow, rate: 9/h, counts: Distinct, distinct: {query: v}}]"
		r.apply("gate: "+perMinute(1), "p: "+perUser+held, "trial: mode: Shadow, "+perUser+held)
		req := asUser("ann")
		dry := req
		dry.DryRun = true
		same(t, "a dry run's receipt", r.expect(dry, 200).Receipt, "")
		d := r.expect(req, 200)
		req.Path = "/?v=other"
		same(t, "a denial's receipt", r.expect(req, 429).Receipt, "")
		same(t, "usage", r.used("p", "ann")+", "+r.used("trial", "ann"), "1 1, 1 1")
		r.settle(d, outcome{}, enforcer.Settled)
		same(t, "usage when settled", r.used("p", "ann")+", "+r.used("trial", "ann"), "0 1, 0 1")
	})
}

func TestARequestThatIsCanceledInItsDelayFreesItsSlot(t *testing.T) {
	r := newRig(t, enforcer.Options{Sleep: func(context.Context, time.Duration) error { return context.Canceled }})
	r.apply("p: limits: [{name: pace, algorithm: LeakyBucket, rate: 5/m}, {name: slots, algorithm: Concurrency, capacity: 2}]")
	same(t, "receipt", r.expect(request{}, 200, 503).Receipt, "")
	same(t, "usage", r.used("p", ""), "2 1")
}

func TestABadReceiptIsToldWhich(t *testing.T) {
	r := newRig(t, enforcer.Options{IdentityKey: []byte("key")}).apply("p: " + perUser + twoSlots)
	d, ctx := r.expect(asUser("a-secret-name"), 200), t.Context()
	for at := range d.Receipt {
		swap := "A"
		if d.Receipt[at] == 'A' {
			swap = "B"
		}
		if s := r.Settle(ctx, d.Receipt[:at]+swap+d.Receipt[at+1:], outcome{}); s.StatusCode()/100 != 4 || at > 6 && s.Reason != enforcer.ForgedReceipt {
			t.Fatalf("with character %d changed: %+v", at, s)
		}
		same(t, "cut short", r.Renew(ctx, d.Receipt[:at]).Reason, enforcer.ForgedReceipt)
		for _, lineBreak := range []string{"\n", "\r"} {
			same(t, "with a line break", r.Settle(ctx, d.Receipt[:at]+lineBreak+d.Receipt[at:], outcome{}).Reason, enforcer.ForgedReceipt)
		}
	}
	newRig(t, enforcer.Options{IdentityKey: []byte("other"), Prefix: r.options.Prefix}).settle(d, outcome{}, enforcer.ForeignReceipt)
	newRig(t, enforcer.Options{IdentityKey: []byte("key")}).renew(d, enforcer.ForeignReceipt)
	same(t, "another tenant", r.Tenant("other").Settle(ctx, d.Receipt, outcome{}).StatusCode(), 403)
	for _, bad := range []outcome{{Status: 99}, {Status: 100}, {Status: 600}, {Cost: new(int64(-1))}, {Tokens: &enforcer.Tokens{Input: -1}}} {
		r.settle(d, bad, enforcer.BadRequest)
	}
	same(t, "its own tenant", r.Tenant("default").Settle(ctx, d.Receipt, outcome{}).Reason, enforcer.Settled)
	same(t, "counted", r.series()["weir_settlements_total BadRequest"], 5)
}

func TestATenantCannotSettleOthersIntoDebt(t *testing.T) {
	r := newRig(t, enforcer.Options{})
	set := ruleSet(t, "default", "cluster/p: limits: [{name: l, algorithm: TokenBucket, rate: 100/m, counts: Cost, reserve: 5}]")
	set.Policies[0].SharedCounters = true
	testenv.Must(t, r.Apply(set))
	r.Tenant("default").Settle(t.Context(), r.expect(request{}, 200).Receipt, outcome{Cost: new(int64(1e12))})
	same(t, "usage", r.used("cluster/p", ""), "100")
}

func TestReceiptsThatLapseAreCounted(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.apply("p: limits: [{name: slots, algorithm: Concurrency, capacity: 9}]")
		settled, renewed := r.expect(request{}, 200), r.expect(request{}, 200)
		r.expect(request{}, 200, 200)
		r.pass(30 * time.Second)
		other := r.another()
		other.settle(settled, outcome{}, enforcer.Settled)
		other.renew(renewed, enforcer.Renewed)
		for _, want := range []float64{0, 2, 3, 3} {
			r.Sweep(t.Context())
			same(t, "lapsed", r.series()["weir_receipts_lapsed_total slots default p"], want)
			r.pass(30 * time.Second)
		}
	})
}

// flakyStore fails while it is down. If it is deaf, it does the work all the same.
type flakyStore struct {
	store.Store
	down, deaf atomic.Bool
}

func (s *flakyStore) Apply(ctx context.Context, txns []store.Txn) {
	down := s.down.Load()
	if !down || s.deaf.Load() {
		s.Store.Apply(ctx, txns)
	}
	for i := 0; down && i < len(txns); i++ {
		txns[i].Err = store.ErrUnavailable
	}
}

func TestASettlementWaitsForTheStoreAndActsOnce(t *testing.T) {
	for _, deaf := range []bool{false, true} {
		s := &flakyStore{Store: memstore.New(0)}
		r := newRig(t, enforcer.Options{Store: s}).apply("p: limits: [{name: l, algorithm: FixedWindow, rate: 100/d, counts: Cost, reserve: 40}]")
		d := r.expect(request{}, 200, 200)
		s.deaf.Store(deaf)
		s.down.Store(true)
		r.renew(d, enforcer.Unavailable)
		r.settle(d, outcome{Cost: new(int64(10))}, enforcer.Queued)
		r.settle(d, outcome{Cost: new(int64(0))}, enforcer.Queued)
		same(t, "waiting", r.series()["weir_queued_settlements"], 1)
		s.down.Store(false)
		testenv.Eventually(t, func() error {
			if r.series()["weir_queued_settlements"] > 0 {
				return errors.New("the settlement still waits")
			}
			return nil
		})
		same(t, "usage", r.used("p", ""), "50")
	}
}

func TestSlotsUnderEachFailMode(t *testing.T) {
	s := &flakyStore{Store: memstore.New(0)}
	r := newRig(t, enforcer.Options{Store: s})
	s.down.Store(true)
	same(t, "Closed's receipt", r.apply("closed: failMode: Closed, "+twoSlots).expect(request{}, 503).Receipt, "")

	d := r.apply("local: failMode: Local, "+twoSlots).expect(request{}, 200, 200)
	r.expect(request{}, 429)
	r.renew(d, enforcer.Renewed)
	r.settle(d, outcome{}, enforcer.Queued)
	d = r.expect(request{}, 200)
	r.expect(request{}, 429)
	r.another().settle(d, outcome{}, enforcer.ForeignReceipt)

	// The store takes these slots, and nobody hears of it.
	s.deaf.Store(true)
	unheard := r.apply("open: "+twoSlots).expect(request{}, 200, 200)
	unmade := r.expect(request{}, 200)
	s.down.Store(false)
	r.settle(unmade, outcome{}, enforcer.Settled)
	same(t, "slots", r.used("open", ""), "2")
	r.settle(unheard, outcome{}, enforcer.Settled)
	same(t, "slots when settled", r.used("open", ""), "1")
}
