package plan

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-dev/weir/internal/ruleset"
)

// Mismatch is the first field of a route or an override that a request fails.
type Mismatch struct {
	// Field is a path such as "routes[0].methods".
	Field string `json:"field"`
	Wants string `json:"wants"`
	// Has is what the request has instead.
	Has string `json:"has"`
}

// explain goes through every policy, since the index would pass over just those whose mismatch is wanted.
// That is more work than a decision does, so a decision's plan comes first, and says what is past the bounds.
func (p *Plan) explain(v *View) {
	p.Purpose = Decide
	p.addCandidates(v)
	p.Purpose = Explain
	if isBound(p.Refusal) {
		return
	}
	decided := slices.Clone(p.Matches)
	p.clear()
	p.Refusal, v.budget = nil, math.MaxInt64
	for _, policy := range p.Rules.Policies {
		dropped := slices.IndexFunc(decided, func(m Match) bool { return m.Policy == policy && isBound(m.Refusal) })
		if dropped >= 0 {
			p.Matches = append(p.Matches, decided[dropped])
		} else {
			p.addPolicy(policy, v)
		}
	}
}

func isBound(r *Refusal) bool { return r == tooManyCounters || r == tooMuchWork }

// explain notes why the routes, exemptions and overrides that a match passed over do not apply.
func (v *View) explain(m *Match) {
	switch {
	case len(m.Policy.Targets) > 0 && v.FirstTarget(m.Policy) < 0:
		m.Mismatches = v.targetMismatches(m.Policy)
	case m.Route < 0:
		m.Mismatches = v.routeMismatches("routes", m.Policy.Routes, anyReading)
	case m.Exempt < 0:
		m.Mismatches = v.routeMismatches("exempt", m.Policy.Exempt, everyReading)
	}
	for i := range m.Choices {
		choice := &m.Choices[i]
		passedOver := choice.Limit.Allowances[1:]
		if choice.Allowance > 0 {
			passedOver = passedOver[:choice.Allowance-1]
		}
		for j := range passedOver {
			at := fmt.Sprintf("overrides[%d]", j)
			choice.Mismatches = append(choice.Mismatches, v.unmet(at, passedOver[j].When, m.Policy.Routes[m.Route].Path, everyReading))
		}
	}
}

// routeMismatches describes routes of which none matches.
func (v *View) routeMismatches(list string, routes []ruleset.Route, need quantifier) []Mismatch {
	var mismatches []Mismatch
	for i := range routes {
		mismatches = append(mismatches, v.routeMismatch(fmt.Sprintf("%s[%d]", list, i), &routes[i], need))
	}
	return mismatches
}

func (v *View) routeMismatch(at string, r *ruleset.Route, need quantifier) Mismatch {
	switch v.failedField(r, need) {
	case routeNameField:
		return Mismatch{at + ".routeName", quoted(r.Name), quoted(v.Route)}
	case methodsField:
		return Mismatch{at + ".methods", quoted(r.Methods...), quoted(v.methods()...)}
	case hostsField:
		var hosts []string
		for _, host := range r.Hosts {
			hosts = append(hosts, host.String())
		}
		return Mismatch{at + ".hosts", quoted(hosts...), quoted(v.NormalHost())}
	case pathField:
		return v.pathMismatch(at, r.Path)
	default:
		return v.unmet(at, r.When, r.Path, need)
	}
}

func (v *View) pathMismatch(at string, pattern *ruleset.PathPattern) Mismatch {
	sent, _ := v.target()
	m := Mismatch{at + "." + string(pattern.Field), quoted(pattern.Text), quoted(sent)}
	paths := v.Readings().Paths
	switch {
	case v.anyMatches(pattern, paths):
		m.Wants += ", spelt just so"
		if pattern.MatchesAsSent(sent, &v.budget) {
			m.Wants = quoted(pattern.Text) + ", however a server reads the path"
		}
		return m
	case len(paths) > 0 && paths[0].Text != sent:
		m.Has += ", read as " + quoted(paths[0].Text)
	}
	if len(paths) > 0 && pattern.MatchesPart(&paths[0], &v.budget) {
		m.Has += `, of which only a part matches: a pathRegex must match the whole path, so add ".*" or use pathPrefix`
	}
	return m
}

// unmet describes the first condition that fails, of which there must be one.
func (v *View) unmet(at string, conditions []ruleset.Condition, pattern *ruleset.PathPattern, need quantifier) Mismatch {
	i := 0
	for v.holds(conditions[i:i+1], pattern, need) {
		i++
	}
	c := &conditions[i]
	values, wants := v.values(&c.Source, pattern), c.Label()
	listed := quoted(slices.Sorted(maps.Keys(c.Values))...)
	switch {
	case c.Absent:
		wants = "no " + wants
	case c.Negated:
		wants += " other than " + listed
	case c.Values != nil:
		wants += " " + listed
	case len(values) > 0:
		wants += " within its regex or cidrs"
	}
	if need == everyReading && len(values) > 1 && !c.Absent {
		wants += " in every value"
	}
	return Mismatch{fmt.Sprintf("%s.when[%d]", at, i), wants, quoted(values...)}
}

// quoted lists the texts that are not empty.
func quoted(texts ...string) string {
	var list []string
	for _, text := range texts {
		if text != "" {
			list = append(list, strconv.Quote(text))
		}
	}
	return cmp.Or(strings.Join(list, ", "), "none")
}
