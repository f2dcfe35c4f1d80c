package enforcer_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/manifest"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/testenv"
)

// object writes a manifest. id is NAMESPACE/NAME, which @YEAR may follow for its age. rest is in flow style.
func object(apiVersion, kind, id, meta, rest string) string {
	id, year, _ := strings.Cut(id, "@")
	namespace, name, _ := strings.Cut(id, "/")
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %s, creationTimestamp: '%s-01-01T00:00:00Z', %s}, %s}",
		apiVersion, kind, namespace, name, cmp.Or(year, "2020"), meta, rest)
}

const (
	gatewayAPI = "gateway.networking.k8s.io/v1"
	fromAll    = "protocol: HTTP, allowedRoutes: {namespaces: {from: All}}"
	onEdge     = "parentRefs: [{namespace: infra, name: edge}], "
)

var edge = gateway("infra/edge", "{name: web, port: 80, "+fromAll+"}")

func gateway(id string, listeners ...string) string {
	return object(gatewayAPI, "Gateway", id, "labels: {weir.dev/enforce: manual}", "spec: {listeners: ["+strings.Join(listeners, ", ")+"]}")
}

func httpRoute(id, spec string) string {
	return object(gatewayAPI, "HTTPRoute", id, "", "spec: {"+spec+"}")
}

// rules writes a rule for each "NAME: MATCH".
func rules(named ...string) string {
	var list []string
	for _, text := range named {
		name, match, _ := strings.Cut(text, ": ")
		list = append(list, fmt.Sprintf("{name: %s, matches: [{%s}]}", name, match))
	}
	return "rules: [" + strings.Join(list, ", ") + "]"
}

// policyOn writes a policy of 2 an hour. Each target is KIND/NAME, which /SECTION may follow, and spec has any other fields.
func policyOn(id, spec string, targets ...string) string {
	var refs []string
	for _, target := range targets {
		parts := strings.Split(target, "/")
		ref := fmt.Sprintf("group: gateway.networking.k8s.io, kind: %s, name: %s", parts[0], parts[1])
		if len(parts) > 2 {
			ref += ", sectionName: " + parts[2]
		}
		refs = append(refs, "{"+ref+"}")
	}
	if len(refs) > 0 {
		spec = "targetRefs: [" + strings.Join(refs, ", ") + "], " + spec
	}
	return object("weir.dev/v1alpha1", "RateLimitPolicy", id, "", "spec: {limits: [{name: l, algorithm: FixedWindow, rate: 2/h}], "+spec+"}")
}

// load applies manifests, by way of the published form.
func (r *rig) load(manifests ...string) *rig {
	r.t.Helper()
	loaded, err := manifest.Load([]string{manifest.Stdin}, strings.NewReader(strings.Join(manifests, "\n---\n")), "")
	testenv.Must(r.t, err)
	for _, set := range loaded.Sets {
		set, err = ruleset.Decode(set.Encode())
		testenv.Must(r.t, err)
		testenv.Must(r.t, r.Apply(set))
	}
	return r
}

// to makes a request from "[METHOD ]HOST/PATH".
func to(target string, headers ...string) request {
	method, url, found := strings.Cut(target, " ")
	if !found {
		method, url = "GET", target
	}
	at := strings.Index(url, "/")
	return request{Method: method, Host: url[:at], Path: url[at:], Headers: fields(headers...)}
}

func through(t testing.TB, gateway string, req request) request {
	var err error
	req.Gateway, err = enforcer.ParseGateway(gateway)
	testenv.Must(t, err)
	return req
}

// goesTo wants the request on exactly these rules, each NAMESPACE/ROUTE/RULE.
func (r *rig) goesTo(req request, want ...string) {
	r.t.Helper()
	if got := r.rulesOf(req); !slices.Equal(got, want) {
		r.t.Errorf("%s %s%.80s %v goes to %v, want %v", req.Method, req.Host, req.Path, req.Headers, got, want)
	}
}

