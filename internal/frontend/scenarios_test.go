package frontend_test

import (
	"cmp"
	"context"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/fronttest"
)

// step is a visit, after the clock has moved by wait, and the answer that it must get.
type step struct {
	wait time.Duration
	visit
	status int
	// figures, if set, are Retry-After and the three X-RateLimit headers, joined by slashes.
	figures string
}

func from(ip string, status int, headers ...string) step {
	return step{ip: ip, headers: headers, status: status}
}

func with(status int, headers ...string) step { return from("", status, headers...) }

func get(path string, status int) step { return step{path: path, status: status} }

func perMinute(count int, fields string) string {
	return fronttest.Policy("p", "limits: [{name: l, algorithm: FixedWindow, rate: "+strconv.Itoa(count)+"/m}], "+fields)
}

func repeated(name string, count int) (headers []string) {
	for i := range count {
		headers = append(headers, name, strconv.Itoa(i))
	}
	return headers
}

const (
	byIP  = "identity: [{clientIP: {}}]"
	byKey = "identity: [{header: X-Api-Key}]"
	xff   = "X-Forwarded-For"
)

type scenario struct {
	name      string
	policies  string
	redisDown bool
	// repeatsHeader means that the answer depends on a header's second line.
	repeatsHeader bool
	// banned is barred by hand from the namespace, for an hour.
	banned string
	steps  []step
}

