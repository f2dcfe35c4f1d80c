package plan

import (
	"math/bits"
	"slices"

	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/ruleset"
)

// rate is the parameters that a limit applies to a request.
type rate struct {
	// allowance is a position in the limit's Allowances.
	allowance int
	algorithm.Limit
	// ownCount means that the Count is the request's, and badCount that what the request gave is no count.
	ownCount, badCount bool
}

// appendRates appends the rate of the first override whose conditions hold, or else the limit's own.
//
// If the request repeats a source, Weir cannot know which value the app will read. So the request
// must fit every rate that one of the values would get. Rates that share a counter become one, the strictest.
func (v *View) appendRates(rates []rate, l *Limit, pattern *ruleset.PathPattern) []rate {
	v.sawSeveral = false
	first := 0
	for i := 1; i < len(l.Allowances) && first == 0; i++ {
		if v.holds(l.Allowances[i].When, pattern, everyReading) {
			first = i
		}
	}
	if !v.sawSeveral {
		return append(rates, v.rateOf(l, first))
	}

	for _, set := range v.overrideSets(l.Limit, pattern) {
		a := v.rateOf(l, set.first())
		at := slices.IndexFunc(rates, func(r rate) bool { return l.Allowances[r.allowance].Shape == l.Allowances[a.allowance].Shape })
		if at < 0 {
			rates = append(rates, a)
			continue
		}
		r := &rates[at]
		if a.Count < r.Count || a.Count == r.Count && a.Capacity < r.Capacity {
			r.allowance, r.ownCount, r.badCount = a.allowance, a.ownCount, a.badCount
		}
		r.Count, r.Capacity = min(r.Count, a.Count), min(r.Capacity, a.Capacity)
	}
	return rates
}

// overrideSet has bit i set if the conditions of a limit's Allowances[i] hold. A limit has at most 16 overrides.
type overrideSet uint32

// first is the allowance that applies. Bit 0 is never set, so that is the limit's own if no override holds.
func (s overrideSet) first() int {
	if s == 0 {
		return 0
	}
	return bits.TrailingZeros32(uint32(s))
}

// maxOverrideSets bounds the work for a request that repeats many sources.
const maxOverrideSets = 64

// overrideSets returns the overrides that hold for each way to pick one value from every source.
func (v *View) overrideSets(l *ruleset.Limit, pattern *ruleset.PathPattern) []overrideSet {
	var sources []ruleset.Source
	for i := range l.Allowances {
		for j := range l.Allowances[i].When {
			v.budget.Spend(2 * len(sources))
			if source := l.Allowances[i].When[j].Source; !slices.Contains(sources, source) {
				sources = append(sources, source)
			}
		}
	}
	sets := []overrideSet{1<<len(l.Allowances) - 2}
	for i := range sources {
		values := v.values(&sources[i], pattern)
		if len(values) == 0 {
			values = []string{""}
		}
		var narrowed []overrideSet
		for _, value := range values {
			if !v.budget.Spend(len(sets) * (1 + (len(sets)+len(narrowed))/4)) {
				return sets
			}
			failed := v.failedBy(l, &sources[i], value)
			for _, set := range sets {
				if !slices.Contains(narrowed, set&^failed) {
					narrowed = append(narrowed, set&^failed)
				}
			}
			if len(narrowed) > maxOverrideSets {
				v.excess = "The request repeats too many of the values that choose its rate."
				return narrowed
			}
		}
		sets = narrowed
	}
	return sets
}

// failedBy returns the overrides with a condition on a source that a value fails. An empty value is an absent one.
func (v *View) failedBy(l *ruleset.Limit, source *ruleset.Source, value string) (failed overrideSet) {
	for i := range l.Allowances {
		for j := range l.Allowances[i].When {
			c := &l.Allowances[i].When[j]
			v.budget.Spend(4 + ruleset.ScanSteps(value)/2)
			if c.Source == *source && (value == "" && !c.Absent || value != "" && !c.Accepts(value, &v.budget)) {
				failed |= 1 << i
			}
		}
	}
	return failed
}
