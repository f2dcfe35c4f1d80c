package frontend_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend"
	"github.com/weir-dev/weir/internal/frontend/fronttest"
	"github.com/weir-dev/weir/internal/testenv"
)

// anyClient edits an example so that a client can name its address by the PROXY protocol, and send many headers.
var anyClient = []string{
	"      filter_chains:", `      listener_filters:
        - name: proxy
          typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol}
      filter_chains:`,
	"stat_prefix: web", "stat_prefix: web\n                common_http_protocol_options: {max_headers_count: 1000}",
	"connect_timeout: 0.25s", "connect_timeout: 60s",
}

// envoys holds each example, and what Envoy Gateway's configuration makes of it. The namespace "forum" does not exist here.
var envoys = []struct {
	name, file string
	edits      []string
	// firstOnly means that Envoy sends only the first of a repeated header.
	firstOnly bool
}{
	{name: "ext_proc", file: "ext-proc.yaml", edits: testenv.PatientExtProc},
	{name: "ext_proc without metadata", file: "ext-proc.yaml", edits: append([]string{"key: weir-namespace", "key: a", "key: weir-figures", "key: b"}, testenv.PatientExtProc...)},
	{name: "ext_authz", file: "ext-authz.yaml", edits: []string{"timeout: 1s", "timeout: 10s"}},
	{name: "ext_authz joined", file: "ext-authz.yaml", edits: []string{"timeout: 1s", "timeout: 10s", "encode_raw_headers: true", ""}},
	{name: "rls", file: "ratelimit.yaml", firstOnly: true, edits: []string{
		"timeout: 1s", "timeout: 10s",
		"header_name: origin, descriptor_key: header.origin", "header_name: x-api-key, descriptor_key: header.x-api-key",
	}},
}

func TestALiveEnvoyDecidesAlike(t *testing.T) {
	upstream := httptest.NewUnstartedServer(app)
	upstream.Config.MaxHeaderValueCount = 1000
	upstream.Start()
	t.Cleanup(upstream.Close)
	for _, envoy := range envoys {
		t.Run(envoy.name, func(t *testing.T) {
			// One Envoy serves every scenario, each of which has its own enforcer on this address.
			grpcAddr := testenv.FreeAddr(t)
			_, addr := testenv.StartEnvoyExample(t, envoy.file, grpcAddr, upstream.Listener.Addr().String(), slices.Concat(anyClient, envoy.edits)...)
			connect := func(t testing.TB, e *enforcer.Enforcer) client {
				serveOn(t, grpcAddr, frontend.NewGRPCServer(e, fronttest.Account(), frontend.GRPCOptions{AuthTimeout: gatewayTimeout}))
				return func(v visit) answer { return throughEnvoy(t, addr, v) }
			}
			for _, scenario := range scenarios {
				if !envoy.firstOnly || !scenario.repeatsHeader {
					t.Run(scenario.name, func(t *testing.T) { scenario.run(t, connect) })
				}
			}
		})
	}
}

func throughEnvoy(t testing.TB, addr string, v visit) answer {
	conn, err := net.Dial("tcp", addr)
	testenv.Must(t, err)
	defer conn.Close()
	testenv.Must(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	head := "PROXY TCP4 " + v.ip + " 127.0.0.1 4711 80\r\n"
	if strings.Contains(v.ip, ":") {
		head = "PROXY TCP6 " + v.ip + " ::1 4711 80\r\n"
	}
	head += fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\n", v.method, v.path, v.host)
	for line := range slices.Chunk(v.headers, 2) {
		head += line[0] + ": " + line[1] + "\r\n"
	}
	_, err = conn.Write([]byte(head + "\r\n"))
	testenv.Must(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: v.method})
	testenv.Must(t, err)
	defer response.Body.Close()
	// By the rate limit service every refusal is a 429. The body tells them apart.
	problem := struct{ Status int }{response.StatusCode}
	if response.Header.Get("X-Envoy-Ratelimited") != "" && v.method != http.MethodHead {
		testenv.Must(t, json.NewDecoder(response.Body).Decode(&problem))
	}
	return answer{problem.Status, response.Header}
}
