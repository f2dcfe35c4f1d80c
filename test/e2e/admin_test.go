//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/weir-dev/weir/internal/testenv"
)

func onlyPortForwardLiftsABan(t *testing.T, c *cluster) {
	c.enforce(t, shop, "login", `{routes: [{routeName: login}], identity: [{clientIP: {}}], failMode: Closed, `+
		`limits: [{name: tries, algorithm: SlidingLog, rate: 1/h, penalty: {after: 1, within: 1h, ban: 1h}}]}`)
	login := request{Namespace: shop, Route: "login", IP: "203.0.113.5"}
	weir := func(want string, args ...string) {
		t.Helper()
		out, err := exec.Command(testenv.Weir(t), append(args, "--kubeconfig", c.Kubeconfig, "-n", shop)...).CombinedOutput()
		if got := fmt.Sprintf("%s(%v)", out, err); !strings.Contains(got, want) {
			t.Fatalf("weir %s: got %s\nwant %q", strings.Join(args, " "), got, want)
		}
	}
	testenv.Must(t, c.check(login).is(http.StatusOK))
	testenv.Must(t, c.check(login).is(http.StatusTooManyRequests))

	pod := system + strings.TrimPrefix(c.pods(t, "enforcer")[0], "pod")
	weir(`cannot list resource "pods"`, "reset", "login", login.IP, asTenant)
	weir(`cannot create resource "pods/portforward"`, "reset", "login", login.IP, asTenant, "--pod", pod)
	if a := c.check(login); !strings.Contains(a.body, `"Banned"`) {
		t.Fatalf("after the tenant's attempts got %d %s, want the ban", a.status, a.body)
	}

	weir("login applies", "explain", "--route", "login", asTenant)
	weir("The ban by limit tries is lifted.", "reset", "login", login.IP)
	testenv.Eventually(t, func() error { return c.check(login).is(http.StatusOK) })
}
