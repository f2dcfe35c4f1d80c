package gatewayapi

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
)

// NewHTTPRoute keeps what Weir needs of an HTTPRoute. It fills in the API server's defaults, which a file lacks.
func NewHTTPRoute(from *gatewayv1.HTTPRoute) *Route {
	rules := make([]ruleset.RouteRule, max(len(from.Spec.Rules), 1))
	for i := range from.Spec.Rules {
		rule := &from.Spec.Rules[i]
		rules[i].Name = string(ptr.Deref(rule.Name, ""))
		for j := range rule.Matches {
			rules[i].Matches = append(rules[i].Matches, httpMatch(&rule.Matches[j]))
		}
	}
	return newRoute(v1alpha1.KindHTTPRoute, &from.ObjectMeta, from.Spec.ParentRefs, from.Spec.Hostnames, withDefaults(rules), &from.Status.RouteStatus)
}

// NewGRPCRoute keeps what Weir needs of a GRPCRoute.
func NewGRPCRoute(from *gatewayv1.GRPCRoute) *Route {
	rules := make([]ruleset.RouteRule, len(from.Spec.Rules))
	for i := range from.Spec.Rules {
		rule := &from.Spec.Rules[i]
		rules[i].Name = string(ptr.Deref(rule.Name, ""))
		for j := range rule.Matches {
			rules[i].Matches = append(rules[i].Matches, grpcMatch(&rule.Matches[j]))
		}
	}
	return newRoute(v1alpha1.KindGRPCRoute, &from.ObjectMeta, from.Spec.ParentRefs, from.Spec.Hostnames, withDefaults(rules), &from.Status.RouteStatus)
}

// withDefaults lets each rule that has no matches take every request.
func withDefaults(rules []ruleset.RouteRule) []ruleset.RouteRule {
	for i := range rules {
		if len(rules[i].Matches) == 0 {
			rules[i].Matches = []ruleset.RouteMatch{{}}
		}
	}
	return rules
}

func httpMatch(from *gatewayv1.HTTPRouteMatch) ruleset.RouteMatch {
	m := ruleset.RouteMatch{Method: string(ptr.Deref(from.Method, ""))}
	path := ptr.Deref(from.Path, gatewayv1.HTTPPathMatch{})
	switch value := ptr.Deref(path.Value, "/"); ptr.Deref(path.Type, gatewayv1.PathMatchPathPrefix) {
	case gatewayv1.PathMatchExact:
		m.Exact = value
	case gatewayv1.PathMatchRegularExpression:
		// An empty regex matches no path, and must not pass for a match that has none.
		m.Regex = cmp.Or(value, "^$")
	default:
		m.Prefix = value
	}
	for _, h := range from.Headers {
		m.Headers = addValue(m.Headers, strings.ToLower(string(h.Name)), h.Value, ptr.Deref(h.Type, "") == gatewayv1.HeaderMatchRegularExpression)
	}
	for _, q := range from.QueryParams {
		m.Query = addValue(m.Query, string(q.Name), q.Value, ptr.Deref(q.Type, "") == gatewayv1.QueryParamMatchRegularExpression)
	}
	return m
}

// grpcMatch writes a match in terms of the path, which is /SERVICE/METHOD. The order of paths then gives GRPCRoute's own precedence.
func grpcMatch(from *gatewayv1.GRPCRouteMatch) ruleset.RouteMatch {
	var m ruleset.RouteMatch
	call := ptr.Deref(from.Method, gatewayv1.GRPCMethodMatch{})
	switch service, method := ptr.Deref(call.Service, ""), ptr.Deref(call.Method, ""); {
	case service == "" && method == "":
	case ptr.Deref(call.Type, "") == gatewayv1.GRPCMethodMatchRegularExpression:
		m.Regex = "/(?:" + cmp.Or(service, "[^/]+") + ")/(?:" + cmp.Or(method, "[^/]+") + ")"
	case service == "":
		m.GRPCMethod = method
	case method == "":
		m.Prefix = "/" + service
	default:
		m.Exact = "/" + service + "/" + method
	}
	for _, h := range from.Headers {
		m.Headers = addValue(m.Headers, strings.ToLower(string(h.Name)), h.Value, ptr.Deref(h.Type, "") == gatewayv1.GRPCHeaderMatchRegularExpression)
	}
	return m
}

// addValue follows Gateway API, where only the first test of a name counts.
func addValue(values []ruleset.ValueMatch, name, value string, isRegex bool) []ruleset.ValueMatch {
	if slices.ContainsFunc(values, func(v ruleset.ValueMatch) bool { return v.Name == name }) {
		return values
	}
	return append(values, ruleset.ValueMatch{Name: name, Value: value, IsRegex: isRegex})
}
