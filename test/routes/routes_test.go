// Package routes_test holds Weir's choice of a rule to a real gateway's: Envoy, as Envoy Gateway's translator configures it.
package routes_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/manifest"
	"github.com/weir-dev/weir/internal/testenv"
)

// ruleHeader is set by each rule on the requests that it sends to its backend, which sends it back.
const ruleHeader = "X-Rule"

func TestWeirNamesTheRuleThatEnvoyChose(t *testing.T) {
	backend := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(ruleHeader, r.Header.Get(ruleHeader))
	}))
	backend.Config.Protocols = new(http.Protocols)
	backend.Config.Protocols.SetHTTP1(true)
	backend.Config.Protocols.SetUnencryptedHTTP2(true)
	backend.Start()
	t.Cleanup(backend.Close)

	var worlds []*world
	var manifests []string
	for i, dialect := range []dialect{withMethods, withRegexes, withGRPC} {
		w := &world{Rand: testenv.Random(t, uint64(i)), name: fmt.Sprint("g", i), dialect: dialect, addrs: [2]string{testenv.FreeAddr(t), testenv.FreeAddr(t)}}
		worlds, manifests = append(worlds, w), append(manifests, w.manifests()...)
	}
	all := strings.Join(manifests, "\n---\n")
	testenv.EnvoyGateway{Manifests: all, Backends: map[string]string{"": backend.Listener.Addr().String()}}.Start(t)

	e, err := enforcer.New(enforcer.Options{Logger: slog.New(slog.DiscardHandler)})
	testenv.Must(t, err)
	loaded, err := manifest.Load([]string{manifest.Stdin}, strings.NewReader(all), "")
	testenv.Must(t, err)
	for _, set := range loaded.Sets {
		testenv.Must(t, e.Apply(set))
	}

	transport := new(http.Transport)
	t.Cleanup(transport.CloseIdleConnections)
	for _, w := range worlds {
		chosen, routed := map[string]bool{}, 0
		for i := 0; i < requests && !t.Failed(); i++ {
			addr := pick(w, w.addrs[:]...)
			request, ordinary := w.request()
			request.Gateway, err = enforcer.ParseGateway("infra/" + w.name + ":" + testenv.Port(addr))
			testenv.Must(t, err)
			status, want := ask(t, transport, addr, &request)
			var got []string
			for _, p := range e.Explain(t.Context(), &request).Placements {
				if p.Route.Name != "" {
					got = append(got, fmt.Sprintf("%s/%s/%d", p.Route.Namespace, p.Route.Name, p.Route.RuleIndex))
				}
			}
			var agrees bool
			switch status {
			case http.StatusOK:
				// Gateways differ on an unusual request, so Weir may name other rules too.
				agrees = slices.Contains(got, want) && (len(got) == 1 || !ordinary)
				chosen[want], routed = true, routed+1
			case http.StatusNotFound:
				// Envoy tries only the closest hostname, where Gateway API goes on to a route with a wider one.
				agrees = len(got) == 0 || !ordinary || !w.lists(got[0], request.Host)
			default:
				// Envoy redirects a path with an escaped slash.
				agrees = status == http.StatusTemporaryRedirect && !ordinary
			}
			if !agrees {
				t.Errorf("%s %s%s %v on %s: Envoy answers %d by %q, and Weir names %v\n%s",
					request.Method, request.Host, request.Path, request.Headers, addr, status, want, got, strings.Join(w.written, "\n"))
			}
		}
		t.Logf("%s: %d of %d requests were routed, by %d rules", w.name, routed, requests, len(chosen))
		if !t.Failed() && (routed < requests/5 || len(chosen) < 10) {
			t.Error("that is too few to show anything")
		}
	}
}

const requests = 600

func ask(t *testing.T, transport *http.Transport, addr string, r *enforcer.Request) (status int, rule string) {
	// The absolute form keeps net/url from respelling the path.
	target := &url.URL{Scheme: "http", Host: addr, Opaque: "//" + r.Host + r.Path}
	request := &http.Request{Method: r.Method, URL: target, Host: r.Host, Header: http.Header{}}
	for _, h := range r.Headers {
		request.Header.Add(h.Name, h.Value)
	}
	response, err := transport.RoundTrip(request.WithContext(t.Context()))
	testenv.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode, response.Header.Get(ruleHeader)
}

