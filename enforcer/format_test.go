package enforcer_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// A release must read the counters that the last one wrote. If this fails, users' counters would start afresh.
func TestWhatRedisHoldsIsFrozen(t *testing.T) {
	r := newRig(t, enforcer.Options{Store: openRedis(t, sharedRedis.URL, ""), Prefix: "frozen", IdentityKey: []byte("key"), Tokens: signedTokens{}})
	var limits []string
	for i, algorithm := range counting {
		limits = append(limits, fmt.Sprintf("{name: l%d, rate: 2/h, %s}", i, algorithm))
	}
	set := ruleSet(t, "default",
		"each: identity: [{clientIP: {}}], limits: ["+strings.Join(limits, ", ")+"]",
		"once: identity: [{header: X-Phone}], limits: [{name: l, algorithm: BloomFilter, rate: 1/d, capacity: 5}]",
		"routes: routes: [{pathPrefix: /a, methods: [POST, GET]}], identity: [{all: [{jwtClaim: {name: sub, issuer: idp}}, {query: q}]}], "+
			"limits: [{name: l, algorithm: FixedWindow, rate: 1/month, timeZone: Europe/Berlin, perRoute: true, penalty: {after: 2, within: 1m, ban: 1h}}]",
		"anonymous: identity: [{cookie: s}], "+perMinute(9), "cluster/quota: "+perMinute(9), "cluster/fleet: "+perMinute(9))
	set.Policies[5].SharedCounters = true
	testenv.Must(t, r.Apply(set))
	req := fromAddress("2001:db8::1", "X-Phone", "555", "Authorization", "Bearer idp/a,b")
	req.Method, req.Path = "GET", "/a?q=1"
	r.expect(req, 200, 429)

	ctx, client := t.Context(), sharedRedis.Client
	var lines []string
	for _, key := range client.Keys(ctx, "frozen:*").Val() {
		if list, err := client.LRange(ctx, key, 0, -1).Result(); err == nil {
			lines = append(lines, fmt.Sprintln(key, list))
		} else {
			lines = append(lines, fmt.Sprintf("%s %x\n", key, client.Get(ctx, key).Val()))
		}
	}
	slices.Sort(lines)
	const golden = "testdata/redis.golden"
	if *update {
		testenv.Must(t, os.WriteFile(golden, []byte(strings.Join(lines, "")), 0o644))
	}
	want, err := os.ReadFile(golden)
	testenv.Must(t, err)
	same(t, "Redis", "\n"+strings.Join(lines, ""), "\n"+string(want))
}
