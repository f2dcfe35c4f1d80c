//go:build e2e

package e2e

import (
	"crypto/rand"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir-dev/weir/internal/testenv"
)

func tenantAppliesSamples(t *testing.T, c *cluster) {
	files, err := filepath.Glob(testenv.Path("config", "samples", "*.yaml"))
	testenv.Must(t, err)
	for _, file := range files {
		manifest, err := os.ReadFile(file)
		testenv.Must(t, err)
		if !strings.Contains(string(manifest), "\nkind: ClusterRateLimitPolicy\n") {
			c.apply(t, string(manifest), asTenant, "-n", samples)
		} else if _, err := c.Kubectl(t, "", "create", asTenant, "--filename", file); err == nil || !strings.Contains(err.Error(), "forbidden") {
			t.Errorf("a tenant creating %s got %v, want it forbidden", file, err)
		}
	}
	c.kubectl(t, asTenant, "-n", samples, "wait", "--for=condition=Ready", "ratelimitpolicies", "--all", patience)

	// Counters outlive an install, so each round is a new client.
	var ip [16]byte
	_, _ = rand.Read(ip[:])
	post := request{Namespace: samples, Method: http.MethodPost, Path: "/posts", IP: netip.AddrFrom16(ip).String()}
	for _, status := range []int{200, 200, 200, 429} {
		testenv.Must(t, c.check(post).is(status))
	}
}

// nothingWasForbidden catches a missing right that the servers only log, such as to leave Events.
func nothingWasForbidden(t *testing.T, c *cluster) {
	for _, pod := range slices.Concat(c.pods(t, "controller"), c.pods(t, "enforcer")) {
		for line := range strings.Lines(c.kubectl(t, "-n", system, "logs", pod)) {
			if strings.Contains(line, "is forbidden") {
				t.Errorf("%s: %s", pod, line)
			}
		}
	}
}

func rolesAreNarrow(t *testing.T, c *cluster) {
	const account = "system:serviceaccount:" + system + ":weir-"
	c.canI(t, "yes", "viewer", "list ratelimitpolicies -n "+shop)
	c.canI(t, "no", "viewer", "create ratelimitpolicies -n "+shop, "list clusterratelimitpolicies -A")
	c.canI(t, "no", "tenant", "update ratelimitpolicies --subresource=status -n "+shop, "create ratelimitpolicies -n "+gateway,
		"delete clusterratelimitpolicies -A", "patch namespaces/"+shop+" -n "+shop, "list configmaps -n "+system)
	c.canI(t, "no", account+"controller", "create configmaps -n "+shop, "list configmaps -n "+shop, "get secrets -n "+system,
		"update ratelimitpolicies -n "+shop, "delete leases -n kube-system")
	c.canI(t, "no", account+"enforcer", "update configmaps -n "+system, "list configmaps -n "+shop, "get secrets -n "+system,
		"list ratelimitpolicies -n "+shop)
}

// canI checks the answer of `kubectl auth can-i` to each question.
func (c *cluster) canI(t *testing.T, want, user string, questions ...string) {
	t.Helper()
	for _, question := range questions {
		got, err := c.Kubectl(t, "", strings.Fields("auth can-i --as="+user+" "+question)...)
		if !strings.HasPrefix(got, want) {
			t.Errorf("can %s %s? Got %q, want %s (%v)", user, question, got, want, err)
		}
	}
}

var sidecarPassword = rand.Text()

func sidecarLimitsItsApp(t *testing.T, c *cluster) {
	c.kubectl(t, "-n", forum, "create", "secret", "generic", "weir-sidecar",
		"--from-literal=redis-password="+sidecarPassword, "--from-literal=identity-key="+rand.Text())
	example := withImage(c.kubectl(t, "kustomize", "testdata/sidecar"))
	c.apply(t, example)
	c.kubectl(t, "-n", forum, "rollout", "status", "deployment/forum", patience)
	call := func() answer { return c.send(http.MethodGet, forum, "services/forum:http", "/healthz", "") }
	testenv.Eventually(t, func() error { return call().is(http.StatusOK) })

	c.enforce(t, forum, "visits", `{failMode: Closed, limits: [{name: hourly, algorithm: SlidingLog, rate: 2/h}]}`)
	for _, status := range []int{200, 200, 429} {
		testenv.Must(t, call().is(status))
	}
	const sidecar = "system:serviceaccount:" + forum + ":forum"
	c.canI(t, "no", sidecar, "list configmaps -n "+system, "watch configmaps/weir-rules-"+shop+" -n "+system, "create leases -n "+system)
	c.kubectl(t, "-n", forum, "delete", "deployment/forum")
}
