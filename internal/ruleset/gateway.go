package ruleset

import (
	"slices"
	"time"

	"github.com/weir-dev/weir/api/v1alpha1"
)

// The route table is what an enforcer knows of Gateway API. Each Gateway and each route is in the
// rule set of its own namespace, so that an edit rewrites one set. The enforcer joins them by name.

// ObjectKey names a Gateway or a route within its namespace.
type ObjectKey struct {
	Kind v1alpha1.TargetKind
	Name string
}

// Gateway is a Gateway that sends its requests to Weir.
type Gateway struct {
	Name      string     `json:"name"`
	Created   time.Time  `json:"created,omitzero"`
	Listeners []Listener `json:"listeners,omitempty"`
}

// Equal reports whether two Gateways are the same.
func (g Gateway) Equal(other Gateway) bool {
	return g.Name == other.Name && g.Created.Equal(other.Created) && slices.Equal(g.Listeners, other.Listeners)
}

// Listener is one of a Gateway's HTTP or HTTPS listeners.
type Listener struct {
	Name string `json:"name"`
	Port int32  `json:"port"`
	// Host is empty for every host.
	Host HostPattern `json:"host,omitempty"`
}

// GatewayRoute is an HTTPRoute or a GRPCRoute, with the listeners that admit it.
type GatewayRoute struct {
	Kind v1alpha1.TargetKind `json:"kind"`
	Name string              `json:"name"`
	// Created is in Unix seconds, which is all that the API server keeps.
	Created int64       `json:"created,omitempty"`
	Parents []Parent    `json:"parents"`
	Rules   []RouteRule `json:"rules"`
	// Partial means that Weir and the gateway may not have the same matches, since one of them left some out.
	Partial bool `json:"partial,omitempty"`

	// regexSize is known once Check has run.
	regexSize int64
}

// Parent is a listener that admits a route.
type Parent struct {
	// Namespace and Gateway name the Gateway.
	Namespace string `json:"namespace"`
	Gateway   string `json:"gateway"`
	Listener  string `json:"listener"`
	// Hosts are those that the route and the listener have in common. An empty one is every host.
	Hosts []HostPattern `json:"hosts"`
}

// RouteRule is one of a route's rules. It has no matches if they were left out.
type RouteRule struct {
	Name    string       `json:"name,omitempty"`
	Matches []RouteMatch `json:"matches,omitempty"`
}

// RouteMatch selects requests. All the fields given must match. It has at most one of Exact, Regex and Prefix.
type RouteMatch struct {
	Exact  string `json:"exact,omitempty"`
	Regex  string `json:"regex,omitempty"`
	Prefix string `json:"prefix,omitempty"`
	Method string `json:"method,omitempty"`
	// GRPCMethod is the last segment of the path, for a match on a method of any service.
	GRPCMethod string       `json:"grpcMethod,omitempty"`
	Headers    []ValueMatch `json:"headers,omitempty"`
	Query      []ValueMatch `json:"query,omitempty"`
}

// ValueMatch is a test of a header, whose name is in lower case, or of a query parameter.
type ValueMatch struct {
	Name    string `json:"name"`
	Value   string `json:"value"`
	IsRegex bool   `json:"regex,omitempty"`
}

// Key names the route within its namespace.
func (r *GatewayRoute) Key() ObjectKey { return ObjectKey{r.Kind, r.Name} }

// ParseHostname reads a hostname of Gateway API. The empty one is every host.
func ParseHostname(text string) HostPattern { return newHostPattern(text) }

// Intersect returns the hosts that two hostnames of Gateway API have in common, if there are any.
func (p HostPattern) Intersect(other HostPattern) (HostPattern, bool) {
	switch {
	case p == "" || p.Matches(string(other)):
		return other, true
	case other == "" || other.Matches(string(p)):
		return p, true
	default:
		return "", false
	}
}
