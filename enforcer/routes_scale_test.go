package enforcer_test

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/gatewayapi"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/testenv"
)

// A layout says how the routes differ from one another. It returns the host, path and header of route i.
var layouts = map[string]func(i int) (host, path, header string){
	"hosts":   func(i int) (string, string, string) { return fmt.Sprintf("app-%04d.example", i), "/api", "" },
	"paths":   func(i int) (string, string, string) { return "shop.example", fmt.Sprintf("/app-%04d", i), "" },
	"headers": func(i int) (string, string, string) { return "shop.example", "/api", fmt.Sprintf("app-%04d", i) },
}

// estate is one namespace with a Gateway and many routes of three rules. Ten of them have a policy on a rule.
type estate struct {
	encodings ruleset.Encodings
	layout    func(i int) (host, path, header string)
	gateway   *gatewayapi.Gateway
	routes    []*gatewayapi.Route
	policies  []v1alpha1.RateLimitPolicy
	// requests has one for each policy.
	requests []request
}

func newEstate(t testing.TB, layout string, routes int) *estate {
	var from gatewayv1.Gateway
	testenv.Must(t, yaml.Unmarshal([]byte(gateway("shop/edge", "{name: web, port: 80, protocol: HTTP}")), &from))
	e := &estate{layout: layouts[layout], gateway: gatewayapi.NewGateway(&from)}
	for i := range routes {
		e.routes = append(e.routes, e.route(i, "/orders"))
		if i%(routes/10) != 0 {
			continue
		}
		e.policies = append(e.policies, v1alpha1.RateLimitPolicy{Name: fmt.Sprintf("p%04d", i), Spec: v1alpha1.RateLimitPolicySpec{
			TargetRefs: []v1alpha1.TargetRef{{Kind: v1alpha1.KindHTTPRoute, Name: e.routes[i].Name, SectionName: "orders"}},
			Limits:     []v1alpha1.Limit{{Name: "l", Algorithm: "FixedWindow", Rate: "1000000000000/h"}},
		}})
		e.requests = append(e.requests, e.request(i, "/orders/17"))
	}
	return e
}

func (e *estate) request(i int, rest string) request {
	host, path, header := e.layout(i)
	return to(host+path+rest, "Accept", "*/*", "X-App", header)
}

func (e *estate) route(i int, orders string) *gatewayapi.Route {
	host, path, header := e.layout(i)
	from := gatewayv1.HTTPRoute{Namespace: "shop", Name: fmt.Sprintf("app-%04d", i), CreationTimestamp: metav1.Unix(1_700_000_000+7919*int64(i), 0)}
	from.Spec.ParentRefs, from.Spec.Hostnames = []gatewayv1.ParentReference{{Name: "edge"}}, []gatewayv1.Hostname{gatewayv1.Hostname(host)}
	for _, rule := range [][2]string{{"orders", orders}, {"search", "/search"}, {"rest", ""}} {
		match := gatewayv1.HTTPRouteMatch{Path: &gatewayv1.HTTPPathMatch{Value: new(path + rule[1])}}
		if header != "" {
			match.Headers = []gatewayv1.HTTPHeaderMatch{{Name: "X-App", Value: header}}
		}
		from.Spec.Rules = append(from.Spec.Rules, gatewayv1.HTTPRouteRule{Name: new(gatewayv1.SectionName(rule[0])), Matches: []gatewayv1.HTTPRouteMatch{match}})
	}
	return gatewayapi.NewHTTPRoute(&from)
}

// publish does the controller's part.
func (e *estate) publish() (ruleset.Assembly, []byte) {
	namespace := gatewayapi.Namespace{Name: "shop", Gateway: func(types.NamespacedName) *gatewayapi.Gateway { return e.gateway }}
	in := ruleset.Input{Namespace: metav1.ObjectMeta{Name: "shop"}, Policies: e.policies, Encodings: e.encodings}
	in.Gateways, in.Routes = namespace.Table([]*gatewayapi.Gateway{e.gateway}, e.routes)
	assembly := ruleset.Assemble(in)
	e.encodings = assembly.Encodings
	return assembly, assembly.Set.Encode()
}

