package gateways

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/testenv"
)

// The rate limit service sees only the headers that Envoy's configuration names.
func TestTheRateLimitExampleSendsTheHeadersThatWeirReads(t *testing.T) {
	config, err := os.ReadFile(testenv.Path("examples", "envoy", "ratelimit.yaml"))
	testenv.Must(t, err)
	for _, name := range slices.Concat([]string{"authorization", "cookie", "x-forwarded-for"}, ruleset.PreflightHeaders, ruleset.MethodOverrideHeaders) {
		if !strings.Contains(string(config), "{header_name: "+name+", descriptor_key: header."+name+", skip_if_absent: true}") {
			t.Errorf("%s is not sent", name)
		}
	}
}

func TestTheRateLimitExampleCanSendACost(t *testing.T) {
	s := newStack(t, policy("costly", "routes: [{path: /costly}], limits: [{name: l, algorithm: SlidingLog, rate: 10/d, counts: Cost}]"))
	s.serve(testenv.Example{Name: rateLimit, Edits: []string{"- remote_address: {}", "- remote_address: {}\n                              hits_addend: {number: 4}"}})
	s.expectHeader(s.expect(200, "GET /costly"), "X-RateLimit-Remaining", "6")
}

// behindExtProc runs an app behind the ext_proc example, with a sample's policies.
func behindExtProc(t *testing.T, sample string, app http.HandlerFunc) *stack {
	s := &stack{t: t, network: "tcp", redis: testenv.StartRedis(t), app: httptest.NewServer(app)}
	t.Cleanup(s.app.Close)
	s.enforcer = testenv.StartEnforcer(t, "--redis", s.redis.URL, "--redis-timeout", "20s", "--auth-timeout", "30s",
		"--policies", testenv.Path("config", "samples", sample))
	_, s.addr = testenv.StartEnvoyExample(t, "ext-proc.yaml", s.enforcer.GRPCAddr, s.app.Listener.Addr().String(), testenv.PatientExtProc...)
	return s
}

func TestParallelGuessesThroughExtProc(t *testing.T) {
	const guesses, allowed = 8, 5
	var arrived atomic.Int64
	answer := make(chan struct{})
	s := behindExtProc(t, "login.yaml", func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("password") != "right" {
			arrived.Add(1)
			<-answer
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	login := func(form string) int {
		return s.send("POST /login", form, "Content-Type: application/x-www-form-urlencoded").status
	}
	if got := login("username=ann&password=right"); got != 200 {
		t.Errorf("the owner got %d", got)
	}
	var refused atomic.Int64
	var guessing sync.WaitGroup
	for range guesses {
		guessing.Go(func() {
			if login("username=ANN&password=wrong") == 429 {
				refused.Add(1)
			}
		})
	}
	testenv.Eventually(t, func() error {
		if n := arrived.Load() + refused.Load(); n < guesses {
			return fmt.Errorf("%d guesses are decided", n)
		}
		return nil
	})
	close(answer)
	guessing.Wait()
	if arrived.Load() != allowed {
		t.Errorf("%d guesses reached the app, want %d", arrived.Load(), allowed)
	}
	if got := login("username=bob&password=right"); got != 200 {
		t.Errorf("another account got %d", got)
	}
}

// openStream starts a call whose app sends one event, and the rest once finish is called. That returns the rest.
func openStream(t *testing.T) (s *stack, finish func() string) {
	next := make(chan struct{})
	s = behindExtProc(t, "llm-tokens.yaml", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, textEvent)
		_ = http.NewResponseController(w).Flush()
		select {
		case <-next:
			fmt.Fprint(w, textEvent+usageEvent+lastEvent)
		case <-r.Context().Done():
		}
	})
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+s.addr+"/v1/chat/completions", strings.NewReader(`{"model":"m","stream":true}`))
	testenv.Must(t, err)
	request.Header.Set("X-Team", "a")
	response, err := http.DefaultClient.Do(request)
	testenv.Must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	body := bufio.NewReader(response.Body)
	_, err = body.Discard(len(textEvent))
	testenv.Must(t, err)
	return s, func() string {
		close(next)
		rest, err := io.ReadAll(body)
		testenv.Must(t, err)
		return string(rest)
	}
}

const (
	textEvent  = `data: {"choices":[{"delta":{"content":"A weir"}}]}` + "\n\n"
	usageEvent = `data: {"choices":[],"usage":{"prompt_tokens":11,"completion_tokens":7}}` + "\n\n"
	lastEvent  = "data: [DONE]\n\n"
)

func TestAStoppingEnforcerFinishesItsStream(t *testing.T) {
	s, finish := openStream(t)
	s.enforcer.Signal(syscall.SIGTERM)
	testenv.Eventually(t, func() error {
		if testenv.Listening(s.enforcer.GRPCAddr)() == nil {
			return fmt.Errorf("%s still takes connections", s.enforcer.GRPCAddr)
		}
		return nil
	})
	if got := finish(); got != textEvent+lastEvent {
		t.Errorf("got %q", got)
	}
	if code := s.enforcer.Wait(); code != 0 {
		t.Errorf("the enforcer's exit code is %d", code)
	}
	s.enforcer.Restart()
	got := s.callAPI("/v1/check", `{"method": "POST", "path": "/v1/chat/completions", "headers": {"X-Team": ["a"]}, "bodyFields": {"model": "m"}, "cost": 1}`)
	if !slices.ContainsFunc(got.Limits, func(l apiLimit) bool { return l.Name == "model" && l.Limit-l.Remaining == 11+7+1 }) {
		t.Errorf("the stream was not charged its usage: %+v", got)
	}
}

// Nobody is left to hide the usage that the enforcer asked for.
func TestAKilledEnforcerCutsNoStream(t *testing.T) {
	s, finish := openStream(t)
	s.enforcer.Kill()
	if got := finish(); got != textEvent+usageEvent+lastEvent {
		t.Errorf("got %q", got)
	}
}
