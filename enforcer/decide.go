package enforcer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/weir-dev/weir/enforcer/internal/meter"
	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/hold"
)

// Decide judges a request, and charges every limit that applies or none. It
// holds a request that a bucket delays, but never past ctx's deadline: a delay
// that long is a denial.
func (e *Enforcer) Decide(ctx context.Context, request *Request) (d Decision) {
	e.run(ctx, request, plan.Decide, &d)
	return d
}

// Adjust adds the request's Cost, which may be negative, to the limits that
// apply and that count Cost. No limit denies it, so it can overdraw them.
// If the store fails, the Reason is Unavailable under every fail mode, and the caller may send it again.
func (e *Enforcer) Adjust(ctx context.Context, request *Request) (d Decision) {
	e.run(ctx, request, plan.Adjust, &d)
	return d
}

// workspace is the memory of one decision, which the next can use again.
type workspace struct {
	view plan.View
	verdict
	// second serves the first other namespace, which is common under a policy on a Gateway.
	second verdict
}

// verdict is what one namespace makes of a request.
type verdict struct {
	ns          *namespace
	plan        plan.Plan
	reservation meter.Reservation
	event       Event
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// run fills in an empty Decision. That is large, so a copy in each frame would make every waiting call's stack deeper.
func (e *Enforcer) run(ctx context.Context, request *Request, purpose plan.Purpose, d *Decision) {
	w := workspaces.Get().(*workspace) //nolint:forcetypeassert // The pool holds nothing else.
	caller := hold.CallerOf(ctx)
	w.view.Reset(ctx, request, &e.config)
	e.judge(ctx, w, caller, purpose, d)
	w.view.Release()
	// A workspace keeps pieces of its last request, which for a large one would outlast the call's budget.
	if request.Body == nil && (caller == nil || !caller.Large()) {
		workspaces.Put(w)
	}
}

func (e *Enforcer) judge(ctx context.Context, w *workspace, caller hold.Caller, purpose plan.Purpose, d *Decision) {
	now := e.now()
	ns, chosenBy, others := e.resolve(&w.view)
	w.ns = ns
	e.makePlan(ctx, &w.verdict, &w.view, purpose, now)
	verdicts, settles := []*verdict{&w.verdict}, w.plan.Settles
	for i, other := range others {
		v := &w.second
		if i > 0 {
			v = new(verdict)
		}
		v.ns = other
		e.makePlan(ctx, v, &w.view, purpose, now)
		for _, earlier := range verdicts {
			v.plan.Omit(&earlier.plan)
		}
		verdicts, settles = append(verdicts, v), settles || v.plan.Settles
	}
	if w.view.NeedsBody() {
		d.Reason, d.Namespace = NeedsBody, ns.rules.Namespace
		return
	}

	call := meter.Call{Repeatable: w.view.IdempotencyKey != ""}
	if settles || call.Repeatable {
		call.ID = e.signer.CallOf(ns.rules.Namespace, w.view.Request, purpose)
	}
	verdicts = e.reserve(ctx, verdicts, call, d)
	if settles {
		e.issue(d, verdicts)
	}
	elapsed := max(e.now()-now, 0).Duration()
	if d.Delay > elapsed {
		e.hold(ctx, caller, d.Delay-elapsed, d)
		// The request never ran, so it cost nothing. But if it may be repeated, the repeat needs its slots and reservations.
		if !d.Allowed() && d.Receipt != "" {
			if !call.Repeatable {
				e.Settle(ctx, d.Receipt, Outcome{Cost: new(int64)})
			}
			d.Receipt = ""
		}
	}
	if !d.Allowed() {
		d.allowOrigin = allowOrigin(verdicts[len(verdicts)-1].ns.rules, &w.view)
	}
	for i, v := range verdicts {
		e.meter.Release(&v.reservation)
		v.event = Event{
			Plan: &v.plan, Reservation: &v.reservation, Continued: i > 0,
			Reason: string(d.Reason), Unclaimed: chosenBy == ChosenByDefault, Elapsed: elapsed, Delay: d.Delay,
		}
		v.ns.observer.Observe(ctx, &v.event)
	}
}

// quickSteps is the matching work, about 0.2 ms, that a request may do without waiting for its namespace's turn.
const quickSteps = 50_000

// makePlan plans a request under one namespace's rules. If that turns out costly, it begins again in the namespace's turn.
func (e *Enforcer) makePlan(ctx context.Context, v *verdict, view *plan.View, purpose plan.Purpose, now chrono.Micros) {
	rules := v.ns.rules
	// Under another clock, as in a replay, no neighbour waits in real time.
	if e.options.Clock == nil {
		e.meter.Costly.Note(rules.Namespace)
	}
	if v.plan.MakeWithin(quickSteps, rules, view, purpose, now) {
		return
	}
	if !e.meter.Costly.Run(ctx, rules.Namespace, 0, func() { v.plan.Make(rules, view, purpose, now) }) {
		v.plan.GiveUp()
	}
}

// reserve charges the plans in turn, until one refuses the request. It returns those that it came to.
func (e *Enforcer) reserve(ctx context.Context, verdicts []*verdict, call meter.Call, d *Decision) []*verdict {
	for i, v := range verdicts {
		e.meter.Reserve(ctx, &v.plan, call, &v.reservation)
		if i == 0 {
			d.report(&v.plan, &v.reservation)
		} else {
			d.join(&v.plan, &v.reservation)
		}
		if !d.Allowed() {
			for _, earlier := range verdicts[:i] {
				e.meter.Cancel(ctx, &earlier.reservation)
			}
			return verdicts[:i+1]
		}
	}
	return verdicts
}

// hold waits out a request's delay. If the wait is cut short the request is refused, and never let through early.
func (e *Enforcer) hold(ctx context.Context, caller hold.Caller, wait time.Duration, d *Decision) {
	if caller != nil {
		var end context.CancelCauseFunc
		ctx, end = context.WithCancelCause(ctx)
		defer end(nil)
		defer caller.Watch(time.Now().Add(wait), end)()
	}
	if d.Receipt != "" {
		defer e.KeepAlive(d)()
	}
	switch {
	case e.options.Sleep(ctx, wait) == nil:
		if d.Receipt != "" && wait > d.RenewEvery/2 {
			// The caller's own renewals count from now.
			e.Renew(ctx, d.Receipt)
		}
	case errors.Is(context.Cause(ctx), hold.ErrStopping):
		d.refuse(Unavailable, "The rate limiter stopped while the request was being delayed.")
	default:
		d.refuse(Canceled, "The request was canceled while it was being delayed.")
	}
}
