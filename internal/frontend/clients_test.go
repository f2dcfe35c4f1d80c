package frontend_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/enforcer/frontend/middleware"
	"github.com/weir-dev/weir/enforcer/frontend/proxy"
	"github.com/weir-dev/weir/internal/frontend"
	"github.com/weir-dev/weir/internal/frontend/fronttest"
	"github.com/weir-dev/weir/internal/testenv"
)

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m,
		// fasthttp's one clock for Date headers, and its janitors, which sleep ten seconds past Shutdown.
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"),
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"),
	)
}

// visit is a client's request, as any gateway would see it.
type visit struct {
	method, host, path, ip string
	// headers holds a name, then a value, for each line.
	headers []string
}

func (v visit) header() http.Header {
	header := http.Header{}
	for line := range slices.Chunk(v.headers, 2) {
		header[line[0]] = append(header[line[0]], line[1])
	}
	return header
}

// answer is what reaches that client.
type answer struct {
	status int
	header http.Header
}

// client plays a gateway.
type client func(visit) answer

// frontEnds holds the six, with each dialect and encoding apart.
var frontEnds = []struct {
	name    string
	connect func(testing.TB, *enforcer.Enforcer) client
}{
	{"json", jsonClient},
	{"nginx", authClient("nginx")},
	{"traefik", authClient("traefik")},
	{"caddy", authClient("caddy")},
	{"rls", rlsClient},
	{"extauthz-joined", extAuthzClient(false)},
	{"extauthz-raw", extAuthzClient(true)},
	{"middleware", middlewareClient},
	{"proxy", proxyClient},
}

// gatewayTimeout is the deadline of every client that can set one. It is long, so that a busy machine meets it.
const gatewayTimeout = 10 * time.Second

var quiet = slog.New(slog.DiscardHandler)

func serve(t testing.TB, server frontend.Server) (addr string) {
	t.Helper()
	return serveOn(t, "127.0.0.1:0", server)
}

func serveOn(t testing.TB, addr string, server frontend.Server) string {
	t.Helper()
	listener, err := net.Listen("tcp", addr)
	testenv.Must(t, err)
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	t.Cleanup(func() {
		testenv.Must(t, server.Shutdown(context.Background()))
		testenv.Must(t, <-served)
	})
	return listener.Addr().String()
}

// httpCaller calls an HTTP server, and returns its answer and body.
type httpCaller func(method, path string, header http.Header, body []byte) (answer, []byte)

func serveHTTP(t testing.TB, e *enforcer.Enforcer) httpCaller {
	addr := serve(t, frontend.NewHTTPServer(e, fronttest.Account(), frontend.HTTPOptions{AuthTimeout: gatewayTimeout, Logger: quiet}))
	transport := &http.Transport{MaxIdleConnsPerHost: 256}
	t.Cleanup(transport.CloseIdleConnections)
	return func(method, path string, header http.Header, body []byte) (answer, []byte) {
		request, err := http.NewRequest(method, "http://"+addr+path, bytes.NewReader(body))
		testenv.Must(t, err)
		request.Header = header
		response, err := transport.RoundTrip(request)
		testenv.Must(t, err)
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
		testenv.Must(t, err)
		return answer{response.StatusCode, response.Header}, body
	}
}

func serveGRPC(t testing.TB, e *enforcer.Enforcer) *grpc.ClientConn {
	return dial(t, serve(t, frontend.NewGRPCServer(e, fronttest.Account(), frontend.GRPCOptions{})))
}

func dial(t testing.TB, addr string) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	testenv.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func jsonClient(t testing.TB, e *enforcer.Enforcer) client {
	call := serveHTTP(t, e)
	return func(v visit) answer {
		body, err := json.Marshal(map[string]any{
			"method": v.method, "host": v.host, "path": v.path, "ip": v.ip, "headers": v.header(), "timeoutMs": gatewayTimeout.Milliseconds(),
		})
		testenv.Must(t, err)
		a, _ := call(http.MethodPost, "/v1/check", http.Header{}, body)
		return a
	}
}

func authClient(gateway string) func(testing.TB, *enforcer.Enforcer) client {
	return func(t testing.TB, e *enforcer.Enforcer) client {
		call := serveHTTP(t, e)
		return func(v visit) answer {
			header := v.header()
			if gateway == "nginx" {
				header.Set("X-Original-Method", v.method)
				header.Set("X-Original-Host", v.host)
				header.Set("X-Original-URI", v.path)
				header.Set("X-Real-IP", v.ip)
			} else {
				header.Set("X-Forwarded-Method", v.method)
				header.Set("X-Forwarded-Host", v.host)
				header.Set("X-Forwarded-Uri", v.path)
				header.Set("X-Forwarded-For", strings.Join(append(header["X-Forwarded-For"], v.ip), ", "))
			}
			a, body := call(http.MethodGet, "/v1/auth/"+gateway, header, nil)
			if gateway == "nginx" && a.status != http.StatusOK {
				if a.status != http.StatusForbidden || len(body) > 0 {
					t.Errorf("nginx needs a 403 with no body, and got %d %q", a.status, body)
				}
				testenv.Must(t, json.Unmarshal([]byte(a.header.Get("X-Weir-Status")), &a.status))
			}
			return a
		}
	}
}

