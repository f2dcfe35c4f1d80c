package connect

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/weir-dev/weir/internal/testenv"
	"github.com/weir-dev/weir/internal/testenv/kubeenv"
)

func (w *world) testTraefik(t *testing.T) {
	traefik := testenv.TraefikGateway{Kubeconfig: w.API.Kubeconfig, Namespace: "traefik", Addr: testenv.FreeAddr(t), Enforcer: w.enforcer.HTTPAddr, App: w.app}
	w.apply(t, join(namespace("traefik"), namespace("toys"), traefik.Manifests(t), shop("toys", "traefik", testenv.TraefikApp), checkoutPolicy("toys")))
	traefik.Start(t)
	v := visitor{addr: traefik.Addr, host: "toys.example", user: "ann"}
	testenv.Eventually(t, func() error {
		status, err := v.get("/cart/help")
		if err == nil && status != http.StatusOK {
			err = fmt.Errorf("Traefik answers %d", status)
		}
		return err
	})
	w.awaitReady(t, "toys")
	v.expectLimited(t)
}

// No gateway that has the filter can be run here, so this checks only that the recipe is valid. It replaces the CRD, and so comes last.
func (w *world) testExternalAuth(t *testing.T) {
	recipe := example(t, "external-auth/route.yaml", "namespace: shop", "namespace: default")
	w.API.InstallCRDs(t, filepath.Join(kubeenv.ModuleDir(t, "sigs.k8s.io/gateway-api"), "config/crd/experimental/gateway.networking.k8s.io_httproutes.yaml"))
	testenv.Eventually(t, func() error {
		_, err := w.API.Kubectl(t, recipe, "apply", "--dry-run=server", "--validate=strict", "--filename=-")
		return err
	})
}
