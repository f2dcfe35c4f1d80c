package enforcer

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir-dev/weir/enforcer/internal/observe"
	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/ruleset"
)

// namespace is one revision of a namespace's rule set, ready to run.
type namespace struct {
	rules   *plan.Rules
	created time.Time
	claims  []ruleset.HostClaim
	metrics *observe.NamespaceMetrics
	top     *observe.NamespaceTop
	// observer is told of the namespace's decisions.
	observer Observer
	// refused means that a newer rule set could not be read. Nothing else changes once the namespace is published.
	refused atomic.Bool
}

// newNamespace carries on the metrics of old, which may be nil.
func (e *Enforcer) newNamespace(rules *plan.Rules, old *namespace) *namespace {
	var previous *observe.NamespaceMetrics
	var previousTop *observe.NamespaceTop
	if old != nil {
		previous, previousTop = old.metrics, old.top
	}
	ns := &namespace{rules: rules, metrics: e.metrics.Namespace(rules, previous), observer: e.options.Observer}
	ns.top = observe.NewNamespaceTop(&e.sketch, rules, previousTop)
	if ns.observer == nil {
		ns.observer = observe.Observers{ns.metrics, ns.top, e.log.Namespace(ns.metrics)}
	}
	return ns
}

// Apply puts a rule set in force, all at once. Feeds call it. If the set
// does not compile, the error says why, and the effect is that of Refuse.
// A policy whose regexes are past the bounds is an error too, but the set's other policies take effect.
func (e *Enforcer) Apply(set *ruleset.Set) error {
	e.applying.Lock()
	defer e.applying.Unlock()
	rules, err := plan.Compile(set, e.options.Prefix, e.options.IdentityKey)
	claims, claimErr := parseClaims(set.Hosts)
	if err = cmp.Or(claimErr, err); err == nil {
		err = e.routes.Replace(set)
	}
	if err != nil {
		e.refuse(set)
		return fmt.Errorf("rule set of namespace %s: %w", set.Namespace, err)
	}
	e.publish(rules, set.Created, claims)
	if rules.Oversized != nil {
		e.namespace(set.Namespace).refused.Store(true)
		return fmt.Errorf("rule set of namespace %s is in force without %w", set.Namespace, rules.Oversized)
	}
	return nil
}

// Refuse notes that a namespace's newest rule set is unreadable. The last good one stays in force.
// If there is none, the namespace's requests are Unavailable, and so are those for the outline's hosts.
func (e *Enforcer) Refuse(outline *ruleset.Set) {
	e.applying.Lock()
	defer e.applying.Unlock()
	e.refuse(outline)
}

func (e *Enforcer) refuse(outline *ruleset.Set) {
	if ns := e.namespace(outline.Namespace); ns == nil || ns.rules.Unreadable {
		claims, _ := parseClaims(outline.Hosts)
		_ = e.routes.Replace(outline) // The set's error is reported already.
		e.publish(&plan.Rules{Namespace: outline.Namespace, Unreadable: true}, outline.Created, claims)
	}
	e.namespace(outline.Namespace).refused.Store(true)
}

func (e *Enforcer) publish(rules *plan.Rules, created time.Time, claims []ruleset.HostClaim) {
	old := e.namespace(rules.Namespace)
	ns := e.newNamespace(rules, old)
	ns.created, ns.claims = created, claims
	rules.SetBans(e.bans.Bans(rules.Namespace))
	e.claims.replace(old, ns)
	if rules.HasTargets() {
		e.hasTargets.Store(true)
	}
	e.namespaces.Store(rules.Namespace, ns)
}

// Remove forgets a namespace that no longer exists, with its claims and its metrics.
func (e *Enforcer) Remove(name string) {
	e.applying.Lock()
	defer e.applying.Unlock()
	e.claims.replace(e.namespace(name), nil)
	_ = e.routes.Replace(&ruleset.Set{Namespace: name}) // An empty set has nothing to compile.
	e.namespaces.Delete(name)
	e.removed = append(e.removed[max(len(e.removed)-maxRemoved+1, 0):], name)
}

// namespace returns nil for a name that has no rule set.
func (e *Enforcer) namespace(name string) *namespace {
	found, _ := e.namespaces.Load(name)
	ns, _ := found.(*namespace)
	return ns
}

func (e *Enforcer) allNamespaces(yield func(*namespace) bool) {
	for _, value := range e.namespaces.Range {
		if !yield(value.(*namespace)) { //nolint:forcetypeassert // The map holds nothing else.
			return
		}
	}
}

// named returns the namespace that the enforcer or the caller gives a request, or nil.
func (e *Enforcer) named(v *plan.View) (*namespace, Choice) {
	if e.options.Namespace != "" {
		return e.defaultNamespace(), ChosenByEnforcer
	}
	ns := e.namespace(v.Namespace)
	if ns == nil && v.Tenant {
		// No rule set has come for the namespace yet, and any other would let the tenant spend a neighbor's allowance.
		ns = e.newNamespace(&plan.Rules{Namespace: v.Namespace}, nil)
	}
	return ns, ChosenByName
}

// byHost finds the namespace that claims a request's host, or else the default one. If servers
// may read its path as belonging to other namespaces, the request must pass their policies too.
func (e *Enforcer) byHost(v *plan.View) (ns *namespace, chosenBy Choice, others []*namespace) {
	ns, found := e.claims.find(v)
	if ns == nil {
		return e.defaultNamespace(), ChosenByDefault, nil
	}
	for i := range found {
		if other := cmp.Or(found[i], e.defaultNamespace()); other != ns && !slices.Contains(others, other) {
			others = append(others, other)
		}
	}
	return ns, ChosenByHost, others
}

func (e *Enforcer) defaultNamespace() *namespace {
	return cmp.Or(e.namespace(e.options.DefaultNamespace), e.emptyDefault)
}

// served returns a namespace's rules by its name alone. To fall back to another, as a request does, would change the wrong counters.
func (e *Enforcer) served(name string) (*plan.Rules, error) {
	name = cmp.Or(name, e.options.DefaultNamespace)
	switch ns, only := e.namespace(name), e.options.Namespace; {
	case only != "" && name != only:
		return nil, fmt.Errorf("this enforcer serves only namespace %s", only)
	case ns == nil:
		return nil, fmt.Errorf("this enforcer knows no namespace %.63q", name)
	case ns.rules.Unreadable:
		return nil, fmt.Errorf("this enforcer cannot read the rule set of namespace %s", name)
	default:
		return ns.rules, nil
	}
}
