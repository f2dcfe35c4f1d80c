package plan

import (
	"slices"
	"strings"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
)

// Traefik does not name the route that it chose, and departs from Gateway API's order. It adds up a priority for each match,
// in which the path outweighs the hostname, and its regexes match any part of a text. Of equal priorities, any may win.

// maxTies bounds the rules of one namespace that a request meets for being tied.
const maxTies = 8

// traefikSearch is the memory of searchAsTraefik.
type traefikSearch struct {
	// listener is nil unless entries are being ranked.
	listener *listener
	// best are the matching entries of the highest priority so far.
	best     []entry
	priority int
	sawGRPC  bool
}

// searchAsTraefik places the request on each rule that Traefik may choose, and reports whether there is any.
func (v *View) searchAsTraefik(l *listener, hosts map[ruleset.HostPattern]*virtualHost, path string) (found bool) {
	s, t, unknown := &v.search, &v.search.traefik, false
	*t, s.doubts = traefikSearch{listener: l, best: t.best[:0]}, s.doubts[:0]
	for _, pattern := range v.hostPatterns() {
		host := hosts[pattern]
		if host == nil {
			continue
		}
		v.searchHost(host, path)
		for stem, entries := range host.regexes {
			if strings.Contains(path, stem) {
				v.rankEntries(entries, path, true)
			}
		}
		unknown = unknown || host.partial > 0
	}
	t.listener = nil

	for _, d := range s.doubts {
		if d.priority >= t.priority && (d.unpaid == nil || s.unusual) {
			v.place(l, d.ref(), d.unpaid != nil)
			found = true
		}
		unknown = true
	}
	for _, e := range t.best {
		v.place(l, e.ref(), false)
		found = true
	}
	if t.sawGRPC && t.priority < ruleset.TraefikPathPriority {
		// Traefik puts GRPCRoutes after every match on a path. Among the rest, Gateway API's order stands in for its own.
		found = v.searchHosts(l, hosts, path) || found
	}
	if unknown && !found && s.only == nil {
		v.place(l, RouteRef{}, false)
		return true
	}
	return found
}

// rankEntries tries the entries of HTTPRoutes that could equal the best so far: either those whose path is a regex, or the others.
func (v *View) rankEntries(entries []entry, path string, regexes bool) {
	s, t := &v.search, &v.search.traefik
	for _, e := range entries {
		if e.route.Kind == v1alpha1.KindGRPCRoute {
			t.sawGRPC = true
			continue
		}
		if e.HasPathRegex() != regexes || s.skips(e) {
			continue
		}
		priority := e.traefikPriority(t.listener)
		if priority < t.priority {
			continue
		}
		switch matches, unpaid := v.try(e, path); {
		case unpaid != nil, matches && e.route.Partial:
			s.addDoubt(doubt{entry: e, unpaid: unpaid, priority: priority})
		case matches:
			t.add(e, priority)
		}
	}
}

func (t *traefikSearch) add(e entry, priority int) {
	if priority > t.priority {
		t.best, t.priority = t.best[:0], priority
	}
	ties := 0
	for _, other := range t.best {
		if other.route == e.route && other.rule == e.rule {
			return
		}
		if other.route.shared == e.route.shared {
			ties++
		}
	}
	if ties < maxTies {
		t.best = append(t.best, e)
	}
}

// traefikPriority adds to the match's own priority the length of the route's longest hostname, and one for each rule from this on.
func (e entry) traefikPriority(l *listener) int {
	longest := 0
	for _, host := range e.route.Parents[slices.Index(e.route.parentKeys, l.key)].Hosts {
		length := len(host)
		if strings.HasPrefix(string(host), ".") {
			length += len("*")
		}
		longest = max(longest, length)
	}
	return e.TraefikPriority + longest + len(e.route.RuleNames) - e.rule
}
