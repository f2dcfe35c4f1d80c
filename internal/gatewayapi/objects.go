// Package gatewayapi works out what Gateway API's objects mean for Weir.
//
// It decides which listeners admit each route, and writes that down as a route
// table for each namespace's rule set. It also says what a policy's targets lead to.
// The package has no client and no clock, and the enforcer does not import it.
package gatewayapi

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
)

// Gateway is what Weir needs of a Gateway.
type Gateway struct {
	metav1.ObjectMeta
	// Enforce is the value of its weir.dev/enforce label.
	Enforce   string
	listeners []listener
}

type listener struct {
	ruleset.Listener
	// kinds are the routes that it takes. It has none unless its protocol is HTTP or HTTPS.
	kinds  []v1alpha1.TargetKind
	isHTTP bool
	// namespaces selects those whose routes it admits. It is nil for the Gateway's own alone.
	namespaces labels.Selector
}

// NewGateway keeps what Weir needs of a Gateway.
func NewGateway(from *gatewayv1.Gateway) *Gateway {
	g := &Gateway{ObjectMeta: trim(&from.ObjectMeta), Enforce: from.Labels[v1alpha1.EnforceLabel]}
	for i := range from.Spec.Listeners {
		g.listeners = append(g.listeners, newListener(&from.Spec.Listeners[i]))
	}
	return g
}

func newListener(from *gatewayv1.Listener) listener {
	l := listener{
		Name: string(from.Name), Port: from.Port, Host: ruleset.ParseHostname(string(ptr.Deref(from.Hostname, ""))),
		isHTTP: from.Protocol == gatewayv1.HTTPProtocolType || from.Protocol == gatewayv1.HTTPSProtocolType,
	}
	allowed := ptr.Deref(from.AllowedRoutes, gatewayv1.AllowedRoutes{})
	for _, kind := range []v1alpha1.TargetKind{v1alpha1.KindHTTPRoute, v1alpha1.KindGRPCRoute} {
		listed := slices.ContainsFunc(allowed.Kinds, func(k gatewayv1.RouteGroupKind) bool {
			return string(k.Kind) == string(kind) && ptr.Deref(k.Group, gatewayv1.GroupName) == gatewayv1.GroupName
		})
		if l.isHTTP && (listed || len(allowed.Kinds) == 0) {
			l.kinds = append(l.kinds, kind)
		}
	}
	namespaces := ptr.Deref(allowed.Namespaces, gatewayv1.RouteNamespaces{})
	switch ptr.Deref(namespaces.From, gatewayv1.NamespacesFromSame) {
	case gatewayv1.NamespacesFromSame:
	case gatewayv1.NamespacesFromAll:
		l.namespaces = labels.Everything()
	case gatewayv1.NamespacesFromSelector:
		var err error
		if l.namespaces, err = metav1.LabelSelectorAsSelector(namespaces.Selector); err != nil {
			l.namespaces = labels.Nothing()
		}
	default:
		l.namespaces = labels.Nothing()
	}
	return l
}

// Connected reports whether the Gateway has the label that says that it sends its requests to Weir.
func (g *Gateway) Connected() bool { return g.Enforce != "" }

// Same reports whether two versions of a Gateway mean the same to Weir.
func (g *Gateway) Same(other *Gateway) bool {
	return g.UID == other.UID && g.Enforce == other.Enforce && reflect.DeepEqual(g.listeners, other.listeners)
}

// Route is what Weir needs of an HTTPRoute or a GRPCRoute.
type Route struct {
	metav1.ObjectMeta
	Kind v1alpha1.TargetKind
	// Problems says, by a rule's position, why Weir cannot match requests against it.
	Problems map[int]string

	hosts   []ruleset.HostPattern
	parents []parentRef
	// entry lacks only its parents.
	entry ruleset.GatewayRoute
}

// parentRef is a route's wish to attach to a Gateway. Its section and port are optional.
type parentRef struct {
	gateway types.NamespacedName
	section string
	port    int32
	// refused means that the gateway has said in the route's status that it does not accept the route.
	refused bool
}

func newRoute(kind v1alpha1.TargetKind, from *metav1.ObjectMeta, refs []gatewayv1.ParentReference,
	hostnames []gatewayv1.Hostname, rules []ruleset.RouteRule, status *gatewayv1.RouteStatus,
) *Route {
	r := &Route{ObjectMeta: trim(from), Kind: kind, entry: ruleset.GatewayRoute{Kind: kind, Name: from.Name, Rules: rules}}
	if !from.CreationTimestamp.IsZero() {
		r.entry.Created = from.CreationTimestamp.Unix()
	}
	r.Problems = r.entry.Check()
	for _, hostname := range hostnames {
		r.hosts = append(r.hosts, ruleset.ParseHostname(string(hostname)))
	}
	if len(r.hosts) == 0 {
		r.hosts = []ruleset.HostPattern{""}
	}
	for i := range refs {
		if parent, ok := newParentRef(&refs[i], from.Namespace); ok {
			r.parents = append(r.parents, r.withStatus(parent, status))
		}
	}
	return r
}

// newParentRef reports false for a parent that is not a Gateway.
func newParentRef(from *gatewayv1.ParentReference, namespace string) (parentRef, bool) {
	isGateway := ptr.Deref(from.Group, gatewayv1.GroupName) == gatewayv1.GroupName && ptr.Deref(from.Kind, "Gateway") == "Gateway"
	return parentRef{
		gateway: types.NamespacedName{Namespace: cmp.Or(string(ptr.Deref(from.Namespace, "")), namespace), Name: string(from.Name)},
		section: string(ptr.Deref(from.SectionName, "")), port: ptr.Deref(from.Port, 0),
	}, isGateway
}

// withStatus heeds what the gateway has said of the route. Otherwise a route that it refuses, say for
// an unknown filter, would take another's requests in Weir's eyes alone, and so lift their limits.
func (r *Route) withStatus(parent parentRef, status *gatewayv1.RouteStatus) parentRef {
	var accepted, refused bool
	for i := range status.Parents {
		if about, ok := newParentRef(&status.Parents[i].ParentRef, r.Namespace); !ok || about != parent {
			continue
		}
		conditions := status.Parents[i].Conditions
		accepted = accepted || meta.IsStatusConditionTrue(conditions, string(gatewayv1.RouteConditionAccepted))
		refused = refused || meta.IsStatusConditionFalse(conditions, string(gatewayv1.RouteConditionAccepted))
		r.entry.Partial = r.entry.Partial || meta.IsStatusConditionTrue(conditions, string(gatewayv1.RouteConditionPartiallyInvalid))
	}
	parent.refused = refused && !accepted
	return parent
}

// ParentGateways lists the Gateways that the route asks to attach to, whether or not they admit it.
func (r *Route) ParentGateways() []types.NamespacedName {
	var gateways []types.NamespacedName
	for _, parent := range r.parents {
		if !slices.Contains(gateways, parent.gateway) {
			gateways = append(gateways, parent.gateway)
		}
	}
	return gateways
}

// Same reports whether two versions of a route mean the same to Weir.
func (r *Route) Same(other *Route) bool {
	return r.UID == other.UID && slices.Equal(r.hosts, other.hosts) && slices.Equal(r.parents, other.parents) &&
		reflect.DeepEqual(r.entry, other.entry) && reflect.DeepEqual(r.Problems, other.Problems)
}

func trim(from *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: from.Namespace, Name: from.Name, UID: from.UID,
		ResourceVersion: from.ResourceVersion, CreationTimestamp: from.CreationTimestamp,
	}
}
