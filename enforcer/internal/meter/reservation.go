package meter

import (
	"slices"
	"time"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/hold"
	"github.com/weir-dev/weir/internal/store"
)

// Reservation is what became of a plan's counters. The zero value is ready for Reserve, and can be used again.
type Reservation struct {
	// Enforced has the counters that decide the request, and Shadow has a group for each Shadow policy.
	Enforced Group
	Shadow   []Group
	// StoreErrors has one error for each transaction that failed.
	StoreErrors []error
	// Fallbacks lists the policies that were decided without the store.
	Fallbacks []Fallback

	now       chrono.Micros
	namespace string
	call      Call
	// op is what the plan asks of the store: Take, Adjust or Peek.
	op store.Op
	// heldIn is the namespace in which the request has a place among the held ones, if it has.
	heldIn string
	// caller has given the request a place too, unless it is nil.
	caller hold.Caller
	// checks holds those of all the groups.
	checks []Check
	batch  batch
}

// Fallback is a policy whose fail mode was applied.
type Fallback struct {
	Policy *plan.Policy
	Mode   v1alpha1.FailMode
}

// Group is counters that are charged all or nothing.
type Group struct {
	Checks []Check
	// Unavailable means that a fail mode refuses the request, or that the store failed to record an adjustment.
	Unavailable bool
	// FailedOpen means that a counter went unchecked.
	FailedOpen bool

	canceled bool
}

// Check is one counter's part in a reservation.
type Check struct {
	Planned *plan.Counter
	store.Charge
	// Overflowed means that the Charge is to a counter that several identities share, since the namespace is past its share of the store.
	Overflowed bool

	crowding store.Crowding
	// judged is false where no state of the counter can deny the request, as in an adjustment.
	judged bool
	// from is the store that gave the Result, or nil if none has.
	from store.Store
	// charged means that the cost is in that store's counter, by this request or the one that it repeats.
	charged bool
	// cached means that the Result is a remembered one.
	cached bool
	// inCache means that the cache has an entry for the counter, which a charge would outdate.
	inCache bool
	// repeatedAfter is how long ago the counter was charged, if the request is a repeat.
	repeatedAfter chrono.Micros
	// deferred marks a counter that cannot be undone, and so has only been read so far.
	deferred bool
	// err is a failure that no fail mode has dealt with yet.
	err error
	// pending is the transaction that may yet charge the counter, if the store stopped waiting for it.
	pending store.Pending
}

// fill makes an empty check that of a counter.
func (c *Check) fill(planned *plan.Counter, judged bool) {
	c.Planned, c.judged = planned, judged
	c.Key, c.Limit, c.Cost, c.End, c.Bits, c.Members = planned.Key, planned.Rate, planned.Cost, planned.End, planned.Bits, planned.Members
	if planned.BanKey != "" {
		c.Penalty, c.BanKey = planned.Limit.Penalty, planned.BanKey
	}
}

// reset gives the reservation a check for each counter that the plan wants charged.
func (r *Reservation) reset(p *plan.Plan, call Call) {
	r.Enforced, r.Shadow, r.StoreErrors, r.Fallbacks, r.checks = Group{}, r.Shadow[:0], r.StoreErrors[:0], r.Fallbacks[:0], r.checks[:0]
	r.now, r.namespace, r.call, r.op = p.Now, p.Rules.Namespace, call, store.Take
	if p.Refusal != nil {
		return
	}
	add := func(m *plan.Match) []Check {
		first := len(r.checks)
		r.checks = r.checks[:first+len(m.Counters)]
		added := r.checks[first:]
		clear(added)
		for i := range added {
			added[i].fill(&m.Counters[i], p.Purpose != plan.Adjust)
		}
		return added
	}
	// The groups are parts of r.checks, which therefore must not move as it is filled.
	r.checks = slices.Grow(r.checks, p.Size())
	for i := range p.Matches {
		if m := &p.Matches[i]; !m.Policy.Shadow {
			add(m)
		}
	}
	r.Enforced.Checks = r.checks
	for i := range p.Matches {
		if m := &p.Matches[i]; m.Policy.Shadow && m.Refusal == nil && len(m.Counters) > 0 {
			r.Shadow = append(r.Shadow, Group{Checks: add(m)})
		}
	}
}

// Groups yields Enforced, and then those of Shadow.
func (r *Reservation) Groups(yield func(*Group) bool) {
	for i := -1; i < len(r.Shadow); i++ {
		g := &r.Enforced
		if i >= 0 {
			g = &r.Shadow[i]
		}
		if !yield(g) {
			return
		}
	}
}

// Denied reports whether a counter of the group denies the request.
func (g *Group) Denied() bool {
	for i := range g.Checks {
		if g.Checks[i].Blocks() {
			return true
		}
	}
	return false
}

// Admitted reports whether the group's charges stand: no counter or fail mode has refused the request, and it was not canceled.
func (g *Group) Admitted() bool { return !g.Unavailable && !g.canceled && !g.Denied() }

// Delay is how long the group's buckets hold an admitted request.
func (g *Group) Delay() time.Duration {
	var delay chrono.Micros
	for i := range g.Checks {
		if c := &g.Checks[i]; c.charged && c.judged && c.MaxDelay > 0 {
			delay = max(delay, c.Delay()-c.repeatedAfter)
		}
	}
	return delay.Duration()
}

// Known reports whether the check has a Result. It has none if the store failed and no other was asked.
func (c *Check) Known() bool { return c.from != nil || c.cached }

// Blocks reports whether this counter denies the request.
func (c *Check) Blocks() bool { return c.judged && (c.Denies() || c.Planned.NeverFits()) }

// RetryAfter is the time until the counter would admit the request: 0 if it does, or if it never will.
func (c *Check) RetryAfter(now chrono.Micros) time.Duration {
	if !c.Blocks() || c.Planned.NeverFits() {
		return 0
	}
	return max(max(c.ReadyAt(), c.BannedUntil)-now, 1).Duration()
}

// Standing is how much of the limit remains, and the time until all of it does. Both are 0 if that is not known.
func (c *Check) Standing(now chrono.Micros) (remaining int64, reset time.Duration) {
	if !c.Known() || c.Size() == 0 {
		return 0, 0
	}
	return c.Remaining(), max(c.ResetAt()-now, 0).Duration()
}
