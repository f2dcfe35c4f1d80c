package enforcer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/weir-dev/weir/enforcer/internal/meter"
	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/store"
)

type (
	// Target names counters as a person knows them, with no request at hand.
	Target = plan.Target
	// TargetError says why a Target fits no counter, or more than one.
	TargetError = plan.TargetError
	// TargetField is a field of Target, as a TargetError names it.
	TargetField = plan.TargetField
)

const (
	// OwnRate is the Override of a Target that stands for a limit's own rate.
	OwnRate = plan.OwnRate
	// SourceShared is the Source of a Standing whose counters everyone shares.
	SourceShared = plan.SourceShared
	// SourceAnonymous is the Source of a Standing whose counters are for requests with no identity.
	SourceAnonymous = plan.SourceAnonymous
)

// ErrStore marks the errors of Usage, Reset and Grant that are the store's and not the target's.
var ErrStore = errors.New("the counters are out of reach")

// Usage reads a target's counters and bans. Like Reset and Grant, it is logged,
// and it asks only the store: no fail mode or remembered denial stands in for that.
func (e *Enforcer) Usage(ctx context.Context, target Target) (*Standing, error) {
	p, err := e.planFor(ctx, &target)
	if err != nil {
		return nil, err
	}
	counters := p.Matches[0].Counters
	checks, err := e.meter.Read(ctx, counters, p.Now)
	err = e.storeError(err)
	e.audit(ctx, slog.LevelInfo, "usage", p, counters, err)
	if err != nil {
		return nil, err
	}
	return e.showBans(newStanding(p, &target, checks), p, &target), nil
}

// Reset clears a target's counters, grants, strikes and penalties' bans, but for Bloom
// filters. Other enforcers on the same store follow within a second.
func (e *Enforcer) Reset(ctx context.Context, target Target) (*Standing, error) {
	return e.change(ctx, &target, change{name: "reset", send: e.meter.Reset})
}

// Grant adds a one-off allowance to a target's counters, which must be those of one limit. It lifts no ban.
//
// The allowance lasts until it is spent or the window ends. A SlidingLog keeps
// it for one period, and a bucket for a period or a day, whichever is longer.
func (e *Enforcer) Grant(ctx context.Context, target Target, amount int64) (*Standing, error) {
	if amount < 1 || amount > ruleset.MaxAmount {
		return nil, errors.New("the amount must be at least 1, and have at most 15 digits")
	}
	return e.change(ctx, &target, change{name: "grant", amount: amount, send: e.meter.Grant})
}

// Policies names the policies that are in force in a namespace, as a Target does.
func (e *Enforcer) Policies(namespace string) ([]string, error) {
	rules, err := e.served(namespace)
	if err != nil {
		return nil, err
	}
	return rules.PolicyNames(), nil
}

func (e *Enforcer) planFor(ctx context.Context, target *Target) (*plan.Plan, error) {
	rules, err := e.served(target.Namespace)
	if err != nil {
		return nil, err
	}
	if policy := rules.Policy(target.Policy); policy != nil {
		if err := mayRead(ctx, policy, target.Identity != ""); err != nil {
			return nil, err
		}
	}
	if hash, ok := target.Hash(); ok {
		if err := e.attribute(ctx, rules, target, hash); err != nil {
			return nil, err
		}
	}
	return plan.ForTarget(rules, target, e.now())
}

// change is a reset or a grant.
type change struct {
	name string
	// amount is 0 for a reset.
	amount int64
	send   func(context.Context, []plan.Counter, chrono.Micros) ([]meter.Check, error)
}

func (c *change) isGrant() bool { return c.amount > 0 }

func (e *Enforcer) change(ctx context.Context, target *Target, c change) (*Standing, error) {
	if err := mayChange(ctx, target.Policy); err != nil {
		return nil, err
	}
	if target.Count != nil {
		return nil, plan.TargetErrorf("a %s takes no %s: it is the same at every count", c.name, plan.CountField)
	}
	p, err := e.planFor(ctx, target)
	if err != nil {
		return nil, err
	}
	written, err := c.counters(p.Matches[0].Counters)
	if err != nil {
		return nil, err
	}
	before, after, err := e.send(ctx, p, &c, written)
	var more []slog.Attr
	if c.isGrant() {
		more = append(more, slog.Int64("amount", c.amount))
	}
	e.audit(ctx, slog.LevelWarn, c.name, p, written, err, more...)
	if err != nil {
		return nil, err
	}
	standing := newStanding(p, target, after)
	standing.Notes = append(standing.Notes, c.notes(before)...)
	return e.showBans(standing, p, target), nil
}

