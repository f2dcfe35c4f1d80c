package frontend_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/enforcer/frontend/middleware"
	"github.com/weir-dev/weir/internal/frontend"
	"github.com/weir-dev/weir/internal/frontend/budget"
	"github.com/weir-dev/weir/internal/frontend/fronttest"
	"github.com/weir-dev/weir/internal/testenv"
)

// pacer is an enforcer that holds every call of its namespaces until the call's context ends.
// Those of the namespace "neighbor" are delayed too, but the wait is skipped.
type pacer struct {
	*enforcer.Enforcer
	held atomic.Int64
	// entered has an item for each call that is held.
	entered chan struct{}
}

func newPacer(t *testing.T, namespaces ...string) *pacer {
	manifest := func(namespace, limit string) string {
		return fronttest.Policy("p, namespace: "+namespace, "limits: [{name: l, algorithm: LeakyBucket, "+limit+"}]")
	}
	var manifests strings.Builder
	manifests.WriteString(manifest("neighbor", "capacity: 4, rate: 100/s"))
	for _, namespace := range namespaces {
		manifests.WriteString(manifest(namespace, "capacity: 100000, rate: 10/s"))
	}
	p := &pacer{entered: make(chan struct{}, 20_000)}
	p.Enforcer = fronttest.Enforcer(t, enforcer.Options{
		Clock: func() time.Time { return noon },
		Sleep: func(ctx context.Context, d time.Duration) error {
			if d < 50*time.Millisecond {
				return nil
			}
			p.held.Add(1)
			defer p.held.Add(-1)
			p.entered <- struct{}{}
			<-ctx.Done()
			return ctx.Err()
		},
	}, manifests.String())
	// The first call of a bucket is not delayed.
	for _, namespace := range namespaces {
		p.Decide(t.Context(), &enforcer.Request{Namespace: namespace})
	}
	return p
}

func (p *pacer) awaitHeld(t *testing.T, want int64) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := p.held.Load(); got != want {
			return fmt.Errorf("%d calls are held, want %d", got, want)
		}
		return nil
	})
}

func checkCall(namespace, padding string) string {
	body := `{"namespace": "` + namespace + `", "timeoutMs": 3600000, "host": "` + padding + `"}`
	return fmt.Sprintf("POST /v1/check HTTP/1.1\r\nHost: weir\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

func send(t *testing.T, addr, request string) net.Conn {
	conn, err := net.Dial("tcp", addr)
	testenv.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, request)
	testenv.Must(t, err)
	return conn
}

// statusOn returns 0 if the connection ends without an answer.
func statusOn(conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReaderSize(conn, 256), nil)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// holdAll sends a call again and again until it is denied, and returns the connections of those that are held.
func (p *pacer) holdAll(t *testing.T, addr, call string) (held []net.Conn) {
	for {
		conn, answered := send(t, addr, call), make(chan int, 1)
		go func() { answered <- statusOn(conn) }()
		select {
		case <-p.entered:
			held = append(held, conn)
		case status := <-answered:
			if status != http.StatusTooManyRequests {
				t.Fatalf("after %d held calls got %d, want 429", len(held), status)
			}
			return held
		}
	}
}

func expectNeighborServed(t *testing.T, addr string) {
	t.Helper()
	for i, want := range []int{200, 200, 200, 200, 429} {
		if response, body := exchange(t, addr, checkCall("neighbor", "")); response.StatusCode != want {
			t.Errorf("the neighbor's call %d: got %d %s, want %d", i+1, response.StatusCode, body, want)
		}
	}
}

func TestGreedyNamespacesLeaveRoomForANeighbor(t *testing.T) {
	for name, test := range map[string]struct {
		greedy  int
		padding string
	}{
		"one":              {1, ""},
		"two":              {2, ""},
		"ten":              {10, ""},
		"ten, large calls": {10, strings.Repeat("a", 60<<10)},
	} {
		t.Run(name, func(t *testing.T) {
			var namespaces []string
			for i := range test.greedy {
				namespaces = append(namespaces, "greedy"+strconv.Itoa(i))
			}
			p := newPacer(t, namespaces...)
			addr := serve(t, frontend.NewHTTPServer(p.Enforcer, budget.New(32<<20).Account("http"), frontend.HTTPOptions{Logger: quiet}))
			for i, namespace := range namespaces {
				if held := p.holdAll(t, addr, checkCall(namespace, test.padding)); i == 0 && len(held) < 50 {
					t.Errorf("the first namespace could hold only %d calls", len(held))
				}
			}
			expectNeighborServed(t, addr)
		})
	}
}

func TestHeldCallsEndWhenTheirCallersLeave(t *testing.T) {
	const withBody = "POST / HTTP/1.1\r\nHost: app\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n"
	decisions := func(e *enforcer.Enforcer) frontend.Server {
		return frontend.NewHTTPServer(e, fronttest.Account(), frontend.HTTPOptions{AuthTimeout: time.Hour, Logger: quiet})
	}
	for name, test := range map[string]struct {
		server func(*enforcer.Enforcer) frontend.Server
		call   string
		calls  int64
	}{
		"JSON":                        {decisions, checkCall("default", ""), 2048},
		"pipelined":                   {decisions, checkCall("default", "") + "POST /v1/ch", 3},
		"forward auth":                {decisions, "GET /v1/auth/caddy HTTP/1.1\r\n" + caddyHeaders + "\r\n", 3},
		"proxy, with its body unread": {limitedApp, withBody, 3},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPacer(t, "default")
			addr := serve(t, test.server(p.Enforcer))
			var conns []net.Conn
			for range test.calls {
				conns = append(conns, send(t, addr, test.call))
			}
			p.awaitHeld(t, test.calls)
			for _, conn := range conns[1:] {
				testenv.Must(t, conn.Close())
			}
			p.awaitHeld(t, 1)
		})
	}
}

