// Package storetest is the contract that every store.Store must meet, as tests.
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

	"github.com/weir-dev/weir/enforcer/store"
)

// Spans, and a moment at which windows of all of them begin.
const (
	Minute = 60 * store.Second
	Hour   = 60 * Minute
	Epoch  = 21_000 * store.Day
)

// Algorithms names every algorithm.
var Algorithms = map[store.Algorithm]string{
	store.ClockWindow: "ClockWindow", store.RequestWindow: "RequestWindow", store.SlidingWindow: "SlidingWindow",
	store.SlidingLog: "SlidingLog", store.TokenBucket: "TokenBucket", store.LeakyBucket: "LeakyBucket", store.BloomFilter: "BloomFilter",
}

// counting is all but the filter.
var counting = []store.Algorithm{
	store.ClockWindow, store.RequestWindow, store.SlidingWindow, store.SlidingLog, store.TokenBucket, store.LeakyBucket,
}

// Run checks a store against the contract. It uses keys that begin with "weir:".
func Run(t *testing.T, s store.Store) {
	for _, algorithm := range counting {
		t.Run(Algorithms[algorithm], func(t *testing.T) {
			for name, test := range commonTests {
				t.Run(name, func(t *testing.T) { test(t, NewCounter(t, s, algorithm, 3, Hour)) })
			}
			t.Run("promise", func(t *testing.T) { checkSeeded(t, func(t *rapid.T) { keepsItsPromise(t, s, algorithm) }) })
		})
	}
	for name, test := range particularTests {
		t.Run(name, func(t *testing.T) { test(t, s) })
	}
}

// checkSeeded is rapid.Check, on the same cases each time unless -rapid.seed says otherwise.
func checkSeeded(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

// Counter drives one counter of a store. Its times are counted from Epoch.
type Counter struct {
	store.Limit
	Penalty *store.Penalty
	// FailsOpen is passed on to each transaction.
	FailsOpen bool

	t     rapid.TB
	store store.Store
	key   string
}

var lastKey atomic.Int64

// NewCounter returns a counter that nothing has used. A bucket's capacity is its count.
func NewCounter(t rapid.TB, s store.Store, algorithm store.Algorithm, count int64, period store.Micros) *Counter {
	c := &Counter{t: t, store: s, key: fmt.Sprintf("weir:test:{%d}", lastKey.Add(1))}
	c.Limit = store.Limit{Algorithm: algorithm, Period: period}
	if c.SetCount(count); algorithm == store.LeakyBucket {
		c.MaxDelay = store.MaxLifetime
	}
	return c
}

// Beside returns another counter of the same identity, which can share a transaction with c.
func (c *Counter) Beside(algorithm store.Algorithm, count int64, period store.Micros) *Counter {
	other := NewCounter(c.t, c.store, algorithm, count, period)
	other.key = c.key + store.Tag(other.key)
	return other
}

// SetCount edits the limit.
func (c *Counter) SetCount(count int64) {
	c.Count = count
	switch c.Algorithm {
	case store.TokenBucket, store.LeakyBucket:
		c.Capacity = count
	case store.BloomFilter:
		c.Capacity = 256
	}
}

// Charge returns the counter's part in a transaction.
func (c *Counter) Charge(at store.Micros, cost int64) store.Charge {
	charge := store.Charge{Key: c.key, Limit: c.Limit, Cost: cost, Penalty: c.Penalty, BanKey: c.key + "ban"}
	if c.Algorithm == store.ClockWindow || c.Algorithm == store.BloomFilter {
		charge.End = Epoch + at - (Epoch+at)%c.Period + c.Period
		charge.Key += fmt.Sprint("-", charge.End)
	}
	return charge
}

// Try runs a transaction, which may fail.
func (c *Counter) Try(op store.Op, at store.Micros, charges ...store.Charge) store.Txn {
	txns := []store.Txn{{Op: op, Now: Epoch + at, Charges: charges, FailsOpen: c.FailsOpen}}
	c.store.Apply(context.Background(), txns)
	return txns[0]
}

// Run runs a transaction, which must not fail.
func (c *Counter) Run(op store.Op, at store.Micros, charges ...store.Charge) []store.Charge {
	c.t.Helper()
	txn := c.Try(op, at, charges...)
	if txn.Err != nil {
		c.t.Fatalf("at %v: %v", at.Duration(), txn.Err)
	}
	return txn.Charges
}

// Do runs a transaction on this counter alone.
func (c *Counter) Do(op store.Op, at store.Micros, cost int64) *store.Charge {
	c.t.Helper()
	return &c.Run(op, at, c.Charge(at, cost))[0]
}

// Admits takes 1 until it is denied, and wants that many to pass.
func (c *Counter) Admits(at store.Micros, want int) {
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
