// Package gatewayapi works out what Gateway API's objects mean for Weir.
//
// It decides which listeners admit each route, and writes that down as a route
// table for each namespace's rule set. It also says what a policy's targets lead to.
// The package has no client and no clock, and enforcers that follow a cluster do not need it.
package gatewayapi

import (
	"k8s.io/apimachinery/pkg/labels"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Objects is what the route tables depend on. Nothing here modifies it.
type Objects struct {
	Gateways   []gatewayv1.Gateway
	HTTPRoutes []gatewayv1.HTTPRoute
	GRPCRoutes []gatewayv1.GRPCRoute
	// Labels are those of the routes' namespace.
	Labels labels.Set
}
