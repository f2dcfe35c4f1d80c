// Package gateways tests the files in examples/ on the real programs, with only their ports changed.
package gateways

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-dev/weir/internal/testenv"
)

type gateway struct {
	// name is that of the program and of its folder in examples/, or else that of a file in examples/envoy.
	name string
	// proxies is false for an app that calls the enforcer itself.
	proxies bool
	// headersOnAllow is whether an allowed client sees X-RateLimit-*.
	headersOnAllow bool
	// withoutEnforcer is the status when the enforcer is unreachable.
	withoutEnforcer int
}

const extProc, extAuthz, rateLimit = "ext-proc.yaml", "ext-authz.yaml", "ratelimit.yaml"

func isEnvoy(name string) bool { return strings.HasSuffix(name, ".yaml") }

var gateways = []gateway{
	{"nginx", true, true, 200},
	{"traefik", true, false, 500},
	{"caddy", true, true, 200},
	{extProc, true, true, 200},
	{extAuthz, true, true, 200},
	{rateLimit, true, true, 200},
	{"php", false, true, 200},
	{"python", false, true, 200},
	{"node", false, true, 200},
}

// paced delays a second request for longer than any gateway waits.
const paced = `
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: paced, namespace: forum}
spec:
  routes: [{path: /paced}, {routeName: page, when: [{attribute: user, in: [paced]}]}]
  limits: [{name: even, algorithm: LeakyBucket, capacity: 9, rate: 1/10m}]
`

// stack is a gateway with its enforcer, Redis and app.
type stack struct {
	t *testing.T
	// network is "tcp" or "unix".
	network, addr string
	redis         *testenv.Redis
	enforcer      *testenv.Enforcer
	app           *httptest.Server
	// served counts the requests that reached the app.
	served atomic.Int64
	// received holds the headers of the last of them.
	received atomic.Pointer[http.Header]
}

func (g gateway) start(t *testing.T) *stack {
	s := newStack(t, paced)
	s.serve(testenv.Example{Name: g.name})
	return s
}

// newStack starts all but the gateway. The enforcer has these policies beside those of the examples.
func newStack(t *testing.T, policies string) *stack {
	s := &stack{t: t, redis: testenv.StartRedis(t)}
	s.enforcer = testenv.StartEnforcer(t, "--redis", s.redis.URL, "--redis-timeout", "900ms",
		"--policies", testenv.Path("examples", "policies.yaml"), "--policies", testenv.WriteFile(t, "more.yaml", policies))
	s.app = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.served.Add(1)
		s.received.Store(&r.Header)
		if r.URL.Path == "/crash" {
			panic(http.ErrAbortHandler)
		}
		if r.URL.Query().Has("figures") {
			for _, name := range figures {
				w.Header().Set(name, "900")
			}
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %s", r.Method, r.RequestURI, body)
	}))
	t.Cleanup(s.app.Close)
	return s
}

func (s *stack) serve(example testenv.Example) {
	example.Enforcer, example.App = s.enforcer.HTTPAddr, s.app.Listener.Addr().String()
	if isEnvoy(example.Name) {
		s.network = "tcp"
		_, s.addr = testenv.StartEnvoyExample(s.t, example.Name, s.enforcer.GRPCAddr, example.App, example.Edits...)
		return
	}
	s.network, s.addr = example.Start(s.t)
}

type answer struct {
	status int
	header http.Header
	body   string
}

// send writes a request as it stands, so that it can be one that net/http would not send.
func (s *stack) send(line, body string, headers ...string) answer {
	s.t.Helper()
	conn, err := net.Dial(s.network, s.addr)
	testenv.Must(s.t, err)
	defer conn.Close()
	testenv.Must(s.t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	headers = append(headers, "Host: forum.example", fmt.Sprint("Content-Length: ", len(body)))
	// A gateway may answer, and close, before it has read an oversized request.
	_, _ = fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n%s", line, strings.Join(headers, "\r\n"), body)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testenv.Must(s.t, err)
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(content)}
}

func (s *stack) expect(status int, line string, headers ...string) answer {
	s.t.Helper()
	got := s.send(line, "", headers...)
	if got.status != status {
		s.t.Errorf("%s %.80q: got %d %.200s, want %d", line, headers, got.status, got.body, status)
	}
	return got
}

func eachGateway(t *testing.T, test func(*testing.T, gateway, *stack)) {
	for _, g := range gateways {
		t.Run(g.name, func(t *testing.T) { test(t, g, g.start(t)) })
	}
}

// nginx's example redirects internally on every request, so this also shows that it charges once.
func TestLimits(t *testing.T) {
	eachGateway(t, func(t *testing.T, g gateway, s *stack) {
		for _, remaining := range []string{"2", "1", "0"} {
			got := s.send("POST /posts?draft=1", "text")
			if got.status != 200 || (g.proxies && got.body != "POST /posts?draft=1 text") {
				t.Fatalf("got %d %s", got.status, got.body)
			}
			if seen := got.header.Get("X-RateLimit-Remaining"); (seen == remaining) != g.headersOnAllow {
				t.Errorf("X-RateLimit-Remaining is %q with %s left", seen, remaining)
			}
		}
		got := s.expect(429, "POST /posts")
		if wait, err := time.ParseDuration(got.header.Get("Retry-After") + "s"); err != nil || wait <= 0 || wait > time.Minute ||
			got.header.Get("X-RateLimit-Limit") != "3" || got.header.Get("X-RateLimit-Remaining") != "0" {
			t.Errorf("headers of a denial: %v", got.header)
		}
		if g.proxies && (got.header.Get("Content-Type") != "application/problem+json" || !strings.Contains(got.body, `"reason":"OverLimit"`)) {
			t.Errorf("body of a denial: %s %s", got.header.Get("Content-Type"), got.body)
		}
		if got := s.expect(200, "GET /about"); len(got.header.Values("X-RateLimit-Limit")) > 0 {
			t.Errorf("headers where no limit applies: %v", got.header)
		}
		// The others have no stand-in for a session.
		if g.name == "php" {
			s.expect(200, "POST /posts", "Authorization: Basic YW5uOg==")
		}
	})
}