// dialect keeps a world's routes to those that Envoy Gateway orders as Gateway API does. It
// departs from that where it counts a method as one more header, and prefers exact values to regexes.
type dialect int

const (
	// withMethods has exact values, and headers only beside a method.
	withMethods dialect = iota
	// withRegexes has regexes for values, and no methods.
	withRegexes
	withGRPC
)

// world is a Gateway with two ports, and random routes.
type world struct {
	*rand.Rand
	name    string
	dialect dialect
	addrs   [2]string
	written []string
	// hostnames has those of each route, by NAMESPACE/NAME.
	hostnames map[string][]string
}

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

// manifests has no listener that selects namespaces, since egctl drops their labels.
func (w *world) manifests() []string {
	const all = "protocol: HTTP, allowedRoutes: {namespaces: {from: All}}"
	first, second := testenv.Port(w.addrs[0]), testenv.Port(w.addrs[1])
	w.written = []string{fmt.Sprintf(`apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {namespace: infra, name: %s, labels: {weir.dev/enforce: manual}}
spec: {gatewayClassName: eg, listeners: [
  {name: any, port: %[2]s, %[4]s}, {name: wild, port: %[2]s, hostname: "*.a.test", %[4]s},
  {name: own, port: %[2]s, hostname: x.a.test, protocol: HTTP},
  {name: exact, port: %[3]s, hostname: b.test, %[4]s}, {name: second, port: %[3]s, %[4]s}]}`, w.name, first, second, all)}
	w.hostnames = map[string][]string{}
	// egctl drops creation times, and takes the routes in the order given, so that must be the order of their names.
	for _, namespace := range []string{"blue", "green", "infra"} {
		for i := range 5 {
			w.route(namespace, fmt.Sprintf("%s-%d", w.name, i), i == 0)
		}
	}
	return w.written
}

// route adds a route. A general one is on every listener that admits it, so that Envoy has a virtual host for each.
func (w *world) route(namespace, name string, general bool) {
	var section string
	var hostnames, rules []string
	if !general {
		section = pick(w, "", "", "sectionName: any", "sectionName: wild", "sectionName: own", "port: "+testenv.Port(w.addrs[1]))
		choices := []string{"x.a.test", "*.a.test", "*.test", "b.test", "c.test"}
		// Envoy Gateway lets a route of the listener "any" have these too, though they belong to "wild".
		if section != "" && section != "sectionName: any" {
			choices = append(choices, "y.a.test", "y.a.test", "*.y.a.test")
		}
		for range w.IntN(3) {
			hostnames = append(hostnames, pick(w, choices...))
		}
	}
	w.hostnames[namespace+"/"+name] = hostnames
	for i := range 1 + w.IntN(4) {
		var matches []string
		for range 1 + w.IntN(3) {
			matches = append(matches, w.match())
		}
		rules = append(rules, fmt.Sprintf(`{matches: [%s], backendRefs: [{name: app, port: 80}],
    filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: %s, value: %s/%s/%d}]}}]}`, strings.Join(matches, ", "), ruleHeader, namespace, name, i))
	}
	kind, listed := "HTTPRoute", ""
	if w.dialect == withGRPC {
		kind = "GRPCRoute"
	}
	if len(hostnames) > 0 {
		listed = `hostnames: ["` + strings.Join(hostnames, `", "`) + `"], `
	}
	w.written = append(w.written, fmt.Sprintf(`apiVersion: gateway.networking.k8s.io/v1
kind: %s
metadata: {namespace: %s, name: %s}
spec: {parentRefs: [{namespace: infra, name: %s, %s}], %srules: [%s]}`, kind, namespace, name, w.name, section, listed, strings.Join(rules, ",\n    ")))
}