var scenarios = []scenario{
	{name: "a denial says when to return", policies: perMinute(2, byIP), steps: []step{
		{status: 200, figures: "/2/1/60"},
		{wait: 10 * time.Second, status: 200, figures: "/2/0/50"},
		{wait: 500 * time.Millisecond, status: 429, figures: "50/2/0/50"},
		{wait: 49 * time.Second, status: 429, figures: "1/2/0/1"},
		{wait: time.Second, status: 200},
	}},
	{name: "forged address behind a trusted proxy", policies: perMinute(2, byIP), steps: []step{
		from("10.0.0.1", 200, xff, "198.51.100.1, 203.0.113.5"),
		from("10.0.0.1", 200, xff, "198.51.100.2", xff, "203.0.113.5"),
		from("10.0.0.2", 429, xff, "junk, 203.0.113.5, 10.0.0.7"),
		from("10.0.0.1", 200, xff, "203.0.113.6"),
	}},
	{name: "forged address from anyone else", policies: perMinute(1, byIP), steps: []step{
		from("203.0.113.5", 200, xff, "198.51.100.1"),
		from("203.0.113.5", 429, xff, "198.51.100.2", "X-Real-Ip", "198.51.100.2", "Forwarded", "for=198.51.100.2"),
	}},
	{name: "another gateway's headers", policies: perMinute(0, "routes: [{path: /login, methods: [GET], hosts: [app.example]}]"), steps: []step{
		{status: 429, path: "/login", headers: []string{
			"X-Original-Uri", "/", "X-Forwarded-Uri", "/", "X-Original-Url", "http://app.example/", "X-Original-Method", "PUT",
			"X-Forwarded-Method", "PUT", "X-Original-Host", "other.example", "X-Forwarded-Host", "other.example",
		}},
	}},
	{name: "IPv6 rotation", policies: perMinute(2, byIP), steps: []step{
		from("2001:db8:0:1::1", 200), from("2001:db8:0:1::2", 200), from("2001:DB8:0:1:0:0:0:3", 429), from("2001:db8:0:2::1", 200),
	}},
	{name: "IPv4 written as IPv6", policies: perMinute(1, byIP), steps: []step{from("203.0.113.5", 200), from("::ffff:203.0.113.5", 429)}},
	{name: "header case", policies: perMinute(2, byKey), steps: []step{
		with(200, "X-Api-Key", "k"), with(200, "x-api-key", "k"), with(429, "X-API-KEY", "k"), with(200, "X-Api-Key", "K"),
	}},
	{name: "missing identity, shared", policies: perMinute(1, byKey), steps: []step{with(200), with(429), with(429, "X-Api-Key", "")}},
	{name: "missing identity, denied", policies: perMinute(1, byKey+", whenNoIdentity: Deny"), steps: []step{
		with(403), with(403, "X-Api-Key", ""), with(200, "X-Api-Key", "k"),
	}},
	{name: "a repeated header", repeatsHeader: true, policies: perMinute(1, byKey), steps: []step{
		with(200, "X-Api-Key", "k"),
		with(429, "X-Api-Key", "k", "X-Api-Key", "fresh"),
		with(429, "X-Api-Key", "fresher", "X-Api-Key", "k"),
		with(400, repeated("X-Api-Key", 9)...),
		with(200, append(repeated("X-Unread", 500), "X-Api-Key", "other")...),
	}},
	{name: "a repeated cookie", repeatsHeader: true, policies: perMinute(1, "identity: [{cookie: session}]"), steps: []step{
		with(200, "Cookie", "a=1; session=s"),
		with(429, "Cookie", "session=s", "Cookie", "b=2"),
		with(429, "Cookie", "b=2", "Cookie", "session=s"),
		with(200, "Cookie", "session=t"),
	}},
	{name: "a repeated query", policies: perMinute(1, "identity: [{query: user}]"), steps: []step{
		get("/?user=a", 200), get("/?user=b&user=%61", 429), get("/?user=b", 200),
	}},
	{
		name:     "a bearer token among others",
		policies: perMinute(1, "identity: [{jwtClaim: {name: sub, issuer: 'https://id.example'}}], whenNoIdentity: Skip"),
		steps: []step{
			with(200, "Authorization", "Bearer signed-ann"),
			with(429, "Authorization", "Bearer signed-ann", "Authorization", "junk"),
			with(429, "Authorization", "Bearer junk", "Authorization", "Bearer signed-ann"),
			with(200, "Authorization", "Bearer signed-bob"),
		},
	},
	{name: "a long identity", policies: perMinute(1, byKey), steps: []step{
		with(200, "X-Api-Key", strings.Repeat("k", 50_000)), with(429, "X-Api-Key", strings.Repeat("k", 50_000)), with(200, "X-Api-Key", "k"),
	}},
	{name: "path spelling", policies: perMinute(1, "routes: [{path: /login}]"), steps: []step{
		get("/login", 200), get("/login/", 429), get("//login", 429), get("/a/../login", 429), get("/%6cogin", 429), get("/LOGIN?a=%zz", 429),
		get("http://app.example/login", 429), get("/logins", 200), get("/to/http://app.example/login", 200),
	}},
	{name: "prefix boundary", policies: perMinute(1, "routes: [{pathPrefix: /foo}]"), steps: []step{
		get("/foo", 200), get("/foo?x=1", 429), get("/foo/bar", 429), get("/foobar", 200),
	}},
	{name: "an exemption needs the path as sent", policies: perMinute(0, "exempt: [{pathPrefix: /health}]"), steps: []step{
		get("/health", 200), get("/a/../health", 429), get("/health/../a", 429),
	}},
	{name: "method and host", policies: perMinute(0, "routes: [{methods: [GET], hosts: [app.example]}]"), steps: []step{
		{method: "POST", status: 200},
		{method: "HEAD", status: 429},
		{host: "APP.example.:8443", status: 429},
		{host: "other.example", status: 200},
	}},
	{
		name: "namespace by host",
		policies: "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop, annotations: {weir.dev/hosts: shop.example}}\n" +
			strings.Replace(perMinute(0, byIP), "name: p", "name: p, namespace: shop", 1),
		steps: []step{{host: "shop.example", status: 429}, {status: 200}},
	},
	{name: "a policy's own answer", policies: perMinute(1, "response: {statusCode: 418, hideHeaders: true}"), steps: []step{
		{status: 200, figures: "///"}, {status: 418, figures: "60///"},
	}},
	{name: "a network banned by hand", policies: perMinute(9, byKey), banned: "203.0.113.0/24", steps: []step{
		{ip: "203.0.113.5", status: 429, figures: "3600///"}, from("203.0.114.5", 200), {wait: time.Hour, ip: "203.0.113.5", status: 200},
	}},
	{name: "a key banned by hand", policies: perMinute(9, byKey), banned: "k", steps: []step{with(429, "X-Api-Key", "k"), with(200, "X-Api-Key", "other")}},
	{name: "a shadow changes nothing", policies: perMinute(0, "mode: Shadow"), steps: []step{{status: 200, figures: "///"}}},
	{
		name:     "a delay within the gateway's timeout is waited out",
		policies: fronttest.Policy("p", "limits: [{name: l, algorithm: LeakyBucket, capacity: 5, rate: 1/s}]"),
		steps:    []step{{status: 200}, {status: 200}, {status: 200}},
	},
	{
		name:     "a delay past the gateway's timeout is a denial",
		policies: fronttest.Policy("p", "limits: [{name: l, algorithm: LeakyBucket, capacity: 5, rate: 1/m}]"),
		steps:    []step{{status: 200}, {status: 429}},
	},
	{name: "open without Redis", redisDown: true, policies: perMinute(1, "failMode: Open"), steps: []step{{status: 200}, {status: 200}}},
	{name: "closed without Redis", redisDown: true, policies: perMinute(1, "failMode: Closed"), steps: []step{{status: 503}}},
	{name: "local without Redis", redisDown: true, policies: perMinute(1, "failMode: Local"), steps: []step{{status: 200}, {status: 429}}},
}

