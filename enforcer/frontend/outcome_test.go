package frontend_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/enforcer/frontend/middleware"
	"github.com/weir-dev/weir/internal/testenv"
)

const get = "GET / HTTP/1.1\r\nHost: app\r\n"

func TestTheOutcomeIsSettledBeforeTheResponseEnds(t *testing.T) {
	costing := func(values ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.Header()["x-cost"] = values }
	}
	throughEach(t, func(s *site) {
		for name, c := range map[string]struct {
			app            http.HandlerFunc
			failures, cost int64
		}{
			"no answer but 200": {func(http.ResponseWriter, *http.Request) {}, 0, 100},
			"a failure after a hint": {func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(http.StatusEarlyHints)
				w.WriteHeader(http.StatusUnauthorized)
			}, 1, 100},
			"a status beyond HTTP's": {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(999) }, 1, 100},
			"a cost":                 {costing("7"), 0, 7},
			"two costs":              {costing("7", "300"), 0, 300},
			"a negative cost":        {costing("-7"), 0, 100},
			"a nonsense cost":        {costing("1e99"), 0, 100},
			"a declared trailer": {func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Trailer", "X-Cost")
				flush(w)
				w.Header().Set("X-Cost", "8")
			}, 0, 8},
			"an undeclared trailer": {func(w http.ResponseWriter, _ *http.Request) {
				flush(w)
				w.Header().Set(http.TrailerPrefix+"X-Cost", "9")
			}, 0, 9},
		} {
			s.run(name, func(s *site) {
				s.start(limits(slots, failures, cost), c.app)
				// The proxy relays the last of these.
				s.send(s.request("/", ""), false)
				s.send(s.request("/", ""), true)
				s.send(s.request("/", "", "Accept", "text/event-stream"), false)
				s.expect(usage{"slots": 0, "failures": 3 * c.failures, "cost": 3 * c.cost})
			})
		}
	})
}

func TestHangingUpGetsNoChargeBack(t *testing.T) {
	throughEach(t, func(s *site) {
		for name, answer := range map[string]func(http.ResponseWriter){
			"the app just returns":    func(http.ResponseWriter) {},
			"the app reports a fault": func(w http.ResponseWriter) { http.Error(w, "canceled", http.StatusInternalServerError) },
		} {
			s.run(name, func(s *site) {
				arrived := make(chan struct{})
				s.start(limits(slots, failures, cost, tokens), func(w http.ResponseWriter, r *http.Request) {
					arrived <- struct{}{}
					<-r.Context().Done()
					answer(w)
				})
				for _, headers := range []string{"", "Accept: text/event-stream\r\n"} {
					conn, _ := s.dial(get + headers + "\r\n")
					<-arrived
					s.expect(usage{"slots": 1})
					_ = conn.Close()
					s.awaitSettlement()
				}
				s.expect(usage{"failures": 2, "cost": 200, "tokens": 1000})
			})
		}
	})
}

func TestAnAppThatPanicsFreesOnlyItsSlot(t *testing.T) {
	throughEach(t, func(s *site) {
		s.start(limits(slots, failures, cost, tokens), func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		_, reader := s.dial(get + "Connection: close\r\n\r\n")
		_, _ = io.Copy(io.Discard, reader)
		s.expect(usage{"slots": 0, "failures": 1, "cost": 100, "tokens": 500})
	})
}

func TestAnAppThatCannotBeReachedCostsNothing(t *testing.T) {
	through(t, func(s *site) {
		s.start(limits(slots, failures, cost, tokens), nil)
		s.upstream.Close()
		want := map[string]string{proxyFront: "502 ", envoyFront: "503 "}[s.front]
		for _, accept := range []string{"*/*", "text/event-stream"} {
			if got := s.send(s.request("/", "", "Accept", accept), false); !strings.HasPrefix(got, want) {
				s.Errorf("got %s", got)
			}
		}
		s.expect(usage{"slots": 0, "failures": 0, "cost": 0, "tokens": 0})
	}, proxyFront, envoyFront)
}

// leavesAfterDecision is canceled from the moment that its request holds a slot.
type leavesAfterDecision struct {
	context.Context
	site *site
}

func (c leavesAfterDecision) Err() error {
	if c.site.used("slots") > 0 {
		return context.Canceled
	}
	return nil
}

func TestAClientThatLeavesBeforeTheHandlerFreesItsSlot(t *testing.T) {
	s := throughProxy(t)
	limit := middleware.New(s.newEnforcer(limits(slots, failures, cost)), middleware.Options{})
	r := httptest.NewRequestWithContext(leavesAfterDecision{t.Context(), s}, http.MethodGet, "/", nil)
	limit(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the app ran") })).ServeHTTP(httptest.NewRecorder(), r)
	s.expect(usage{"slots": 0, "failures": 1, "cost": 0})
}

func TestAHandlerReportsItsCost(t *testing.T) {
	s := throughProxy(t)
	limit := middleware.New(s.newEnforcer(limits(slots, cost, tokens)), middleware.Options{})
	// Each of two layers charges the request, and each hears of its cost.
	limit(limit(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		middleware.SetCost(r.Context(), 3)
		middleware.SetCost(r.Context(), 7)
		middleware.SetCost(r.Context(), -1)
	}))).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	s.expect(usage{"slots": 0, "cost": 14, "tokens": 14})
}

