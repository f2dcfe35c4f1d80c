package llm

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/admin"
	"github.com/weir-dev/weir/internal/testenv"
)

// gateway is the sample policy in Weir's proxy or behind Envoy, with Redis, before the provider.
type gateway struct {
	url   string
	admin admin.Client
}

func throughEach(t *testing.T, test func(*testing.T, *gateway)) {
	for _, front := range []string{"proxy", "envoy"} {
		t.Run(front, func(t *testing.T) { test(t, startGateway(t, front == "envoy")) })
	}
}

func startGateway(t *testing.T, envoy bool) *gateway {
	upstream := httptest.NewServer(http.HandlerFunc(provider))
	t.Cleanup(upstream.Close)
	sample, err := os.ReadFile(testenv.Path("config", "samples", "llm-tokens.yaml"))
	testenv.Must(t, err)
	// The day starts with the test, so that midnight cannot fall inside it.
	policy := strings.ReplaceAll(string(sample), "algorithm: FixedWindow\n", "algorithm: FixedWindow\n      start: FirstRequest\n")
	e := testenv.StartEnforcer(t, "--redis", testenv.StartRedis(t).URL, "--redis-timeout", "900ms",
		"--policies", testenv.WriteFile(t, "llm-tokens.yaml", policy), "--upstream", upstream.URL)
	addr := e.ProxyAddr
	if envoy {
		_, addr = testenv.StartEnvoyExample(t, "ext-proc.yaml", e.GRPCAddr, upstream.Listener.Addr().String(), testenv.PatientExtProc...)
	}
	return &gateway{url: "http://" + addr, admin: admin.Client{Dial: func(ctx context.Context) (io.ReadWriteCloser, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", e.AdminAddr)
	}}}
}

func (g *gateway) used(t *testing.T, limit, source, identity string) int64 {
	t.Helper()
	standing, err := g.admin.Usage(t.Context(), enforcer.Target{Policy: "llm-tokens", Limit: limit, Source: source, Identity: identity})
	testenv.Must(t, err)
	return standing.Counters[0].Used
}

// charged waits until a team's calls are settled, and returns the tokens that it has used of a model.
func (g *gateway) charged(t *testing.T, team string) int64 {
	t.Helper()
	g.awaitInFlight(t, team, 0)
	return g.used(t, "model", "X-Team+model", team+","+model)
}

func (g *gateway) awaitInFlight(t *testing.T, team string, want int64) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := g.used(t, "in-flight", "header", team); got != want {
			return fmt.Errorf("%s has %d calls in flight, want %d", team, got, want)
		}
		return nil
	})
}

// call and result are the lines that client.py and client.mjs read and write.
type call struct {
	API          string            `json:"api"`
	Stream       bool              `json:"stream"`
	IncludeUsage bool              `json:"includeUsage"`
	Abort        bool              `json:"abort"`
	Model        string            `json:"model"`
	Prompt       string            `json:"prompt"`
	MaxTokens    int               `json:"maxTokens"`
	Headers      map[string]string `json:"headers"`
}

type result struct {
	Text string `json:"text"`
	// Tokens is the usage that the library saw.
	Tokens int64  `json:"tokens"`
	Status int    `json:"status"`
	Error  string `json:"error"`
}

// client is a running script.
type client struct {
	calls   *json.Encoder
	results *json.Decoder
	kill    context.CancelFunc
}

func startClient(t *testing.T, interpreter, script, url string) *client {
	ctx, kill := context.WithCancel(t.Context())
	cmd := exec.CommandContext(ctx, interpreter, script, url)
	// No key, proxy or base URL of whoever runs the test may reach the libraries.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	cmd.Stderr = t.Output()
	stdin, err := cmd.StdinPipe()
	testenv.Must(t, err)
	stdout, err := cmd.StdoutPipe()
	testenv.Must(t, err)
	testenv.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return &client{json.NewEncoder(stdin), json.NewDecoder(stdout), kill}
}

func (c *client) make(t *testing.T, call call) (r result) {
	t.Helper()
	defer time.AfterFunc(testenv.Patience, c.kill).Stop()
	testenv.Must(t, c.calls.Encode(call))
	if err := c.results.Decode(&r); err != nil {
		t.Fatalf("the client failed, or was still waiting after %v: %v", testenv.Patience, err)
	}
	return r
}
