package meter

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir-dev/weir/enforcer/internal/receipt"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/store"
)

const (
	// A settled record is dropped at once, and until the receipt's first hold is over, its absence says that it was
	// settled. If that time is near or past, the record is kept for settledSpan, so that a prompt repeat is told so too.
	nearLapse   = 5 * chrono.Second
	settledSpan = 60 * chrono.Second
	// resetSpan is how long a reset is remembered, for the requests that were in flight at the time.
	resetSpan = chrono.Day
)

// Found is how the charges of a receipt stood when it was presented.
type Found struct {
	// Open, Settled and Lapsed count the charges in each state. Elsewhere counts those in another process's memory.
	Open, Settled, Lapsed, Elsewhere int
	// Err is set if the store did not answer for some.
	Err error
}

// Settle closes a receipt's open charges, and corrects each to its element of costs. It may be called again.
func (m *Meter) Settle(ctx context.Context, r *receipt.Receipt, costs []int64, now chrono.Micros) Found {
	found := m.present(ctx, store.Settle, r, costs, now)
	if found.Open > 0 && r.Issuer == m.id {
		m.lapses.forget(r)
	}
	return found
}

// Renew begins the hold of a receipt's open charges again.
func (m *Meter) Renew(ctx context.Context, r *receipt.Receipt, now chrono.Micros) Found {
	return m.present(ctx, store.Renew, r, nil, now)
}

func (m *Meter) present(ctx context.Context, op store.Op, r *receipt.Receipt, costs []int64, now chrono.Micros) (found Found) {
	if n := len(r.Charges); n >= costlyChecks {
		// The wait is what spreads a flood out, so a receipt that gets no turn is still presented.
		m.Costly.Run(ctx, r.Namespace, time.Duration(n)*checkTime, func() {})
	}
	template := store.Txn{Op: op, Now: now, Namespace: r.Namespace}
	found.ask(ctx, m.store, template, r, costs, 0)
	if r.Issuer == m.id {
		found.ask(ctx, m.local, template, r, costs, receipt.InMemory)
		return found
	}
	for i := range r.Charges {
		if r.Charges[i].Flags&receipt.InMemory != 0 {
			found.Elsewhere++
		}
	}
	return found
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// ask presents to a store those of a receipt's charges that have this InMemory flag, and counts its answers.
func (f *Found) ask(ctx context.Context, s store.Store, txn store.Txn, r *receipt.Receipt, costs []int64, inMemory receipt.Flags) {
	chosen := make([]int, 0, 8)
	for i := range r.Charges {
		if r.Charges[i].Flags&receipt.InMemory == inMemory {
			chosen = append(chosen, i)
		}
	}
	if len(chosen) == 0 {
		return
	}
	// The charges share transactions where they can, so that the store sees a large receipt as the costly work that it is.
	bySlot := s.Sharded()
	compareSlots := func(i, j int) int { return cmp.Compare(keyspace.Tag(r.Charges[i].Key), keyspace.Tag(r.Charges[j].Key)) }
	if bySlot {
		slices.SortFunc(chosen, compareSlots)
	}
	b := batches.Get().(*batch) //nolint:forcetypeassert // The pool holds nothing else.
	defer batches.Put(b)
	b.txns, b.charges = b.txns[:0], slices.Grow(b.charges[:0], len(chosen))
	start := 0
	for n, i := range chosen {
		b.charges = append(b.charges, chargeOf(r, i, costs, txn.Now))
		if n+1 == len(chosen) || bySlot && compareSlots(i, chosen[n+1]) != 0 {
			txn.Charges, start = b.charges[start:], n+1
			b.txns = append(b.txns, txn)
		}
	}

	s.Apply(ctx, b.txns)

	for t := range b.txns {
		for n := range b.txns[t].Charges {
			f.count(&b.txns[t], &b.txns[t].Charges[n], r.Issued, r.Charges[chosen[0]].Flags)
			chosen = chosen[1:]
		}
	}
}

// chargeOf is what settles one of a receipt's charges to its cost, or without costs, what renews it.
func chargeOf(r *receipt.Receipt, i int, costs []int64, now chrono.Micros) store.Charge {
	c := &r.Charges[i]
	record := &store.Record{Key: keyspace.Record(c.Key, r.Call[:]), Hold: receipt.HoldOf(&c.Limit)}
	if now+nearLapse > r.Issued+record.Hold {
		record.Keep = settledSpan
	}
	charge := store.Charge{Key: c.Key, Limit: c.Limit, End: c.End, Members: c.Members, Record: record}
	if costs != nil {
		charge.Cost = costs[i]
		if charge.Cost != store.KeepCost && !c.Algorithm.Traits().Slots {
			record.ResetKey = keyspace.ResetRecord(c.Key)
		}
	}
	return charge
}

func (f *Found) count(txn *store.Txn, c *store.Charge, issued chrono.Micros, flags receipt.Flags) {
	// A charge that may never have been made, or that binds nobody, is no reason to fail a renewal.
	optional := flags&receipt.Unanswered != 0 || txn.Op == store.Renew && flags&receipt.Shadow != 0
	switch {
	case txn.Err != nil && optional && txn.Op == store.Renew:
	case txn.Err != nil:
		f.Err = cmp.Or(f.Err, txn.Err)
	case c.OpenUntil > txn.Now:
		f.Open++
	case optional:
	case c.OpenUntil == 0 && (c.Recorded || txn.Now < issued+c.Record.Hold):
		f.Settled++
	default:
		f.Lapsed++
	}
}