func applyEncoded(t testing.TB, e *enforcer.Enforcer, encoded []byte) {
	set, err := ruleset.Decode(encoded)
	testenv.Must(t, err)
	testenv.Must(t, e.Apply(set))
}

func TestFiveThousandRoutesFitOneSet(t *testing.T) {
	e, r := newEstate(t, "headers", 5000), newRig(t, enforcer.Options{})
	before, encoded := e.publish()
	if len(before.LeftOut) > 0 || len(encoded) > ruleset.MaxSetBytes/4 {
		t.Fatalf("the set takes %d bytes, and leaves out %d routes", len(encoded), len(before.LeftOut))
	}
	applyEncoded(t, r.Enforcer, encoded)
	r.meets(e.request(500, "/orders"), "p0500")

	e.routes[500] = e.route(500, "/baskets")
	slices.Reverse(e.routes)
	after, encoded := e.publish()
	changed := slices.DeleteFunc(after.Set.Routes, func(s ruleset.RouteShard) bool { return slices.Contains(before.Set.Routes, s) })
	same(t, "the number of shards that the edit changed", len(changed), 1)
	applyEncoded(t, r.Enforcer, encoded)
	r.meets(e.request(500, "/orders"))
	r.meets(e.request(500, "/baskets"), "p0500")
	for i := 0; i < 5000; i += 7 {
		r.goesTo(e.request(i, "/search"), fmt.Sprintf("shop/app-%04d/search", i))
	}
}

func benchmarkEnforcer(b *testing.B, e *estate) *enforcer.Enforcer {
	enf, err := enforcer.New(enforcer.Options{Logger: slog.New(slog.DiscardHandler)})
	testenv.Must(b, err)
	_, encoded := e.publish()
	applyEncoded(b, enf, encoded)
	return enf
}

// The requests name neither the Gateway nor the route, which is the most work, and each is charged to one limit in memory.
// The two sizes take turns, so that a change in the machine's speed falls on both.
func BenchmarkDecideAmongRoutes(b *testing.B) {
	const turn = 1000
	for _, layout := range []string{"hosts", "paths", "headers"} {
		b.Run(layout, func(b *testing.B) {
			estates := [2]*estate{newEstate(b, layout, 10), newEstate(b, layout, 5000)}
			enforcers := [2]*enforcer.Enforcer{benchmarkEnforcer(b, estates[0]), benchmarkEnforcer(b, estates[1])}
			var spent [2]time.Duration
			for b.Loop() {
				for size, e := range estates {
					start := time.Now()
					for i := range turn {
						if d := enforcers[size].Decide(b.Context(), &e.requests[i%len(e.requests)]); len(d.Limits) != 1 || !d.Allowed() {
							b.Fatalf("%+v", d)
						}
					}
					spent[size] += time.Since(start)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(spent[0])/float64(turn*b.N), "ns-among-10")
			b.ReportMetric(float64(spent[1])/float64(turn*b.N), "ns-among-5000")
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "ratio")
		})
	}
}

// This is all the computing between a route's edit and its enforcement, with 5,000 routes in the same namespace. It leaves out the API server.
func BenchmarkRouteEdit(b *testing.B) {
	for _, layout := range []string{"hosts", "paths", "headers"} {
		b.Run(layout, func(b *testing.B) {
			e := newEstate(b, layout, 5000)
			enf := benchmarkEnforcer(b, e)
			var publishing, loading time.Duration
			var encoded []byte
			for i := 0; b.Loop(); i++ {
				start := time.Now()
				e.routes[i%5000] = e.route(i%5000, fmt.Sprint("/edit", i))
				_, encoded = e.publish()
				published := time.Now()
				applyEncoded(b, enf, encoded)
				publishing, loading = publishing+published.Sub(start), loading+time.Since(published)
			}
			b.ReportMetric(publishing.Seconds()*1000/float64(b.N), "controller-ms")
			b.ReportMetric(loading.Seconds()*1000/float64(b.N), "enforcer-ms")
			b.ReportMetric(float64(len(encoded))/1024, "set-KiB")
		})
	}
}