func (r *rig) rulesOf(req request) (found []string) {
	for _, p := range r.Explain(r.t.Context(), &req).Placements {
		if p.Route.Name != "" {
			found = append(found, p.Route.Namespace+"/"+p.Route.Name+"/"+p.Route.RuleName)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// meets wants a decision to consult exactly these policies.
func (r *rig) meets(req request, want ...string) {
	r.t.Helper()
	req.DryRun = true
	d := r.decide(req)
	var got []string
	for _, limit := range d.Limits {
		got = append(got, limit.Policy)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) || !d.Allowed() {
		r.t.Errorf("%s%.80s (%v, %v) meets %v and is %s, want %v", req.Host, req.Path, req.Gateway, req.GatewayRoute, got, d.Reason, want)
	}
}

func TestRoutesFollowGatewayAPIsPrecedence(t *testing.T) {
	r := newRig(t, enforcer.Options{}).load(edge,
		httpRoute("a/main", onEdge+"hostnames: [shop.example], "+rules(
			"root: path: {value: /}",
			"api: path: {value: /api}",
			"again: path: {value: /api}",
			"query: path: {value: /api}, queryParams: [{name: v, value: '2'}]",
			"header: path: {value: /api}, headers: [{name: X-Beta, value: 'yes'}, {name: x-beta, value: ignored}]",
			"method: path: {value: /api}, method: POST",
			"regex: path: {type: RegularExpression, value: '/api/v[0-9]+(/.*)?'}",
			"exact: path: {type: Exact, value: /api/v1}")),
		httpRoute("b/deeper", onEdge+"hostnames: [shop.example], "+rules("deep: path: {value: /api/orders/}", "tie: path: {value: /api}")),
		httpRoute("c/older@2019", onEdge+"hostnames: [shop.example], "+rules("old: path: {value: /aged}")),
		httpRoute("a/newer", onEdge+"hostnames: [shop.example, narrow.example], "+rules("new: path: {value: /aged}")),
		httpRoute("d/wild", onEdge+"hostnames: ['*.example'], "+rules("wild: path: {type: Exact, value: /api}")),
		httpRoute("d/closer", onEdge+"hostnames: ['*.eu.example'], "+rules("closer: path: {value: /}")),
		object(gatewayAPI, "GRPCRoute", "g/calls", "", "spec: {"+onEdge+"hostnames: [rpc.test], "+rules(
			"any: ", "method: method: {method: Get}", "service: method: {service: shop.Cart}", "both: method: {service: shop.Cart, method: Add}",
			"header: headers: [{name: beta, value: 'yes'}]", "regex: method: {type: RegularExpression, service: 'a|b'}")+"}"))

	for target, want := range map[string]string{
		"shop.example/":                 "a/main/root",
		"SHOP.example.:8080/api":        "a/main/api",
		"shop.example/apis":             "a/main/root",
		"shop.example/API":              "a/main/root",
		"shop.example/api/?v=2":         "a/main/query",
		"POST shop.example/api?v=2":     "a/main/method",
		"shop.example/api/v2/x":         "a/main/regex",
		"shop.example/api/v1":           "a/main/exact",
		"shop.example/api/v1/":          "a/main/regex",
		"POST shop.example/api/orders":  "b/deeper/deep",
		"shop.example/aged":             "c/older/old",
		"narrow.example/api":            "d/wild/wild",
		"a.b.example/api":               "d/wild/wild",
		"x.eu.example/api":              "d/closer/closer",
		"POST rpc.test/shop.Cart/Add":   "g/calls/both",
		"POST rpc.test/shop.Cart/Get":   "g/calls/service",
		"POST rpc.test/shop.Stock/Get":  "g/calls/method",
		"POST rpc.test/shop.Stock/List": "g/calls/any",
		"POST rpc.test/b/List":          "g/calls/regex",
	} {
		r.goesTo(to(target), want)
	}
	r.goesTo(to("example/api"))
	r.goesTo(to("shop.example/api?v=2", "x-BETA", "yes"), "a/main/header")
	r.goesTo(to("POST shop.example/api", "X-Beta", "yes"), "a/main/method")
	r.goesTo(to("POST rpc.test/shop.Stock/Get", "beta", "yes"), "g/calls/method")
}

func TestOnlyRoutesThatTheListenerAdmitsCount(t *testing.T) {
	const grab = "rules: [{name: grab, matches: [{path: {type: Exact, value: /pay}}]}]"
	status := func(condition string) string {
		return "spec: {" + onEdge + grab + "}, status: {parents: [{parentRef: {namespace: infra, name: edge}, conditions: [" + condition + "]}]}"
	}
	base := []string{
		gateway("infra/edge",
			"{name: shop, port: 80, protocol: HTTP, hostname: shop.example, allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {team: shop}}}}}",
			"{name: rest, port: 80, hostname: '*.example', "+fromAll+"}",
			"{name: own, port: 81, protocol: HTTP}",
			"{name: rpc, port: 82, protocol: HTTP, allowedRoutes: {namespaces: {from: All}, kinds: [{kind: GRPCRoute}]}}",
			"{name: tcp, port: 83, protocol: TCP, allowedRoutes: {namespaces: {from: All}}}"),
		object(gatewayAPI, "Gateway", "infra/unlabelled", "", "spec: {listeners: [{name: web, port: 80, "+fromAll+"}]}"),
		object("v1", "Namespace", "/shop", "labels: {team: shop}", ""),
		httpRoute("shop/shop", onEdge+"hostnames: [shop.example], rules: [{name: all}]"),
	}
	for name, rival := range map[string]string{
		"not selected":     httpRoute("evil/r", onEdge+"hostnames: [shop.example], "+grab),
		"another section":  httpRoute("shop/r", "parentRefs: [{namespace: infra, name: edge, sectionName: rest}], hostnames: [shop.example], "+grab),
		"another port":     httpRoute("shop/r", "parentRefs: [{namespace: infra, name: edge, port: 82}], "+grab),
		"not a Gateway":    httpRoute("shop/r", "parentRefs: [{namespace: infra, name: edge, kind: Service, group: ''}], "+grab),
		"a namesake":       httpRoute("shop/r", "parentRefs: [{name: edge}], "+grab),
		"not connected":    httpRoute("shop/r", "parentRefs: [{namespace: infra, name: unlabelled}], "+grab),
		"another hostname": httpRoute("shop/r", onEdge+"hostnames: [other.example], "+grab),
		"not accepted":     object(gatewayAPI, "HTTPRoute", "shop/r", "", status("{type: Accepted, status: 'False'}")),
		"a newer Gateway": gateway("evil/own@2021", "{name: web, port: 80, protocol: HTTP, hostname: shop.example}") + "\n---\n" +
			httpRoute("evil/r", "parentRefs: [{name: own}], "+grab),
	} {
		t.Run(name, func(t *testing.T) {
			newRig(t, enforcer.Options{}).load(append(base, rival)...).goesTo(to("shop.example/pay"), "shop/shop/all")
		})
	}
	accepted := object(gatewayAPI, "HTTPRoute", "shop/r", "", status("{type: Accepted, status: 'True'}"))
	newRig(t, enforcer.Options{}).load(append(base, accepted)...).goesTo(to("shop.example/pay"), "shop/r/grab")
	partly := object(gatewayAPI, "HTTPRoute", "shop/r", "", status("{type: PartiallyInvalid, status: 'True'}"))
	newRig(t, enforcer.Options{}).load(append(base, partly)...).goesTo(to("shop.example/pay"), "shop/r/grab", "shop/shop/all")
}

var shopRoute = httpRoute("shop/shop", onEdge+"hostnames: [shop.example], "+rules("checkout: path: {value: /checkout}", "pages: path: {value: /}"))

func TestATargetLimitsItsOwnRequests(t *testing.T) {
	r := newRig(t, enforcer.Options{}).load(edge, shopRoute,
		httpRoute("shop/status", onEdge+"hostnames: [shop.example], "+rules("status: path: {value: /checkout/status}")),
		httpRoute("blog/shop", onEdge+"hostnames: [blog.example], "+rules("checkout: path: {value: /}")),
		policyOn("shop/rule", "", "HTTPRoute/shop/checkout"),
		policyOn("shop/route", "routes: [{methods: [POST]}], exempt: [{path: /free}]", "HTTPRoute/shop"),
		policyOn("shop/missing", "", "HTTPRoute/gone", "HTTPRoute/shop/gone", "GRPCRoute/shop", "Gateway/edge"),
		policyOn("shop/plain", "routes: [{path: /plain}]"),
		policyOn("claimant/claimed", ""),
		object("v1", "Namespace", "/claimant", "annotations: {weir.dev/hosts: '*.example'}", ""))

	r.meets(to("shop.example/checkout/1"), "rule")
	r.meets(to("POST shop.example/checkout"), "route", "rule")
	r.meets(to("POST shop.example/free"))
	r.meets(to("POST shop.example/checkout/status"))
	r.meets(to("shop.example/plain"), "plain")
	r.meets(to("blog.example/checkout"))
	r.meets(to("unrouted.example/checkout"), "claimed")
	same(t, "namespace", r.expect(to("shop.example/checkout"), 200, 200, 429).Namespace, "shop")
	r.expect(to("shop.example/"), 200)

	named := to("shop.example/checkout")
	named.Namespace = "claimant"
	r.meets(named, "claimed")
}

func TestAGatewaysPolicyCoversEveryRoute(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.load(gateway("infra/edge", "{name: web, port: 80, "+fromAll+"}", "{name: blog, port: 80, hostname: blog.example, "+fromAll+"}"),
			shopRoute, httpRoute("blog/blog", onEdge+"hostnames: [blog.example]"),
			policyOn("infra/gateway", "", "Gateway/edge"), policyOn("infra/listener", "", "Gateway/edge/blog"), policyOn("infra/own", ""),
			policyOn("shop/rule", "", "HTTPRoute/shop/checkout"))
		r.meets(to("shop.example/checkout"), "gateway", "rule")
		r.meets(to("blog.example/"), "gateway", "listener")
		r.meets(to("unrouted.example/"))
		r.meets(through(t, "infra/edge", to("unrouted.example/")), "gateway")

		// An app cannot spend what the Gateway's tenants share.
		app := through(t, "infra/edge", to("shop.example/checkout"))
		app.Namespace, app.Tenant = "shop", true
		r.meets(app, "rule")

		r.expect(to("blog.example/"), 200, 200)
		r.expect(to("shop.example/checkout"), 429, 429, 429)
		_, err := r.Reset(t.Context(), enforcer.Target{Namespace: "infra", Policy: "gateway"})
		testenv.Must(t, err)
		// What the Gateway's policy denied has cost the route's nothing.
		r.expect(to("shop.example/checkout"), 200, 200, 429)
	})
}

func TestTheGatewaysWordIsBelieved(t *testing.T) {
	r := newRig(t, enforcer.Options{}).load(shopRoute,
		gateway("infra/edge", "{name: web, port: 80, "+fromAll+"}", "{name: admin, port: 81, "+fromAll+"}"),
		gateway("infra/inner@2021", "{name: web, port: 80, "+fromAll+"}"),
		httpRoute("tools/tools", "parentRefs: [{namespace: infra, name: inner}], hostnames: [shop.example]"),
		policyOn("shop/rule", "", "HTTPRoute/shop/checkout"), policyOn("shop/new", "", "HTTPRoute/new"),
		policyOn("tools/tools", "", "HTTPRoute/tools"),
		policyOn("infra/edge", "", "Gateway/edge"), policyOn("infra/admin", "", "Gateway/edge/admin"))

	checkout := to("shop.example/checkout")
	r.meets(checkout, "admin", "edge", "rule", "tools")
	r.meets(through(t, "infra/edge", checkout), "admin", "edge", "rule")
	r.meets(through(t, "infra/edge:80", checkout), "edge", "rule")
	r.meets(through(t, "infra/edge/admin", checkout), "admin", "edge", "rule")
	r.meets(through(t, "infra/inner", checkout), "tools")
	r.meets(through(t, "infra/unknown", checkout))

	on := func(req request, route enforcer.RouteRef) request {
		route.Namespace = "shop"
		req.GatewayRoute = route
		return req
	}
	page := through(t, "infra/edge:80", to("shop.example/"))
	r.meets(on(page, enforcer.RouteRef{Name: "shop", HasRuleIndex: true}), "edge", "rule")
	r.meets(on(page, enforcer.RouteRef{Name: "shop", RuleName: "checkout"}), "edge", "rule")
	r.meets(on(page, enforcer.RouteRef{Name: "shop", RuleName: "checkout", Kind: "GRPCRoute"}), "edge")
	r.meets(on(page, enforcer.RouteRef{Name: "shop", RuleIndex: 9, HasRuleIndex: true}), "edge")
	r.meets(on(checkout, enforcer.RouteRef{Name: "shop", RuleIndex: 1, HasRuleIndex: true}), "admin", "edge")
	r.meets(on(checkout, enforcer.RouteRef{Name: "shop"}), "admin", "edge", "rule")
	// The table has yet to hear of this route.
	r.meets(on(checkout, enforcer.RouteRef{Name: "new", HasRuleIndex: true}), "admin", "edge", "new")
}

func TestATenantsGatewayLiftsNoOlderClaim(t *testing.T) {
	r := newRig(t, enforcer.Options{}).load(
		object("v1", "Namespace", "/shop", "annotations: {weir.dev/hosts: shop.example}", ""), policyOn("shop/claimed", ""),
		gateway("evil/own@2021", "{name: web, port: 80, protocol: HTTP}"), httpRoute("evil/r", "parentRefs: [{name: own}]"))
	r.meets(to("shop.example/"), "claimed")
	r.meets(through(t, "evil/own", to("shop.example/")))
}

func TestNoSpellingEscapesATarget(t *testing.T) {
	r := newRig(t, enforcer.Options{}).load(edge,
		httpRoute("shop/shop", onEdge+rules("prefix: path: {value: /checkout}", "exact: path: {type: Exact, value: /pay/}", "escaped: path: {value: /caf%C3%A9}",
			"header: headers: [{name: v, value: '2'}]", "joined: headers: [{name: w, value: '1,2'}]", "query: queryParams: [{name: v, value: a b}]")),
		httpRoute("other/rest", onEdge),
		policyOn("shop/limit", "", "HTTPRoute/shop"))
	for _, path := range []string{
		"//checkout", "/./checkout", "/x/../checkout", "/x/%2e%2e/checkout", "/%63heckout", "/checkout%2Fx", "/checkout;a=1", "/checkout#x",
		`/x\..\checkout`, "/checkout/../x", "/pay//", "/pay/.", "/pay%2F", "/pay/x/..", "/p%61y/", "/caf%C3%A9", "/caf%c3%a9/x", "/café",
		"/?v=a+b", "/?%76=a%20b", "/?v=1&v=a+b", "/?v=a+b#x",
	} {
		r.meets(to("shop.example"+path), "limit")
	}
	r.meets(request{Host: "shop.example", Path: "http://shop.example/checkout"}, "limit")
	r.meets(to("shop.example/", "v", "1", "v", "2"), "limit")
	r.meets(to("shop.example/", "w", "1", "w", "2"), "limit")
	for _, path := range []string{"/Checkout", "/pay", "//pay", "/checkout.json", "/?V=a+b", "/x%20y"} {
		r.meets(to("POST shop.example" + path))
	}
}

func TestAHostileRouteAffectsOnlyItself(t *testing.T) {
	regexes := func(n int, regex string) string {
		return "{matches: [" + strings.Repeat("{path: {type: RegularExpression, value: '"+regex+"'}}, ", n) + "]}"
	}
	const costly = "(.?){1000}x"
	var crowd []string
	for i := range 20 {
		crowd = append(crowd, httpRoute(fmt.Sprint("evil/r", i), onEdge+"hostnames: [shop.example], rules: ["+regexes(4, costly)+"]"))
	}
	hostile := func(rule string) string {
		return httpRoute("shop/r0@2019", onEdge+"hostnames: [shop.example, own.example], rules: ["+rule+"]")
	}
	for name, routes := range map[string]string{
		"malformed": hostile(regexes(1, "(")),
		"too large": hostile(regexes(1, "(.{1000}){1000}")),
		"too many":  hostile(regexes(64, costly)),
		"too long":  hostile(regexes(64, strings.Repeat("a", 2000))),
		"costly":    hostile(regexes(4, costly)),
		"a crowd":   strings.Join(crowd, "\n---\n"),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, enforcer.Options{}).load(edge, routes,
				httpRoute("shop/shop", onEdge+"hostnames: [shop.example], "+rules("order: path: {type: RegularExpression, value: '/orders/[0-9]+'}")),
				policyOn("shop/orders", "", "HTTPRoute/shop"), policyOn("shop/hostile", "", "HTTPRoute/r0"), policyOn("evil/hostile", "", "HTTPRoute/r0"),
				policyOn("infra/gateway", "", "Gateway/edge"))
			r.meets(to("shop.example/orders/12345678901234567890"), "gateway", "orders")
			r.expect(to("shop.example/orders/"+strings.Repeat("1", 8000)), 200, 200, 429)
			if name != "a crowd" {
				// The route cannot hide its own requests from the Gateway's policy either.
				r.expect(to("own.example/"+strings.Repeat("y", 100)), 429)
			}
		})
	}
}

