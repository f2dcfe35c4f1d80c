package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir-dev/weir/internal/ruleset"
)

// Routes of many namespaces may share a host. So their work does not draw on the request's budget, where one tenant's
// regexes could get everyone's requests refused. Each route has an allowance, and so do the routes of a namespace together.
const (
	routeSteps     = ruleset.MaxSteps / 20
	namespaceSteps = ruleset.MaxSteps / 5
	// ordinaryText is the length up to which a route is to blame for running out of steps, and not the client.
	ordinaryText = 512
)

// account stands for a route or a namespace.
type account struct{ allowance ruleset.Budget }

// search is the memory of Place.
type search struct {
	patterns  []ruleset.HostPattern
	gateways  []*gateway
	listeners []*listener
	paths     []string
	values    []string
	// only, if set, is the one route to consider.
	only *route

	spent map[*account]ruleset.Budget
	// left is what the entry at hand may still spend.
	left ruleset.Budget
	// drained is the last namespace that was found to have no steps left.
	drained *account
	// unusual means that the request is long, or can be read in several ways.
	unusual bool

	// A gateway reads headers in one way and the query in another, so each goes through its readings by itself.
	headers, query readingCursor

	// best is the entry that is known to match, and doubts are those that may come before it.
	best   entry
	doubts []doubt

	traefik traefikSearch
}

// doubt is an entry that the gateway may or may not choose. Either its route is partial, or matching it ran out of steps.
type doubt struct {
	entry
	// unpaid is the account that ran out, if one did.
	unpaid *account
	// priority is Traefik's, or 0 for another gateway.
	priority int
}

func (s *search) reset() {
	s.patterns, s.paths = s.patterns[:0], s.paths[:0]
	s.only, s.drained, s.unusual = nil, nil, false
}

// release lets go of the routes, which a pooled view would otherwise keep alive.
func (s *search) release() {
	if len(s.spent) > 0 {
		clear(s.spent)
	}
	s.best = entry{}
	clear(s.traefik.best)
}

// gatewayPaths returns the paths that a gateway may match: the one that was sent, and for an unusual one its readings too.
// Gateway API tells letter case and a final slash apart, so these do.
func (v *View) gatewayPaths() []string {
	s := &v.search
	if len(s.paths) > 0 || v.Path == "" {
		return s.paths
	}
	sent, _ := v.target()
	if ruleset.HasOneSpelling(sent) {
		s.paths = append(s.paths, sent)
	} else {
		s.paths = v.AllReadings().AppendSpellings(s.paths, sent)
	}
	s.unusual = s.unusual || len(s.paths) > 1 || len(v.Path) > ordinaryText
	return s.paths
}

// searchListener places the request on each rule of a listener that a gateway may choose, and reports whether there is any.
func (v *View) searchListener(l *listener, hosts map[ruleset.HostPattern]*virtualHost) (found bool) {
	if len(hosts) == 0 {
		return false
	}
	s := &v.search
	for _, path := range v.gatewayPaths() {
		for more := true; more; more = s.headers.advance() || s.query.advance() {
			if v.ByTraefik {
				found = v.searchAsTraefik(l, hosts, path) || found
			} else {
				found = v.searchHosts(l, hosts, path) || found
			}
		}
	}
	return found
}

// searchHosts tries the hostnames from the closest, until a rule is known to match.
func (v *View) searchHosts(l *listener, hosts map[ruleset.HostPattern]*virtualHost, path string) (found bool) {
	s, unknown := &v.search, false
	for _, pattern := range v.hostPatterns() {
		host := hosts[pattern]
		if host == nil {
			continue
		}
		s.best, s.doubts = entry{}, s.doubts[:0]
		v.searchHost(host, path)
		for _, d := range s.doubts {
			if s.best.route != nil && d.compare(s.best) > 0 {
				continue
			}
			if d.unpaid == nil || s.unusual {
				v.place(l, d.ref(), d.unpaid != nil)
				found = true
			}
			unknown = true
		}
		if s.best.route != nil {
			v.place(l, s.best.ref(), false)
			return true
		}
		unknown = unknown || host.partial > 0
	}
	if unknown && !found && s.only == nil {
		// The gateway may have a rule that Weir lacks, so at least the Gateway's own policies must apply.
		v.place(l, RouteRef{}, false)
		return true
	}
	return found
}

func (e entry) ref() RouteRef {
	r := e.route
	return RouteRef{Kind: r.Kind, Namespace: r.namespace, Name: r.Name, RuleName: r.RuleNames[e.rule], RuleIndex: e.rule, HasRuleIndex: true}
}

