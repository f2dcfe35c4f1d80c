//go:build e2e

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir-dev/weir/internal/testenv"
)

const enforcers = "weir-enforcer." + system + ".svc"

// inApp runs a script in the pod of the app example, which is in a tenant's namespace that has no label.
func (c *cluster) inApp(t *testing.T, script string, args ...string) string {
	t.Helper()
	return c.kubectl(t, append([]string{asTenant, "-n", shop, "exec", "deployment/app", "--", "sh", "-c", script, "sh"}, args...)...)
}

// checkAsApp calls the app listener from the pod, with the token in one of its files, or with none.
func (c *cluster) checkAsApp(t *testing.T, tokenFile string, r request) answer {
	t.Helper()
	body, err := json.Marshal(r)
	testenv.Must(t, err)
	out := c.inApp(t, `curl --silent --show-error --write-out '%{http_code}' --data "$2" `+
		`--header "Authorization:${1:+ Bearer $(cat /var/run/secrets/weir/$1)}" `+enforcers+`:8082/v1/check`, tokenFile, string(body))
	text, code, _ := strings.Cut(out, "\n")
	status, _ := strconv.Atoi(code)
	return answer{status, text}
}

func appDecidesForItsOwnNamespace(t *testing.T, c *cluster) {
	c.apply(t, c.kubectl(t, "kustomize", "testdata/app"), asTenant, "-n", shop)
	c.kubectl(t, "-n", shop, "rollout", "status", "deployment/app", patience)
	for _, namespace := range []string{shop, samples} {
		c.enforce(t, namespace, "orders", `{routes: [{routeName: order}], identity: [{attribute: user}], failMode: Closed, `+
			`limits: [{name: hourly, algorithm: SlidingLog, rate: 2/h}]}`)
	}
	user := map[string]string{"user": rand.Text()}
	order := func(namespace string) request { return request{Namespace: namespace, Route: "order", Attributes: user} }

	for _, call := range []struct {
		tokenFile, namespace string
		status               int
		cause                string
	}{
		{"", shop, 401, "has no token"},
		{"other", shop, 401, `audience is [\"vault\"]`},
		{"token", samples, 403, "the token is for namespace " + shop},
		{"token", "", 200, `"remaining":1`},
		{"token", shop, 200, `"remaining":0`},
		{"token", "", 429, "OverLimit"},
	} {
		if a := c.checkAsApp(t, call.tokenFile, order(call.namespace)); a.status != call.status || !strings.Contains(a.body, call.cause) {
			t.Errorf("with the token %q, naming %q: got %d %s, want %d with %s", call.tokenFile, call.namespace, a.status, a.body, call.status, call.cause)
		}
	}
	// A gateway finds the app's own allowance spent, and its neighbor's whole.
	testenv.Must(t, c.check(order(shop)).is(429))
	if left := c.check(order(samples)).remaining(t); left != 1 {
		t.Errorf("the neighbor has %d left after one request of its own, want 1", left)
	}
}

func networkPoliciesBlock(t *testing.T, c *cluster) {
	podIP := func(component string) string {
		return c.kubectl(t, "-n", system, "get", c.pods(t, component)[0], "--output=jsonpath={.status.podIP}")
	}
	enforcer := podIP("enforcer")
	apps, redis := []string{enforcers + ":8082", "weir-admin." + system + ".svc:8083"}, []string{"weir-redis." + system + ".svc:6379"}
	gateways := []string{enforcers + ":8080", enforcers + ":8081", net.JoinHostPort(enforcer, "8080")}
	metrics := []string{net.JoinHostPort(enforcer, "9090"), net.JoinHostPort(podIP("controller"), "9090")}
	all := slices.Concat(apps, gateways, metrics, redis, []string{net.JoinHostPort(enforcer, "9091")})
	appReaches := func(want ...[]string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			reached := strings.Fields(c.inApp(t,
				`for addr; do [ "$(curl --silent --max-time 5 --output /dev/null --write-out '%{num_connects}' "$addr")" = 0 ] || echo "$addr"; done`, all...))
			if !slices.Equal(reached, slices.Concat(want...)) {
				return fmt.Errorf("the app connects to %q, want %q", reached, slices.Concat(want...))
			}
			return nil
		})
	}

	if *kubeRouter {
		// Until now nothing has enforced the policies, so the same probe must get through.
		appReaches(apps, gateways, metrics, redis)
		testenv.Start(t, testenv.Command{Path: testenv.Program(t, "kube-router"), Args: []string{
			"--kubeconfig", c.Kubeconfig, "--hostname-override=node", "--health-port=0",
			"--run-router=false", "--run-service-proxy=false", "--enable-cni=false",
		}})
	}
	appReaches(apps)
	appDecidesForItsOwnNamespace(t, c)
	banIsStillInForce(t, c)

	c.kubectl(t, "label", "namespace", shop, "weir.dev/client=true")
	appReaches(apps, gateways)
	c.kubectl(t, "label", "namespace", shop, "weir.dev/client-", "weir.dev/metrics=true")
	appReaches(apps, metrics)
}
