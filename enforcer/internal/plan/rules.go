package plan

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/ruleset"
)

// AllNamespaces takes a namespace's place in the keys of counters that all of them share.
const AllNamespaces = "_cluster"

// Rules is a namespace's rule set, compiled. Only its bans change. The zero value has no policies.
type Rules struct {
	Namespace string
	Revision  int64
	Policies  []*Policy
	// Unreadable marks a namespace whose policies are unknown, so that its requests are refused.
	Unreadable bool

	// Oversized says why policies of the set were left out. It is nil if none was.
	Oversized error

	byName map[string]*Policy
	// targets has the kind and name of each object that a policy targets.
	targets map[v1alpha1.TargetRef]bool
	// Shadow policies have an index of their own, so that looking them up costs the others nothing.
	enforced, shadow index
	// replacers has the policies that replace others. It is nil if none does.
	replacers *index
	keys      *keyspace.Keyspace
	// bans is nil while there are none.
	bans atomic.Pointer[bans]
}

// Policy is a compiled policy, with the parts of its keys worked out.
type Policy struct {
	*ruleset.Policy
	// Name is "cluster/NAME" for a cluster policy.
	Name string
	// Position is the policy's place in its Rules.
	Position int
	Cluster  bool
	// SharedCounters means that every namespace draws on the same counters.
	SharedCounters bool
	Limits         []Limit

	namespace string
	keys      *keyspace.Keyspace
	// routeNames has each route's part of a key, if any limit counts the routes apart.
	routeNames []string
	// written is the spec's replaces, and replaces the policies that it holds good for. named means that this is one of another's.
	written  []v1alpha1.PolicyName
	replaces []*Policy
	named    bool
}

// Limit is a compiled limit, with the parts of its keys worked out.
type Limit struct {
	*ruleset.Limit
	Policy *Policy
	// Position is the limit's place in its Policy.
	Position int

	// salts has one for each identity, and counterNames one for each allowance.
	salts        []keyspace.Salt
	counterNames []string
	banName      string
	// anonymous is the identity of requests that have none.
	anonymous keyspace.Identity
	// blocks salts a filter's block numbers, and members the values that are counted as distinct.
	blocks, members keyspace.Salt
}

// Compile prepares a rule set. Its keys begin with prefix, and their hashes are keyed by secret.
func Compile(set *ruleset.Set, prefix string, secret []byte) (*Rules, error) {
	rules := &Rules{Namespace: set.Namespace, Revision: set.Revision, byName: make(map[string]*Policy, len(set.Policies))}
	own, shared := keyspace.New(prefix, set.Namespace, secret), keyspace.New(prefix, AllNamespaces, secret)
	rules.keys = own
	compiled, err := set.Compile()
	if err != nil {
		return nil, err
	}
	var enforced, shadow []*Policy
	var oversized []error
	for i := range set.Policies {
		if compiled[i].Oversized != nil {
			oversized = append(oversized, compiled[i].Oversized)
			continue
		}
		entry := &set.Policies[i]
		p := &Policy{Name: ruleset.PolicyName(entry.Name, entry.Cluster), Position: len(rules.Policies), Cluster: entry.Cluster, namespace: set.Namespace, keys: own}
		if entry.Cluster && entry.SharedCounters {
			p.SharedCounters, p.keys = true, shared
		}
		if rules.byName[p.Name] != nil {
			return nil, fmt.Errorf("policy %s is there twice", p.Name)
		}
		p.bind(compiled[i].Policy, entry)
		rules.noteTargets(p)
		rules.Policies, rules.byName[p.Name] = append(rules.Policies, p), p
		if p.Shadow {
			shadow = append(shadow, p)
		} else {
			enforced = append(enforced, p)
		}
	}
	rules.enforced, rules.shadow, rules.Oversized = newIndex(enforced), newIndex(shadow), errors.Join(oversized...)
	rules.bindReplacements(set)
	return rules, nil
}

// Policy returns the policy of this name, or nil.
func (r *Rules) Policy(name string) *Policy { return r.byName[name] }

// Limit returns the policy's limit of this name, or nil.
func (p *Policy) Limit(name string) *Limit {
	for i := range p.Limits {
		if p.Limits[i].Name == name {
			return &p.Limits[i]
		}
	}
	return nil
}

// PolicyNames lists the policies, in order.
func (r *Rules) PolicyNames() []string {
	names := make([]string, len(r.Policies))
	for i, p := range r.Policies {
		names[i] = p.Name
	}
	return names
}

// CounterNames lists the names that the limits have in keys: those under the namespace, or with shared those under AllNamespaces.
func (r *Rules) CounterNames(shared bool) (names []string) {
	for _, p := range r.Policies {
		for i := 0; i < len(p.Limits) && p.SharedCounters == shared; i++ {
			names = append(append(names, p.Limits[i].counterNames...), p.Limits[i].banName)
		}
	}
	return names
}

// bind works out the parts of the policy's keys that no request changes.
func (p *Policy) bind(compiled *ruleset.Policy, entry *ruleset.Entry) {
	p.Policy, p.Limits = compiled, make([]Limit, len(compiled.Limits))
	p.written = entry.Spec.Replaces
	absent := p.keys.Salt("absent")
	for i := range p.Limits {
		l := &p.Limits[i]
		*l = Limit{Limit: &compiled.Limits[i], Policy: p, Position: i, anonymous: absent.Hash("")}
		for _, identity := range l.Identities {
			l.salts = append(l.salts, p.keys.Salt(identity.String()))
		}
		for j := range l.Allowances {
			l.counterNames = append(l.counterNames, p.keys.Counter(entry.Cluster, entry.Name, l.Name, l.Allowances[j].Shape))
		}
		if l.Penalty != nil {
			l.banName = p.keys.Counter(entry.Cluster, entry.Name, l.Name, "ban")
		}
		if l.Traits().Filtered {
			l.blocks = p.keys.Salt("block of " + l.counterNames[0])
		}
		if l.Distinct != nil {
			l.members = p.keys.Salt("member of " + l.counterNames[0])
		}
		if l.PerRoute && p.routeNames == nil {
			for j := range p.Routes {
				p.routeNames = append(p.routeNames, p.keys.Route(p.Routes[j].Description))
			}
		}
	}
}
