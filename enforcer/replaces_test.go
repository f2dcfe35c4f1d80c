package enforcer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/testenv"
)

func perHour(count int) string {
	return fmt.Sprintf("limits: [{name: l, algorithm: FixedWindow, rate: %d/h}]", count)
}

// withDefault applies the policies beside a ceiling of 5 and a default of 1, which is cluster/default.
func (r *rig) withDefault(policies ...string) *rig {
	r.t.Helper()
	set := ruleSet(r.t, "default", append([]string{"cluster/default: " + perHour(1), "cluster/ceiling: " + perHour(5)}, policies...)...)
	set.Policies[0].Replaceable = true
	testenv.Must(r.t, r.Apply(set))
	return r
}

// judges names the policies whose counters a request meets.
func (r *rig) judges(req request) string {
	req.DryRun = true
	var names []string
	for _, l := range r.decide(req).Limits {
		names = append(names, strings.TrimPrefix(l.Policy, "cluster/"))
	}
	return strings.Join(names, " ")
}

func TestATenantRaisesItsDefaultAndMeetsTheCeiling(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.withDefault("raise: replaces: [cluster/default], routes: [{pathPrefix: /api}], " + perHour(100))
		r.expect(request{Path: "/api"}, 200, 200, 200)
		// The default was not charged for those.
		r.expect(request{Path: "/"}, 200, 429)
		same(t, "the denial", r.expect(request{Path: "/api"}, 200, 429).Message, "Limit l of policy cluster/ceiling is exceeded.")
	})
}

func TestWhenAPolicyReplacesAnother(t *testing.T) {
	const replaced, both, alone = "ceiling raise", "default ceiling raise", "default ceiling"
	const api, byKey = "routes: [{pathPrefix: /api}]", "identity: [{header: X-Key}]"
	preflight := request{Method: "OPTIONS", Headers: fields("Origin", "https://a.example", "Access-Control-Request-Method", "GET")}
	for _, c := range []struct {
		spec      string
		req       request
		want, why string
	}{
		{api, request{Path: "/API//a/?b"}, replaced, ""},
		{api, request{Path: "/login"}, alone, ""},
		{api, request{Path: "/api/../login"}, both, "does not match it"},
		{api, request{Path: "/login/../api"}, both, "does not match it"},
		{api, request{Path: "/api", Policies: []string{"cluster/default", "cluster/ceiling"}}, alone, ""},
		{api, request{Path: "/api", Policies: []string{"raise"}, Namespace: "default", Tenant: true}, replaced, ""},
		{"routes: [{methods: [GET]}]", request{Method: "POST", Path: "/?_method=GET"}, both, "does not match it"},
		{"routes: [{when: [{query: plan, in: [pro]}]}]", request{Path: "/?plan=pro&plan=free"}, both, "does not match it"},
		{"routes: [{when: [{attribute: plan, notIn: [free]}]}]", request{}, both, "does not match it"},
		{"exempt: [{path: /login}]", request{Path: "/login"}, alone, ""},
		{"exempt: [{path: /login}]", request{Path: "/LOGIN/"}, both, "exempts it"},
		{"exempt: [{path: /login}]", request{Path: "/other"}, replaced, ""},
		{"mode: Shadow", request{}, alone, "Shadow mode"},
		{byKey, request{}, replaced, ""},
		{byKey, preflight, alone, "skips the request"},
		{byKey + ", whenNoIdentity: Skip", request{}, alone, "skips the request"},
		{byKey + ", whenNoIdentity: Skip", request{Headers: fields("X-Key", "k")}, replaced, ""},
	} {
		r := newRig(t, enforcer.Options{}).withDefault("raise: replaces: [cluster/default], " + c.spec + ", " + perHour(100))
		what := fmt.Sprintf("%s for %s %s", c.spec, c.req.Method, c.req.Path)
		same(t, what, r.judges(c.req), c.want)

		x := r.Explain(t.Context(), &c.req)
		same(t, what+" is explained as replaced", x.Policies[0].ReplacedBy == "raise" && !x.Policies[0].Applies, c.want == replaced)
		if c.why != "" && !strings.Contains(x.Policies[2].Replaces[0].NotReplaced, c.why) {
			t.Errorf("%s: the explanation is %+v, want %q", what, x.Policies[2].Replaces, c.why)
		}
	}
}

// A refused policy keeps its last version, so an enforcer can meet what the controller would refuse.
func TestAnEnforcerLiftsNoCeilingAndFollowsNoCycle(t *testing.T) {
	r := newRig(t, enforcer.Options{})
	r.withDefault("a: replaces: [cluster/ceiling, cluster/default, gone, a], " + perHour(9))
	same(t, "naming a ceiling", r.judges(request{}), "ceiling a")
	r.withDefault("a: replaces: [b, c], "+perHour(9), "b: replaces: [a], "+perHour(9), "c: "+perHour(9))
	same(t, "a cycle", r.judges(request{}), "default ceiling a b")
	r.withDefault("cluster/other: replaces: [a], "+perHour(9), "a: "+perHour(9))
	same(t, "a cluster policy that names a tenant's", r.judges(request{}), "default ceiling other a")

	if r.Apply(ruleSet(t, "default", "a: "+perHour(9), `b: replaces: [a], exempt: [{pathRegex: "(.*a){1000}"}], `+perHour(9))) == nil {
		t.Fatal("the regex is within its bound")
	}
	same(t, "a policy that was left out", r.judges(request{}), "a")
}

func TestAChainLeavesTheMostSpecificPolicy(t *testing.T) {
	r := newRig(t, enforcer.Options{}).withDefault(
		"deny: identity: [{header: X-Key}], whenNoIdentity: Deny, routes: [{pathPrefix: /api/bulk}], "+perHour(9),
		"api: replaces: [cluster/default], routes: [{pathPrefix: /api}], "+perHour(9),
		"bulk: replaces: [api, deny, trial], routes: [{pathPrefix: /api/bulk}], "+perHour(9),
		"trial: mode: Shadow, "+perHour(9))
	same(t, "/api", r.judges(request{Path: "/api"}), "ceiling api")
	same(t, "/api/bulk", r.judges(request{Path: "/api/bulk"}), "ceiling bulk")
	same(t, "trials of /api", len(r.expect(request{Path: "/api"}, 200).Shadow), 1)
	same(t, "trials of /api/bulk", len(r.expect(request{Path: "/api/bulk"}, 200).Shadow), 0)
}

func TestAnAdjustmentPassesOverAReplacedPolicy(t *testing.T) {
	const tokens = "limits: [{name: l, algorithm: FixedWindow, rate: 100/h, counts: Cost}]"
	r := newRig(t, enforcer.Options{}).apply("base: "+tokens, "raise: replaces: [base], "+tokens)
	d := r.adjust(request{Cost: 7})
	if len(d.Limits) != 1 || d.Limits[0].Policy != "raise" || d.Limits[0].Remaining != 93 {
		t.Errorf("got %+v", d.Limits)
	}
}

func TestAPolicyOnARouteReplacesOnlyWhatIsSurelyThere(t *testing.T) {
	r := newRig(t, enforcer.Options{}).load(edge,
		httpRoute("shop/front", onEdge+rules("api: path: {value: /api}", "rest: path: {value: /}")),
		policyOn("shop/base", ""), policyOn("shop/raise", "replaces: [base]", "HTTPRoute/front/api"),
		policyOn("infra/base", "", "Gateway/edge"))
	for path, want := range map[string]string{"/api": "raise base", "/login": "base base", "/api/../login": "base raise base"} {
		same(t, path, r.judges(through(t, "infra/edge", to("shop.example"+path))), want)
	}
}