func TestASlotIsRenewedWhileItsRequestRuns(t *testing.T) {
	throughEach(t, func(s *site) {
		s.Parallel()
		s.start(limits(`{name: slots, algorithm: Concurrency, capacity: 2, maxHold: 1s}`), func(w http.ResponseWriter, r *http.Request) {
			flush(w)
			<-r.Context().Done()
		})
		plain, relayed := s.open(s.request("/", ""), false), s.open(s.request("/", "", "Accept", "text/event-stream"), false)
		// Redis keeps the time here.
		time.Sleep(1500 * time.Millisecond)
		if got := s.send(s.request("/", ""), false); !strings.HasPrefix(got, "429") {
			s.Errorf("a third request got %s", got)
		}
		_, _ = plain.Body.Close(), relayed.Body.Close()
	})
}

// upgrade hijacks the connection as WebSocket libraries do.
func upgrade(w http.ResponseWriter) net.Conn {
	conn, buffered, _ := http.NewResponseController(w).Hijack()
	_, _ = buffered.WriteString("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	_ = buffered.Flush()
	return conn
}

// echoApp returns at once, and leaves a goroutine to serve the connection.
func echoApp(w http.ResponseWriter, _ *http.Request) {
	conn := upgrade(w)
	go func() {
		defer conn.Close()
		_, _ = io.Copy(conn, conn)
	}()
}

func (s *site) openSocket() (net.Conn, *bufio.Reader) {
	conn, reader := s.dial(get + "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	response, err := http.ReadResponse(reader, nil)
	testenv.Must(s, err)
	testenv.Must(s, response.Body.Close())
	if response.StatusCode != http.StatusSwitchingProtocols {
		s.Fatalf("got %s", response.Status)
	}
	return conn, reader
}

func TestAWebSocketHoldsItsSlotUntilItEnds(t *testing.T) {
	throughEach(t, func(s *site) {
		s.start(limits(slots, failures, tokens), echoApp)
		conn, reader := s.openSocket()
		_, _ = io.WriteString(conn, "hello\n")
		if line, err := reader.ReadString('\n'); line != "hello\n" {
			s.Errorf("got %q, %v", line, err)
		}
		s.expect(usage{"slots": 1})
		_ = conn.Close()
		s.awaitSettlement()
		s.expect(usage{"failures": 0, "tokens": 500})
	})
}

func TestAHijackedConnectionThatIsDroppedFreesItsSlot(t *testing.T) {
	s := throughProxy(t)
	s.front = middlewareFront
	s.start(limits(slots), func(w http.ResponseWriter, _ *http.Request) { upgrade(w) })
	s.openSocket()
	testenv.Eventually(t, func() error {
		runtime.GC()
		if held := s.usedBy(enforcer.Target{Shared: true}); held != 0 {
			return fmt.Errorf("%d slots are held", held)
		}
		return nil
	})
}

func TestAStoppingProxySettlesWhatItCutsOff(t *testing.T) {
	s := throughProxy(t)
	s.start(limits(slots), func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") != "" {
			echoApp(w, r)
			return
		}
		flush(w)
		<-r.Context().Done()
	})
	s.openSocket()
	for accept, http2 := range map[string]bool{"*/*": false, "text/plain": true, "text/event-stream": false} {
		response := s.open(s.request("/", "", "Accept", accept), http2)
		defer response.Body.Close()
	}
	s.expect(usage{"slots": 4})
	s.cutOff()
	s.expect(usage{"slots": 0})
}

func TestAStoppingProxyWaitsForAStream(t *testing.T) {
	s := throughProxy(t)
	finish, stopped := make(chan struct{}), make(chan error)
	s.start(limits(slots), func(w http.ResponseWriter, _ *http.Request) {
		flush(w)
		<-finish
		_, _ = io.WriteString(w, "the end")
	})
	response := s.open(s.request("/", "", "Accept", "text/event-stream"), false)
	defer response.Body.Close()
	go func() { stopped <- s.server.Shutdown(t.Context()) }()
	select {
	case err := <-stopped:
		close(finish)
		t.Fatalf("the proxy stopped under an open stream: %v", err)
	case <-time.After(100 * time.Millisecond):
		close(finish)
	}
	if body, err := io.ReadAll(response.Body); string(body) != "the end" || err != nil {
		t.Errorf("got %q, %v", body, err)
	}
	testenv.Must(t, <-stopped)
}
