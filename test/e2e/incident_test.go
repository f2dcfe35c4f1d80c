//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/testenv"
)

// weir runs a command in the shop, and fails the test unless its output or its error has a text. It returns the output.
func (c *cluster) weir(t *testing.T, want string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testenv.Weir(t), slices.Concat(args[:1], []string{"--kubeconfig", c.Kubeconfig, "-n", shop}, args[1:])...)
	start := time.Now()
	out, err := cmd.CombinedOutput()
	t.Logf("weir %s took %v", strings.Join(args, " "), time.Since(start).Round(time.Millisecond))
	if got := fmt.Sprintf("%s(%v)", out, err); !strings.Contains(got, want) {
		t.Fatalf("weir %s: got %s\nwant %q", strings.Join(args, " "), got, want)
	}
	return string(out)
}

// everyEnforcerSays waits until many calls in a row, and so all enforcers, give a request this status.
func (c *cluster) everyEnforcerSays(t *testing.T, r request, status int) {
	t.Helper()
	r.DryRun = true
	testenv.Eventually(t, func() error {
		if statuses := c.flood(t, r, times(40)); statuses[status] != 40 {
			return fmt.Errorf("answers by status: %v, want all %d", statuses, status)
		}
		return nil
	})
}

func tenantRaisesItsDefault(t *testing.T, c *cluster) {
	const perClient = `routes: [{routeName: thumbnail}], identity: [{clientIP: {}}], failMode: Closed, limits: [{name: daily, algorithm: SlidingLog, rate: %d/d}]`
	for name, spec := range map[string]string{"default": "replaceable: true, " + fmt.Sprintf(perClient, 3), "ceiling": fmt.Sprintf(perClient, 10)} {
		c.apply(t, "apiVersion: weir.dev/v1alpha1\nkind: ClusterRateLimitPolicy\nmetadata: {name: "+name+"}\n"+
			"spec: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "+shop+"}}, "+spec+"}")
		c.kubectl(t, "wait", "--for=condition=Ready", "clusterratelimitpolicy/"+name, patience)
	}
	admits := func(ip string, n int) {
		t.Helper()
		got := c.flood(t, request{Namespace: shop, Route: "thumbnail", IP: ip}, times(30))
		if got[http.StatusOK] != n || got[http.StatusTooManyRequests] != 30-n {
			t.Fatalf("answers by status are %v, want %d allowed and the rest denied", got, n)
		}
	}
	admits("192.0.2.1", 3)
	c.weir(t, "replaceable: true", "policies", "cluster/default", asTenant)
	c.enforce(t, shop, "thumbnails", "{replaces: [cluster/default], "+fmt.Sprintf(perClient, 20)+"}")
	admits("192.0.2.2", 10)

	// The tenant can see what holds it back, and cannot lift that.
	c.weir(t, `"remaining": 0`, "usage", "cluster/ceiling", "192.0.2.2", "-o", "json", asTenant)
	c.weir(t, "is a cluster policy", "reset", "cluster/ceiling", "192.0.2.2", asTenant)
	c.weir(t, "is a cluster policy", "grant", "cluster/ceiling", "192.0.2.2", "--amount=5", asTenant)
	c.weir(t, "Reset this clientIP", "reset", "thumbnails", "192.0.2.2", asTenant)
	admits("192.0.2.2", 0)
	c.kubectl(t, asTenant, "-n", shop, "delete", "ratelimitpolicy/thumbnails")
	c.kubectl(t, "delete", "clusterratelimitpolicy", "default", "ceiling")
}

// scraper is banned by hand for the rest of the test. No policy covers its route.
var scraper = request{Namespace: shop, Route: "catalogue", IP: "198.51.100.7"}

func tenantHandlesAnIncident(t *testing.T, c *cluster) {
	c.enforce(t, shop, "signup", `{routes: [{routeName: signup}], identity: [{clientIP: {}}], failMode: Closed, `+
		`limits: [{name: daily, algorithm: SlidingLog, rate: 1000/d}]}`)
	offender, bystander := request{Namespace: shop, Route: "signup", IP: "203.0.113.66"}, request{Namespace: shop, Route: "signup", IP: "203.0.113.1"}
	c.flood(t, offender, times(60))
	c.flood(t, bystander, times(3))

	var top enforcer.Top
	testenv.Must(t, json.Unmarshal([]byte(c.weir(t, `"partial": false`, "top", "signup", "-o", "json", asTenant)), &top))
	if top.Enforcers != 2 || len(top.MostRequests) != 2 || top.MostRequests[0].Value != offender.IP {
		t.Fatalf("want the offender and then the bystander, from both enforcers: got %+v", top)
	}
	c.weir(t, "by tenant", "ban", "signup", top.MostRequests[0].Hash.String(), "--for=1h", asTenant)
	c.everyEnforcerSays(t, offender, http.StatusTooManyRequests)
	c.everyEnforcerSays(t, bystander, http.StatusOK)
	c.weir(t, offender.IP, "bans", asTenant)
	c.weir(t, "The request is banned", "explain", "--route=signup", "--ip", offender.IP, asTenant)
	c.weir(t, "Lifted", "unban", offender.IP, asTenant)
	c.everyEnforcerSays(t, offender, http.StatusOK)

	c.weir(t, "198.51.100.0/24", "ban", "198.51.100.0/24", "--for=1h", asTenant)
	c.everyEnforcerSays(t, scraper, http.StatusTooManyRequests)
	c.everyEnforcerSays(t, request{Namespace: samples, Route: scraper.Route, IP: scraper.IP}, http.StatusOK)

	for _, command := range []string{"top", "bans"} {
		c.weir(t, "you need the edit role in namespace "+gateway, command, "-n", gateway, asTenant)
	}
	c.weir(t, "you need the edit role in namespace "+shop, "bans", "--as=viewer")
	if _, err := c.Kubectl(t, "", asTenant, "-n", shop, "create", "token", "default", "--audience=weir-admin", "--audience=weir-admin:viewer"); err == nil {
		t.Error("the tenant got a token in another's name")
	}
	logs := c.kubectl(t, "-n", system, "logs", "--selector=app.kubernetes.io/component=enforcer", "--tail=-1")
	if !slices.ContainsFunc(strings.Split(logs, "\n"), func(line string) bool {
		return strings.Contains(line, "msg=unban") && strings.Contains(line, "user=tenant")
	}) {
		t.Errorf("no line says who lifted the ban:\n%s", logs)
	}
}

func banIsStillInForce(t *testing.T, c *cluster) {
	c.everyEnforcerSays(t, scraper, http.StatusTooManyRequests)
	c.weir(t, "198.51.100.0/24", "bans", asTenant)
}
