package plan

import (
	"slices"
	"time"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
)

// Placement is a way that a request may take through a gateway. A request has
// several if Weir is not told enough, or if gateways differ on what it means.
type Placement struct {
	// Gateway has no Port. It is empty if only the route is known, and its Listener if no listener takes the host.
	Gateway GatewayRef `json:"gateway,omitzero"`
	// GatewayCreated is zero if the Gateway is not in the table.
	GatewayCreated time.Time `json:"-"`
	// Route is empty if only the Gateway is known.
	Route RouteRef `json:"route,omitzero"`
	// Unsure means that matching ran out of steps. Any rule of Route may match, or if that has no Name, any route of its Namespace.
	Unsure bool `json:"unsure,omitempty"`
}

// NamesGateway reports whether the caller says that the request came through a gateway, by naming that or a route.
func (r *Request) NamesGateway() bool { return r.Gateway.Name != "" || r.GatewayRoute.Name != "" }

// Place works out the request's Placements, which then hold for every plan that is made with the view.
func (t *RouteTable) Place(v *View) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	s := &v.search
	s.reset()
	switch {
	case v.GatewayRoute.Name != "":
		t.placeOnRoute(v)
	case v.Gateway.Name != "":
		for _, l := range t.namedListeners(v) {
			// The request has come through this listener, even if by a route that the table lacks.
			if !v.searchListener(l, t.attached[l.key]) {
				v.place(l, RouteRef{}, false)
			}
		}
	case v.Path != "":
		t.guess(v, func(l *listener) bool { return v.searchListener(l, t.attached[l.key]) })
	}
	if v.Gateway.Name != "" && len(v.Placements) == 0 {
		v.place(nil, RouteRef{}, false)
	}
	s.release()
}

// guess tries the listeners of every Gateway that takes the request's host, the oldest Gateway first. Once one has the
// request, newer ones count only if they are in its namespace. So a tenant gains nothing by making a Gateway of its own.
func (t *RouteTable) guess(v *View, try func(*listener) bool) {
	s := &v.search
	s.gateways = s.gateways[:0]
	for _, pattern := range v.hostPatterns() {
		s.gateways = append(s.gateways, t.listening[pattern]...)
	}
	slices.SortFunc(s.gateways, (*gateway).compare)
	var first *gateway
	for _, g := range slices.Compact(s.gateways) {
		if first != nil && g.namespace != first.namespace && g.created.After(first.created) {
			continue
		}
		for _, l := range v.listenersOf(g, 0) {
			if try(l) && first == nil {
				first = g
			}
		}
	}
}

// namedListeners returns the listeners that the request may have come to, on the Gateway that it names.
func (t *RouteTable) namedListeners(v *View) []*listener {
	g := t.gateways[objectName{v.Gateway.Namespace, v.Gateway.Name}]
	switch {
	case g == nil:
		return nil
	case g.byName[v.Gateway.Listener] != nil:
		v.search.listeners = append(v.search.listeners[:0], g.byName[v.Gateway.Listener])
		return v.search.listeners
	default:
		return v.listenersOf(g, v.Gateway.Port)
	}
}

// listenersOf returns the listener that takes the host on each of a Gateway's ports, or on the one given if the
// Gateway has it. The result lasts until the next call.
func (v *View) listenersOf(g *gateway, number int32) []*listener {
	ports, found := g.ports, v.search.listeners[:0]
	if at := slices.IndexFunc(ports, func(p port) bool { return p.number == number }); at >= 0 {
		ports = ports[at : at+1]
	}
	for _, p := range ports {
		for _, pattern := range v.hostPatterns() {
			if l := p.listeners[pattern]; l != nil {
				found = append(found, l)
				break
			}
		}
	}
	v.search.listeners = found
	return found
}

// hostPatterns lists the hostnames that take the request's host, the closest first.
func (v *View) hostPatterns() []ruleset.HostPattern {
	s := &v.search
	if len(s.patterns) == 0 {
		for pattern := range ruleset.PatternsOf(v.NormalHost()) {
			s.patterns = append(s.patterns, pattern)
		}
		s.patterns = append(s.patterns, "")
	}
	return s.patterns
}

// placeOnRoute believes the route that the gateway has named, and works out whatever the gateway has left unsaid.
func (t *RouteTable) placeOnRoute(v *View) {
	ref := v.GatewayRoute
	r := t.namedRoute(&ref)
	if r != nil && ref.RuleName == "" && ref.HasRuleIndex && ref.RuleIndex >= 0 && ref.RuleIndex < len(r.RuleNames) {
		ref.RuleName = r.RuleNames[ref.RuleIndex]
	} else if ref.RuleName == "" {
		// The route's own matches choose the rule.
		v.search.only = r
	}
	on := func(l *listener) bool {
		if v.search.only == nil || !v.searchListener(l, t.attached[l.key]) {
			v.place(l, ref, false)
		}
		return true
	}
	switch {
	case v.Gateway.Name != "":
		onAdmitting(t.namedListeners(v), r, on)
	case r != nil:
		for i, parent := range r.Parents {
			// The parents of one Gateway are side by side.
			seen := i > 0 && parent.Namespace == r.Parents[i-1].Namespace && parent.Gateway == r.Parents[i-1].Gateway
			if g := t.gateways[objectName{parent.Namespace, parent.Gateway}]; g != nil && !seen {
				for _, l := range v.listenersOf(g, 0) {
					if r.isOn(l, v.NormalHost()) {
						on(l)
					}
				}
			}
		}
	}
	if len(v.Placements) == 0 && v.Gateway.Name == "" {
		// A route that the table lacks must not be a way round its Gateway's policies.
		t.guess(v, on)
	}
	if len(v.Placements) == 0 {
		v.place(nil, ref, false)
	}
}

// namedRoute returns the route that ref names, or nil. It fills in the kind if it can.
func (t *RouteTable) namedRoute(ref *RouteRef) *route {
	for _, kind := range [...]v1alpha1.TargetKind{v1alpha1.KindHTTPRoute, v1alpha1.KindGRPCRoute} {
		if ref.Kind != "" && ref.Kind != kind {
			continue
		}
		if r := t.routes[routeName{objectName{ref.Namespace, ref.Name}, kind}]; r != nil {
			ref.Kind = kind
			return r
		}
	}
	return nil
}

// onAdmitting calls on for the listeners that admit a route, or for all of them if the table knows of none that does.
func onAdmitting(listeners []*listener, r *route, on func(*listener) bool) {
	admits := func(l *listener) bool { return r != nil && slices.Contains(r.parentKeys, l.key) }
	some := slices.ContainsFunc(listeners, admits)
	for _, l := range listeners {
		if !some || admits(l) {
			on(l)
		}
	}
}

// isOn reports whether a listener admits the route for a host.
func (r *route) isOn(l *listener, host string) bool {
	at := slices.Index(r.parentKeys, l.key)
	return at >= 0 && slices.ContainsFunc(r.Parents[at].Hosts, func(p ruleset.HostPattern) bool { return p == "" || p.Matches(host) })
}

// place adds a Placement. Without a listener, its Gateway is the one that the request names, if any.
func (v *View) place(l *listener, route RouteRef, unsure bool) {
	p := Placement{Gateway: v.Gateway, Route: route, Unsure: unsure}
	p.Gateway.Port = 0
	if l != nil {
		p.Gateway, p.GatewayCreated = GatewayRef{Namespace: l.gateway.namespace, Name: l.gateway.name, Listener: l.name}, l.gateway.created
	}
	if !slices.Contains(v.Placements, p) {
		v.Placements = append(v.Placements, p)
	}
}