// lists reports whether the route of a rule has the request's very host among its hostnames.
func (w *world) lists(rule, host string) bool {
	host, _, _ = strings.Cut(strings.ToLower(host), ":")
	return slices.Contains(w.hostnames[rule[:strings.LastIndexByte(rule, '/')]], host)
}

func (w *world) match() string {
	if w.dialect == withGRPC {
		service, method := "service: "+pick(w, "a", "ab", "b"), "method: "+pick(w, "a", "b", "ab")
		headers := w.values("headers", "h1", "h2")
		return "{" + pick(w, "method: {"+method+"}", "method: {"+service+"}, "+headers, "method: {"+service+", "+method+"}, "+headers) + "}"
	}
	prefix := "type: PathPrefix, value: " + w.path(2)
	regex := "type: RegularExpression, value: '" + pick(w, "/a/[ab]+", "/[ab]/b(/.*)?", "/ab?/.*", "(?i)/a/a") + "'"
	fields := "path: {" + pick(w, prefix, prefix, prefix, prefix, "type: Exact, value: "+w.path(3), regex) + "}, " + w.values("queryParams", "q1", "q2")
	switch {
	case w.dialect == withRegexes:
		fields += w.values("headers", "h1", "H2")
	case w.IntN(2) == 0:
		fields += "method: " + pick(w, "GET", "POST") + ", " + w.values("headers", "h1", "H2")
	}
	return "{" + fields + "}"
}

// values writes a field that tests some of the names, or nothing.
func (w *world) values(field string, names ...string) string {
	var tests []string
	for _, name := range names {
		switch {
		case w.IntN(4) > 0:
		case w.dialect == withRegexes:
			tests = append(tests, fmt.Sprintf("{name: %s, type: RegularExpression, value: '%s'}", name, pick(w, "u+", "[uv]", "u,.*")))
		default:
			tests = append(tests, fmt.Sprintf("{name: %s, type: Exact, value: %s}", name, pick(w, "u", "v", "uu")))
		}
	}
	if len(tests) == 0 {
		return ""
	}
	return field + ": [" + strings.Join(tests, ", ") + "], "
}

func (w *world) path(maxDepth int) string {
	var segments []string
	for range w.IntN(maxDepth + 1) {
		segments = append(segments, pick(w, "a", "a", "b", "ab", "A"))
	}
	if len(segments) > 0 && w.IntN(5) == 0 {
		segments = append(segments, "")
	}
	return "/" + strings.Join(segments, "/")
}

// request makes a random request. An ordinary one has a path in normal form, and repeats nothing.
func (w *world) request() (r enforcer.Request, ordinary bool) {
	r = enforcer.Request{
		Method: pick(w, "GET", "POST", "PUT"), Path: w.path(3),
		Host: pick(w, "x.a.test", "y.a.test", "z.y.a.test", "z.a.test", "a.test", "b.test", "B.test:8080", "c.test", "other"),
	}
	if w.dialect == withGRPC {
		r.Method, r.Path = "POST", "/"+pick(w, "a", "b", "ab", "c")+"/"+pick(w, "a", "b", "ab", "c")
	}
	repeats := 1
	ordinary = w.IntN(4) > 0
	if !ordinary {
		repeats = 2
		r.Path = pick(w, "", "/", "/.", "/b/..", "/b/%2e%2E") + strings.Replace(r.Path, "a", pick(w, "a", "%61", "a;x", "a%2Fb", `a\b`), 1) + pick(w, "", "", "/.", "/b/..", "//")
	}
	var query []string
	for range repeats {
		for _, n := range []string{"1", "2"} {
			if w.IntN(2) == 0 {
				r.Headers = append(r.Headers, enforcer.Field{Name: "H" + n, Value: pick(w, "u", "v", "uu")})
			}
			if w.IntN(2) == 0 && w.dialect != withGRPC {
				query = append(query, "q"+n+"="+pick(w, []string{"u", "v", "uu", "%75"}[:2+repeats]...))
			}
		}
	}
	if len(query) > 0 {
		r.Path += "?" + strings.Join(query, "&")
	}
	return r, ordinary
}
