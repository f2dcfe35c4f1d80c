package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weir-dev/weir/api/v1alpha1"
)

// meets reports whether a placement is on a target of a namespace's policy.
func (p *Placement) meets(namespace string, target *v1alpha1.TargetRef) bool {
	if target.Kind == v1alpha1.KindGateway {
		g := &p.Gateway
		return g.Name == target.Name && g.Namespace == namespace && cmp.Or(target.SectionName, g.Listener) == g.Listener
	}
	r := &p.Route
	if p.Unsure && r.Name == "" {
		return r.Namespace == namespace
	}
	return r.Name == target.Name && r.Namespace == namespace && cmp.Or(r.Kind, target.Kind) == target.Kind &&
		(p.Unsure || cmp.Or(target.SectionName, r.RuleName) == r.RuleName)
}

// FirstTarget returns the position of the first of a policy's targets that the request is on, or -1.
func (v *View) FirstTarget(p *Policy) int {
	for i := range p.Targets {
		for j := range v.Placements {
			if v.Placements[j].meets(p.namespace, &p.Targets[i]) {
				return i
			}
		}
	}
	return -1
}

// routeOf returns the position of the policy's route that applies. It is -1 if none does, or if the request misses the policy's targets.
func (v *View) routeOf(p *Policy) int {
	if len(p.Targets) > 0 {
		v.budget.Spend(2 * len(p.Targets) * len(v.Placements))
		if v.FirstTarget(p) < 0 {
			return -1
		}
	}
	return v.firstRoute(p.Routes)
}

// passesOver reports whether a policy is of a namespace that judges the request by its targets alone, and has none.
func (v *View) passesOver(p *Policy) bool {
	return len(v.TargetsOnly) > 0 && len(p.Targets) == 0 && slices.Contains(v.TargetsOnly, p.namespace)
}

// HasTargets reports whether any policy has targetRefs.
func (r *Rules) HasTargets() bool { return len(r.targets) > 0 }

// TargetsGateway reports whether any policy targets the Gateway of this name, or one of its listeners.
func (r *Rules) TargetsGateway(name string) bool {
	return r.targets[v1alpha1.TargetRef{Kind: v1alpha1.KindGateway, Name: name}]
}

func (r *Rules) noteTargets(p *Policy) {
	for _, target := range p.Targets {
		if r.targets == nil {
			r.targets = map[v1alpha1.TargetRef]bool{}
		}
		r.targets[v1alpha1.TargetRef{Kind: target.Kind, Name: target.Name}] = true
	}
}

// targetDemand is what a policy with targets demands of a request, whichever of its routes matches.
func targetDemand(p *Policy) demand {
	d := demand{kind: byTarget}
	for _, target := range p.Targets {
		d.anyOf = append(d.anyOf, target.Name)
	}
	return d
}

// targetMismatches says why the request is on none of a policy's targets.
func (v *View) targetMismatches(p *Policy) []Mismatch {
	var mismatches []Mismatch
	for i, target := range p.Targets {
		var has []string
		wants := RouteRef{Kind: target.Kind, Namespace: p.namespace, Name: target.Name, RuleName: target.SectionName}.String()
		none := "no route"
		if target.Kind == v1alpha1.KindGateway {
			wants, none = GatewayRef{Namespace: p.namespace, Name: target.Name, Listener: target.SectionName}.String(), "no Gateway"
		}
		for _, placement := range v.Placements {
			text := placement.Route.String()
			if target.Kind == v1alpha1.KindGateway {
				text = placement.Gateway.String()
			}
			if text != "" {
				has = appendNew(has, text)
			}
		}
		mismatches = append(mismatches, Mismatch{fmt.Sprintf("targetRefs[%d]", i), wants, cmp.Or(strings.Join(has, " or "), none)})
	}
	return mismatches
}
