package enforcer

import (
	"context"
	"net/netip"
	"slices"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/enforcer/internal/plan"
)

// Explanation is how the policies see a request, short of reading any counter.
// It holds raw identities, which may be secrets.
type Explanation struct {
	Namespace string `json:"namespace"`
	ChosenBy  Choice `json:"chosenBy"`
	// OtherNamespaces judge the request too, since some readings of its path are theirs. Name one to see how.
	OtherNamespaces []string `json:"otherNamespaces,omitempty"`
	// Placements are the Gateways, routes and rules that the request may take.
	Placements []Placement `json:"placements,omitempty"`
	// Host and Path are in the normal form that routes match.
	Host string `json:"host,omitempty"`
	Path string `json:"path,omitempty"`
	// OtherPaths are the other ways in which servers read the path. A route may match any.
	OtherPaths []string   `json:"otherPaths,omitempty"`
	ClientIP   netip.Addr `json:"clientIP,omitzero"`
	// Refusal is set if the request is refused before any policy sees it.
	Refusal *Refusal `json:"refusal,omitempty"`
	// Policies has every policy of the namespace that the request does not leave out.
	// Then come those with targets of any other namespace that owns the request's Gateway or route.
	Policies []PolicyExplanation `json:"policies"`
}

// Choice is what put a request in its namespace.
type Choice string

// The ways in which a namespace is chosen.
const (
	ChosenByEnforcer Choice = "Enforcer"
	ChosenByName     Choice = "Name"
	ChosenByRoute    Choice = "Route"
	ChosenByHost     Choice = "Host"
	ChosenByDefault  Choice = "Default"
)

// Refusal is one that no state of the counters would change.
type Refusal struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

// PolicyExplanation says whether a policy applies, and why.
type PolicyExplanation struct {
	Name    string `json:"name"`
	Shadow  bool   `json:"shadow,omitempty"`
	Applies bool   `json:"applies"`
	// Namespace is set if it is not the request's.
	Namespace string `json:"namespace,omitempty"`
	// Target is the position of the first target that the request is on. MissesTargets means that there are some, and it is on none.
	Target        *int `json:"target,omitempty"`
	MissesTargets bool `json:"missesTargets,omitempty"`
	// Route and Exempt are the positions of the first that match. A policy with no routes has no Route.
	Route  *int `json:"route,omitempty"`
	Exempt *int `json:"exempt,omitempty"`
	// ReplacedBy is the policy that takes the place of this one, which matches the request and yet does not apply.
	ReplacedBy string `json:"replacedBy,omitempty"`
	// Replaces says what became of each policy that this one names, if this one matches.
	Replaces []Replacement `json:"replaces,omitempty"`
	// Mismatches are those of the routes if none matches, and of the exempt routes if the policy applies.
	Mismatches []Mismatch         `json:"mismatches,omitempty"`
	Limits     []LimitExplanation `json:"limits,omitempty"`
	// Refusal is only reported, not acted on, if the policy is in Shadow mode.
	Refusal *Refusal `json:"refusal,omitempty"`
}

// LimitExplanation is whom a limit would charge, how much, and at which rate.
type LimitExplanation struct {
	Name string `json:"name"`
	// Source is the identity that the request has, such as "clientIP" or "shared", and Identities are its values.
	Source     string   `json:"source,omitempty"`
	Identities []string `json:"identities,omitempty"`
	// Absent names the identities that the limit would have preferred. If that is all of them, WhenNoIdentity decides.
	Absent         []string                `json:"absent,omitempty"`
	WhenNoIdentity v1alpha1.WhenNoIdentity `json:"whenNoIdentity,omitempty"`
	// Preflight means that the limit skips the request all the same, since a browser's preflight cannot have an identity.
	Preflight bool `json:"preflight,omitempty"`
	// MalformedBody means that the body may hide an identity, so the anonymous counter is charged whatever else is.
	MalformedBody bool `json:"malformedBody,omitempty"`
	// Override is the position of the one that applies, and Mismatches say why those before it do not.
	Override   *int       `json:"override,omitempty"`
	Mismatches []Mismatch `json:"mismatches,omitempty"`
	Cost       int64      `json:"cost"`
	// CountFrom is the source of the request's own count, if the rate has one. Count is nil if the request lacks it.
	CountFrom string `json:"countFrom,omitempty"`
	Count     *int64 `json:"count,omitempty"`
	// InvalidCount means that the source has a value that is no count, for which the request is refused.
	InvalidCount bool `json:"invalidCount,omitempty"`
	// ResetDay is the day on which the request's month begins, if the limit has resetDayFrom and the day is valid.
	ResetDay int `json:"resetDay,omitempty"`
	// Reserved means that Cost stands only until the real cost is known.
	Reserved bool `json:"reserved,omitempty"`
	// Slots is the capacity that applies, if the limit is on requests in flight.
	Slots int64 `json:"slots,omitempty"`
	// Distinct has the values that the request adds to a count of distinct ones. An absent value is "".
	Distinct []string `json:"distinct,omitempty"`
	// Settlement says how the request's outcome changes the charge, if it does.
	Settlement string `json:"settlement,omitempty"`
}