func TestALongRequestCannotOutlastARegex(t *testing.T) {
	r := newRig(t, enforcer.Options{}).load(edge, httpRoute("other/rest", onEdge), policyOn("shop/limit", "", "HTTPRoute/shop/files"),
		httpRoute("shop/shop", onEdge+rules("files: path: {type: RegularExpression, value: '(/[a-z]+)+/raw'}")))
	r.meets(to("shop.example"+strings.Repeat("/a", 20_000)+"/raw"), "limit")
}

func TestTheTableFollowsEdits(t *testing.T) {
	limit := policyOn("shop/rule", "", "HTTPRoute/shop/checkout")
	r := newRig(t, enforcer.Options{}).load(edge, shopRoute, limit)
	r.meets(to("shop.example/checkout"), "rule")

	moved := strings.Replace(shopRoute, "/checkout", "/pay", 1)
	r.load(edge, moved, limit)
	r.meets(to("shop.example/checkout"))
	r.meets(to("shop.example/pay"), "rule")

	if err := r.Apply(&ruleset.Set{Namespace: "shop", Routes: []ruleset.RouteShard{"garbled"}}); err == nil {
		t.Error("a garbled shard was accepted")
	}
	r.meets(to("shop.example/pay"), "rule")

	r.Remove("infra")
	r.goesTo(to("shop.example/pay"))
	r.load(edge, moved, limit).goesTo(to("shop.example/pay"), "shop/shop/checkout")
	r.Remove("shop")
	r.goesTo(to("shop.example/pay"))
}

func TestGatewaysInFilesMoveNoRequestsUnlessAsked(t *testing.T) {
	unlabelled := strings.Replace(edge, "weir.dev/enforce: manual", "", 1)
	newRig(t, enforcer.Options{}).load(unlabelled, shopRoute, policyOn("default/all", "")).meets(to("shop.example/"), "all")
	newRig(t, enforcer.Options{}).load(unlabelled, shopRoute, policyOn("shop/route", "", "HTTPRoute/shop")).meets(to("shop.example/"), "route")
}
