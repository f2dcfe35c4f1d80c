package frontend_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend"
	"github.com/weir-dev/weir/internal/frontend/budget"
	"github.com/weir-dev/weir/internal/frontend/fronttest"
	"github.com/weir-dev/weir/internal/testenv"
)

// awaitCharge waits until the budget's one listener is charged an amount within these bounds, in KiB.
func awaitCharge(t *testing.T, b *budget.Budget, least, most float64) {
	t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(b)
	testenv.Eventually(t, func() error {
		families, err := registry.Gather()
		testenv.Must(t, err)
		for _, family := range families {
			if kib := family.Metric[0].GetGauge().GetValue() / 1024; family.GetName() == "weir_call_bytes" && (kib < least || kib > most) {
				return fmt.Errorf("%.0f KiB are charged, want %.0f to %.0f", kib, least, most)
			}
		}
		return nil
	})
}

func TestFinishedCallsLeaveNoCharge(t *testing.T) {
	e := fronttest.Enforcer(t, enforcer.Options{}, perMinute(1e6, byIP))
	sizes := slices.Repeat([]int{10, 50 << 10, 5000, 10}, 50)
	t.Run("gRPC", func(t *testing.T) {
		b := budget.New(32 << 20)
		conn := dial(t, serve(t, frontend.NewGRPCServer(e, b.Account("grpc"), frontend.GRPCOptions{})))
		for _, size := range sizes {
			got, err := rlsv3.NewRateLimitServiceClient(conn).ShouldRateLimit(t.Context(), &rlsv3.RateLimitRequest{Domain: strings.Repeat("a", size)})
			if got.GetOverallCode() != rlsv3.RateLimitResponse_OK {
				t.Fatalf("got %v, %v", got, err)
			}
		}
		awaitCharge(t, b, 112, 112)
		testenv.Must(t, conn.Close())
		awaitCharge(t, b, 0, 0)
	})
	for name, test := range map[string]struct {
		server func(*budget.Account) frontend.Server
		http2  bool
		idle   float64
	}{
		"HTTP": {func(a *budget.Account) frontend.Server {
			return frontend.NewHTTPServer(e, a, frontend.HTTPOptions{Logger: quiet})
		}, false, 24},
		"proxy": {func(a *budget.Account) frontend.Server {
			return frontend.NewHandlerServer(app, a, quiet)
		}, false, 28},
		"proxy, HTTP/2": {func(a *budget.Account) frontend.Server {
			return frontend.NewHandlerServer(app, a, quiet)
		}, true, 140},
	} {
		t.Run(name, func(t *testing.T) {
			b := budget.New(32 << 20)
			addr := serve(t, test.server(b.Account("http")))
			// The test closes the socket itself, since CloseIdleConnections skips one whose last stream is still being cleaned up.
			socket := send(t, addr, "")
			transport := &http.Transport{
				Protocols:       new(http.Protocols),
				MaxConnsPerHost: 1,
				DialContext:     func(context.Context, string, string) (net.Conn, error) { return socket, nil },
			}
			transport.Protocols.SetHTTP1(!test.http2)
			transport.Protocols.SetUnencryptedHTTP2(test.http2)
			for _, size := range sizes {
				request, err := http.NewRequest(http.MethodPost, "http://"+addr+"/v1/check", strings.NewReader("{}"))
				testenv.Must(t, err)
				request.Header.Set("Cookie", strings.Repeat("a", size))
				response, err := transport.RoundTrip(request)
				testenv.Must(t, err)
				_, _ = io.Copy(io.Discard, response.Body)
				testenv.Must(t, response.Body.Close())
				if response.StatusCode != http.StatusOK {
					t.Fatalf("got %s", response.Status)
				}
			}
			awaitCharge(t, b, test.idle, test.idle+2)
			testenv.Must(t, socket.Close())
			awaitCharge(t, b, 0, 0)
		})
	}
}

// nginx and Caddy would fail open if the connection only closed.
func TestAShedHTTPCallIsAnswered(t *testing.T) {
	e := fronttest.Enforcer(t, enforcer.Options{}, perMinute(9, byIP))
	b := budget.New(1 << 20)
	addr := serve(t, frontend.NewHTTPServer(e, b.Account("http"), frontend.HTTPOptions{Logger: quiet}))
	oldest := send(t, addr, "GET /v1/auth/caddy HTTP/1.1\r\nCookie: "+strings.Repeat("a", 60<<10))
	awaitCharge(t, b, 390, 400)
	for range 3 {
		send(t, addr, "GET /v1/auth/caddy HTTP/1.1\r\n")
	}
	if status := statusOn(oldest); status != http.StatusServiceUnavailable {
		t.Errorf("got %d, want 503", status)
	}
}

func TestHeadersAreChargedHoweverTheyAreFramed(t *testing.T) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, f := range append([]hpack.HeaderField{
		{Name: ":method", Value: "POST"}, {Name: ":scheme", Value: "http"}, {Name: ":authority", Value: "weir"},
		{Name: ":path", Value: rlsMethod}, {Name: "content-type", Value: "application/grpc"},
	}, slices.Repeat([]hpack.HeaderField{{Name: "a", Value: "b"}}, 1000)...) {
		testenv.Must(t, encoder.WriteField(f))
	}
	input := bytes.NewBufferString(http2.ClientPreface)
	framer := http2.NewFramer(input, nil)
	testenv.Must(t, framer.WriteSettings())
	testenv.Must(t, framer.WriteHeaders(http2.HeadersFrameParam{
		StreamID: 1, BlockFragment: block.Next(20), PadLength: 9, Priority: http2.PriorityParam{Weight: 200},
	}))
	testenv.Must(t, framer.WriteContinuation(1, true, block.Bytes()))

	for _, piece := range []int{1, 7, input.Len()} {
		b := budget.New(32 << 20)
		e := fronttest.Enforcer(t, enforcer.Options{}, perMinute(9, byIP))
		conn := send(t, serve(t, frontend.NewGRPCServer(e, b.Account("grpc"), frontend.GRPCOptions{})), "")
		for chunk := range slices.Chunk(input.Bytes(), piece) {
			_, err := conn.Write(chunk)
			testenv.Must(t, err)
		}
		awaitCharge(t, b, 285, 290)
		testenv.Must(t, http2.NewFramer(conn, nil).WriteRSTStream(1, http2.ErrCodeCancel))
		awaitCharge(t, b, 112, 112)
	}
}

func TestAHalfSentHandshakeIsCharged(t *testing.T) {
	e := fronttest.Enforcer(t, enforcer.Options{}, perMinute(9, byIP))
	issued := testenv.NewCA(t).Issue(t, "weir")
	certificate, err := tls.LoadX509KeyPair(issued.CertFile, issued.KeyFile)
	testenv.Must(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{certificate}}
	// Three full records begin a ClientHello of 60 KiB.
	const record = "\x16\x03\x01\x40\x00"
	filler := strings.Repeat("a", 16<<10)
	input := record + "\x01\x00\xf0\x00" + filler[4:] + record + filler + record + filler

	overHTTP, overGRPC := budget.New(32<<20), budget.New(32<<20)
	send(t, serve(t, frontend.NewHTTPServer(e, overHTTP.Account("http"), frontend.HTTPOptions{TLS: config, Logger: quiet})), input)
	awaitCharge(t, overHTTP, 24+64+144, 24+64+145)
	send(t, serve(t, frontend.NewGRPCServer(e, overGRPC.Account("grpc"), frontend.GRPCOptions{TLS: config})), input)
	awaitCharge(t, overGRPC, 112+64+144, 112+64+145)
}
