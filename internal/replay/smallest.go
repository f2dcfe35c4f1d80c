package replay

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/weir-dev/weir/internal/accesslog"
	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/store"
	"github.com/weir-dev/weir/internal/store/memstore"
)

// The smallest count is found by experiment, so no algorithm is restated here: a
// limit's trace is charged to a fresh memory store at one count after another.
// That rests on one fact, which holds for every algorithm: a client that is never
// denied at some count is never denied at a higher one.

// rates returns the limit's own rate and those of its overrides, each with the least that would have served.
func (t *tally) rates(ctx context.Context) ([]Rate, error) {
	rates, err := t.smallestRates(ctx)
	if errors.Is(err, errCrowded) {
		return t.writtenRates(), nil
	}
	return rates, err
}

func (t *tally) writtenRates() []Rate {
	rates := []Rate{{Rate: string(t.spec.Rate), Capacity: int64(t.spec.Capacity)}}
	for _, override := range t.spec.Overrides {
		rates = append(rates, Rate{Rate: string(override.Rate), Capacity: int64(override.Capacity)})
	}
	return rates
}

func (t *tally) smallestRates(ctx context.Context) ([]Rate, error) {
	rates, x := t.writtenRates(), t.newExperiment()
	for i := range rates {
		if t.trace == nil || t.used&(1<<i) == 0 {
			continue
		}
		rate, limit := &rates[i], &x.limits[i]
		bucket := limit.Algorithm.Traits().Bucket
		x.judged[i] = true
		var err error
		if bucket && rate.Capacity > 0 && limit.Count > 0 {
			if rate.SmallestCapacity, err = x.search(ctx, ruleset.MaxAmount, func(n int64) { limit.Capacity = n }); err != nil {
				return nil, err
			}
		}

		most := cmp.Or(limit.Algorithm.Traits().MaxCount, ruleset.MaxAmount)
		rate.SmallestCount, err = x.search(ctx, most, func(n int64) {
			if limit.Count, limit.Capacity = n, rate.Capacity; bucket && rate.Capacity == 0 {
				limit.Capacity = n
			}
		})
		if err != nil {
			return nil, err
		}
		// Overrides can share a counter, so the later ones are found with this one as it is suggested.
		if rate.NoCountSuffices = rate.SmallestCount == 0; rate.NoCountSuffices {
			*limit, x.judged[i] = x.written(i), false
		}
		if t.Traits().Slots {
			rate.SmallestCount, rate.SmallestCapacity = 0, rate.SmallestCount
		}
	}
	return rates, nil
}

// experiment runs a tally's trace under other limits.
type experiment struct {
	*tally
	// limits has one for each allowance. Those that are not judged are charged, but deny nobody.
	limits []algorithm.Limit
	judged []bool
	// shapes gives the same number to the allowances that share their counters.
	shapes  []byte
	busiest int
}

func (t *tally) newExperiment() *experiment {
	x := &experiment{tally: t, judged: make([]bool, len(t.Allowances))}
	for i := range t.Allowances {
		shape := slices.IndexFunc(t.Allowances, func(a ruleset.Allowance) bool { return a.Shape == t.Allowances[i].Shape })
		x.limits, x.shapes = append(x.limits, x.written(i)), append(x.shapes, byte(shape))
	}
	for i := range t.clients {
		if t.clients[i].requests > t.clients[x.busiest].requests {
			x.busiest = i
		}
	}
	return x
}

// outlasting is a hold that no request outlasts, which spares an experiment the renewals.
const outlasting = accesslog.MaxDuration + chrono.Second

// written is an allowance as the policy has it.
func (x *experiment) written(allowance int) algorithm.Limit {
	limit := x.Allowances[allowance].Limit
	if x.Traits().Slots {
		limit.Period = outlasting
	}
	return limit
}

// search returns the smallest n, up to most, with which nobody is denied, and leaves it set. It returns 0 if there is none.
func (x *experiment) search(ctx context.Context, most int64, set func(n int64)) (int64, error) {
	// The busiest client alone is cheap to run, and leaves few others that need more.
	suspects := make([]bool, len(x.clients))
	suspects[x.busiest] = true
	n, err := x.searchFrom(ctx, 1, most, suspects, set)
	if n == 0 || err != nil {
		return 0, err
	}
	safe := x.safeRequests()
	for i := range suspects {
		suspects[i] = i != x.busiest && x.clients[i].requests > safe
	}
	return x.searchFrom(ctx, n, most, suspects, set)
}

