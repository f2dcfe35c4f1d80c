package gatewayapi

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
)

// Namespace is what decides where a namespace's routes attach.
type Namespace struct {
	Name   string
	Labels labels.Set
	// Gateway finds a Gateway of any namespace. It returns nil if there is none.
	Gateway func(types.NamespacedName) *Gateway
}

// Table returns the namespace's part of the route table, given its own Gateways and routes. That has only the
// connected Gateways and the routes that they admit, so other uses of Gateway API change no rule set.
func (n *Namespace) Table(gateways []*Gateway, routes []*Route) ([]ruleset.Gateway, []ruleset.GatewayRoute) {
	var connected []ruleset.Gateway
	for _, g := range gateways {
		if !g.Connected() {
			continue
		}
		entry := ruleset.Gateway{Name: g.Name, Created: g.CreationTimestamp.UTC()}
		for _, l := range g.listeners {
			if l.isHTTP {
				entry.Listeners = append(entry.Listeners, l.Listener)
			}
		}
		connected = append(connected, entry)
	}

	var attached []ruleset.GatewayRoute
	for _, r := range routes {
		entry := r.entry
		for _, name := range r.ParentGateways() {
			if g := n.Gateway(name); g != nil && g.Connected() {
				parents, _ := n.attach(r, g)
				entry.Parents = append(entry.Parents, parents...)
			}
		}
		if len(entry.Parents) > 0 {
			attached = append(attached, entry)
		}
	}
	return connected, attached
}

// obstacle is what keeps a route from a listener. A later one means that the route came closer.
type obstacle uint8

const (
	noSuchListener obstacle = iota
	wrongKind
	wrongNamespace
	wrongHost
	refusedByGateway
)

var obstacles = [...]string{
	noSuchListener:   "has no listener with the sectionName and port of the route's parentRef",
	wrongKind:        "has no listener for this kind of route",
	wrongNamespace:   "does not admit routes of this namespace: see its allowedRoutes",
	wrongHost:        "listens for none of the route's hostnames",
	refusedByGateway: "has not accepted the route: see the route's status",
}

// attach returns the listeners of a Gateway that admit a route, or else what is in the way.
func (n *Namespace) attach(r *Route, g *Gateway) (parents []ruleset.Parent, closest obstacle) {
	for i := range g.listeners {
		l := &g.listeners[i]
		var asked, accepted bool
		for _, ref := range r.parents {
			if ref.gateway.Namespace == g.Namespace && ref.gateway.Name == g.Name &&
				cmp.Or(ref.section, l.Name) == l.Name && cmp.Or(ref.port, l.Port) == l.Port {
				asked, accepted = true, accepted || !ref.refused
			}
		}
		if !asked {
			continue
		}
		switch hosts := commonHosts(r.hosts, l.Host); {
		case !slices.Contains(l.kinds, r.Kind):
			closest = max(closest, wrongKind)
		case l.namespaces == nil && g.Namespace != n.Name, l.namespaces != nil && !l.namespaces.Matches(n.Labels):
			closest = max(closest, wrongNamespace)
		case len(hosts) == 0:
			closest = max(closest, wrongHost)
		case !accepted:
			closest = refusedByGateway
		default:
			parents = append(parents, ruleset.Parent{Namespace: g.Namespace, Gateway: g.Name, Listener: l.Name, Hosts: hosts})
		}
	}
	return parents, closest
}

func commonHosts(route []ruleset.HostPattern, listener ruleset.HostPattern) (hosts []ruleset.HostPattern) {
	for _, host := range route {
		if common, ok := listener.Intersect(host); ok && !slices.Contains(hosts, common) {
			hosts = append(hosts, common)
		}
	}
	return hosts
}

// Resolution is what a policy's target leads to.
type Resolution struct {
	// Found means that the object exists, and its section too.
	Found bool
	// Gateways are those that send requests to the target, connected or not.
	Gateways []*Gateway
	// Message says why the target is not found or has no Gateways. Otherwise it is empty, or a warning.
	Message string
}

// Resolve looks a target up. For a target that is a route, route is the namespace's one of that kind and name, or nil.
func (n *Namespace) Resolve(target v1alpha1.TargetRef, route *Route) Resolution {
	name := fmt.Sprintf("%s %s/%s", target.Kind, n.Name, target.Name)
	if target.Kind == v1alpha1.KindGateway {
		if g := n.Gateway(types.NamespacedName{Namespace: n.Name, Name: target.Name}); g != nil {
			return resolveGateway(name, target.SectionName, g)
		}
	} else if route != nil {
		return n.resolveRoute(name, target.SectionName, route)
	}
	return Resolution{Message: name + " does not exist. A target must be in the policy's own namespace."}
}

func resolveGateway(name, section string, g *Gateway) Resolution {
	if slices.ContainsFunc(g.listeners, func(l listener) bool { return l.isHTTP && cmp.Or(section, l.Name) == l.Name }) {
		return Resolution{Found: true, Gateways: []*Gateway{g}}
	}
	if section == "" {
		return Resolution{Message: name + " has no HTTP or HTTPS listener."}
	}
	return Resolution{Message: fmt.Sprintf("%s has no HTTP or HTTPS listener named %s.", name, section)}
}

func (n *Namespace) resolveRoute(name, section string, r *Route) Resolution {
	resolution := Resolution{Found: section == ""}
	for i, rule := range r.entry.Rules {
		if cmp.Or(section, rule.Name) != rule.Name {
			continue
		}
		resolution.Found = true
		if problem := r.Problems[i]; problem != "" && resolution.Message == "" {
			resolution.Message = fmt.Sprintf("Weir knows the requests of rules[%d] of %s only if the gateway names the rule, because %s.", i, name, problem)
		}
	}
	if !resolution.Found {
		return Resolution{Message: fmt.Sprintf("%s has no rule named %s.", name, section)}
	}

	why := "its parentRefs name none"
	for _, gateway := range r.ParentGateways() {
		g := n.Gateway(gateway)
		if g == nil {
			why = fmt.Sprintf("Gateway %s does not exist", gateway)
		} else if parents, closest := n.attach(r, g); len(parents) == 0 {
			why = fmt.Sprintf("Gateway %s %s", gateway, obstacles[closest])
		} else {
			resolution.Gateways = append(resolution.Gateways, g)
		}
	}
	if len(resolution.Gateways) == 0 {
		resolution.Message = fmt.Sprintf("%s is attached to no Gateway: %s.", name, why)
	}
	return resolution
}
