package plan

import (
	"slices"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
)

// To replace a policy loosens a limit, so doubt goes against the client, as it does in an exemption. A policy takes
// another's place only if it applies however the request is read, and counts the request. Otherwise both apply.
//
// That depends on the policy's own match alone. So in a chain, one that is replaced still replaces those that it names.

// Replacement says what became of a policy that another names in replaces.
type Replacement struct {
	Policy string `json:"policy"`
	// NotReplaced says why the policy is left as it is, or is empty if it is replaced.
	NotReplaced string `json:"notReplaced,omitempty"`
}

// bindReplacements links the policies to those that they replace. One that was left out of the rules replaces nothing.
func (r *Rules) bindReplacements(set *ruleset.Set) {
	var replacers []*Policy
	replacements := set.Replacements()
	for _, p := range r.Policies {
		for _, name := range replacements[p.Name] {
			if other := r.byName[name]; other != nil {
				p.replaces, other.named = append(p.replaces, other), true
			}
		}
		if len(p.replaces) > 0 {
			replacers = append(replacers, p)
		}
	}
	if len(replacers) > 0 {
		r.replacers = new(newIndex(replacers))
	}
}

// findReplacers notes the policies that take the place of others for this request.
func (p *Plan) findReplacers(v *View) {
	p.replacers = p.replacers[:0]
	p.candidates = p.Rules.replacers.candidates(p.candidates[:0], v)
	for _, position := range p.candidates {
		if policy := p.Rules.Policies[position]; !v.budget.Exceeded() && p.doubtAbout(policy, v) == "" {
			p.replacers = append(p.replacers, policy)
		}
	}
}

// replacerOf returns the first policy that takes the place of one for this request, or nil.
func (p *Plan) replacerOf(policy *Policy, v *View) *Policy {
	for _, replacer := range p.replacers {
		if v.budget.Spend(1+len(replacer.replaces)/2) && slices.Contains(replacer.replaces, policy) {
			return replacer
		}
	}
	return nil
}

// doubtAbout says why a policy replaces nothing for this request, or is empty if it does.
func (p *Plan) doubtAbout(policy *Policy, v *View) string {
	v.excess, v.body.asked = "", false
	route := -1
	if v.consults(policy, p.Purpose) {
		route = v.routeOf(policy)
	}
	switch {
	case route < 0:
		return "this policy does not match the request"
	case !v.surelyOnTarget(policy) || !anyRoute(policy.Routes, v.surelyMatches):
		return "the request can also be read so that this policy does not match it"
	case anyRoute(policy.Exempt, func(r *ruleset.Route) bool { return v.failedField(r, anyReading) == noField }):
		return "the request can also be read so that this policy exempts it"
	case !p.counts(policy, policy.Routes[route].Path, v):
		return "every limit of this policy skips the request"
	case v.excess != "" || v.bodyRefusal() != nil:
		return "this policy cannot read all of the request"
	default:
		return ""
	}
}

func anyRoute(routes []ruleset.Route, test func(*ruleset.Route) bool) bool {
	for i := range routes {
		if test(&routes[i]) {
			return true
		}
	}
	return false
}

// surelyOnTarget reports whether every way that the request may take through a gateway is on a target of the policy, if that has any.
func (v *View) surelyOnTarget(policy *Policy) bool {
	for i := 0; i < len(v.Placements) && len(policy.Targets) > 0; i++ {
		placement := &v.Placements[i]
		if placement.Unsure || !slices.ContainsFunc(policy.Targets, func(t v1alpha1.TargetRef) bool { return placement.meets(policy.namespace, &t) }) {
			return false
		}
	}
	return true
}

// surelyMatches reports whether a route matches every reading of the request. Unlike an exemption, it need not match letter for letter.
func (v *View) surelyMatches(r *ruleset.Route) bool {
	return v.failedField(r, anyReading) == noField && (len(r.Methods) == 0 || passes(v.methods(), r.MatchesMethod, everyReading)) &&
		(r.Path == nil || v.matchesEveryReading(r.Path)) && v.holds(r.When, r.Path, everyReading)
}

// counts reports whether some limit of a policy that applies would count or deny the request.
func (p *Plan) counts(policy *Policy, pattern *ruleset.PathPattern, v *View) bool {
	for i := range policy.Limits {
		l := policy.Limits[i].Limit
		if l.WhenNoIdentity != v1alpha1.WhenNoIdentitySkip && !v.IsPreflight() {
			return true
		}
		var identity int
		if identity, p.values = v.identify(p.values, l, pattern); identity >= 0 {
			return true
		}
	}
	return false
}

// explainReplaces goes through the names in the replaces of a policy that matches the request.
func (p *Plan) explainReplaces(policy *Policy, v *View) (list []Replacement) {
	for _, name := range policy.written {
		r := Replacement{Policy: string(name)}
		switch other := p.Rules.byName[r.Policy]; {
		case policy.Shadow:
			r.NotReplaced = "a policy in Shadow mode replaces nothing"
		case other == nil:
			r.NotReplaced = "no policy of that name is in force in the namespace"
		case !slices.Contains(policy.replaces, other):
			r.NotReplaced = "it is not replaceable, or the two are on a cycle"
		default:
			r.NotReplaced = p.doubtAbout(policy, v)
		}
		list = append(list, r)
	}
	return list
}
