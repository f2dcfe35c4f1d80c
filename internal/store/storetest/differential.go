package storetest

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/store"
	"github.com/weir-dev/weir/internal/store/memstore"
)

// Differential holds a store equal to the one in memory, state for state, over
// random operations, edits of the limits, and steps of the clock.
func Differential(t *testing.T, s store.Store) {
	for id, name := range Algorithms {
		t.Run(name, func(t *testing.T) {
			checkSeeded(t, func(t *rapid.T) { agreesWithMemory(t, s, id) })
		})
	}
}

func agreesWithMemory(t *rapid.T, s store.Store, id algorithm.ID) {
	period := rapid.SampledFrom([]chrono.Micros{Hour, 7*Hour + 1000, 365 * chrono.Day}).Draw(t, "period")
	first := NewCounter(t, s, id, 1, period)
	second := first.Beside(rapid.SampledFrom(counting).Draw(t, "second"), 20, Hour)
	first.FailsOpen = rapid.Bool().Draw(t, "failsOpen")
	if id != algorithm.BloomFilter && rapid.Bool().Draw(t, "penalty") {
		first.Penalty = &algorithm.Penalty{After: rapid.Int64Range(1, 3).Draw(t, "after"), Within: 30 * Minute, Ban: 10 * Minute, MaxBan: 35 * Minute}
	}
	// The model holds too few keys to sweep any. So, like Redis, it still has them when the clock steps back.
	model := *first
	model.store = memstore.New(0)

	ops := []store.Op{store.Take, store.Take, store.Take, store.Take, store.Peek, store.Refuse, store.Strike, store.Strike}
	amounts := rapid.Int64Range(0, 6)
	recorded := id.Traits().Slots || rapid.Bool().Draw(t, "recorded")
	if recorded && id.Traits().Undoable {
		ops = append(ops, store.Settle, store.Settle, store.Settle, store.Renew)
	}
	if id.Traits().Set {
		ops = append(ops, store.Undo, store.Undo, store.Reset)
	} else if id != algorithm.BloomFilter {
		ops = append(ops, store.Adjust, store.Adjust, store.Grant, store.Grant, store.Undo, store.Undo, store.Reset)
		if rapid.IntRange(0, 3).Draw(t, "scale") == 0 {
			amounts = rapid.Int64Range(0, 999_999_999_999_999)
		} else if id == algorithm.SlidingLog && rapid.Bool().Draw(t, "weighted") {
			// These mix single units with costs that fill a log in a few steps.
			amounts = rapid.SampledFrom([]int64{1, 1, 1, 2, 7, 3000, 4999, algorithm.MaxLogEntries})
		}
	}

	var now chrono.Micros
	var reversals []store.Charge
	for step := range 30 {
		if now += drawPause(t); rapid.IntRange(0, 9).Draw(t, "back") == 0 {
			now -= 2 * drawPause(t)
		}
		if id != algorithm.BloomFilter && (step == 0 || rapid.IntRange(0, 9).Draw(t, "edit") == 0) {
			drawLimit(t, first, amounts)
		}
		op, cost := rapid.SampledFrom(ops).Draw(t, "op"), amounts.Draw(t, "cost")
		if op == store.Adjust && rapid.Bool().Draw(t, "refund") {
			cost = -cost
		}
		charges := []store.Charge{first.Charge(now, cost)}
		if recorded || id.Traits().Set {
			charges[0] = drawCall(t, first, op, now, cost, recorded)
		}
		if id == algorithm.BloomFilter {
			charges[0].Cost, charges[0].Bits = 1, rapid.SliceOfN(rapid.Uint16Range(0, 255), 1, 3).Draw(t, "bits")
		}
		charges[0].MixedRates = op == store.Grant && rapid.Bool().Draw(t, "mixedRates")
		if op < store.Settle && rapid.Bool().Draw(t, "two") {
			charges = append(charges, second.Charge(now, 3))
		}
		if op == store.Undo {
			if charges, reversals = reversals, nil; charges == nil {
				continue
			}
		}

		want, got := model.Run(op, now, slices.Clone(charges)...), first.Run(op, now, charges...)
		for i := range got {
			if op == store.Settle {
				// The next step shows what has become of the counter.
				got[i].State = want[i].State
			}
			equal(t, "result", got[i].Result, want[i].Result)
		}
		if txn := (store.Txn{Op: op, Charges: got}); txn.Charged() {
			reversals = nil
			for i := range got {
				if !got[i].Recorded {
					reversals = append(reversals, got[i].Reversal())
				}
			}
		}
	}
}

// drawCall returns the charge of one of a few calls, so that they are repeated, settled and renewed in any order.
func drawCall(t *rapid.T, c *Counter, op store.Op, now chrono.Micros, cost int64, recorded bool) store.Charge {
	if c.Algorithm.Traits().Set {
		cost = 1
	}
	call := rapid.IntRange(1, 4).Draw(t, "call")
	charge := c.recorded(call, now, cost)
	if c.Algorithm == algorithm.DistinctWindow && call%2 == 0 {
		charge.Members += member(call + 1)
	}
	if op == store.Settle {
		charge.Cost = rapid.SampledFrom([]int64{0, cost, store.KeepCost}).Draw(t, "final")
	}
	charge.Record.Keep = rapid.SampledFrom([]chrono.Micros{0, Hour}).Draw(t, "keep")
	if !c.Algorithm.Traits().Slots {
		charge.Record.Hold = 3 * Hour
	}
	// Only a charge that has a cost is recorded.
	if !recorded || cost == 0 && op <= store.Adjust || op == store.Grant || op == store.Reset {
		charge.Record = nil
	}
	return charge
}

func drawLimit(t *rapid.T, c *Counter, amounts *rapid.Generator[int64]) {
	c.SetCount(amounts.Draw(t, "count"))
	if c.Penalty != nil {
		c.Penalty.MaxBan = rapid.SampledFrom([]chrono.Micros{10 * Minute, 35 * Minute}).Draw(t, "maxBan")
		c.Penalty.Ban = min(20*Minute, c.Penalty.MaxBan)
	}
	switch c.Algorithm {
	case algorithm.SlidingLog:
		c.Count = min(c.Count, algorithm.MaxLogEntries)
	case algorithm.BillingWindow:
		c.Shift = rapid.SampledFrom([]chrono.Micros{-1, 0, Minute, 40 * Minute}).Draw(t, "shift")
	case algorithm.TokenBucket, algorithm.LeakyBucket:
		c.Capacity = amounts.Draw(t, "capacity")
		c.MaxDelay = rapid.SampledFrom([]chrono.Micros{0, 20 * Minute, algorithm.MaxLifetime}).Draw(t, "maxDelay")
	}
}