func rlsRequest(v visit) *rlsv3.RateLimitRequest {
	pairs := []string{"method", v.method, "host", v.host, "path", v.path, "remote_address", v.ip}
	for line := range slices.Chunk(v.headers, 2) {
		pairs = append(pairs, "header."+line[0], line[1])
	}
	descriptor := &commonv3.RateLimitDescriptor{}
	for pair := range slices.Chunk(pairs, 2) {
		descriptor.Entries = append(descriptor.Entries, &commonv3.RateLimitDescriptor_Entry{Key: pair[0], Value: pair[1]})
	}
	return &rlsv3.RateLimitRequest{Domain: "*", Descriptors: []*commonv3.RateLimitDescriptor{descriptor}}
}

func rlsClient(t testing.TB, e *enforcer.Enforcer) client {
	service := rlsv3.NewRateLimitServiceClient(serveGRPC(t, e))
	return func(v visit) answer {
		ctx, cancel := context.WithTimeout(t.Context(), gatewayTimeout)
		defer cancel()
		response, err := service.ShouldRateLimit(ctx, rlsRequest(v))
		testenv.Must(t, err)
		a := answer{http.StatusOK, http.Header{}}
		for _, h := range response.ResponseHeadersToAdd {
			a.header.Add(h.Key, h.Value)
		}
		// Envoy would answer 429 to every refusal. The body tells them apart.
		if response.OverallCode != rlsv3.RateLimitResponse_OK {
			var problem struct{ Status int }
			testenv.Must(t, json.Unmarshal(response.RawBody, &problem))
			a.status = problem.Status
		}
		return a
	}
}

func checkRequest(v visit, raw bool) *authv3.CheckRequest {
	request := &authv3.AttributeContext_HttpRequest{Method: v.method, Host: v.host, Path: v.path}
	joined, lines := map[string]string{}, &corev3.HeaderMap{}
	for line := range slices.Chunk(v.headers, 2) {
		name, value := strings.ToLower(line[0]), line[1]
		lines.Headers = append(lines.Headers, &corev3.HeaderValue{Key: name, RawValue: []byte(value)})
		if earlier, ok := joined[name]; ok {
			value = earlier + "," + value
		}
		joined[name] = value
	}
	if raw {
		request.HeaderMap = lines
	} else {
		request.Headers = joined
	}
	source := &corev3.Address{Address: &corev3.Address_SocketAddress{SocketAddress: &corev3.SocketAddress{Address: v.ip}}}
	return &authv3.CheckRequest{Attributes: &authv3.AttributeContext{
		Source:  &authv3.AttributeContext_Peer{Address: source},
		Request: &authv3.AttributeContext_Request{Http: request},
	}}
}

func extAuthzClient(raw bool) func(testing.TB, *enforcer.Enforcer) client {
	return func(t testing.TB, e *enforcer.Enforcer) client {
		service := authv3.NewAuthorizationClient(serveGRPC(t, e))
		return func(v visit) answer {
			ctx, cancel := context.WithTimeout(t.Context(), gatewayTimeout)
			defer cancel()
			response, err := service.Check(ctx, checkRequest(v, raw))
			testenv.Must(t, err)
			a, headers := answer{http.StatusOK, http.Header{}}, response.GetOkResponse().GetResponseHeadersToAdd()
			if response.Status.Code != 0 {
				a.status, headers = int(response.GetDeniedResponse().Status.Code), response.GetDeniedResponse().Headers
			}
			for _, h := range headers {
				a.header.Add(h.Header.Key, h.Header.Value)
			}
			return a
		}
	}
}

var app = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func middlewareClient(t testing.TB, e *enforcer.Enforcer) client {
	return handlerClient(t, middleware.New(e, middleware.Options{})(app))
}

func proxyClient(t testing.TB, e *enforcer.Enforcer) client {
	upstream := httptest.NewUnstartedServer(app)
	upstream.Config.MaxHeaderValueCount = 1000
	upstream.Start()
	t.Cleanup(upstream.Close)
	p, err := proxy.New(e, proxy.Options{Upstream: upstream.URL, Logger: quiet})
	testenv.Must(t, err)
	t.Cleanup(p.Close)
	return handlerClient(t, p)
}

// handlerClient uses no socket, so that the peer can have any address.
func handlerClient(t testing.TB, handler http.Handler) client {
	return func(v visit) answer {
		ctx, cancel := context.WithTimeout(t.Context(), gatewayTimeout)
		defer cancel()
		request := httptest.NewRequestWithContext(ctx, v.method, v.path, nil)
		request.Host, request.RemoteAddr, request.Header = v.host, net.JoinHostPort(v.ip, "4711"), v.header()
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		return answer{response.Code, response.Header()}
	}
}
