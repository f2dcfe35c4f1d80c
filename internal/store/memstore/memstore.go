// Package memstore keeps counters in the memory of one process. It serves
// development, replays, and the Local fail mode.
//
// Counters live in a hash table behind one lock. A transaction reads all of its
// counters, and then charges all of them or none. Each algorithm has a transition here
// that matches its Lua in package redisstore, and a test holds the two equal.
//
// Memory is bounded, but a live counter is never evicted, because its identity would
// get a fresh allowance. When a namespace is past its share, its new identities share overflow
// counters instead, and in the end are denied. That can deny too many requests, but it never admits too many.
package memstore

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/store"
)

// DefaultMaxBytes holds about 390,000 counters of one namespace.
const DefaultMaxBytes = 64 << 20

// Store is a store.Store in memory.
type Store struct {
	store.Inventories
	documents
	started time.Time

	mu      sync.Mutex
	table   table
	scratch []counter
}

// New returns a store that uses about maxBytes at most, or DefaultMaxBytes if that is 0.
func New(maxBytes int64) *Store {
	if maxBytes == 0 {
		maxBytes = DefaultMaxBytes
	}
	return &Store{started: time.Now(), table: newTable(maxBytes)}
}

// Now follows the monotonic clock, from the wall time at which the store was made.
func (s *Store) Now() chrono.Micros {
	return chrono.At(s.started) + chrono.Span(time.Since(s.started))
}

// Sharded is false: any keys can share a transaction.
func (*Store) Sharded() bool { return false }

// Apply implements store.Store.
func (s *Store) Apply(_ context.Context, txns []store.Txn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range txns {
		txns[i].Err = s.run(&txns[i])
	}
}

// Sweep drops the counters that have expired by now. A store does that by itself as it grows, but not
// while it is idle. If memory is short, Sweep also drops the counters of limits that no longer exist.
func (s *Store) Sweep(now chrono.Micros) {
	removed := s.markRemoved()
	for i := range s.table.shards {
		s.mu.Lock()
		s.table.sweep(&s.table.shards[i], now)
		s.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range removed {
		l.removed = false
	}
}

// Stats describes a store's use of memory.
type Stats struct {
	Counters, Bytes int64
	// Overflows counts the charges that went to an overflow counter because their namespace was past its share.
	Overflows int64
}

// Stats returns the store's current figures.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.table.Stats
}

// counter is the working state of one charge during its transaction.
type counter struct {
	*store.Charge
	transition
	slot, ban slot
	// record is nil unless the charge has a Record.
	record *record
	now    chrono.Micros
	// charged is, for an Undo, the state that the original charge left behind.
	charged algorithm.State
	// skew is how far the stored time was moved back, because a wrong clock had written it.
	skew chrono.Micros
	// expired counts the entries at the head of a log that no longer count.
	expired int
	fits    bool
}

// A transition moves one algorithm's counters to their next state. The Lua in package redisstore has the same functions.
type transition interface {
	// read sets the counter's state, and reports whether it has room for the charge.
	read(c *counter) (fits bool)
	// add adds to what is used, and saves the state.
	add(c *counter, amount int64)
	// undo gives back n of a charge, as far as that charge still counts.
	undo(c *counter, n int64)
}

// A refunder is a transition for which a refund is more than adding a negative amount.
type refunder interface {
	refund(c *counter, n int64) (refunded int64)
}

// A topper is a transition for which adding to an earlier charge is more than adding to the present state.
type topper interface {
	topUp(c *counter, amount int64)
}

// A renewer is a transition that holds a charge for a time.
type renewer interface {
	renew(c *counter) (held bool)
}

// A grantDeferrer is a transition whose state depends on the rate of whoever reads it.
type grantDeferrer interface {
	deferGrant(c *counter)
}

// transitions has a place for every possible ID. Each algorithm's file fills in its own.
var transitions [math.MaxUint8 + 1]transition

