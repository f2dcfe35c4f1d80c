// Package storetest is the contract that every store.Store must meet, as tests.
//
// The transitions exist twice, in Go and in Lua, and one suite keeps them alike.
// Timelines check known cases, property tests check what each algorithm promises,
// and a differential test compares a store with the memory store on random steps.
//
// Time is passed in, so nothing here sleeps. Periods are long, since Redis expires keys by its own clock.
package storetest

import (
	"context"
	"flag"
	"fmt"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/store"
	"github.com/weir-dev/weir/internal/testenv"
)

// Spans, and a moment at which windows of all of them begin.
const (
	Minute = 60 * chrono.Second
	Hour   = 60 * Minute
	Epoch  = 21_000 * chrono.Day
)

// Algorithms names every algorithm. counting lists those that add up costs.
var Algorithms, counting = listAlgorithms()

func listAlgorithms() (names map[algorithm.ID]string, counting []algorithm.ID) {
	names = map[algorithm.ID]string{}
	for id := range algorithm.All() {
		names[id] = id.Traits().Label
		if id.Traits().Adds() {
			counting = append(counting, id)
		}
	}
	return names, counting
}

// Run checks a store against the contract. It uses keys that begin with "weir:".
func Run(t *testing.T, s store.Store) {
	for _, id := range counting {
		t.Run(Algorithms[id], func(t *testing.T) {
			for name, test := range commonTests {
				t.Run(name, func(t *testing.T) { test(t, NewCounter(t, s, id, 3, Hour)) })
			}
			for name, test := range recordTests {
				t.Run(name, func(t *testing.T) { test(t, NewCounter(t, s, id, 10, chrono.Day)) })
			}
			t.Run("promise", func(t *testing.T) { checkSeeded(t, func(t *rapid.T) { keepsItsPromise(t, s, id) }) })
		})
	}
	for _, tests := range []map[string]func(*testing.T, store.Store){particularTests, settlementTests} {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) { test(t, s) })
		}
	}
}

// checkSeeded is rapid.Check, starting from testenv.Seed unless -rapid.seed is given to repeat a failure.
func checkSeeded(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set(fmt.Sprint(testenv.Seed(t))); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

// Counter drives one counter of a store. Its times are counted from Epoch.
type Counter struct {
	algorithm.Limit
	Penalty *algorithm.Penalty
	// FailsOpen is passed on to each transaction.
	FailsOpen bool
	// Shift moves the windows of a BillingWindow off the clock, as a customer's day does. If it is negative, the day is not known.
	Shift chrono.Micros

	t     rapid.TB
	store store.Store
	key   string
}

var lastKey atomic.Int64

// NewCounter returns a counter that nothing has used. A bucket's capacity is its count.
func NewCounter(t rapid.TB, s store.Store, id algorithm.ID, count int64, period chrono.Micros) *Counter {
	c := &Counter{t: t, store: s, key: fmt.Sprintf("weir:test:{%d}", lastKey.Add(1))}
	c.Limit = algorithm.Limit{Algorithm: id, Period: period}
	c.SetCount(count)
	if id.Traits().Paced {
		c.MaxDelay = algorithm.MaxLifetime
	}
	return c
}

// Beside returns another counter of the same identity, which can share a transaction with c.
func (c *Counter) Beside(id algorithm.ID, count int64, period chrono.Micros) *Counter {
	other := NewCounter(c.t, c.store, id, count, period)
	other.key = c.key + keyspace.Tag(other.key)
	return other
}

// SetCount edits the limit.
func (c *Counter) SetCount(count int64) {
	c.Count = count
	switch traits := c.Algorithm.Traits(); {
	case traits.Bucket:
		c.Capacity = count
	case traits.Filtered:
		c.Capacity = 256
	case traits.Billed:
		c.Capacity = algorithm.MonthLengths(c.Period, c.Period)
	}
}

// Charge returns the counter's part in a transaction.
func (c *Counter) Charge(at chrono.Micros, cost int64) store.Charge {
	charge := store.Charge{Key: c.key, Limit: c.Limit, Cost: cost, Penalty: c.Penalty, BanKey: c.key + "ban"}
	if c.Algorithm.Traits().Set {
		charge.Members = member(int(lastKey.Add(1)))
	}
	if c.Algorithm.Traits().KeyPerWindow {
		charge.End = Epoch + at - (Epoch+at)%c.Period + c.Period
		charge.Key += fmt.Sprint("-", charge.End)
	}
	if c.Algorithm.Traits().Billed && c.Shift >= 0 {
		charge.End = Epoch + at - (Epoch+at-c.Shift)%c.Period + c.Period
	}
	return charge
}

// Try runs a transaction, which may fail.
func (c *Counter) Try(op store.Op, at chrono.Micros, charges ...store.Charge) store.Txn {
	txns := []store.Txn{{Op: op, Now: Epoch + at, Charges: charges, FailsOpen: c.FailsOpen}}
	c.store.Apply(context.Background(), txns)
	return txns[0]
}

// Run runs a transaction, which must not fail.
func (c *Counter) Run(op store.Op, at chrono.Micros, charges ...store.Charge) []store.Charge {
	c.t.Helper()
	txn := c.Try(op, at, charges...)
	if txn.Err != nil {
		c.t.Fatalf("at %v: %v", at.Duration(), txn.Err)
	}
	return txn.Charges
}

// Do runs a transaction on this counter alone.
func (c *Counter) Do(op store.Op, at chrono.Micros, cost int64) *store.Charge {
	c.t.Helper()
	return &c.Run(op, at, c.Charge(at, cost))[0]
}

// Admits takes 1 until it is denied, and wants that many to pass.
func (c *Counter) Admits(at chrono.Micros, want int) {
	c.t.Helper()
	got := 0
	for got <= want && !c.Do(store.Take, at, 1).Denies() {
		got++
	}
	if got != want {
		c.t.Fatalf("at %v: admitted %d (counting no further), want %d", at.Duration(), got, want)
	}
}

func equal[T comparable](t rapid.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}
