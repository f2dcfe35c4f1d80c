package storetest

import (
	"math/big"
	"slices"

	"pgregory.net/rapid"

	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/store"
)

// admission is a request that was let through, at the time of its arrival.
type admission struct {
	at   chrono.Micros
	cost int64
}

// keepsItsPromise checks random traffic against the algorithm's definition, which
// is stated here over the whole history, with none of the store's state.
func keepsItsPromise(t *rapid.T, s store.Store, id algorithm.ID) {
	c := NewCounter(t, s, id, rapid.Int64Range(1, 9).Draw(t, "count"), Hour)
	bucket := id.Traits().Bucket
	if bucket {
		c.Capacity = rapid.Int64Range(1, 9).Draw(t, "capacity")
		c.MaxDelay = rapid.SampledFrom([]chrono.Micros{0, 20 * Minute, algorithm.MaxLifetime}).Draw(t, "maxDelay")
	}
	var history []admission
	var now, freeAt chrono.Micros
	for range 12 {
		now += drawPause(t)
		cost := rapid.Int64Range(1, c.Size()).Draw(t, "cost")
		charge := c.Do(store.Take, now, cost)
		equal(t, "admitted", !charge.Exceeded, allows(&c.Limit, history, admission{now, cost}))

		if charge.Exceeded {
			ready := charge.ReadyAt() - Epoch
			equal(t, "allowed at ReadyAt", allows(&c.Limit, history, admission{ready, cost}), true)
			equal(t, "allowed just before ReadyAt", allows(&c.Limit, history, admission{ready - 1, cost}), false)
			continue
		}
		history = append(history, admission{now, cost})
		if charge.Delay() > c.MaxDelay {
			t.Fatalf("delay %v is over maxDelay", charge.Delay().Duration())
		}
		if id == algorithm.LeakyBucket {
			if release := now + charge.Delay(); release < freeAt {
				t.Fatalf("released at %d, before the last request had drained at %d", release, freeAt)
			}
			freeAt = now + charge.Delay() + chrono.Micros(cost)*c.Period/chrono.Micros(c.Count) - 1
		}
		if !bucket {
			left := charge.Remaining()
			equal(t, "what remains is allowed", left == 0 || allows(&c.Limit, history, admission{now, left}), true)
			equal(t, "more than remains is allowed", allows(&c.Limit, history, admission{now, left + 1}), false)
		}
	}
}

func drawPause(t *rapid.T) chrono.Micros {
	unit := rapid.SampledFrom([]chrono.Micros{0, 1, 1_234_567, Minute, 10 * Minute}).Draw(t, "unit")
	return unit * chrono.Micros(rapid.IntRange(0, 13).Draw(t, "units"))
}

func allows(l *algorithm.Limit, history []admission, next admission) bool {
	between := func(from, to chrono.Micros) (sum int64) {
		for _, a := range history {
			if from <= a.at && a.at < to {
				sum += a.cost
			}
		}
		return sum
	}
	start, end := next.at-next.at%l.Period, next.at+1

	switch l.Algorithm {
	case algorithm.ClockWindow, algorithm.BillingWindow:
		return between(start, end)+next.cost <= l.Count
	case algorithm.RequestWindow:
		start = -l.Period
		for _, a := range append(slices.Clip(history), next) {
			if a.at >= start+l.Period {
				start = a.at
			}
		}
		return between(start, end)+next.cost <= l.Count
	case algorithm.SlidingWindow:
		weighted := big.NewRat(between(start-l.Period, start)*int64(start+l.Period-next.at), int64(l.Period))
		return weighted.Cmp(big.NewRat(l.Count-between(start, end)-next.cost, 1)) <= 0
	case algorithm.SlidingLog:
		// No span of Period holds more than Count.
		return between(end-l.Period, end)+next.cost <= l.Count
	}

	// A bucket's backlog is the most by which any span that ends now has outrun the rate.
	backlog := new(big.Rat)
	for _, a := range history {
		excess := big.NewRat(between(a.at, end)*int64(l.Period)-int64(next.at-a.at)*l.Count, int64(l.Period))
		if excess.Cmp(backlog) > 0 {
			backlog = excess
		}
	}
	room, waitable := big.NewRat(l.Capacity-next.cost, 1), big.NewRat(int64(l.MaxDelay)*l.Count, int64(l.Period))
	if l.Algorithm == algorithm.LeakyBucket {
		return backlog.Cmp(room) <= 0 && backlog.Cmp(waitable) <= 0
	}
	return backlog.Cmp(room.Add(room, waitable)) <= 0
}
