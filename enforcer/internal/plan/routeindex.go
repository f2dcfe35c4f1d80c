package plan

import (
	"cmp"
	"slices"

	"github.com/weir-dev/weir/internal/ruleset"
)

// virtualHost is the matches that one listener has for one hostname, filed under the segments that their paths begin with.
type virtualHost struct {
	nodes map[string]*node
	// regexes has the entries whose path is a regex, by their stem. Traefik looks for those anywhere in a path.
	regexes map[string][]entry
	// longest is the length of the longest stem ever filed.
	longest int
	// partial counts the routes that the gateway may have more matches for.
	partial int
}

// entry is one match of one rule.
type entry struct {
	*ruleset.CompiledMatch
	route *route
	rule  int
}

// compare is negative if Gateway API prefers e to the other, for one hostname.
func (e entry) compare(other entry) int {
	if order := e.Compare(other.CompiledMatch); order != 0 {
		return order
	}
	a, b := e.route, other.route
	return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.order, b.order), cmp.Compare(b.Kind, a.Kind), cmp.Compare(e.rule, other.rule))
}

// node is the entries of one stem. It does not change, and its lists are in order of precedence.
type node struct {
	all []entry
	// Where many entries differ by the value of a header or parameter, that value finds them. rest has the others.
	keyed []valueIndex
	rest  []entry
	// regexes has those of all whose path is a regex.
	regexes []entry
}

type valueIndex struct {
	key     ruleset.ValueKey
	entries map[string][]entry
}

const (
	// fewEntries are quicker to try than to look up.
	fewEntries = 3
	// maxValueIndexes bounds the lookups that one node takes.
	maxValueIndexes = 8
)

func newNode(entries []entry) *node {
	slices.SortFunc(entries, entry.compare)
	n := &node{all: entries, rest: entries}
	for _, e := range entries {
		if e.HasPathRegex() {
			n.regexes = append(n.regexes, e)
		}
	}
	for len(n.keyed) < maxValueIndexes && len(n.rest) > fewEntries {
		key, values := mostVaried(n.rest)
		if values <= fewEntries {
			break
		}
		index := valueIndex{key, map[string][]entry{}}
		var rest []entry
		for _, e := range n.rest {
			if at := slices.IndexFunc(e.Tests, func(t ruleset.ValueTest) bool { return t.Key == key && !t.IsRegex() }); at >= 0 {
				index.entries[e.Tests[at].Exact] = append(index.entries[e.Tests[at].Exact], e)
			} else {
				rest = append(rest, e)
			}
		}
		n.keyed, n.rest = append(n.keyed, index), rest
	}
	return n
}

// mostVaried returns the header or parameter of which the entries want the most different values, and how many.
func mostVaried(entries []entry) (best ruleset.ValueKey, most int) {
	values := map[ruleset.ValueKey]map[string]bool{}
	for _, e := range entries {
		for _, test := range e.Tests {
			if test.IsRegex() {
				continue
			}
			if values[test.Key] == nil {
				values[test.Key] = map[string]bool{}
			}
			values[test.Key][test.Exact] = true
			if n := len(values[test.Key]); n > most {
				best, most = test.Key, n
			}
		}
	}
	return best, most
}

type hostKey struct {
	listener string
	host     ruleset.HostPattern
}

// hostChange is what an update does to one virtual host. A nil node is deleted.
type hostChange struct {
	added   map[string][]entry
	nodes   map[string]*node
	partial int
}

// prepare builds the nodes that the routes touch.
func (t *RouteTable) prepare(removed, added []*route) map[hostKey]*hostChange {
	changes, gone := map[hostKey]*hostChange{}, make(map[*route]bool, len(removed))
	for _, r := range removed {
		gone[r] = true
	}
	for _, r := range slices.Concat(removed, added) {
		for i, parent := range r.Parents {
			for _, host := range parent.Hosts {
				key := hostKey{r.parentKeys[i], host}
				if changes[key] == nil {
					changes[key] = &hostChange{added: map[string][]entry{}, nodes: map[string]*node{}}
				}
				changes[key].note(r, gone[r])
			}
		}
	}
	for key, change := range changes {
		host := t.attached[key.listener][key.host]
		for stem := range change.nodes {
			entries := change.added[stem]
			if host != nil && host.nodes[stem] != nil {
				entries = slices.DeleteFunc(append(entries, host.nodes[stem].all...), func(e entry) bool { return gone[e.route] })
			}
			if len(entries) > 0 {
				change.nodes[stem] = newNode(entries)
			}
		}
	}
	return changes
}

func (c *hostChange) note(r *route, removed bool) {
	switch {
	case r.Partial && removed:
		c.partial--
	case r.Partial:
		c.partial++
	}
	for rule, matches := range r.Matches {
		for i := range matches {
			m := &matches[i]
			c.nodes[m.Stem] = nil
			if !removed {
				c.added[m.Stem] = append(c.added[m.Stem], entry{m, r, rule})
			}
		}
	}
}

func (t *RouteTable) commit(changes map[hostKey]*hostChange) {
	for key, change := range changes {
		hosts := t.attached[key.listener]
		if hosts == nil {
			hosts = map[ruleset.HostPattern]*virtualHost{}
			t.attached[key.listener] = hosts
		}
		host := hosts[key.host]
		if host == nil {
			host = &virtualHost{nodes: map[string]*node{}}
			hosts[key.host] = host
		}
		host.partial += change.partial
		for stem, n := range change.nodes {
			delete(host.regexes, stem)
			if n == nil {
				delete(host.nodes, stem)
				continue
			}
			host.nodes[stem], host.longest = n, max(host.longest, len(stem))
			if len(n.regexes) > 0 {
				if host.regexes == nil {
					host.regexes = map[string][]entry{}
				}
				host.regexes[stem] = n.regexes
			}
		}
		if len(host.nodes) == 0 && host.partial == 0 {
			delete(hosts, key.host)
		}
		if len(hosts) == 0 {
			delete(t.attached, key.listener)
		}
	}
}