// send makes a change, and returns all of the plan's counters as they were before it and are after it.
func (e *Enforcer) send(ctx context.Context, p *plan.Plan, c *change, written []plan.Counter) (before, after []meter.Check, err error) {
	// Reading first tells a store that is down, where nothing has happened, from a change whose answer is lost.
	if before, err = e.meter.Read(ctx, p.Matches[0].Counters, p.Now); err != nil {
		return nil, nil, fmt.Errorf("%w; nothing was changed", e.storeError(err))
	}
	changed, err := c.send(ctx, written, p.Now)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; the %s was sent once and may have been applied, so check the usage before you repeat it", e.storeError(err), c.name)
	}
	if slices.ContainsFunc(changed, func(c meter.Check) bool { return c.MixedRates }) {
		// Each rate sees a usage of its own. If this read fails, the slowest rate's stands in for the others.
		if after, err = e.meter.Read(ctx, p.Matches[0].Counters, p.Now); err == nil {
			return before, after, nil
		}
	}
	results := make(map[string]store.Result, len(changed))
	for i := range changed {
		results[changed[i].Key] = changed[i].Result
	}
	after = slices.Clone(before)
	for i := range after {
		if result, ok := results[after[i].Key]; ok {
			after[i].Result = result
		}
	}
	return before, after, nil
}

func (e *Enforcer) storeError(err error) error {
	if err == nil {
		return nil
	}
	e.metrics.CountStoreError(err)
	return fmt.Errorf("%w: %w", ErrStore, err)
}

// counters returns those of a target's counters that the change writes: one for each key.
func (c *change) counters(all []plan.Counter) ([]plan.Counter, error) {
	var written []plan.Counter
	var limits []string
	byKey := map[string]int{}
	for _, counter := range all {
		if !counter.Limit.Traits().Undoable || c.isGrant() && (counter.Limit.Allowances[counter.Allowance].MaxSize() == 0 || !counter.Limit.Traits().Adds()) {
			continue
		}
		counter.Cost, limits = c.amount, append(limits, counter.Limit.Name)
		// A bucket's key lasts until it has refilled at the rate of whoever writes it, so the slowest rate writes it.
		if at, seen := byKey[counter.Key]; !seen {
			byKey[counter.Key], written = len(written), append(written, counter)
		} else if counter.Rate.Count < written[at].Rate.Count {
			written[at] = counter
		}
	}
	limits = slices.Compact(limits)

	switch first := all[0].Limit; {
	case len(written) == 0 && !first.Traits().Undoable:
		return nil, fmt.Errorf("limit %s %s", first.Name, filterIsFixed)
	case len(written) == 0 && !first.Traits().Adds():
		return nil, fmt.Errorf("limit %s counts requests in flight or distinct values, which no grant adds to: reset it, or give the identity an override", first.Name)
	case len(written) == 0:
		return nil, fmt.Errorf("limit %s has a count of 0, which no grant lifts", first.Name)
	case c.isGrant() && len(limits) > 1:
		return nil, plan.TargetErrorf("a grant is for one limit: choose with %s from %s", plan.LimitField, plan.Listed(limits))
	}
	if traits := written[0].Limit.Traits(); traits.MaxCount > 0 && c.amount > traits.MaxCount {
		return nil, fmt.Errorf("limit %s is a %s, which takes a grant of at most %d", limits[0], traits.Name, traits.MaxCount)
	}
	return written, nil
}

const filterIsFixed = "is a Bloom filter, whose bits identities share: it can be read, but not reset or granted"

// notes words what the change has done or left undone, given the counters before it.
func (c *change) notes(before []meter.Check) []string {
	var notes []string
	idle := !c.isGrant()
	for i := range before {
		switch check, l := &before[i], before[i].Planned.Limit; {
		case !l.Traits().Undoable:
			notes = append(notes, "Limit "+l.Name+" "+filterIsFixed+".")
		case check.BannedUntil != 0 && c.isGrant():
			notes = append(notes, "The ban by limit "+l.Name+" stays: only a reset lifts it.")
		case check.BannedUntil != 0:
			notes, idle = append(notes, "The ban by limit "+l.Name+" is lifted."), false
		case l.Traits().Slots && !c.isGrant() && check.Counter().Usage() != 0:
			notes, idle = append(notes, "The requests that held slots of limit "+l.Name+" may still be running, and no longer count."), false
		case check.Counter().Usage() != 0:
			idle = false
		}
	}
	if idle {
		notes = append(notes, "There was no usage or ban to clear. Is this the right identity?")
	}
	return slices.Compact(notes)
}

// audit logs a line for each limit. The log's budget does not apply, since these lines are the record of who was let off.
func (e *Enforcer) audit(ctx context.Context, level slog.Level, action string, p *plan.Plan, counters []plan.Counter, err error, more ...slog.Attr) {
	attrs := slices.Concat([]slog.Attr{slog.String("source", counters[0].Limit.Source(counters[0].Identity))}, more, ActorOf(ctx).logAttrs())
	if err != nil {
		attrs = append(attrs, slog.Any("error", err))
	}
	for i := range counters {
		if i == 0 || counters[i].Limit != counters[i-1].Limit {
			e.log.Counter(ctx, level, action, p, &counters[i], attrs...)
		}
	}
}
