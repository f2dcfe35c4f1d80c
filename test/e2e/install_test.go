//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/weir-dev/weir/internal/testenv"
)

// helm installs or upgrades the chart, with its defaults but for time for Redis to answer on a busy machine.
func (c *cluster) helm(t *testing.T, args ...string) {
	t.Helper()
	colon := strings.LastIndex(*image, ":")
	c.run(t, testenv.Program(t, "helm"), append([]string{
		"upgrade", "--install", "weir", "charts/weir", "--namespace", system, "--wait",
		"--set-string=image.repository=" + (*image)[:colon], "--set-string=image.tag=" + (*image)[colon+1:],
		"--set=enforcer.flags.redis-timeout=10s",
	}, args...)...)
	c.awaitRollouts(t)
	c.awaitRedis(t)
}

func (c *cluster) make(t *testing.T, target string) {
	t.Helper()
	c.run(t, "make", target, "IMG="+*image, "KUBECTL="+testenv.Program(t, "kubectl"), "KUSTOMIZATION=test/e2e/testdata/default")
}

func installByHelm(t *testing.T, c *cluster) { c.helm(t) }

// upgradeRestartsRedis gives the sidecar a user, which is a change to Redis's configuration.
func upgradeRestartsRedis(t *testing.T, c *cluster) {
	uid := func() string {
		return c.kubectl(t, "-n", system, "get", "pod/weir-redis-0", "--output=jsonpath={.metadata.uid}")
	}
	before := uid()
	c.helm(t, fmt.Sprintf("--set-string=redis.bundled.tenants.%s=%x", forum, sha256.Sum256([]byte(sidecarPassword))))
	if uid() == before {
		t.Error("Redis runs on with its old configuration")
	}
}

func uninstallByHelm(t *testing.T, c *cluster) {
	c.run(t, testenv.Program(t, "helm"), "uninstall", "weir", "--namespace", system)
	onlyDataIsLeft(t, c)
	nothingIsReady(t, c)
}

func installByKustomize(t *testing.T, c *cluster) {
	c.make(t, "install")
	c.make(t, "deploy")
	c.awaitRollouts(t)
	c.awaitRedis(t)
}

func uninstallByKustomize(t *testing.T, c *cluster) {
	c.make(t, "undeploy")
	onlyDataIsLeft(t, c)
	nothingIsReady(t, c)
	// These hold policies, and no controller is left to release a finalizer.
	c.kubectl(t, "delete", "namespace", shop, samples, forum, gateway, system, patience)
	c.make(t, "uninstall")
	if crds := c.kubectl(t, "get", "crds", "--output=name"); strings.Contains(crds, "weir.dev") {
		t.Errorf("CRDs are left:\n%s", crds)
	}
}

func nothingIsReady(t *testing.T, c *cluster) {
	t.Helper()
	states := c.kubectl(t, "-n", shop, "get", "ratelimitpolicies",
		`--output=jsonpath={range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}`)
	if strings.Contains(states, "=True") || !strings.Contains(states, "quota=False") {
		t.Errorf("with Weir gone, Ready is: %s", states)
	}
}

func onlyDataIsLeft(t *testing.T, c *cluster) {
	t.Helper()
	testenv.Eventually(t, func() error {
		const kinds = "pods,deployments,statefulsets,services,networkpolicies,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings"
		if left := c.kubectl(t, "-n", system, "get", kinds, "--output=name", "--selector=app.kubernetes.io/name=weir"); left != "" {
			return fmt.Errorf("left behind:\n%s", left)
		}
		return nil
	})
	c.kubectl(t, "-n", system, "get", "secret/weir", "persistentvolumeclaim/data-weir-redis-0")
	c.kubectl(t, "-n", shop, "get", "ratelimitpolicy/quota")
}
