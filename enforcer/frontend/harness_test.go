// Package frontend_test puts the middleware, the proxy and a live Envoy's ext_proc through the same requests, counting in a real Redis.
package frontend_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/enforcer/frontend/middleware"
	"github.com/weir-dev/weir/enforcer/frontend/proxy"
	"github.com/weir-dev/weir/enforcer/store/redisstore"
	"github.com/weir-dev/weir/internal/frontend"
	"github.com/weir-dev/weir/internal/frontend/fronttest"
	"github.com/weir-dev/weir/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const maxBody = 100_000

// The limits of policy "p". Their windows begin with the first request, so that no test meets the end of one.
const (
	slots    = `{name: slots, algorithm: Concurrency, capacity: 5}`
	failures = `{name: failures, algorithm: SlidingLog, rate: 100/d, countStatuses: ["401"]}`
	cost     = `{name: cost, algorithm: TokenBucket, rate: 1000/300d, counts: Cost, reserve: 100, costFrom: {responseHeader: X-Cost}}`
	tokens   = `{name: tokens, algorithm: TokenBucket, rate: 10000/300d, counts: Cost, reserve: 500, costFrom: {llmTokens: Total}}`
	users    = `{name: users, algorithm: SlidingLog, rate: 100/d, identity: [{bodyField: user}]}`
)

func limits(list ...string) string { return "limits: [" + strings.Join(list, ", ") + "]" }

const middlewareFront, proxyFront, envoyFront = "middleware", "proxy", "envoy"

// site is an app behind one of those, with Weir's own server.
type site struct {
	*testing.T
	redis *testenv.Redis
	front string
	// authTimeout, if set, is how long the enforcer takes over a message of Envoy's, or waits for one when it stops.
	authTimeout time.Duration
	// edits change Envoy's configuration.
	edits    []string
	enforcer *enforcer.Enforcer
	server   frontend.Server
	addr     string
	upstream *httptest.Server
	envoy    *testenv.Envoy
}

func throughEach(t *testing.T, test func(s *site)) {
	through(t, test, middlewareFront, proxyFront, envoyFront)
}

func through(t *testing.T, test func(s *site), fronts ...string) {
	redis := testenv.StartRedis(t)
	for _, name := range fronts {
		t.Run(name, func(t *testing.T) { test(&site{T: t, redis: redis, front: name}) })
	}
}

func throughProxy(t *testing.T) *site {
	return &site{T: t, redis: testenv.StartRedis(t), front: proxyFront}
}

func (s *site) run(name string, test func(s *site)) {
	s.Run(name, func(t *testing.T) { test(&site{T: t, redis: s.redis, front: s.front}) })
}

func (s *site) newEnforcer(spec string) *enforcer.Enforcer {
	prefix := strings.ToLower(rand.Text())
	store, err := redisstore.Open(redisstore.Options{URL: s.redis.URL, Prefix: prefix, Timeout: testenv.Patience, Logger: slog.New(slog.DiscardHandler)})
	testenv.Must(s, err)
	s.Cleanup(func() { _ = store.Close() })
	s.enforcer = fronttest.Enforcer(s, enforcer.Options{Store: store, Prefix: prefix}, fronttest.Policy("p", spec))
	return s.enforcer
}

// start serves an app under a policy with this spec.
func (s *site) start(spec string, app http.HandlerFunc) {
	e, quiet := s.newEnforcer(spec), slog.New(slog.DiscardHandler)
	handler := middleware.New(e, middleware.Options{MaxBody: maxBody})(app)
	if s.front != middlewareFront {
		s.upstream = httptest.NewServer(app)
		s.Cleanup(s.upstream.Close)
	}
	if s.front == proxyFront {
		p, err := proxy.New(e, proxy.Options{Upstream: s.upstream.URL, MaxBody: maxBody, Logger: quiet})
		testenv.Must(s, err)
		s.Cleanup(p.Close)
		handler = p
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(s, err)
	s.server, s.addr = frontend.NewHandlerServer(handler, fronttest.Account(), quiet), listener.Addr().String()
	if s.front == envoyFront {
		s.server = frontend.NewGRPCServer(e, fronttest.Account(), frontend.GRPCOptions{AuthTimeout: cmp.Or(s.authTimeout, testenv.Patience), MaxBody: maxBody})
		s.envoy, s.addr = testenv.StartEnvoyExample(s, "ext-proc.yaml", s.addr, s.upstream.Listener.Addr().String(), slices.Concat(testenv.PatientExtProc, appTrailers, s.edits)...)
	}
	go func() { _ = s.server.Serve(listener) }()
	s.Cleanup(s.cutOff)
}

// appTrailers makes Envoy read the trailers of an app that speaks HTTP/1.
var appTrailers = []string{"      load_assignment:\n        cluster_name: app", `      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http_protocol_options: {enable_trailers: true}}
      load_assignment:
        cluster_name: app`}

// cutOff stops the server, and gives its requests no time to finish.
func (s *site) cutOff() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = s.server.Shutdown(ctx)
}

func (s *site) request(path, body string, header ...string) *http.Request {
	r, err := http.NewRequestWithContext(s.Context(), http.MethodPost, "http://"+s.addr+path, strings.NewReader(body))
	testenv.Must(s, err)
	for i := 0; i < len(header); i += 2 {
		r.Header.Add(header[i], header[i+1])
	}
	return r
}

// open sends a request over HTTP/1.1 or HTTP/2, and returns once the response has begun.
func (s *site) open(r *http.Request, http2 bool) *http.Response {
	s.Helper()
	transport := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true, ExpectContinueTimeout: testenv.Patience}
	transport.Protocols.SetHTTP1(!http2)
	transport.Protocols.SetUnencryptedHTTP2(http2)
	response, err := transport.RoundTrip(r)
	testenv.Must(s, err)
	s.Cleanup(func() {
		_ = response.Body.Close()
		transport.CloseIdleConnections()
	})
	return response
}

// send returns the status and the body of the response, apart by a space.
func (s *site) send(r *http.Request, http2 bool) string {
	s.Helper()
	response := s.open(r, http2)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testenv.Must(s, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// dial writes to a new connection.
func (s *site) dial(text string) (net.Conn, *bufio.Reader) {
	conn, err := net.Dial("tcp", s.addr)
	testenv.Must(s, err)
	s.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
	_, err = io.WriteString(conn, text)
	testenv.Must(s, err)
	return conn, bufio.NewReader(conn)
}

func (s *site) usedBy(target enforcer.Target) int64 {
	s.Helper()
	target.Policy = "p"
	standing, err := s.enforcer.Usage(s.Context(), target)
	testenv.Must(s, err)
	return standing.Counters[0].Used
}

func (s *site) used(limit string) int64 { return s.usedBy(enforcer.Target{Limit: limit, Shared: true}) }

// usage is what each of some limits has used.
type usage map[string]int64

func (s *site) expect(want usage) {
	s.Helper()
	for limit, n := range want {
		if got := s.used(limit); got != n {
			s.Errorf("%s has used %d, want %d", limit, got, n)
		}
	}
}

// awaitSettlement waits until no slot is held. The rest of a receipt is settled in the same step.
func (s *site) awaitSettlement() {
	s.Helper()
	testenv.Eventually(s, func() error {
		if held := s.used("slots"); held != 0 {
			return fmt.Errorf("%d slots are held", held)
		}
		return nil
	})
}

func flush(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }
