package ruleset

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/weir-dev/weir/api/v1alpha1"
)

// Input is all that a namespace's rule set depends on. Assemble modifies none
// of it, and its result shares memory with it.
type Input struct {
	Namespace metav1.ObjectMeta
	// Policies are the namespace's own. Those past MaxReadBytes may have an empty spec.
	Policies []v1alpha1.RateLimitPolicy
	// ClusterPolicies need not select the namespace.
	ClusterPolicies []v1alpha1.ClusterRateLimitPolicy
	// Gateways and Routes are the namespace's part of the route table, in any order.
	Gateways []Gateway
	Routes   []GatewayRoute
	// Previous is the set that was last published, if any.
	Previous *Set
	// Encodings are those of an earlier Assembly, if any. They change nothing but the time that this one takes.
	Encodings Encodings
	// Elsewhere holds the cluster policies that other namespaces' sets do, so
	// that a new namespace gets the last good version of one that is invalid.
	Elsewhere []Entry
}

// Assembly is a rule set, and an account of what was left out of it.
type Assembly struct {
	// Set has the revision of Input.Previous if nothing changed, and else the next.
	Set *Set
	// Outcomes has one element for each policy of the input, in the set's order.
	Outcomes []Outcome
	// HostErrors names the claims in the hosts annotation that were left out.
	HostErrors field.ErrorList
	// LeftOut says why a Gateway, a route or a route's matches are not in the set.
	LeftOut map[ObjectKey]string
	// Encodings are for the next Input.
	Encodings Encodings
}

// Outcome is what became of a policy's current generation.
type Outcome struct {
	Name       string
	Cluster    bool
	UID        types.UID
	Generation int64
	// Selected is false for a cluster policy that does not select the namespace.
	Selected bool
	// Refusal is nil if the generation is in the set, or is valid and not selected.
	Refusal *Refusal
}

// Refusal says why a generation is not in the set.
type Refusal struct {
	// Reason is ReasonInvalid or ReasonTooLarge.
	Reason v1alpha1.ConditionReason
	Errors field.ErrorList
	// Kept is the earlier version that stays in force, if any.
	Kept *Entry
}

// Assemble selects, orders and fits a namespace's policies. A policy that is
// invalid or does not fit is refused alone, and its last published version
// stays. Given its own result as Previous, it returns the same set.
func Assemble(in Input) Assembly {
	cluster, own := candidates(in)
	room := capacity{bytes: maxPolicyBytes, filterBytes: MaxFilterBytes, regexSize: MaxNamespaceRegexSize}
	// Cluster policies choose first, so that a tenant cannot crowd out its quota.
	room.fit(cluster)
	room.fit(own)

	out := Assembly{Set: &Set{Namespace: in.Namespace.Name, Created: in.Namespace.CreationTimestamp.UTC()}}
	out.Set.Hosts, out.HostErrors = hostClaims(in.Namespace.Annotations[HostsAnnotation])
	out.LeftOut, out.Encodings = out.Set.fitTable(in.Gateways, in.Routes, room.bytes, in.Encodings)
	for _, kind := range [][]*candidate{cluster, own} {
		slices.SortFunc(kind, func(a, b *candidate) int { return cmp.Compare(a.Name, b.Name) })
		for _, c := range kind {
			if c.placed != nil {
				out.Set.Policies = append(out.Set.Policies, c.placed.Entry)
			}
			out.Outcomes = append(out.Outcomes, c.outcome())
		}
	}

	if in.Previous != nil {
		out.Set.Revision = in.Previous.Revision
	}
	if in.Previous == nil || !out.Set.equal(in.Previous) {
		out.Set.Revision++
	}
	return out
}

// MaxReadBytes bounds the specs of one namespace that the controller holds, as compact JSON. It is twice what can be published.
const MaxReadBytes = 2 << 20

// IsUnread reports whether a spec was left out for MaxReadBytes. The schema lets no real one be without limits.
func IsUnread(spec *v1alpha1.RateLimitPolicySpec) bool { return len(spec.Limits) == 0 }

// candidate is a policy that asks for a place in the set.
type candidate struct {
	Entry
	created  time.Time
	selected bool
	invalid  field.ErrorList
	// wanted is the current version, and fallback the last published one.
	// Each is nil if it is invalid or does not select the namespace.
	wanted, fallback *version
	placed           *version
	// shortage is why wanted did not fit.
	shortage *field.Error
}

// identity tells a policy from a namesake of the other kind, and from a deleted one.
type identity struct {
	name    string
	cluster bool
	uid     types.UID
}

func (e *Entry) identity() identity { return identity{e.Name, e.Cluster, e.UID} }