func TestClientsCannotEscape(t *testing.T) {
	eachGateway(t, func(t *testing.T, g gateway, s *stack) {
		for range 3 {
			s.expect(200, "GET /posts")
		}
		served := s.served.Load()
		for _, header := range []string{
			"X-Forwarded-For: 198.51.100.1", "X-Real-IP: 198.51.100.1", "Forwarded: for=198.51.100.1",
			"X-Forwarded-Uri: /about", "X-Original-URI: /about", "X-Original-URL: http://forum.example/about",
			"X-Forwarded-Method: PUT", "X-Original-Method: PUT", "X-Forwarded-Host: other.example", "X-Original-Host: other.example",
			"Connection: X-Forwarded-Uri, X-Forwarded-For, X-Original-URI, X-Real-IP",
			"Connection: Upgrade\r\nUpgrade: websocket", "X-Weir-Status: 200", "X-Name: \xff\xfe",
		} {
			// Envoy itself refuses to drop a forwarding header, and an upgrade that it is not configured for.
			if got := s.send("GET /posts", "", header); got.status != 429 && (!isEnvoy(g.name) || !strings.HasPrefix(header, "Connection:") || got.status/100 != 4) {
				t.Errorf("%q: got %d %.200s", header, got.status, got.body)
			}
		}
		s.expect(429, "GET /posts?dryRun=true&namespace=default")
		if !g.proxies {
			return
		}
		for _, target := range []string{"/posts/", "//posts", "/a/../posts", "/%70osts", "http://forum.example/posts"} {
			s.expect(429, "GET "+target)
		}

		// The enforcer, or the gateway, cannot read these. That must not look like an outage.
		for _, header := range []string{
			"X-Pad: " + strings.Repeat("a", 100<<10), "X-Pad: " + strings.Repeat("a", 900<<10), strings.Repeat("X-Pad: a\r\n", 900) + "X-Pad: a",
			"X-Name: \x01", "X-Name: \x7f", "X-Na\xffme: a", "X-Na(me: a", "Trailer: Content-Length", "Expect: nothing", "TE: junk",
		} {
			if got := s.send("GET /posts", "", header); got.status < 400 {
				t.Errorf("%.40q: got %d", header, got.status)
			}
		}
		if got := s.send("POST /posts", strings.Repeat("a", 2<<20)); got.status < 400 {
			t.Errorf("a large body: got %d", got.status)
		}
		if s.served.Load() != served {
			t.Errorf("%d refused requests reached the app", s.served.Load()-served)
		}
	})
}

func TestDelayPastTheTimeoutIsADenial(t *testing.T) {
	eachGateway(t, func(_ *testing.T, _ gateway, s *stack) {
		const user = "Authorization: Basic cGFjZWQ6"
		s.expect(200, "GET /paced", user)
		s.expect(429, "GET /paced", user)
	})
}

func TestOutages(t *testing.T) {
	eachGateway(t, func(t *testing.T, g gateway, s *stack) {
		unavailable := 503
		if g.name == rateLimit {
			unavailable = 429
		}
		s.expect(200, "POST /login")
		s.redis.Kill()
		s.expect(unavailable, "POST /login")
		s.expect(200, "POST /posts")

		// Traefik would wait 30 seconds.
		if g.withoutEnforcer == 200 {
			s.enforcer.Freeze()
			// The signal takes a moment.
			testenv.Eventually(t, func() error {
				if got := s.send("POST /login", ""); got.status != 200 {
					return fmt.Errorf("with the enforcer frozen: got %d", got.status)
				}
				return nil
			})
		}
		s.enforcer.Kill()
		got := s.send("POST /login?next=1", "text")
		if got.status != g.withoutEnforcer || (g.proxies && got.status == 200 && got.body != "POST /login?next=1 text") {
			t.Errorf("without the enforcer: got %d %s, want %d", got.status, got.body, g.withoutEnforcer)
		}
		s.enforcer.Restart()
		s.expect(unavailable, "POST /login")
	})
}

// A recipe that fails open must not take the app's failure for the enforcer's, and send the request again.
func TestAppFailureIsNotRetried(t *testing.T) {
	for _, g := range gateways {
		if g.proxies {
			t.Run(g.name, func(t *testing.T) {
				s := g.start(t)
				before, want := s.served.Load(), 502
				if isEnvoy(g.name) {
					want = 503
				}
				if got := s.send("POST /crash", "text"); got.status != want || s.served.Load() != before+1 {
					t.Errorf("got %d after %d attempts", got.status, s.served.Load()-before)
				}
			})
		}
	}
}
