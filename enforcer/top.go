package enforcer

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weir-dev/weir/enforcer/internal/observe"
	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/enforcer/internal/sketch"
	"github.com/weir-dev/weir/internal/chrono"
)

// The bounds of a TopQuery.
const (
	MaxTopRows = 100
	// TopStep is the resolution of Top, and MaxTopSince is how far back it can look.
	TopStep     = time.Duration(sketch.StepLength) * time.Microsecond
	MaxTopSince = sketch.Steps * TopStep
)

// TopQuery asks for the heaviest identities.
type TopQuery struct {
	// Namespace is the enforcer's default one if empty.
	Namespace string `json:"namespace,omitempty"`
	// Policy is a policy's name, or "cluster/NAME". If it is empty, all of the namespace's policies count.
	Policy string `json:"policy,omitempty"`
	// Since is how far to look back, and MaxTopSince if 0. It is rounded up to whole steps, and the current one comes on top.
	Since time.Duration `json:"since,omitempty"`
	// Rows is the length of each list, and 10 if 0.
	Rows int `json:"rows,omitempty"`
}

// TopRow is the requests of one identity under one policy.
type TopRow = observe.Row

// Top is the identities that ask most and are denied most, over all enforcers.
type Top struct {
	Namespace string `json:"namespace"`
	Policy    string `json:"policy,omitempty"`
	// From and To are the time that the counts cover, and StepMs is the step of the rows' series.
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	StepMs int64     `json:"stepMs"`

	MostRequests []TopRow `json:"mostRequests"`
	MostDenied   []TopRow `json:"mostDenied"`

	// Enforcers is how many answered. Partial means that some requests are missing from the counts, and Notes say why.
	Enforcers int      `json:"enforcers"`
	Partial   bool     `json:"partial"`
	Notes     []string `json:"notes,omitempty"`
}

// Top lists the heaviest identities of the last minutes. It asks the other enforcers on the same Redis, which answer while their Run runs.
func (e *Enforcer) Top(ctx context.Context, q TopQuery) (*Top, error) {
	q.Rows, q.Since = cmp.Or(q.Rows, 10), cmp.Or(q.Since, MaxTopSince)
	if q.Rows < 1 || q.Rows > MaxTopRows || q.Since < 0 || q.Since > MaxTopSince {
		return nil, fmt.Errorf("top lists from 1 to %d rows, of at most the last %v", MaxTopRows, MaxTopSince)
	}
	rules, err := e.served(q.Namespace)
	if err != nil {
		return nil, err
	}
	if q.Policy != "" {
		if _, err := rules.Named(q.Policy); err != nil {
			return nil, err
		}
	}

	now := e.now()
	span := sketch.Span{Last: sketch.StepAt(now)}
	span.First = span.Last - sketch.Step((q.Since+TopStep-1)/TopStep)
	// An identity that is among the first over all enforcers may be further down at each.
	answers, notes := e.askAll(ctx, question{Namespace: rules.Namespace, Policy: q.Policy, Span: span, Rows: 2*q.Rows + 30})
	var rankings []observe.Ranking
	var blind []string
	for _, a := range answers {
		rankings, blind = append(rankings, a.Ranking), append(blind, a.Ranking.Blind...)
	}
	if slices.Sort(blind); len(blind) > 0 {
		notes = append(notes, "More policies are in use than an enforcer has room for, so some requests went uncounted under "+plan.Listed(slices.Compact(blind))+".")
	}

	top := &Top{
		Namespace: rules.Namespace, Policy: q.Policy, Enforcers: len(answers), Partial: len(notes) > 0, Notes: append(notes, noPolicyNotes(rules)...),
		From: time.UnixMicro(int64(span.First) * int64(sketch.StepLength)).UTC(), To: time.UnixMicro(int64(now)).UTC(), StepMs: TopStep.Milliseconds(),
	}
	top.MostRequests, top.MostDenied = observe.Merge(rankings, span, q.Rows)
	for _, rows := range [][]TopRow{top.MostRequests, top.MostDenied} {
		for i := range rows {
			rows[i].RequestRate, rows[i].DeniedRate = rateOf(rows[i].RequestSeries, now), rateOf(rows[i].DeniedSeries, now)
		}
	}
	return top, nil
}

// rateOf estimates the rate over one step's length up to now, from the running step and the part of the last that falls in it.
func rateOf(series []int64, now chrono.Micros) float64 {
	last, run := len(series)-1, float64(now%sketch.StepLength)/float64(sketch.StepLength)
	return math.Round((float64(series[last])+float64(series[last-1])*(1-run))/TopStep.Seconds()*100) / 100
}