func candidates(in Input) (cluster, own []*candidate) {
	var previous []Entry
	if in.Previous != nil {
		previous = in.Previous.Policies
	}
	published, elsewhere := index(previous), index(in.Elsewhere)
	misnamed := replacementErrors(&in, func(e *Entry) bool {
		last := cmp.Or(published[e.identity()], elsewhere[e.identity()])
		return last != nil && last.Generation == e.Generation
	})

	consider := func(meta *metav1.ObjectMeta, entry Entry) *candidate {
		entry.Name, entry.UID, entry.Generation = meta.Name, meta.UID, meta.Generation
		c := &candidate{Entry: entry, created: meta.CreationTimestamp.Time, selected: entry.selects(in.Namespace.Labels)}
		last := published[entry.identity()]
		if IsUnread(&entry.Spec) && last != nil && last.Generation == entry.Generation {
			entry.Spec = last.Spec
		}
		if IsUnread(&entry.Spec) {
			if last != nil {
				c.fallback, _ = measure(*last)
			}
			c.shortage = field.Forbidden(field.NewPath("spec"), fmt.Sprintf(
				"was not read, since the namespace's policies take more than %d MiB in all: delete some, and then edit this one", MaxReadBytes>>20))
			return c
		}
		current, errs := measure(entry)
		if c.invalid = slices.Concat(errs, misnamed[entry.policyName()]); c.selected && len(c.invalid) == 0 {
			c.wanted = current
		}
		switch {
		case len(c.invalid) > 0:
			last = cmp.Or(last, elsewhere[entry.identity()])
		case !c.selected:
			return c
		}
		switch {
		case last == nil || !last.selects(in.Namespace.Labels):
		case last.equal(&entry):
			c.fallback = current
		default:
			c.fallback, _ = measure(*last)
		}
		return c
	}
	for i := range in.ClusterPolicies {
		p := &in.ClusterPolicies[i]
		cluster = append(cluster, consider(&p.ObjectMeta, Entry{
			Cluster:           true,
			NamespaceSelector: p.Spec.NamespaceSelector,
			SharedCounters:    p.Spec.Counters == v1alpha1.CountersShared,
			Replaceable:       p.Spec.Replaceable,
			Spec:              p.Spec.RateLimitPolicySpec,
		}))
	}
	for i := range in.Policies {
		p := &in.Policies[i]
		own = append(own, consider(&p.ObjectMeta, Entry{Spec: p.Spec}))
	}
	return cluster, own
}

func index(entries []Entry) map[identity]*Entry {
	byIdentity := make(map[identity]*Entry, len(entries))
	for i := range entries {
		byIdentity[entries[i].identity()] = &entries[i]
	}
	return byIdentity
}

// measure judges an entry, and returns what it costs a set. It builds no regex.
func measure(entry Entry) (*version, field.ErrorList) {
	c := compiler{regexRoom: MaxNamespaceRegexSize}
	policy := c.policy(&entry.Spec)
	errs := slices.Concat(c.errs, metavalidation.ValidateLabelSelector(entry.NamespaceSelector,
		metavalidation.LabelSelectorValidationOptions{}, field.NewPath("spec", "namespaceSelector")))
	if len(errs) > 0 {
		// Labels are validated in map order, and a status must not change with it.
		slices.SortStableFunc(errs, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) })
		return nil, errs
	}
	return &version{Entry: entry, size: capacity{bytes: elementBytes(entry), filterBytes: policy.FilterBytes(), regexSize: c.regexSize}}, nil
}

func (e *Entry) selects(namespace labels.Set) bool {
	if e.NamespaceSelector == nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(e.NamespaceSelector)
	return err == nil && selector.Matches(namespace)
}

func (e *Entry) equal(other *Entry) bool { return equality.Semantic.DeepEqual(e, other) }

func (s *Set) equal(other *Set) bool {
	return s.Namespace == other.Namespace && s.Created.Equal(other.Created) && slices.Equal(s.Hosts, other.Hosts) &&
		slices.Equal(s.Routes, other.Routes) && slices.EqualFunc(s.Gateways, other.Gateways, Gateway.Equal) &&
		equality.Semantic.DeepEqual(s.Policies, other.Policies)
}

func (c *candidate) outcome() Outcome {
	outcome := Outcome{Name: c.Name, Cluster: c.Cluster, UID: c.UID, Generation: c.Generation, Selected: c.selected}
	switch {
	case len(c.invalid) > 0:
		outcome.Refusal = &Refusal{Reason: v1alpha1.ReasonInvalid, Errors: c.invalid}
	case c.placed != c.wanted, c.wanted == nil && c.shortage != nil:
		outcome.Refusal = &Refusal{Reason: v1alpha1.ReasonTooLarge, Errors: field.ErrorList{c.shortage}}
	default:
		return outcome
	}
	if c.placed != nil {
		outcome.Refusal.Kept = &c.placed.Entry
	}
	return outcome
}
