package plan

import (
	"slices"

	"github.com/weir-dev/weir/internal/ruleset"
)

// quantifier says how many of a request's readings must pass a test. A request
// has several if servers read its path or its method in different ways, or if it repeats a source.
type quantifier bool

const (
	// anyReading is for what brings a limit: a route.
	anyReading quantifier = false
	// everyReading is for what loosens a limit: an exemption or an override.
	everyReading quantifier = true
)

// routeField is a field of a route that a request can fail.
type routeField uint8

const (
	noField routeField = iota
	routeNameField
	methodsField
	hostsField
	pathField
	whenField
)

// firstRoute returns the position of the route that applies, or -1. That is the first which matches
// the request as it was sent, or else the first which matches another reading of it.
func (v *View) firstRoute(routes []ruleset.Route) int {
	otherwise := -1
	for i := range routes {
		switch r := &routes[i]; {
		case v.failedField(r, anyReading) != noField:
		case v.matchesAsSent(r):
			return i
		case otherwise < 0:
			otherwise = i
		}
	}
	return otherwise
}

// matchesAsSent reports whether a route that matches does so without a method override or a server's own reading of the path.
func (v *View) matchesAsSent(r *ruleset.Route) bool {
	if !r.MatchesMethod(v.Method) {
		return false
	}
	if r.Path == nil {
		return true
	}
	readings := v.Readings()
	return len(readings.Paths) == readings.AsSent || v.anyMatches(r.Path, readings.Paths[:readings.AsSent])
}

// firstExemption returns the position of the first exempt route that the request matches, or -1.
func (v *View) firstExemption(routes []ruleset.Route) int {
	for i := range routes {
		if v.failedField(&routes[i], everyReading) == noField {
			return i
		}
	}
	return -1
}

// failedField returns the first field of a route that the request fails, or noField if it matches.
func (v *View) failedField(r *ruleset.Route, need quantifier) routeField {
	v.budget.Spend(4 + len(r.Hosts) + 2*len(r.Methods)*max(len(v.methodList), 1))
	switch {
	case r.Name != "" && r.Name != v.Route:
		return routeNameField
	case len(r.Methods) > 0 && !passes(v.methods(), r.MatchesMethod, need):
		return methodsField
	case len(r.Hosts) > 0 && !slices.ContainsFunc(r.Hosts, func(h ruleset.HostPattern) bool { return h.Matches(v.NormalHost()) }):
		return hostsField
	case r.Path != nil && (!v.anyMatches(r.Path, v.Readings().Paths) || need == everyReading && !v.matchesEveryWay(r.Path)):
		return pathField
	case !v.holds(r.When, r.Path, need):
		return whenField
	default:
		return noField
	}
}

func (v *View) anyMatches(pattern *ruleset.PathPattern, paths []ruleset.Path) bool {
	for i := range paths {
		if pattern.Matches(&paths[i], &v.budget) {
			return true
		}
	}
	return false
}

func (v *View) matchesEveryWay(pattern *ruleset.PathPattern) bool {
	sent, _ := v.target()
	return v.matchesEveryReading(pattern) && pattern.MatchesAsSent(sent, &v.budget)
}

func (v *View) matchesEveryReading(pattern *ruleset.PathPattern) bool {
	paths := v.Readings().Paths
	for i := range paths {
		// If a path or prefix needs the missing part in order to match, its author has spelt that out, as in /hook.php.
		excused := paths[i].Shortened && pattern.Field != ruleset.PathRegex
		if !excused && !pattern.Matches(&paths[i], &v.budget) {
			return false
		}
	}
	return true
}

// holds tests conditions.
func (v *View) holds(conditions []ruleset.Condition, pattern *ruleset.PathPattern, need quantifier) bool {
	for i := range conditions {
		c := &conditions[i]
		v.body.malformed = false
		values := v.values(&c.Source, pattern)
		if v.body.malformed {
			// The app may read any value, so the condition brings a limit and loosens none.
			if need == everyReading {
				return false
			}
			continue
		}
		v.sawSeveral = v.sawSeveral || len(values) > 1
		// A missing source must not satisfy notIn in an exemption, or a forged token would be a way in.
		holdsIfAbsent := c.Absent || c.Negated && need == anyReading
		accepts := func(value string) bool { return c.Accepts(value, &v.budget) }
		if len(values) == 0 && !holdsIfAbsent || len(values) > 0 && !passes(values, accepts, need) {
			return false
		}
	}
	return true
}

// passes reports whether any of the values passes a test, or every one.
func passes(values []string, test func(string) bool, need quantifier) bool {
	if need == anyReading {
		return slices.ContainsFunc(values, test)
	}
	return !slices.ContainsFunc(values, func(value string) bool { return !test(value) })
}