// run reads all of a transaction's counters, and only then changes any.
func (s *Store) run(txn *store.Txn) error {
	s.scratch = s.scratch[:0]
	defer func() { clear(s.scratch) }()

	admitted, noRoom := txn.Op == store.Take, false
	for i := range txn.Charges {
		charge := &txn.Charges[i]
		s.scratch = append(s.scratch, counter{Charge: charge, transition: transitions[charge.Algorithm], now: txn.Now, charged: charge.State})
		c := &s.scratch[i]
		if txn.Op == store.Reset || txn.Op == store.Grant {
			// A reset or a grant is for one identity, so it must not change an overflow counter that others share.
			c.slot = s.table.findOwn(c.Key)
		} else {
			c.slot = s.table.find(c.Key, txn.Now, c.Algorithm.Traits().InPlace)
		}
		c.Result = store.Result{}
		c.fits = c.read(c) && !c.slot.noRoom
		if c.Penalty != nil {
			c.ban = s.table.findOwn(c.BanKey)
			c.BannedUntil = c.readBan(txn.Op)
		}
		noRoom = noRoom || c.slot.noRoom
		if c.Record != nil {
			c.readRecord(s.table.findOwn(c.Record.Key), txn.Op)
			noRoom = noRoom || c.record.slot.noRoom
		}
		admitted = admitted && c.fits && c.BannedUntil == 0
	}
	if noRoom && (txn.Op == store.Adjust || txn.Op == store.Grant) {
		return store.ErrFull
	}

	for i := range s.scratch {
		c := &s.scratch[i]
		switch {
		case c.record != nil && c.record.spares(txn.Op, c.Recorded):
		case txn.Op > store.Refuse:
			c.amend(txn.Op)
		case admitted && c.Cost > 0:
			c.add(c, c.Cost)
		default:
			c.leaveUncharged(txn.Op)
		}
		if c.record != nil {
			c.writeRecord(txn.Op, admitted || txn.Op == store.Adjust)
		}
	}
	return nil
}

// leaveUncharged handles a counter that was judged but not charged.
func (c *counter) leaveUncharged(op store.Op) {
	c.Exceeded = !c.fits
	if op == store.Peek {
		return
	}
	// A rebased time must be saved. Otherwise every read would rebase it again, and no time would ever pass.
	if c.skew > 0 {
		c.add(c, 0)
	}
	// An overflow counter records no strikes, since other identities may have spent it.
	if op == store.Strike && c.Exceeded && c.Penalty != nil && c.BannedUntil == 0 && !c.slot.overflow && !c.slot.noRoom && !c.ban.noRoom {
		c.BannedUntil = c.strike()
		c.NewBan = c.BannedUntil != 0
	}
}

// amend does the operations that never deny.
func (c *counter) amend(op store.Op) {
	switch {
	case op == store.Reset:
		c.slot.forget()
		if c.Penalty != nil {
			c.ban.forget()
		}
		c.BannedUntil = 0
		c.read(c)
	case op == store.Grant:
		c.grant()
	case op == store.Undo:
		c.giveBack(c.Cost)
	case op == store.Settle:
		c.settle()
	case op == store.Renew:
		c.renew()
	case c.Cost >= 0:
		c.add(c, c.Cost)
	default:
		c.Refunded = c.refund(-c.Cost)
	}
}

// giveBack reverses n of the charge that left the state c.charged.
func (c *counter) giveBack(n int64) {
	if n < 0 || c.charged.Used <= 0 {
		c.add(c, -n)
	} else {
		c.undo(c, n)
	}
}

func (c *counter) grant() {
	if d, ok := c.transition.(grantDeferrer); ok && c.MixedRates {
		d.deferGrant(c)
		return
	}
	c.add(c, -c.Cost)
}

func (c *counter) refund(n int64) (refunded int64) {
	if r, ok := c.transition.(refunder); ok {
		return r.refund(c, n)
	}
	refunded = c.refundable(n)
	c.add(c, -refunded)
	return refunded
}

// need is the room that the charge needs. A cost of 0 still needs room for 1.
func (c *counter) need() int64 { return max(c.Cost, 1) }

// refundable returns how much of n can be refunded without taking the usage below zero.
func (c *counter) refundable(n int64) int64 { return min(n, max(c.Used, 0)) }

func (c *counter) addUsed(amount int64) {
	c.Used = min(max(c.Used+amount, -algorithm.MaxUsed), algorithm.MaxUsed)
}

// load returns the slot's state. A time that is far ahead is rebased to now, and skew is how far it moved.
func (s *slot) load(now chrono.Micros) (state algorithm.State, skew chrono.Micros) {
	switch state = s.State; {
	case state.Time == 0:
		state.Time = now
	case state.Time > now+store.FarAhead:
		state.Time, skew = now, state.Time-now
	}
	return state, skew
}

// save stores the counter's state until a time.
func (c *counter) save(until chrono.Micros) {
	c.slot.State = c.State
	c.slot.save(until)
}
