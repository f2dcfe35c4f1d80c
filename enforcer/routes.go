package enforcer

import (
	"slices"

	"github.com/weir-dev/weir/enforcer/internal/plan"
)

// resolve finds the namespace that a request belongs to, and the others whose policies it must pass too.
func (e *Enforcer) resolve(v *plan.View) (ns *namespace, chosenBy Choice, others []*namespace) {
	ns, chosenBy = e.named(v)
	switch {
	case !v.NamesGateway() && (!e.routes.InUse() || v.Tenant || ns != nil && !e.hasTargets.Load()):
	case ns == nil:
		e.routes.Place(v)
		ns, chosenBy, others = e.byRoute(v)
	default:
		e.routes.Place(v)
	}
	if ns == nil {
		ns, chosenBy, others = e.byHost(v)
	}
	// A tenant may spend only its own allowance, and a caller that names its policies means those of one namespace.
	if chosenBy == ChosenByEnforcer || v.Tenant || len(v.Policies) > 0 {
		return ns, chosenBy, nil
	}
	return ns, chosenBy, e.addOwners(v, ns, chosenBy, others)
}

// byRoute finds the namespace of the request's route, if it has one. others has those of the other routes that it may take.
func (e *Enforcer) byRoute(v *plan.View) (ns *namespace, chosenBy Choice, others []*namespace) {
	add := func(found *namespace) {
		if ns == nil {
			ns = found
		} else if found != nil && found != ns && !slices.Contains(others, found) {
			others = append(others, found)
		}
	}
	for i := range v.Placements {
		add(e.namespace(v.Placements[i].Route.Namespace))
	}
	for i := 0; i < len(v.Placements) && !v.NamesGateway(); i++ {
		// The request may have come by no Gateway at all, so a tenant's own Gateway cannot lift the limits of an older claim.
		if p := &v.Placements[i]; p.Route.Namespace == p.Gateway.Namespace {
			if claimant, _ := e.claims.find(v); claimant != nil && claimant.created.Before(p.GatewayCreated) {
				add(claimant)
			}
		}
	}
	return ns, ChosenByRoute, others
}

// addOwners adds the namespaces that own the request's Gateway or route, though the request is not theirs.
// Of their policies, only those with targets judge it.
func (e *Enforcer) addOwners(v *plan.View, ns *namespace, chosenBy Choice, others []*namespace) []*namespace {
	add := func(owner *namespace) {
		if owner != ns && !slices.Contains(others, owner) {
			others, v.TargetsOnly = append(others, owner), append(v.TargetsOnly, owner.rules.Namespace)
		}
	}
	for i := range v.Placements {
		p := &v.Placements[i]
		if chosenBy == ChosenByName && p.Route.Namespace != ns.rules.Namespace {
			// A caller that names a namespace and no gateway may be an app, whose hosts have nothing to do with another's routes.
			if !v.NamesGateway() {
				continue
			}
			if owner := e.namespace(p.Route.Namespace); owner != nil && owner.rules.HasTargets() {
				add(owner)
			}
		}
		if owner := e.namespace(p.Gateway.Namespace); owner != nil && (owner.rules.TargetsGateway(p.Gateway.Name) || owner.rules.Unreadable) {
			add(owner)
		}
	}
	return others
}
