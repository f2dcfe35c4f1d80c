// Package observe tells the outside what an enforcer has decided.
//
// Each decision becomes one Event, which goes to an Observer. The enforcer's
// own observers are its Prometheus metrics, its log, and its counts of the heaviest
// identities. A replay brings another, and so counts exactly what a live enforcer would report.
//
// No label of a metric comes from a request, and the log writes at a bounded
// rate, so that no client can make either of them grow.
package observe

import (
	"context"
	"time"

	"github.com/weir-dev/weir/enforcer/internal/meter"
	"github.com/weir-dev/weir/enforcer/internal/plan"
)

// Observer is told of every decision and adjustment, before its caller gets the answer.
type Observer interface {
	// Observe must be quick, and must keep nothing of the event but its strings and its policies.
	Observe(ctx context.Context, event *Event)
}

// Event is one decision: what was planned, what was charged, and what the answer was.
type Event struct {
	Plan        *plan.Plan
	Reservation *meter.Reservation
	// Continued means that the last event was of the same request, which a further namespace has judged.
	Continued bool
	// Reason is the answer's.
	Reason string
	// Unclaimed means that the request went to the default namespace, for want of any other.
	Unclaimed bool
	// Elapsed is the time that the decision took, and Delay is how long a bucket holds the request.
	Elapsed, Delay time.Duration
}

// Observers tells each of its elements.
type Observers []Observer

// Observe implements Observer.
func (list Observers) Observe(ctx context.Context, event *Event) {
	for _, o := range list {
		o.Observe(ctx, event)
	}
}

// Unidentified yields the limits that applied to the request, and found none of their identities in it. Preflights do not count.
func (e *Event) Unidentified(yield func(*plan.Limit) bool) {
	for i := range e.Plan.Matches {
		choices := e.Plan.Matches[i].Choices
		for j := range choices {
			c := &choices[j]
			repeated := j > 0 && c.Limit == choices[j-1].Limit
			if c.Identity < 0 && !c.Preflight && !repeated && !yield(c.Limit) {
				return
			}
		}
	}
}

// outcome is one counter's part in a decision.
type outcome int

const (
	allowed outcome = iota
	denied
	// banned is a denial under a ban that was in force already.
	banned
	outcomeCount
)

// outcomes yields the counters that had a part in a real decision. One that had room for a refused request had none.
func (e *Event) outcomes(yield func(*meter.Check, outcome) bool) {
	if e.Plan.Purpose == plan.Adjust || e.Plan.DryRun {
		return
	}
	for g := range e.Reservation.Groups {
		admitted := g.Admitted()
		for i := range g.Checks {
			var result outcome
			switch c := &g.Checks[i]; {
			case c.BannedUntil != 0 && !c.NewBan:
				result = banned
			case c.Blocks():
				result = denied
			case !admitted || !c.Known():
				continue
			}
			if !yield(&g.Checks[i], result) {
				return
			}
		}
	}
}
