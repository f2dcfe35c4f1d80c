package testenv

import (
	"os"
	"path/filepath"
	"strings"
)

// TraefikApp is the backendRef by which a route reaches a TraefikGateway's App. An EndpointSlice cannot hold a loopback address.
const TraefikApp = "{group: traefik.io, kind: TraefikService, name: app@file, port: 80}"

// TraefikGateway is examples/traefik-gateway: Traefik's Gateway provider, which asks an enforcer about each request.
// The cluster needs the CRDs of GatewayClass, Gateway, HTTPRoute, GRPCRoute, TLSRoute, ReferenceGrant and BackendTLSPolicy.
type TraefikGateway struct {
	Kubeconfig string
	// Namespace is that of the Gateway "edge".
	Namespace string
	// Addr is where Traefik listens, Enforcer is the enforcer's HTTP listener, and App is what TraefikApp leads to.
	Addr, Enforcer, App string
}

// Manifests returns the example's GatewayClass and Gateway, for the test to apply.
func (g TraefikGateway) Manifests(t T) string {
	t.Helper()
	return g.read(t, "gateway.yaml")
}

// Start returns once Traefik listens. It serves a route a little later, and answers 404 until then.
func (g TraefikGateway) Start(t T) *Process {
	t.Helper()
	dir := t.TempDir()
	app := "  services: {app: {loadBalancer: {servers: [{url: 'http://" + g.App + "'}]}}}\n"
	Must(t, os.WriteFile(filepath.Join(dir, "middleware.yaml"), []byte(g.read(t, "middleware.yaml")+app), 0o600))
	return Start(t, Command{
		Path: Program(t, "traefik"), Args: []string{"--configFile", WriteFile(t, "traefik.yaml", g.read(t, "traefik.yaml"))}, Dir: dir,
		Env: []string{"KUBECONFIG=" + g.Kubeconfig, "KUBERNETES_SERVICE_HOST="}, Ready: Listening(g.Addr),
	})
}

func (g TraefikGateway) read(t T, file string) string {
	t.Helper()
	text, err := os.ReadFile(Path("examples", "traefik-gateway", file))
	Must(t, err)
	return strings.NewReplacer("8088", Port(g.Addr), "127.0.0.1:8080", g.Enforcer, "infra", g.Namespace).Replace(string(text))
}
