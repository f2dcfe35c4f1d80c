package enforcer_test

import (
	"strings"
	"testing"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/manifest"
	"github.com/weir-dev/weir/internal/testenv"
)

func TestTraefiksRoutesFollowItsOwnOrder(t *testing.T) {
	regex := func(text string) string { return "path: {type: RegularExpression, value: '" + text + "'}" }
	r := newRig(t, enforcer.Options{}).load(edge,
		httpRoute("a/main", onEdge+"hostnames: [shop.example], "+rules(
			"root: path: {value: /}",
			"pay: path: {value: /pay}",
			"part: "+regex("/api/v[0-9]"),
			"whole: "+regex("^/doc/[0-9]+$"),
			"beta: path: {value: /pay}, headers: [{type: RegularExpression, name: x-v, value: beta}]")),
		httpRoute("b/short", onEdge+"hostnames: [shop.example], "+rules("short: "+regex("/p.*"))),
		httpRoute("c/wild", onEdge+"hostnames: ['*.example'], "+rules("wild: path: {value: /longer}")),
		httpRoute("d/one", onEdge+"hostnames: [tie.test], "+rules("one: path: {value: /}")),
		httpRoute("e/two", onEdge+"hostnames: [tie.test], "+rules("two: path: {value: /}")),
		object(gatewayAPI, "GRPCRoute", "g/calls", "", "spec: {"+onEdge+"hostnames: [rpc.test], "+rules("cart: method: {service: shop.Cart}")+"}"))
	byTraefik := func(target string, headers ...string) request {
		req := through(t, "infra/edge:80", to(target, headers...))
		req.ByTraefik = true
		return req
	}
	for target, want := range map[string]string{
		"shop.example/":               "a/main/root",
		"shop.example/pay":            "a/main/pay",
		"shop.example/put":            "b/short/short",
		"shop.example/api/v1":         "a/main/part",
		"shop.example/api/v1/x":       "a/main/part",
		"shop.example/x/api/v1":       "a/main/part",
		"shop.example/doc/12":         "a/main/whole",
		"shop.example/doc/12/x":       "a/main/root",
		"shop.example/x/doc/12":       "a/main/root",
		"shop.example/longer":         "c/wild/wild",
		"POST rpc.test/shop.Cart/Add": "g/calls/cart",
	} {
		r.goesTo(byTraefik(target), want)
	}
	r.goesTo(byTraefik("shop.example/pay", "X-V", "beta2"), "a/main/beta")
	r.goesTo(byTraefik("tie.test/"), "d/one/one", "e/two/two")
	r.goesTo(to("shop.example/pay"), "b/short/short")
}

func TestSlipsInAGatewaysFilesAreWarnedOf(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(edge, "manual", "manaul", 1):            `"manaul", which connects no Gateway`,
		strings.Replace(edge, "enforce", "enforced", 1):         "write weir.dev/enforce",
		strings.Replace(shopRoute, "HTTPRoute", "HttpRoute", 1): "must be spelt HTTPRoute",
	} {
		loaded, err := manifest.Load([]string{manifest.Stdin}, strings.NewReader(text+"\n---\n"+policyOn("default/all", "")), "")
		testenv.Must(t, err)
		if got := loaded.Warnings(); len(got) != 1 || !strings.Contains(got[0].Message, want) {
			t.Errorf("got %v, want a warning with %q", got, want)
		}
	}
}
