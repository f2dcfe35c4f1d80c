package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/keyspace"
)

// Listing turns the keys that a store has of a policy back into counters.
type Listing struct {
	Policy *Policy
	// Limits are those that are listed, and Filters the Bloom filters, which hold no identities.
	Limits, Filters []*Limit

	// byName has a counter with no hash or route for each name in keys. Where rates share a name, it is at the first.
	byName map[string]Counter
	route  *int
	plan   Plan
}

// NewListing covers the counters of a target's policy, as its Limit, Override and Route narrow them.
func NewListing(rules *Rules, t *Target, now chrono.Micros) (*Listing, error) {
	policy, err := rules.Named(t.Policy)
	if err != nil {
		return nil, err
	}
	listing := &Listing{Policy: policy, byName: map[string]Counter{}, route: t.Route, plan: Plan{Rules: rules, Now: now}}
	var limits []string
	for i := range policy.Limits {
		l := &policy.Limits[i]
		switch limits = append(limits, l.Name); {
		case t.Limit != "" && t.Limit != l.Name, t.Route != nil && (!l.PerRoute || *t.Route < 0 || *t.Route >= len(policy.Routes)):
		case l.Traits().Filtered:
			listing.Filters = append(listing.Filters, l)
		default:
			listing.add(l, t)
		}
	}
	switch {
	case len(listing.Limits) > 0:
		return listing, t.checkCount(listing.Counters())
	case t.Limit != "" && !slices.Contains(limits, t.Limit):
		return nil, TargetErrorf("policy %s has no limit %.63q; it has %s", policy.Name, t.Limit, Listed(limits))
	case len(listing.Filters) > 0:
		return nil, TargetErrorf("limit %s is a Bloom filter, which does not know whom it has counted", listing.Filters[0].Name)
	default:
		return nil, errNoSuchPosition
	}
}

func (s *Listing) add(l *Limit, t *Target) {
	before := len(s.byName)
	for i, name := range l.counterNames {
		if _, taken := s.byName[name]; !taken && (t.Override == nil || *t.Override == i-1) {
			s.byName[name] = Counter{Limit: l, Allowance: i, Rate: t.rateOf(l, i)}
		}
	}
	if len(s.byName) > before {
		s.Limits = append(s.Limits, l)
	}
}

// Names lists the names that the counters have in keys.
func (s *Listing) Names() []string { return slices.Sorted(maps.Keys(s.byName)) }

// Counters has one for each of Names, with no identity or route.
func (s *Listing) Counters() (counters []Counter) {
	for _, name := range s.Names() {
		counters = append(counters, s.byName[name])
	}
	return counters
}

// Counter returns the one whose key is recognized. There is none for a key of a window that has ended, or for a record.
func (s *Listing) Counter(hash keyspace.Hash, name string, recognize func(key string) bool) (Counter, bool) {
	c := s.byName[name]
	c.Hash = hash
	for c.Route = range max(len(s.Policy.Routes), 1) {
		if s.route == nil || *s.route == c.Route {
			if s.plan.deriveKey(&c); recognize(c.Key) {
				return c, true
			}
		}
		if !c.Limit.PerRoute {
			break
		}
	}
	return c, false
}

// Guess describes a hash as far as the limit alone can: its source is any of those that the limit counts by.
func (l *Limit) Guess(hash keyspace.Hash) Who {
	last := len(l.Identities) - 1
	if hash == l.anonymous.Short() {
		return l.Who(-1, hash, "")
	}
	if len(l.Identities[last]) == 0 {
		if shared := l.salts[last].Hash(""); hash == shared.Short() {
			return l.Who(last, hash, "")
		}
	}
	return Who{Source: strings.Join(l.Sources(), " or "), Hash: hash}
}

// SharesCounters reports whether two of the limit's rates draw on one counter.
func (l *Limit) SharesCounters() bool {
	return len(slices.Compact(slices.Sorted(slices.Values(l.counterNames)))) < len(l.counterNames)
}
