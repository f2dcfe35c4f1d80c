package storetest

import (
	"fmt"
	"testing"

	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/store"
)

const (
	hold = 10 * Minute
	keep = 5 * Minute
)

func member(n int) string { return fmt.Sprintf("%0*d", algorithm.MemberBytes, n) }

// recorded is the charge of a numbered call, which is open for a while.
func (c *Counter) recorded(call int, at chrono.Micros, cost int64) store.Charge {
	charge := c.Charge(at, cost)
	charge.Record = &store.Record{Key: c.key + "." + member(call), Hold: hold}
	if traits := c.Algorithm.Traits(); traits.Set {
		charge.Members = member(call)
		if traits.Slots {
			charge.Record.Hold = c.Period
		}
	}
	return charge
}

// call runs an operation for a numbered call.
func (c *Counter) call(op store.Op, call int, at chrono.Micros, cost int64) *store.Charge {
	c.t.Helper()
	return &c.Run(op, at, c.recorded(call, at, cost))[0]
}

// repeatable is call for one that is kept, and not open.
func (c *Counter) repeatable(op store.Op, call int, at chrono.Micros, cost int64) *store.Charge {
	c.t.Helper()
	charge := c.recorded(call, at, cost)
	charge.Record.Hold, charge.Record.Keep = 0, keep
	return &c.Run(op, at, charge)[0]
}

func (c *Counter) uses(at chrono.Micros, want int64) {
	c.t.Helper()
	equal(c.t, "usage", c.Do(store.Peek, at, 1).Counter().Usage(), want)
}

// recordTests run on a counter of ten a day, for each algorithm that adds up costs.
var recordTests = map[string]func(*testing.T, *Counter){
	"a settlement corrects a charge once": func(t *testing.T, c *Counter) {
		c.call(store.Take, 1, 0, 4)
		c.call(store.Take, 2, 0, 4)
		equal(t, "open until", c.call(store.Settle, 1, 0, 1).OpenUntil, Epoch+hold)
		c.uses(0, 5)
		equal(t, "open until, the second time", c.call(store.Settle, 1, 0, 0).OpenUntil, 0)
		c.uses(0, 5)
		c.call(store.Settle, 2, 0, 12)
		c.call(store.Settle, 2, 0, 12)
		c.uses(0, 13)
	},
	"a settlement may leave the charge": func(_ *testing.T, c *Counter) {
		c.call(store.Take, 1, 0, 4)
		c.call(store.Settle, 1, 0, store.KeepCost)
		c.call(store.Settle, 1, 0, 0)
		c.uses(0, 4)
	},
	"only a charge that was made can be settled": func(t *testing.T, c *Counter) {
		c.Do(store.Take, 0, 7)
		equal(t, "denied", c.call(store.Take, 1, 0, 4).Denies(), true)
		c.Run(store.Undo, 0, c.call(store.Take, 2, 0, 2).Reversal())
		for call := 1; call <= 3; call++ {
			c.call(store.Settle, call, 0, 0)
		}
		c.uses(0, 7)
	},
	"a charge that has lapsed stands": func(t *testing.T, c *Counter) {
		c.call(store.Take, 1, 0, 4)
		c.call(store.Take, 2, 0, 4)
		c.call(store.Renew, 2, hold-1, 0)
		c.call(store.Renew, 1, hold, 0)
		equal(t, "open until", c.call(store.Settle, 1, hold, 0).OpenUntil, Epoch+hold)
		c.uses(hold, 8)
		c.call(store.Settle, 2, hold, 0)
		c.uses(hold, 4)
	},
	"a charge from before a reset is not given back": func(_ *testing.T, c *Counter) {
		c.call(store.Take, 1, 0, 4)
		reset := c.Charge(1, 0)
		reset.Record = &store.Record{Key: c.key + ".", Hold: hold}
		c.Run(store.Reset, 1, reset)
		c.call(store.Take, 2, 2, 3)
		c.call(store.Take, 3, 2, 5)
		for call := 1; call <= 2; call++ {
			settlement := c.recorded(call, 2, 0)
			settlement.Record.ResetKey = reset.Record.Key
			c.Run(store.Settle, 2, settlement)
		}
		c.uses(2, 5)
	},
	"a repeat is admitted and charges nothing": func(t *testing.T, c *Counter) {
		first := c.repeatable(store.Take, 1, 0, 6)
		c.Do(store.Take, 0, 4)
		again := c.repeatable(store.Take, 1, keep-1, 6)
		equal(t, "repeat", again.Result, store.Result{State: first.State, Recorded: true})
		c.uses(keep-1, 10)
		equal(t, "denied, once the record is gone", c.repeatable(store.Take, 1, keep, 6).Denies(), true)
	},
	"a repeated adjustment counts once": func(_ *testing.T, c *Counter) {
		for call, cost := range []int64{8, -3} {
			c.repeatable(store.Adjust, call, 0, cost)
			c.repeatable(store.Adjust, call, 0, cost)
		}
		c.uses(0, 5)
	},
	"a charge that a repeat relies on is not undone": func(_ *testing.T, c *Counter) {
		c.Run(store.Undo, 0, c.repeatable(store.Take, 1, 0, 3).Reversal())
		c.uses(0, 0)
		first := c.repeatable(store.Take, 1, 0, 3)
		c.repeatable(store.Take, 1, 0, 3)
		c.Run(store.Undo, 0, first.Reversal())
		c.uses(0, 3)
	},
}

