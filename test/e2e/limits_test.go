//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"testing"

	"github.com/weir-dev/weir/internal/testenv"
)

func limitsAreExact(t *testing.T, c *cluster) {
	search := request{Namespace: shop, Route: "search", Attributes: map[string]string{"user": rand.Text()}}
	for _, round := range []struct{ capacity, allowed int }{{50, 50}, {70, 20}} {
		c.enforce(t, shop, "search", fmt.Sprintf(`{routes: [{routeName: search}], identity: [{attribute: user}],
  limits: [{name: burst, algorithm: TokenBucket, capacity: %d, rate: 1/d}]}`, round.capacity))
		want := map[int]int{http.StatusOK: round.allowed, http.StatusTooManyRequests: 500 - round.allowed}
		if got := c.flood(t, search, times(500)); !maps.Equal(got, want) {
			t.Errorf("at capacity %d, answers by status are %v, want %v", round.capacity, got, want)
		}
	}
}

var quota = request{Namespace: shop, Route: "report"}

func spendQuota(t *testing.T, c *cluster) {
	c.enforce(t, shop, "quota", `{routes: [{routeName: report}], failMode: Closed,
  limits: [{name: reports, algorithm: FixedWindow, start: FirstRequest, rate: 1/30d}]}`)
	testenv.Must(t, c.check(quota).is(http.StatusOK))
}

func quotaIsStillSpent(t *testing.T, c *cluster) {
	testenv.Must(t, c.check(quota).is(http.StatusTooManyRequests))
}

func enforcersRestart(t *testing.T, c *cluster) {
	old := c.pods(t, "enforcer")
	c.underLoad(t, func() {
		c.kubectl(t, "-n", system, "rollout", "restart", "deployment/weir-enforcer")
		c.awaitRollouts(t)
		c.kubectl(t, append([]string{"-n", system, "wait", "--for=delete", patience}, old...)...)
	})
}

func controllerIsKilled(t *testing.T, c *cluster) {
	c.underLoad(t, func() {
		c.kubectl(t, "-n", system, "delete", c.pods(t, "controller")[0], "--force", "--grace-period=0")
		c.awaitRollouts(t)
		c.enforce(t, shop, "closed", `{routes: [{routeName: closed}], limits: [{name: none, algorithm: FixedWindow, rate: 0/d}]}`)
		testenv.Must(t, c.check(request{Namespace: shop, Route: "closed"}).is(http.StatusTooManyRequests))
	})
}
