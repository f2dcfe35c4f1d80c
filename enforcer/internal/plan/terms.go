package plan

import (
	"fmt"
	"strconv"

	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/ruleset"
)

// This file reads a customer's own terms from the request: a count, and the day on which the month begins.

// rateOf is one of a limit's rates, with the request's own count if it has one. Of several counts, the smallest holds.
func (v *View) rateOf(l *Limit, allowance int) rate {
	a := &l.Allowances[allowance]
	r := rate{allowance: allowance, Limit: a.Limit}
	if a.CountFrom == nil {
		return r
	}
	for _, value := range v.normalValues(a.CountFrom, nil) {
		count, ok := wholeNumber(value, 0, a.MaxCount())
		if !ok {
			v.refuseTerm(l, "count", a.CountFrom, fmt.Sprint("a whole number from 0 to ", a.MaxCount()))
			return rate{allowance: allowance, Limit: a.Limit, badCount: true}
		}
		if !r.ownCount || count < r.Count {
			r.Limit, r.ownCount = a.WithCount(count), true
		}
	}
	return r
}

// rateOf is one of a limit's rates, as a request with the target's count would have it.
func (t *Target) rateOf(l *Limit, allowance int) algorithm.Limit {
	a := &l.Allowances[allowance]
	if t.Count == nil || a.CountFrom == nil {
		return a.Limit
	}
	return a.WithCount(*t.Count)
}

// checkCount refuses a count that none of the target's counters takes, or that a request could not bring to one.
func (t *Target) checkCount(counters []Counter) error {
	if t.Count == nil {
		return nil
	}
	taken := false
	for i := range counters {
		l := counters[i].Limit
		if a := &l.Allowances[counters[i].Allowance]; a.CountFrom != nil {
			if taken = true; *t.Count < 0 || *t.Count > a.MaxCount() {
				return TargetErrorf("limit %s takes a %s from 0 to %d", l.Name, CountField, a.MaxCount())
			}
		}
	}
	if !taken {
		return TargetErrorf("%s is for a rate with countFrom, and none of these counters has one", CountField)
	}
	return nil
}

// resetDay is the day on which the request's month begins. It is 0 if the rate has no billing months, or the day is refused.
func (v *View) resetDay(l *Limit, id algorithm.ID) int {
	if l.ResetDayFrom == nil || !id.Traits().Billed {
		return 0
	}
	var day int64
	for _, value := range v.normalValues(l.ResetDayFrom, nil) {
		next, ok := wholeNumber(value, 1, ruleset.LastResetDay)
		if !ok || day != 0 && next != day {
			v.refuseTerm(l, "reset day", l.ResetDayFrom, "one day of the month, from 1 to 31")
			return 0
		}
		day = next
	}
	return int(max(day, 1))
}

// refuseTerm leaves the value out of the message, which the client sees.
func (v *View) refuseTerm(l *Limit, term string, source *ruleset.Source, want string) {
	v.excess = fmt.Sprintf("Limit %s of policy %s takes its %s from %s, which must be %s.", l.Name, l.Policy.Name, term, source, want)
}

func wholeNumber(text string, least, most int64) (n int64, ok bool) {
	parsed, err := strconv.ParseUint(text, 10, 63)
	return int64(parsed), err == nil && int64(parsed) >= least && int64(parsed) <= most
}
