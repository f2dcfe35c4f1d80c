//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir-dev/weir/internal/testenv"
)

// infra is the namespace of the Gateway in examples/traefik-gateway.
const infra = "weir-e2e-infra"

// storeRoute takes the path of its rule "checkout".
const storeRoute = `
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: store}
spec:
  parentRefs: [{namespace: ` + infra + `, name: edge}]
  hostnames: [store.example]
  rules:
    - name: checkout
      matches: [{path: {value: %s}}]
      backendRefs: [` + testenv.TraefikApp + `]
    - name: rest
      backendRefs: [` + testenv.TraefikApp + `]
`

func limitFollowsARoute(t *testing.T, c *cluster) {
	c.provideGatewayAPI(t)
	c.kubectl(t, "create", "namespace", infra)
	t.Cleanup(func() {
		c.kubectl(t, "-n", shop, "delete", "--ignore-not-found", "httproute/store", "ratelimitpolicy/checkout")
		c.kubectl(t, "delete", "--ignore-not-found", "--wait=false", "gatewayclass/weir-e2e", "namespace/"+infra)
	})
	enforcer := testenv.FreeAddr(t)
	testenv.Start(t, testenv.Command{
		Path:  testenv.Program(t, "kubectl"),
		Args:  []string{"--kubeconfig", c.Kubeconfig, "-n", system, "port-forward", "service/weir-enforcer", testenv.Port(enforcer) + ":8080"},
		Ready: testenv.Listening(enforcer),
	})
	get := c.startTraefik(t, enforcer)

	c.apply(t, fmt.Sprintf(storeRoute, "/checkout"), "-n", shop)
	testenv.Eventually(t, func() error { return get("/checkout", http.StatusOK) })
	c.apply(t, `{"apiVersion": "weir.dev/v1alpha1", "kind": "RateLimitPolicy", "metadata": {"name": "checkout"}, "spec": {
  "targetRefs": [{"group": "gateway.networking.k8s.io", "kind": "HTTPRoute", "name": "store", "sectionName": "checkout"}],
  "limits": [{"name": "daily", "algorithm": "SlidingLog", "rate": "2/d"}]}}`, asTenant, "-n", shop)
	c.kubectl(t, asTenant, "-n", shop, "wait", `--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=GatewayNotConnected`, "ratelimitpolicy/checkout", patience)

	c.kubectl(t, "-n", infra, "label", "gateway/edge", "weir.dev/enforce=manual")
	c.kubectl(t, asTenant, "-n", shop, "wait", "--for=condition=Ready", "ratelimitpolicy/checkout", patience)
	for _, status := range []int{http.StatusOK, http.StatusOK, http.StatusTooManyRequests} {
		testenv.Must(t, get("/checkout/cart", status))
		testenv.Must(t, get("/pay", http.StatusOK))
	}

	c.apply(t, fmt.Sprintf(storeRoute, "/pay"), "-n", shop)
	testenv.Eventually(t, func() error { return get("/pay", http.StatusTooManyRequests) })
	testenv.Eventually(t, func() error { return get("/checkout/cart", http.StatusOK) })
}

// provideGatewayAPI installs the CRDs that Traefik watches, until the step ends. It leaves a cluster's own alone.
func (c *cluster) provideGatewayAPI(t *testing.T) {
	t.Helper()
	for _, resource := range []string{"gatewayclasses", "gateways", "httproutes", "grpcroutes", "tlsroutes", "referencegrants", "backendtlspolicies"} {
		crd := "crd/" + resource + ".gateway.networking.k8s.io"
		if c.kubectl(t, "get", "--ignore-not-found", "--output=name", crd) == "" {
			c.InstallGatewayAPI(t, resource)
			t.Cleanup(func() { c.kubectl(t, "delete", crd, patience) })
		}
	}
}

// startTraefik follows examples/traefik-gateway, but for the Gateway's label. Traefik runs beside
// the test, since the cluster has no image of it. The result checks the status of a request to the store.
func (c *cluster) startTraefik(t *testing.T, enforcer string) (get func(path string, status int) error) {
	t.Helper()
	app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(app.Close)
	traefik := testenv.TraefikGateway{Kubeconfig: c.Kubeconfig, Namespace: infra, Addr: testenv.FreeAddr(t), Enforcer: enforcer, App: app.Listener.Addr().String()}
	// The cluster may have a class of the example's name.
	c.apply(t, strings.NewReplacer("ame: traefik\n", "ame: weir-e2e\n", "weir.dev/enforce: manual", "{}").Replace(traefik.Manifests(t)))
	traefik.Start(t)

	transport := &http.Transport{DisableKeepAlives: true, ResponseHeaderTimeout: testenv.Patience}
	return func(path string, status int) error {
		call, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+traefik.Addr+path, nil)
		if err != nil {
			return err
		}
		call.Host = "store.example"
		response, err := transport.RoundTrip(call)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return answer{response.StatusCode, path}.is(status)
	}
}
