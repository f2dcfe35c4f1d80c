//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/weir-dev/weir/internal/testenv"
)

func administratorLiftsABan(t *testing.T, c *cluster) {
	c.enforce(t, shop, "login", `{routes: [{routeName: login}], identity: [{clientIP: {}}], failMode: Closed, `+
		`limits: [{name: tries, algorithm: SlidingLog, rate: 1/h, penalty: {after: 1, within: 1h, ban: 1h}}]}`)
	login := request{Namespace: shop, Route: "login", IP: "203.0.113.5"}
	testenv.Must(t, c.check(login).is(http.StatusOK))
	testenv.Must(t, c.check(login).is(http.StatusTooManyRequests))

	pod := system + strings.TrimPrefix(c.pods(t, "enforcer")[0], "pod")
	c.weir(t, "you need the edit role", "reset", "login", login.IP, "--as=viewer")
	c.weir(t, `cannot create resource "pods/portforward"`, "reset", "login", login.IP, asTenant, "--pod", pod)
	if a := c.check(login); !strings.Contains(a.body, `"Banned"`) {
		t.Fatalf("after the refused attempts got %d %s, want the ban", a.status, a.body)
	}

	c.weir(t, "login applies", "explain", "--route", "login", asTenant)
	c.weir(t, "The ban by limit tries is lifted.", "reset", "login", login.IP)
	testenv.Eventually(t, func() error { return c.check(login).is(http.StatusOK) })
}
