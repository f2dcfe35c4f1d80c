package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/weir-dev/weir/internal/ruleset"
)

// index narrows a namespace's policies to those that a request might match, so
// that a thousand policies cost little more than ten.
//
// Each route is filed under one thing that it demands of a request, such as a
// host or a path segment: the one that the fewest other routes demand too.
type index struct {
	// always holds the policies with a route that demands nothing fit to file it under.
	always []int
	tables []table
}

// table maps what one probe can read to the policies filed under that.
type table struct {
	probe
	policies map[string][]int
	// all has every policy that is filed here.
	all []int
}

// probe is a way to read a request.
type probe struct {
	kind probeKind
	// position is a segment's, or the number of segments in a prefix.
	position int
	source   ruleset.Source
}

type probeKind uint8

const (
	byRouteName probeKind = iota
	byHost
	byPathPrefix
	byPathSegment
	byAttributeName
	byHeaderName
	byValue
	byTarget
)

// demand says that a probe must read one of some texts.
type demand struct {
	probe
	anyOf []string
}

// fewPolicies are quicker to try than to look up.
const fewPolicies = 3

func newIndex(policies []*Policy) index {
	var x index
	type entry struct {
		probe
		text string
	}
	type route struct {
		policy  int
		demands []demand
	}
	var routes []route
	crowd := map[entry]int{}
	for _, p := range policies {
		for j := range p.Routes {
			r := route{policy: p.Position}
			if len(policies) > fewPolicies {
				r.demands = demandsOf(&p.Routes[j])
				if len(p.Targets) > 0 {
					r.demands = slices.Insert(r.demands, 0, targetDemand(p))
				}
			}
			for _, d := range r.demands {
				for _, text := range d.anyOf {
					crowd[entry{d.probe, text}]++
				}
			}
			routes = append(routes, r)
		}
	}

	worstCrowd := func(d demand) (n int) {
		for _, text := range d.anyOf {
			n = max(n, crowd[entry{d.probe, text}])
		}
		return n
	}
	tables := map[probe]int{}
	for _, r := range routes {
		if len(r.demands) == 0 {
			x.always = appendOnce(x.always, r.policy)
			continue
		}
		best := slices.MinFunc(r.demands, func(a, b demand) int { return worstCrowd(a) - worstCrowd(b) })
		at, known := tables[best.probe]
		if !known {
			at, tables[best.probe] = len(x.tables), len(x.tables)
			x.tables = append(x.tables, table{probe: best.probe, policies: map[string][]int{}})
		}
		t := &x.tables[at]
		t.all = appendOnce(t.all, r.policy)
		for _, text := range best.anyOf {
			t.policies[text] = appendOnce(t.policies[text], r.policy)
		}
	}
	return x
}

// appendOnce appends a policy to a sorted list, unless it is the last already.
func appendOnce(policies []int, policy int) []int {
	if len(policies) > 0 && policies[len(policies)-1] == policy {
		return policies
	}
	return append(policies, policy)
}

// maxSegmentDemands bounds the memory that indexing a long path takes.
const maxSegmentDemands = 8

// demandsOf lists what a route demands, the cheapest to look up first.
func demandsOf(r *ruleset.Route) []demand {
	var demands []demand
	add := func(p probe, anyOf ...string) { demands = append(demands, demand{p, anyOf}) }
	if r.Name != "" {
		add(probe{kind: byRouteName}, r.Name)
	}
	if r.Path != nil {
		segments := r.Path.Segments
		literals := len(segments)
		if i := slices.IndexFunc(segments, func(s string) bool { return !ruleset.IsLiteral(s) }); i >= 0 {
			literals = i
		}
		if literals > 0 {
			add(probe{kind: byPathPrefix, position: literals}, "/"+strings.Join(segments[:literals], "/"))
		}
		for i := literals; i < min(len(segments), literals+maxSegmentDemands); i++ {
			if ruleset.IsLiteral(segments[i]) {
				add(probe{kind: byPathSegment, position: i}, segments[i])
			}
		}
	}
	if len(r.Hosts) > 0 {
		hosts := make([]string, len(r.Hosts))
		for i, host := range r.Hosts {
			hosts[i] = string(host)
		}
		add(probe{kind: byHost}, hosts...)
	}
	for i := range r.When {
		c := &r.When[i]
		// To look a field up would have the body of every request read.
		if c.Absent || c.Negated || c.Kind == ruleset.PathParam || c.Kind == ruleset.BodyField {
			continue
		}
		switch c.Kind {
		case ruleset.Attribute:
			add(probe{kind: byAttributeName}, c.Name)
		case ruleset.Header:
			add(probe{kind: byHeaderName}, c.Name)
		}
		if c.Values != nil {
			add(probe{kind: byValue, source: c.Source}, slices.Collect(maps.Keys(c.Values))...)
		}
	}
	return demands
}

// candidates appends the positions of the policies that the request might match, in order.
func (x *index) candidates(found []int, v *View) []int {
	found = append(found, x.always...)
	for i := range x.tables {
		before := len(found)
		v.excess = ""
		found = x.tables[i].lookUp(found, v)
		if v.excess != "" {
			// The probe could not read all of the request. The policies must be tried, so that they refuse it.
			found = append(found, x.tables[i].all...)
		}
		// This pays for the sorting too.
		if !v.budget.Spend(4 + 12*(len(found)-before)) {
			return found[:0]
		}
	}
	if len(found) > len(x.always) {
		slices.Sort(found)
		found = slices.Compact(found)
	}
	return found
}

func (t *table) lookUp(found []int, v *View) []int {
	// A request that repeats a value must not multiply the work.
	added := make([]string, 0, 4)
	add := func(text string) {
		if !v.budget.Spend(6 + t.position + len(added) + ruleset.ScanSteps(text)/2) {
			return
		}
		if policies := t.policies[text]; len(policies) > 0 && !slices.Contains(added, text) {
			found, added = append(found, policies...), append(added, text)
		}
	}
	switch t.kind {
	case byRouteName:
		add(v.Route)
	case byHost:
		for pattern := range ruleset.PatternsOf(v.NormalHost()) {
			add(string(pattern))
		}
	case byPathPrefix, byPathSegment:
		paths := v.Readings().Paths
		for i := range paths {
			if n := len(paths[i].Segments); t.kind == byPathPrefix && t.position <= n {
				add(paths[i].Prefix(t.position))
			} else if t.kind == byPathSegment && t.position < n {
				add(paths[i].Segments[t.position])
			}
		}
	case byAttributeName:
		for _, attribute := range v.Attributes {
			add(attribute.Name)
		}
	case byHeaderName:
		for _, header := range v.Headers {
			add(strings.ToLower(header.Name))
		}
	case byTarget:
		for i := range v.Placements {
			p := &v.Placements[i]
			if p.Unsure && p.Route.Name == "" {
				return append(found, t.all...)
			}
			add(p.Route.Name)
			add(p.Gateway.Name)
		}
	case byValue:
		for _, value := range v.values(&t.source, nil) {
			add(value)
		}
	}
	return found
}
