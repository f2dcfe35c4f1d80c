package testenv

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestEnvoyGatewayLeadsEachRuleToItsBackend(t *testing.T) {
	backend := func(status int) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	addr := FreeAddr(t)
	EnvoyGateway{Backends: map[string]string{"shop/cart": backend(201), "": backend(202)}, Manifests: `
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: shop}
spec: {gatewayClassName: eg, listeners: [{name: web, protocol: HTTP, port: ` + Port(addr) + `}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop, namespace: shop}
spec:
  parentRefs: [{name: edge}]
  rules:
    - {matches: [{path: {value: /cart}}], backendRefs: [{name: cart, port: 80}]}
    - {matches: [{path: {value: /help}}], backendRefs: [{name: help, port: 80}]}
`}.Start(t)
	for path, want := range map[string]int{"/cart": 201, "/help": 202, "/": 404} {
		response, err := http.Get("http://" + addr + path)
		Must(t, err)
		Must(t, response.Body.Close())
		if response.StatusCode != want {
			t.Errorf("%s: got %d, want %d", path, response.StatusCode, want)
		}
	}
}