// Mismatch is the first field of a route or an override that a request fails.
type Mismatch = plan.Mismatch

// Placement is a way that a request may take through a gateway.
type Placement = plan.Placement

// Replacement says what became of a policy that another names in replaces.
type Replacement = plan.Replacement

// Explain says how Decide would treat a request. It neither reads nor charges the store.
func (e *Enforcer) Explain(ctx context.Context, request *Request) Explanation {
	var view plan.View
	var p plan.Plan
	view.Reset(ctx, request, &e.config)
	ns, chosenBy, others := e.resolve(&view)
	p.Make(ns.rules, &view, plan.Explain, e.now())

	x := Explanation{
		Namespace: ns.rules.Namespace, ChosenBy: chosenBy, Placements: view.Placements,
		Host: view.NormalHost(), ClientIP: view.ClientIP(), Policies: []PolicyExplanation{},
	}
	if paths := view.Readings().Paths; len(paths) > 0 {
		x.Path = paths[0].Text
		for i := range paths[1:] {
			x.OtherPaths = append(x.OtherPaths, paths[1+i].Text)
		}
	}
	if len(p.Matches) == 0 {
		x.Refusal = explainRefusal(p.Refusal)
	}
	for i := range p.Matches {
		x.Policies = append(x.Policies, explainMatch(&p.Matches[i], &view))
	}
	for _, other := range others {
		if !slices.Contains(view.TargetsOnly, other.rules.Namespace) {
			x.OtherNamespaces = append(x.OtherNamespaces, other.rules.Namespace)
			continue
		}
		var owners plan.Plan
		owners.Make(other.rules, &view, plan.Explain, e.now())
		for i := range owners.Matches {
			policy := explainMatch(&owners.Matches[i], &view)
			policy.Namespace = other.rules.Namespace
			x.Policies = append(x.Policies, policy)
		}
	}
	return x
}

func explainRefusal(r *plan.Refusal) *Refusal {
	if r == nil {
		return nil
	}
	return &Refusal{refusalReasons[r.Cause], r.Message}
}

func explainMatch(m *plan.Match, view *plan.View) PolicyExplanation {
	x := PolicyExplanation{
		Name: m.Policy.Name, Shadow: m.Policy.Shadow, Applies: m.Applies(),
		Exempt: position(m.Exempt), Mismatches: m.Mismatches, Refusal: explainRefusal(m.Refusal),
	}
	x.Target = position(view.FirstTarget(m.Policy))
	x.MissesTargets = len(m.Policy.Targets) > 0 && x.Target == nil
	if x.Replaces = m.Replaces; m.ReplacedBy != nil {
		x.ReplacedBy = m.ReplacedBy.Name
	}
	if m.Policy.HasRoutes {
		x.Route = position(m.Route)
	}
	for i := range m.Choices {
		x.Limits = append(x.Limits, explainChoice(&m.Choices[i], m.Counters))
	}
	for i := range m.Counters {
		if c := &m.Counters[i]; x.Refusal == nil && c.NeverFits() {
			x.Refusal = &Refusal{NeverFits, whyNeverFits(c)}
		}
	}
	return x
}

func explainChoice(c *plan.Choice, counters []plan.Counter) LimitExplanation {
	l := c.Limit
	x := LimitExplanation{Name: l.Name, Cost: c.Cost, Override: position(c.Allowance - 1), Mismatches: c.Mismatches}
	x.Distinct, x.Settlement = c.Distinct, l.Settlement()
	x.Reserved = l.CountsCost && l.Settling != nil
	if l.Traits().Slots {
		x.Slots = c.Count
	}
	if source := l.Allowances[c.Allowance].CountFrom; source != nil {
		x.CountFrom, x.InvalidCount = source.Label(), c.BadCount
	}
	if x.ResetDay = c.ResetDay; c.OwnCount {
		x.Count = new(c.Count)
	}
	absent := l.Identities
	if c.Identity < 0 {
		x.WhenNoIdentity, x.Preflight = l.WhenNoIdentity, c.Preflight
	} else {
		x.Source, absent = l.Source(c.Identity), absent[:c.Identity]
	}
	for _, identity := range absent {
		x.Absent = append(x.Absent, identity.Label())
	}
	for i := range counters {
		if counters[i].Limit == l && counters[i].Allowance == c.Allowance && counters[i].Value != "" {
			x.Identities = append(x.Identities, counters[i].Value)
		}
		if counters[i].Limit == l && counters[i].Identity < 0 && x.WhenNoIdentity != v1alpha1.WhenNoIdentityShare {
			x.MalformedBody = true
		}
	}
	return x
}

// position is nil for -1.
func position(i int) *int {
	if i < 0 {
		return nil
	}
	return &i
}
