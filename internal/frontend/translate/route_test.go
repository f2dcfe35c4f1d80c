package translate

import (
	"testing"

	"github.com/weir-dev/weir/enforcer"
)

func TestEnvoyGatewayRoute(t *testing.T) {
	for name, want := range map[string]enforcer.RouteRef{
		"httproute/shop/front.v2/rule/3/match/0/shop_example": {Kind: "HTTPRoute", Namespace: "shop", Name: "front.v2", RuleIndex: 3, HasRuleIndex: true},
		"grpcroute/shop/rule/rule/0/match/-1/*":               {Kind: "GRPCRoute", Namespace: "shop", Name: "rule", HasRuleIndex: true},
		"":                                                    {},
		"checkout":                                            {},
		"victim.shop.0":                                       {},
		"tcproute/shop/front/rule/0/match/0/*":                {},
		"httproute/shop/front":                                {},
		"httproute//front/rule/0/match/0/*":                   {},
		"httproute/shop//rule/0/match/0/*":                    {},
		"httproute/shop/front/rule/-1/match/0/*":              {},
		"httproute/shop/front/rule/99999999999/match/0/*":     {},
		"httproute/shop/front/rule/0/backend/0":               {},
	} {
		if got := EnvoyGatewayRoute(name); got != want {
			t.Errorf("%q: got %+v, want %+v", name, got, want)
		}
	}
	if allocations := testing.AllocsPerRun(10, func() { EnvoyGatewayRoute("httproute/shop/front/rule/3/match/0/*") }); allocations != 0 {
		t.Errorf("reading a name takes %v allocations", allocations)
	}
}