// safeRequests is how many requests would fit every judged limit even if they came all at once.
func (x *experiment) safeRequests() int64 {
	size, cost := int64(ruleset.MaxAmount), int64(1)
	for i := range x.limits {
		// A leaky bucket also refuses a wait that is too long, so only a run can tell.
		if x.limits[i].Algorithm.Traits().Paced {
			return 0
		}
		if x.judged[i] {
			size = min(size, x.limits[i].Size())
		}
	}
	if x.Distinct != nil {
		// A request that repeats the source adds several values.
		return 0
	}
	for i := range x.policy.Routes {
		cost = max(cost, x.policy.Routes[i].Cost)
	}
	return size / cost
}

// searchFrom climbs from low in growing steps, and then bisects.
func (x *experiment) searchFrom(ctx context.Context, low, most int64, suspects []bool, set func(n int64)) (int64, error) {
	// Everything below low denies somebody, and high denies nobody.
	high := most + 1
	for step := int64(0); low < high; step = min(2*step+1, most) {
		n := min(low+step, low+(high-low)/2)
		set(n)
		denied, err := x.run(ctx, suspects)
		if err != nil {
			return 0, err
		}
		if slices.Contains(denied, true) {
			low, suspects = n+1, denied
		} else {
			high = n
		}
	}
	if high > most {
		return 0, nil
	}
	set(high)
	return high, nil
}

// run charges the suspects' records to an empty store, and returns those whom it denies.
func (x *experiment) run(ctx context.Context, suspects []bool) ([]bool, error) {
	if ctx.Err() != nil {
		return nil, errInterrupted
	}
	denied, chosen, left := make([]bool, len(suspects)), slices.Clone(suspects), 0
	for _, suspect := range suspects {
		if suspect {
			left++
		}
	}
	if left == 0 {
		return denied, nil
	}

	counters := memstore.New(math.MaxInt64)
	txns := []store.Txn{{Charges: make([]store.Charge, 1)}}
	txn, charge := &txns[0], &txns[0].Charges[0]
	var key []byte
	var open openCharges
	err := x.trace.each(chosen, func(r *record) bool {
		var start chrono.Micros
		start, charge.End = x.Allowances[r.allowance].Window(r.time)
		key = append(binary.AppendUvarint(binary.AppendUvarint(key[:0], uint64(r.client)), uint64(start)), x.shapes[r.allowance])
		if x.PerRoute {
			key = append(key, byte(r.route))
		}
		if charge.Key != string(key) {
			charge.Key = string(key)
		}
		charge.Limit, charge.Cost = x.limits[r.allowance], x.policy.Routes[r.route].Cost
		if charge.Algorithm.Traits().Billed {
			// A log has no customer's day.
			charge.End, charge.Capacity = x.Allowances[r.allowance].Month(r.time, 1)
		}
		if x.trace.extended {
			open.settleDue(ctx, counters, r.time)
			open.extend(charge, r)
		}
		if txn.Now, txn.Op = r.time, store.Adjust; x.judged[r.allowance] {
			txn.Op = store.Take
		}
		if counters.Apply(ctx, txns); txn.Denied() {
			denied[r.client], chosen[r.client] = true, false
			left--
		} else if r.givenBack {
			open.add(r.time+r.duration, *charge)
		}
		return left > 0 && open.Len() <= maxOpenCharges
	})
	if open.Len() > maxOpenCharges {
		return nil, errCrowded
	}
	return denied, err
}

// maxOpenCharges bounds an experiment's memory. A limit with more requests in flight gets no smallest count.
const maxOpenCharges = 2 * algorithm.MaxSlots

var errCrowded = errors.New("too many requests are in flight")

// openCharges are those that an experiment has yet to give back.
type openCharges struct {
	agenda[store.Charge]
	serial uint64
}

// extend gives a charge its members, and a record in the store if it is to be given back.
func (o *openCharges) extend(charge *store.Charge, r *record) {
	traits := charge.Algorithm.Traits()
	charge.Members, charge.Record = r.members, nil
	if traits.Set {
		charge.Cost = 1
	}
	if !r.givenBack {
		return
	}
	o.serial++
	holder := string(binary.LittleEndian.AppendUint64(nil, o.serial))
	charge.Record = &store.Record{Key: charge.Key + holder, Hold: outlasting}
	if traits.Slots {
		charge.Members = holder
	}
}

func (o *openCharges) settleDue(ctx context.Context, counters *memstore.Store, now chrono.Micros) {
	for o.hasDue(now) {
		end, charge := o.next()
		charge.Cost, charge.Result = 0, store.Result{}
		counters.Apply(ctx, []store.Txn{{Op: store.Settle, Now: end, Charges: []store.Charge{charge}}})
	}
}