var settlementTests = map[string]func(*testing.T, store.Store){
	"a settlement stays in the window that was charged": func(t *testing.T, s store.Store) {
		for id, want := range map[algorithm.ID]int64{algorithm.ClockWindow: 2, algorithm.RequestWindow: 2, algorithm.BillingWindow: 2, algorithm.SlidingWindow: 2 + 9} {
			c := NewCounter(t, s, id, 20, 5*Minute)
			less, more := c.call(store.Take, 1, 0, 4), c.call(store.Take, 2, 0, 4)
			c.Do(store.Take, 5*Minute, 2)
			less.Cost, more.Cost = 0, 9
			c.Run(store.Settle, 5*Minute, *less)
			c.Run(store.Settle, 5*Minute, *more)
			c.uses(5*Minute, want)
		}
	},
	"a slot is held until it is settled or lapses": func(t *testing.T, s store.Store) {
		c := NewCounter(t, s, algorithm.Concurrency, 2, hold)
		c.call(store.Take, 1, 0, 1)
		c.call(store.Take, 2, 0, 1)
		denied := c.call(store.Take, 3, 0, 1)
		equal(t, "denied", denied.Denies(), true)
		equal(t, "ready at", denied.ReadyAt(), Epoch+chrono.Second)
		c.call(store.Settle, 1, Minute, 0)
		c.call(store.Settle, 1, Minute, 0)
		c.Admits(Minute, 1)
		c.call(store.Renew, 2, 5*Minute, 0)
		c.uses(hold+Minute-1, 2)
		c.uses(hold+Minute, 1)
		c.Admits(hold+5*Minute, 2)
		c.call(store.Renew, 2, hold+5*Minute, 0)
		c.call(store.Settle, 2, hold+5*Minute, 0)
		c.uses(hold+5*Minute, 2)
	},
	"a slot that was reset cannot be renewed": func(t *testing.T, s store.Store) {
		c := NewCounter(t, s, algorithm.Concurrency, 1, hold)
		c.call(store.Take, 1, 0, 1)
		c.Do(store.Reset, 0, 0)
		equal(t, "open until", c.call(store.Renew, 1, Minute, 0).OpenUntil, Epoch+Minute)
		c.Admits(Minute, 1)
	},
	"a known value is free": func(t *testing.T, s store.Store) {
		c := NewCounter(t, s, algorithm.DistinctWindow, 3, Hour)
		take := func(at chrono.Micros, values ...int) *store.Charge {
			charge := c.Charge(at, 1)
			charge.Members = ""
			for _, value := range values {
				charge.Members += member(value)
			}
			return &c.Run(store.Take, at, charge)[0]
		}
		first := take(0, 1, 2)
		equal(t, "two more denied", take(0, 3, 4).Denies(), true)
		equal(t, "one more denied", take(0, 2, 3).Denies(), false)
		equal(t, "ready at", take(0, 4).ReadyAt(), Epoch+Hour)
		c.SetCount(1)
		equal(t, "known denied", take(0, 3).Denies(), false)
		c.Run(store.Undo, 0, first.Reversal())
		c.uses(0, 2)
		equal(t, "next window denied", take(Hour, 4).Denies(), false)
	},
}