func (d doubt) ref() RouteRef {
	switch r := d.route; d.unpaid {
	case nil:
		return d.entry.ref()
	case r.shared:
		return RouteRef{Namespace: r.namespace}
	default:
		return RouteRef{Kind: r.Kind, Namespace: r.namespace, Name: r.Name}
	}
}

// searchHost tries the node of each of the path's stems, the longest first.
func (v *View) searchHost(host *virtualHost, path string) {
	stem := path
	if len(stem) > host.longest {
		stem = stem[:max(strings.LastIndexByte(stem[:host.longest+1], '/'), 0)]
	}
	for {
		if n := host.nodes[stem]; n != nil {
			v.searchNode(n, path)
		}
		if stem == "" {
			return
		}
		stem = stem[:max(strings.LastIndexByte(stem, '/'), 0)]
	}
}

func (v *View) searchNode(n *node, path string) {
	s := &v.search
	for i := range n.keyed {
		first := len(s.values)
		s.values = v.appendGatewayValues(s.values, n.keyed[i].key)
		for _, value := range s.values[first:] {
			v.searchEntries(n.keyed[i].entries[value], path)
		}
		s.values = s.values[:first]
	}
	v.searchEntries(n.rest, path)
}

// searchEntries goes through entries in order of precedence, for one that beats the best so far.
func (v *View) searchEntries(entries []entry, path string) {
	s := &v.search
	if s.traefik.listener != nil {
		v.rankEntries(entries, path, false)
		return
	}
	for _, e := range entries {
		if s.skips(e) {
			continue
		}
		if s.best.route != nil && e.compare(s.best) >= 0 {
			return
		}
		switch matches, unpaid := v.try(e, path); {
		case unpaid != nil, matches && e.route.Partial:
			s.addDoubt(doubt{entry: e, unpaid: unpaid})
		case matches:
			s.best = e
			return
		}
	}
}

func (s *search) skips(e entry) bool {
	return s.only != nil && e.route != s.only || e.route.shared == s.drained && e.IsCostly() && !s.unusual
}

// addDoubt keeps the best doubt of each account, and the best partial route of each namespace. So a namespace has only a few.
func (s *search) addDoubt(d doubt) {
	at := slices.IndexFunc(s.doubts, func(other doubt) bool { return other.unpaid == d.unpaid && other.route.shared == d.route.shared })
	if at < 0 {
		s.doubts = append(s.doubts, d)
	} else if cmp.Or(cmp.Compare(s.doubts[at].priority, d.priority), d.compare(s.doubts[at].entry)) < 0 {
		s.doubts[at] = d
	}
}

// try tests an entry, or returns the account that has too few steps left for that.
func (v *View) try(e entry, path string) (matches bool, unpaid *account) {
	if e.Method != "" && !strings.EqualFold(e.Method, v.Method) {
		return false, nil
	}
	if !e.IsCostly() {
		return e.AcceptsPath(path, false, nil), nil
	}
	s, own, shared := &v.search, &e.route.account, e.route.shared
	if s.spent == nil {
		s.spent = map[*account]ruleset.Budget{}
	}
	sharedLeft := shared.allowance - s.spent[shared]
	if sharedLeft <= 0 {
		s.drained = shared
		return false, shared
	}
	had := min(own.allowance-s.spent[own], sharedLeft)
	if had <= 0 {
		return false, own
	}
	s.left = had
	matches = v.passesTests(e.Tests) && e.AcceptsPath(path, v.ByTraefik, &s.left)
	s.spent[own] += had - s.left
	s.spent[shared] += had - s.left
	switch {
	case !s.left.Exceeded():
		return matches, nil
	case had == sharedLeft:
		return false, shared
	default:
		return false, own
	}
}

func (v *View) passesTests(tests []ruleset.ValueTest) bool {
	s := &v.search
	first := len(s.values)
	defer func() { s.values = s.values[:first] }()
	for i := range tests {
		test := &tests[i]
		s.values = v.appendGatewayValues(s.values[:first], test.Key)
		if test.Key.InQuery {
			s.left.Spend(8 + len(v.Path))
		} else {
			s.left.Spend(8 + 2*len(v.Headers) + 4*len(s.values[first:]))
		}
		if !slices.ContainsFunc(s.values[first:], func(value string) bool { return test.Accepts(value, v.ByTraefik, &s.left) }) {
			return false
		}
	}
	return true
}
