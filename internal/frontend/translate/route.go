package translate

import (
	"strconv"
	"strings"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/enforcer"
)

// EnvoyGatewayRoute reads the name that Envoy Gateway gives one of Envoy's routes: httproute/NAMESPACE/NAME/rule/INDEX/match/...
// Any other name gives no route.
//
// No part of that name can hold a slash, so a tenant cannot make one route pass for another. Istio's names are not
// read. It calls a rule NAMESPACE.NAME.INDEX only if the rule has no name, and a tenant may give a rule that very name.
// Nor does its metadata help, which names only the oldest of the routes that share a host.
func EnvoyGatewayRoute(name string) enforcer.RouteRef {
	var parts [6]string
	for i := range parts {
		parts[i], name, _ = strings.Cut(name, "/")
	}
	route := enforcer.RouteRef{Namespace: parts[1], Name: parts[2], HasRuleIndex: true}
	switch parts[0] {
	case "httproute":
		route.Kind = v1alpha1.KindHTTPRoute
	case "grpcroute":
		route.Kind = v1alpha1.KindGRPCRoute
	default:
		return enforcer.RouteRef{}
	}
	index, err := strconv.ParseUint(parts[4], 10, 16)
	if err != nil || route.Namespace == "" || route.Name == "" || parts[3] != "rule" || parts[5] != "match" {
		return enforcer.RouteRef{}
	}
	route.RuleIndex = int(index)
	return route
}
