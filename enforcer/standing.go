package enforcer

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-dev/weir/enforcer/internal/meter"
	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/ruleset"
)

// Standing is the state of a target's counters, after any change.
type Standing struct {
	Namespace string `json:"namespace"`
	Policy    string `json:"policy"`
	// Source is the identity that the target was taken for, such as "clientIP", or is "shared" or "anonymous".
	// For a hash that may be of several, it is those joined by " or ".
	Source string `json:"source"`
	// Hash names the identity in the log, and in the lists of Top and AllUsage.
	Hash     Hash      `json:"hash"`
	Counters []Counter `json:"counters"`
	// Bans are those by hand that the identity meets on the policy's routes.
	Bans []Ban `json:"bans,omitempty"`
	// Notes are sentences about what the figures do not show.
	Notes []string `json:"notes,omitempty"`
}

// Counter is one counter as one rate sees it. Rates with the same period share their usage.
type Counter struct {
	// Name is the limit's name.
	Name string `json:"name"`
	// Override is a position in the limit's overrides, or nil for its own rate.
	Override *int `json:"override,omitempty"`
	// Route is a position in the policy's routes, if the limit counts them apart.
	Route *int `json:"route,omitempty"`
	// Limit is the count of a window, or the capacity of a bucket or of Concurrency.
	Limit int64 `json:"limit"`
	// CountFrom is the source of a request's own count, if the rate has one. Limit and Remaining then hold for the target's Count, or else for a request without one.
	CountFrom string `json:"countFrom,omitempty"`
	// Used is net of grants, and Granted is what they have put on top of Limit.
	Used    int64 `json:"used"`
	Granted int64 `json:"granted"`
	// Remaining is 0 during a ban.
	Remaining int64 `json:"remaining"`
	ResetMs   int64 `json:"resetMs"`
	// BannedMs is what is left of the limit's ban, or of one by hand.
	BannedMs int64 `json:"bannedMs"`
}

// newStanding describes the counters of a target's plan.
func newStanding(p *plan.Plan, target *Target, checks []meter.Check) *Standing {
	policy, first := p.Matches[0].Policy, checks[0].Planned
	s := &Standing{Namespace: p.Rules.Namespace, Policy: policy.Name, Source: first.Limit.Source(first.Identity), Hash: first.Hash}
	if sources := target.Sources(); len(sources) > 1 {
		s.Source = strings.Join(sources, " or ")
	}
	for i := range checks {
		s.Counters = append(s.Counters, newCounter(&checks[i], p.Now))
		if c := checks[i].Planned; s.Source == string(ruleset.ClientIP) && c.Value != target.Identity && strings.Contains(c.Value, "/") {
			s.Notes = append(s.Notes, "Limit "+c.Limit.Name+" counts all of "+c.Value+" as one.")
		}
	}
	for i := range checks {
		if note := usageNote(checks[i].Planned.Limit); note != "" {
			s.Notes = append(s.Notes, note)
		}
	}
	for i := range checks {
		if note := countNote(checks[i].Planned, target.Count); note != "" && !slices.Contains(s.Notes, note) {
			s.Notes = append(s.Notes, note)
		}
	}
	s.Notes = slices.Compact(s.Notes)
	if target.Limit == "" {
		s.Notes = append(s.Notes, compositeNotes(policy, s.Source)...)
	}
	if policy.SharedCounters {
		s.Notes = append(s.Notes, sharedCountersNote)
	}
	return s
}

const sharedCountersNote = "Every namespace that the policy selects draws on these counters."

// usageNote says what a limit's usage is made of, unless that is plain charges.
func usageNote(l *plan.Limit) string {
	switch {
	case l.Traits().Slots:
		return "Limit " + l.Name + " counts requests in flight, and frees each one's slot when it ends."
	case l.Distinct != nil:
		return "Limit " + l.Name + " counts different values of " + l.Distinct.String() + ", and still admits those that it has counted."
	case l.Settling != nil:
		return "Limit " + l.Name + " includes the requests that are still running. Settling one " + l.Settlement() + "."
	default:
		return ""
	}
}

// countNote says which figures depend on a count that only a request, or the caller, can give.
func countNote(c *plan.Counter, given *int64) string {
	source := c.Limit.Allowances[c.Allowance].CountFrom
	if source == nil {
		return ""
	}
	note := "Limit " + c.Limit.Name + " takes each request's count from " + source.String() + ". "
	switch {
	case given != nil:
		return note + "Here it is read at a count of " + strconv.FormatInt(*given, 10) + "."
	case c.Limit.Traits().Bucket:
		return note + "Here it refills at the policy's own rate, so an identity with a lower count may have used more than is shown, " +
			"even if none is. Give weir usage the --count for exact figures."
	default:
		return note + "Here its size and what is left are those of a request without it. Give weir usage the --count for exact figures."
	}
}

func newCounter(c *meter.Check, now chrono.Micros) Counter {
	usage := c.Counter().Usage()
	remaining, reset := c.Standing(now)
	if c.Planned.Limit.Traits().Slots {
		// Nobody knows when the requests in flight will end.
		reset = 0
	}
	counter := Counter{
		Name: c.Planned.Limit.Name, Override: position(c.Planned.Allowance - 1), Limit: c.Size(),
		Used: max(usage, 0), Granted: max(-usage, 0), Remaining: remaining,
		ResetMs: millisecondsUp(chrono.Span(reset)), BannedMs: millisecondsUp(cmp.Or(c.BannedUntil, now) - now),
	}
	if source := c.Planned.Limit.Allowances[c.Planned.Allowance].CountFrom; source != nil {
		counter.CountFrom = source.String()
	}
	if c.Planned.Limit.PerRoute {
		counter.Route = new(c.Planned.Route)
	}
	return counter
}

func millisecondsUp(span chrono.Micros) int64 { return int64(span+999) / 1000 }
