package meter

import (
	"cmp"
	"context"
	"slices"

	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/store"
)

// The calls in this file serve administration. They ask only the store, and only
// once: no fail mode or remembered denial stands in for it.

// Read returns the states of counters, in order.
func (m *Meter) Read(ctx context.Context, counters []plan.Counter, now chrono.Micros) ([]Check, error) {
	return m.direct(ctx, store.Peek, counters, now)
}

// Reset clears counters and their bans, and returns their new states.
func (m *Meter) Reset(ctx context.Context, counters []plan.Counter, now chrono.Micros) ([]Check, error) {
	return m.direct(ctx, store.Reset, counters, now)
}

// Grant subtracts each counter's Cost from its usage, even below zero, and returns the new states.
func (m *Meter) Grant(ctx context.Context, counters []plan.Counter, now chrono.Micros) ([]Check, error) {
	return m.direct(ctx, store.Grant, counters, now)
}

// hasMixedRates reports whether another of a bucket's rates, or a request's own, shares its counter, and refills it faster or slower.
func hasMixedRates(c *Check) bool {
	shape := c.Planned.Limit.Allowances[c.Planned.Allowance].Shape
	return c.Algorithm.Traits().Bucket && slices.ContainsFunc(c.Planned.Limit.Allowances, func(other ruleset.Allowance) bool {
		return other.Shape == shape && (other.CountFrom != nil || other.Count != c.Count && other.Count > 0)
	})
}

func (m *Meter) direct(ctx context.Context, op store.Op, counters []plan.Counter, now chrono.Micros) ([]Check, error) {
	r := Reservation{now: now}
	for i := range counters {
		var check Check
		check.fill(&counters[i], false)
		check.MixedRates = op == store.Grant && hasMixedRates(&check)
		if op == store.Reset && counters[i].Limit.Settling != nil && !check.Algorithm.Traits().Slots {
			check.Record = &store.Record{Key: keyspace.ResetRecord(check.Key), Hold: resetSpan}
		}
		r.checks = append(r.checks, check)
	}
	send := func() {
		r.batch.add(r.checks, op, m.store.Sharded(), func(*Check) bool { return true })
		r.send(ctx, m.store)
	}
	send()
	if r.dropShardedErrors() {
		send()
	}
	if op != store.Peek {
		m.denials.forget(r.checks, true)
	}
	return r.checks, cmp.Or(r.StoreErrors...)
}
