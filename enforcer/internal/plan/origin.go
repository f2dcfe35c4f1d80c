package plan

import (
	"slices"

	"github.com/weir-dev/weir/internal/ruleset"
)

// Origin is that of the page that sent the request, or empty.
func (v *View) Origin() string {
	for i := range v.Headers {
		if v.Headers[i].is("origin") {
			return trimSpace(v.Headers[i].Value)
		}
	}
	return ""
}

// ListsOrigin reports whether an enforced policy that applies to the request lists the request's origin.
// A plan's Matches cannot tell, because they end at the first policy that refuses the request.
func (r *Rules) ListsOrigin(v *View) bool {
	origin := v.Origin()
	// This has a budget of its own, so that what Shadow policies have spent cannot change the answer.
	v.budget = ruleset.MaxSteps / 4
	return slices.ContainsFunc(r.Policies, func(p *Policy) bool {
		return !p.Shadow && !v.budget.Exceeded() && slices.Contains(p.Response.Origins, origin) && v.consults(p, Decide) &&
			v.routeOf(p) >= 0 && v.firstExemption(p.Exempt) < 0 && !v.budget.Exceeded()
	})
}

// consults reports whether the request lets a policy judge it. A tenant cannot leave a cluster policy out of
// a decision. It can leave one out of an adjustment, which it is free not to send at all.
func (v *View) consults(p *Policy, purpose Purpose) bool {
	if v.passesOver(p) {
		return false
	}
	v.budget.Spend(len(v.Policies) * ruleset.ScanSteps(p.Name))
	return len(v.Policies) == 0 || slices.Contains(v.Policies, p.Name) || v.Tenant && p.Cluster && purpose != Adjust
}