// signedTokens verifies "signed-NAME" as the subject NAME.
type signedTokens struct{}

func (signedTokens) Claim(_ context.Context, token, _, _ string) []string {
	if subject, ok := strings.CutPrefix(token, "signed-"); ok {
		return []string{subject}
	}
	return nil
}

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func TestEveryFrontEndDecidesAlike(t *testing.T) {
	for _, scenario := range scenarios {
		for _, frontEnd := range frontEnds {
			t.Run(scenario.name+"/"+frontEnd.name, func(t *testing.T) { scenario.run(t, frontEnd.connect) })
		}
	}
}

func (scenario scenario) run(t *testing.T, connect func(testing.TB, *enforcer.Enforcer) client) {
	var elapsed atomic.Int64
	options := enforcer.Options{
		TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")},
		Tokens:         signedTokens{},
		Clock:          func() time.Time { return noon.Add(time.Duration(elapsed.Load())) },
		Sleep:          func(context.Context, time.Duration) error { return nil },
	}
	if scenario.redisDown {
		options.Store = unreachableRedis(t)
	}
	e := fronttest.Enforcer(t, options, scenario.policies)
	if scenario.banned != "" {
		if _, err := e.Ban(t.Context(), enforcer.BanOrder{Identity: scenario.banned, For: time.Hour}); err != nil {
			t.Fatal(err)
		}
	}
	send := connect(t, e)
	for i, s := range scenario.steps {
		elapsed.Add(int64(s.wait))
		got := send(s.filled())
		if got.status != s.status || (s.figures != "" && got.figures() != s.figures) {
			t.Errorf("step %d: got %d %s, want %d %s", i+1, got.status, got.figures(), s.status, s.figures)
		}
	}
}

func (v visit) filled() visit {
	return visit{cmp.Or(v.method, "GET"), cmp.Or(v.host, "app.example"), cmp.Or(v.path, "/"), cmp.Or(v.ip, "192.0.2.1"), v.headers}
}

func (a answer) figures() string {
	var values []string
	for _, name := range []string{enforcer.HeaderRetryAfter, enforcer.HeaderLimit, enforcer.HeaderRemaining, enforcer.HeaderReset} {
		values = append(values, strings.Join(a.header.Values(name), ","))
	}
	return strings.Join(values, "/")
}

// The front ends pool their requests: no call may see another's identity.
func TestParallelCallsAreExact(t *testing.T) {
	for _, frontEnd := range frontEnds {
		t.Run(frontEnd.name, func(t *testing.T) {
			send := frontEnd.connect(t, fronttest.Enforcer(t, enforcer.Options{Clock: func() time.Time { return noon }}, perMinute(10, byKey)))
			var allowed [5]atomic.Int64
			var clients sync.WaitGroup
			for i := range 50 {
				clients.Go(func() {
					key := i % len(allowed)
					for range 4 {
						if send(visit{headers: []string{"X-Api-Key", strconv.Itoa(key)}}.filled()).status == 200 {
							allowed[key].Add(1)
						}
					}
				})
			}
			clients.Wait()
			for key := range allowed {
				if got := allowed[key].Load(); got != 10 {
					t.Errorf("key %d: %d allowed, want 10", key, got)
				}
			}
		})
	}
}
