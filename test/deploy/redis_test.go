package deploy

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/weir-dev/weir/internal/testenv"
)

const everyAlgorithm = `
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: every}
spec:
  routes: [{routeName: every}]
  identity: [{attribute: user}]
  failMode: Closed
  limits:
    - {name: a, algorithm: FixedWindow, rate: 9/d}
    - {name: b, algorithm: SlidingWindow, rate: 9/d}
    - {name: c, algorithm: SlidingLog, rate: 9/d}
    - {name: d, algorithm: LeakyBucket, rate: 1000/s, capacity: 9}
    - {name: e, algorithm: BloomFilter, rate: 1/d, capacity: 100}
    - {name: g, algorithm: Concurrency, capacity: 9}
    - {name: h, algorithm: FixedWindow, rate: 9/d, counts: Distinct, distinct: {attribute: user}}
    - {name: f, algorithm: TokenBucket, rate: 1/d, penalty: {after: 1, within: 1h, ban: 1h}}
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: lone}
spec:
  routes: [{routeName: lone}]
  failMode: Closed
  limits:
    - {name: a, algorithm: FixedWindow, rate: 9/d}
`

func TestATenantsRedisUserCanCountAndNoMore(t *testing.T) {
	const password = "open sesame"
	values := fmt.Sprintf(`redis: {bundled: {tenants: {forum: "%x"}}}`, sha256.Sum256([]byte(password)))
	config := find[corev1.ConfigMap](t, render(t, values), "ConfigMap/weir-redis").Data["redis.conf"]
	redis := testenv.StartRedis(t, "--include", testenv.WriteFile(t, "redis.conf", strings.Replace(config, "dir /data", "", 1)))

	enforcer := testenv.StartEnforcer(t, "--policies", testenv.WriteFile(t, "policies.yaml", everyAlgorithm), "--namespace", "forum",
		"--redis", "redis://tenant-forum@"+redis.Addr, "--redis-password-file", testenv.WriteFile(t, "password", password), "--redis-timeout", "20s")
	for _, call := range []struct {
		route  string
		status int
	}{{"lone", http.StatusOK}, {"every", http.StatusOK}, {"every", http.StatusTooManyRequests}, {"lone", http.StatusOK}} {
		if got := check(t, enforcer, `{"attributes": {"user": "a"}, "route": "`+call.route+`"}`); got != call.status {
			t.Errorf("%s: got %d, want %d", call.route, got, call.status)
		}
	}
	refusals, err := redis.Client.ACLLog(t.Context(), 10).Result()
	testenv.Must(t, err)
	// An enforcer asks about the whole server when it starts. A tenant must not learn that, and can count without.
	aboutTheServer := []string{"info", "dbsize", "cluster|slots", "weir:_probe:{0}"}
	for _, refusal := range refusals {
		if !slices.Contains(aboutTheServer, refusal.Object) {
			t.Errorf("Redis refused the enforcer %s", refusal.Object)
		}
	}

	for _, command := range []string{
		"get weir:shop:key", "del weir:forum2:key", "scan 0", "keys *", "randomkey", "flushall", "script flush", "config get *", "monitor",
	} {
		var args []any
		for word := range strings.FieldsSeq(command) {
			args = append(args, word)
		}
		if verdict, err := redis.Client.ACLDryRun(t.Context(), "tenant-forum", args...).Result(); verdict == "OK" || err != nil {
			t.Errorf("%s: got %q, %v; want a refusal", command, verdict, err)
		}
	}
}

// check returns the status of a call to /v1/check.
func check(t *testing.T, enforcer *testenv.Enforcer, body string) int {
	t.Helper()
	response, err := http.Post("http://"+enforcer.HTTPAddr+"/v1/check", "application/json", strings.NewReader(body))
	testenv.Must(t, err)
	testenv.Must(t, response.Body.Close())
	return response.StatusCode
}