func limitedApp(e *enforcer.Enforcer) frontend.Server {
	return frontend.NewHandlerServer(middleware.New(e, middleware.Options{})(app), fronttest.Account(), quiet)
}

func TestALoneNamespaceHolds5000CallsOverGRPC(t *testing.T) {
	p := newPacer(t, "default")
	service := rlsv3.NewRateLimitServiceClient(serveGRPC(t, p.Enforcer))
	ctx, leave := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	defer calls.Wait()
	defer leave()
	request := rlsRequest(visit{headers: []string{"Cookie", strings.Repeat("a", 1000)}}.filled())
	for range 5000 {
		calls.Go(func() { _, _ = service.ShouldRateLimit(ctx, request) })
	}
	p.awaitHeld(t, 5000)

	// The neighbor shares the connection, as it would behind one gateway.
	const ok, over = rlsv3.RateLimitResponse_OK, rlsv3.RateLimitResponse_OVER_LIMIT
	for i, step := range []struct {
		namespace string
		want      rlsv3.RateLimitResponse_Code
	}{{"default", over}, {"neighbor", ok}, {"neighbor", ok}, {"neighbor", ok}, {"neighbor", ok}} {
		if got, err := service.ShouldRateLimit(ctx, &rlsv3.RateLimitRequest{Domain: step.namespace}); got.GetOverallCode() != step.want {
			t.Errorf("step %d: got %v, %v, want %v", i+1, got, err, step.want)
		}
	}
	leave()
	p.awaitHeld(t, 0)
}

func TestStoppingRefusesCallsThatItCannotWaitFor(t *testing.T) {
	overHTTP := func(request string) func(*testing.T, string) func() bool {
		return func(t *testing.T, addr string) func() bool {
			conn := send(t, addr, request)
			return func() bool { return statusOn(conn) == http.StatusServiceUnavailable }
		}
	}
	for name, test := range map[string]struct {
		server func(*enforcer.Enforcer) frontend.Server
		call   func(t *testing.T, addr string) (refused func() bool)
	}{
		"HTTP": {func(e *enforcer.Enforcer) frontend.Server {
			return frontend.NewHTTPServer(e, fronttest.Account(), frontend.HTTPOptions{Logger: quiet})
		}, overHTTP(checkCall("default", ""))},
		"proxy": {limitedApp, overHTTP("GET / HTTP/1.1\r\nHost: app\r\n\r\n")},
		"gRPC": {
			func(e *enforcer.Enforcer) frontend.Server {
				return frontend.NewGRPCServer(e, fronttest.Account(), frontend.GRPCOptions{})
			},
			func(t *testing.T, addr string) func() bool {
				service, answered := rlsv3.NewRateLimitServiceClient(dial(t, addr)), make(chan *rlsv3.RateLimitResponse, 1)
				go func() {
					response, _ := service.ShouldRateLimit(t.Context(), &rlsv3.RateLimitRequest{})
					answered <- response
				}()
				return func() bool { return (<-answered).GetOverallCode() == rlsv3.RateLimitResponse_OVER_LIMIT }
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			waiting, release := make(chan struct{}, 2), make(chan struct{})
			e := fronttest.Enforcer(t, enforcer.Options{
				Clock: func() time.Time { return noon },
				Sleep: func(ctx context.Context, _ time.Duration) error {
					waiting <- struct{}{}
					select {
					case <-ctx.Done():
						return ctx.Err()
					case <-release:
						return nil
					}
				},
			}, fronttest.Policy("p", "limits: [{name: l, algorithm: LeakyBucket, capacity: 9, rate: 1/15s}]"))
			e.Decide(t.Context(), &enforcer.Request{})
			server := test.server(e)
			addr := serve(t, server)
			soon := test.call(t, addr)
			<-waiting
			late := test.call(t, addr)
			<-waiting

			stopped := make(chan error)
			go func() { stopped <- server.Shutdown(t.Context()) }()
			if !late() {
				t.Error("the call that was due after 30s got no refusal")
			}
			close(release)
			if soon() {
				t.Error("the call that was due after 15s was refused")
			}
			testenv.Must(t, <-stopped)
		})
	}
}

func TestHeldCallsCannotFillTheAppListener(t *testing.T) {
	p := newPacer(t, "greedy")
	addr := serveApps(t, p.Enforcer, fronttest.Account())
	if held := p.holdAll(t, addr, post("/v1/check", "Authorization: Bearer of-greedy", `{"timeoutMs": 3600000}`)); len(held) != 1024 {
		t.Errorf("%d calls are held, want 1024", len(held))
	}
	for i := range 4 {
		if response, body := exchange(t, addr, post("/v1/check", "Authorization: Bearer of-neighbor", `{}`)); response.StatusCode != http.StatusOK {
			t.Errorf("the neighbor's call %d: got %d %s", i+1, response.StatusCode, body)
		}
	}
}
