// Package connect tests how gateways of Gateway API are made to call Weir: by a Gateway's label, and by the recipes in examples/.
//
// It has a real API server, controller and enforcer. Envoy Gateway is its own translator before a live Envoy, and Traefik
// is itself. Of Istio there are only its CRDs and API types, so a test puts its filter into a live Envoy's configuration.
package connect

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/weir-dev/weir/internal/testenv"
	"github.com/weir-dev/weir/internal/testenv/clusterenv"
)

// enforcerHost is the name that the chart's BackendTLSPolicy expects in a certificate.
const enforcerHost = "weir-enforcer.weir-system.svc"

// world is one cluster, which the tests share because it takes seconds to start. Each has its own namespaces.
type world struct {
	*clusterenv.Cluster
	enforcer *testenv.Enforcer
	app      string
}

func TestGateways(t *testing.T) {
	app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(app.Close)
	w := &world{Cluster: clusterenv.Start(t), app: app.Listener.Addr().String()}
	w.API.InstallGatewayAPI(t, "gatewayclasses", "gateways", "httproutes", "grpcroutes", "tlsroutes", "referencegrants", "backendtlspolicies")
	w.StartController("--connect=envoy-gateway", "--connect=istio")
	w.enforcer = w.StartEnforcer()

	t.Run("Envoy Gateway", w.testEnvoyGateway)
	t.Run("Istio", w.testIstio)
	t.Run("Traefik", w.testTraefik)
	t.Run("ExternalAuth", w.testExternalAuth)
}

func (w *world) kubectl(t *testing.T, stdin, args string) string {
	t.Helper()
	out, err := w.API.Kubectl(t, stdin, strings.Fields(args)...)
	testenv.Must(t, err)
	return out
}

func (w *world) apply(t *testing.T, manifests string) {
	t.Helper()
	w.kubectl(t, manifests, "apply --server-side --force-conflicts --validate=strict --filename=-")
}

// await repeats a command of kubectl's until its output has this text, or is empty if the text is.
func (w *world) await(t *testing.T, args, want string) (out string) {
	t.Helper()
	testenv.Eventually(t, func() (err error) {
		if out, err = w.API.Kubectl(t, "", strings.Fields(args)...); err == nil && (!strings.Contains(out, want) || want == "" && out != "") {
			return fmt.Errorf("kubectl %s: got %q, want %q", args, out, want)
		}
		return err
	})
	return out
}

// awaitStatus waits until the status of a namespace's policy "checkout" has this text.
func (w *world) awaitStatus(t *testing.T, namespace, want string) {
	t.Helper()
	w.await(t, "get ratelimitpolicy checkout --output jsonpath={.status} --namespace "+namespace, want)
}

func (w *world) awaitReady(t *testing.T, namespace string) {
	t.Helper()
	w.kubectl(t, "", "wait ratelimitpolicy/checkout --for condition=Ready --timeout 1m --namespace "+namespace)
}

// chart renders some of the chart's templates.
func chart(t *testing.T, values string, templates ...string) string {
	t.Helper()
	args := []string{"template", "weir", testenv.Path("charts", "weir"), "--namespace", "weir-system", "--values", testenv.WriteFile(t, "values.yaml", values)}
	for _, template := range templates {
		args = append(args, "--show-only", "templates/"+template)
	}
	out, err := exec.Command(testenv.Program(t, "helm"), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

// example reads a file of examples/, with pairs of old and new text.
func example(t *testing.T, path string, edits ...string) string {
	t.Helper()
	text, err := os.ReadFile(testenv.Path("examples", path))
	testenv.Must(t, err)
	return strings.NewReplacer(edits...).Replace(string(text))
}

func join(manifests ...string) string { return strings.Join(manifests, "\n---\n") }

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	testenv.Must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func namespace(name string) string {
	return "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}"
}

// gateway is the Gateway "edge", with a listener on the port of addr.
func gateway(namespace, class, enforce, addr string) string {
	return fmt.Sprintf(`
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: %s, labels: {weir.dev/enforce: %s}}
spec:
  gatewayClassName: %s
  listeners: [{name: web, protocol: HTTP, port: %s, allowedRoutes: {namespaces: {from: All}}}]`, namespace, enforce, class, testenv.Port(addr))
}

// shop is a route for the host NAMESPACE.example. Its rule "checkout" has the prefix /cart, but another rule takes /cart/help.
func shop(namespace, gatewayNamespace, backend string) string {
	return fmt.Sprintf(`
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop, namespace: %[1]s}
spec:
  parentRefs: [{name: edge, namespace: %[2]s}]
  hostnames: [%[1]s.example]
  rules:
    - {matches: [{path: {value: /cart/help}}], backendRefs: [%[3]s]}
    - {name: checkout, matches: [{path: {value: /cart}}], backendRefs: [%[3]s]}`, namespace, gatewayNamespace, backend)
}

// checkoutPolicy lets each user make one request to that rule.
func checkoutPolicy(namespace string) string {
	return fmt.Sprintf(`
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: checkout, namespace: %s}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: shop, sectionName: checkout}]
  identity: [{header: X-User}]
  limits: [{name: once, algorithm: TokenBucket, rate: 1/d}]`, namespace)
}

// visitor is a user who calls a gateway.
type visitor struct {
	addr, host, user, token string
}

func (v visitor) get(path string) (int, error) {
	request, _ := http.NewRequest(http.MethodGet, "http://"+v.addr+path, nil)
	request.Host, request.Close = v.host, true
	request.Header.Set("X-User", v.user)
	if v.token != "" {
		request.Header.Set("Authorization", "Bearer "+v.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func (v visitor) expect(t *testing.T, path string, want ...int) {
	t.Helper()
	got := make([]int, len(want))
	for i := range got {
		var err error
		got[i], err = v.get(path)
		testenv.Must(t, err)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", path, got, want)
	}
}

// expectLimited checks that checkoutPolicy holds, on its rule alone.
func (v visitor) expectLimited(t *testing.T) {
	t.Helper()
	v.expect(t, "/cart/help", 200, 200)
	v.expect(t, "/cart/pay", 200, 429)
	v.expect(t, "/cart/help", 200)
}

// patient gives an Envoy filter more time, so that a busy machine does not make it fail open.
func patient(config string) string { return strings.ReplaceAll(config, `"2s"`, `"30s"`) }
