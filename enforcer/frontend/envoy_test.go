package frontend_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weir-dev/weir/internal/testenv"
)

func throughEnvoy(t *testing.T) *site {
	return &site{T: t, redis: testenv.StartRedis(t), front: envoyFront}
}

// outlastGrace stops the server with a deadline that leaves its streams no time, but lets it hand them over.
func (s *site) outlastGrace() (stopped <-chan error) {
	result := make(chan error, 1)
	go func() { result <- s.server.Shutdown(deadlineOnly{s.Context(), time.Now()}) }()
	return result
}

// deadlineOnly does not end at its deadline, so that a busy machine cannot turn a hand-over into a kill.
type deadlineOnly struct {
	context.Context
	deadline time.Time
}

func (c deadlineOnly) Deadline() (time.Time, bool) { return c.deadline, true }

func TestAStreamThatOutlastsTheGraceGoesOn(t *testing.T) {
	for name, c := range map[string]struct {
		encoding, before, after string
		// stalls means that the app sends no more until the enforcer has stopped.
		stalls, cut bool
	}{
		"between events":              {before: delta, after: delta + done, stalls: true},
		"within an event":             {before: delta + usageEvent[:20], after: usageEvent[20:] + done},
		"within an event that stalls": {before: delta + usageEvent[:20], stalls: true, cut: true},
		"decompressed":                {encoding: "gzip", before: zip(delta), stalls: true, cut: true},
	} {
		t.Run(name, func(t *testing.T) {
			s, next := throughEnvoy(t), make(chan struct{})
			if c.cut {
				s.authTimeout = 3 * time.Second
			}
			s.start(limits(slots, tokens), func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				w.Header().Set("Content-Type", "text/event-stream")
				w.Header().Set("Content-Encoding", c.encoding)
				_, _ = io.WriteString(w, c.before)
				flush(w)
				select {
				case <-next:
					_, _ = io.WriteString(w, c.after)
				case <-r.Context().Done():
				}
			})
			response := s.open(s.request(chat, streamCall), false)
			defer response.Body.Close()
			_, err := io.ReadFull(response.Body, make([]byte, len(delta)))
			testenv.Must(t, err)

			stopped := s.outlastGrace()
			if !c.stalls {
				s.awaitSettlement()
				close(next)
			}
			testenv.Must(t, <-stopped)
			if c.stalls && !c.cut {
				close(next)
			}
			rest, err := io.ReadAll(response.Body)
			if (err != nil) != c.cut || !c.cut && delta+string(rest) != c.before+c.after {
				t.Errorf("got %q, %v", rest, err)
			}
			s.expect(usage{"slots": 0, "tokens": prompt + 1000})
		})
	}
}

func TestAWebSocketOutlivesItsEnforcer(t *testing.T) {
	s := throughEnvoy(t)
	s.start(limits(slots), echoApp)
	conn, reader := s.openSocket()
	testenv.Must(t, <-s.outlastGrace())
	_, _ = io.WriteString(conn, "hello\n")
	if line, err := reader.ReadString('\n'); line != "hello\n" {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestABodyPastEnvoysBuffer(t *testing.T) {
	body := login(90_000)
	for mode, want := range map[string]string{"Enforce": "the gateway's buffer was full", "Shadow": digest(body, "")} {
		t.Run(mode, func(t *testing.T) {
			s := throughEnvoy(t)
			s.edits = []string{"per_connection_buffer_limit_bytes: 1048576", "per_connection_buffer_limit_bytes: 16384"}
			s.start("mode: "+mode+", "+limits(users), digestApp)
			for _, length := range []int64{int64(len(body)), -1} {
				r := s.request("/", body)
				r.ContentLength = length
				got := s.send(r, false)
				if !strings.Contains(got, want) || strings.HasPrefix(got, "413") != (mode == "Enforce") {
					t.Errorf("with the length %d: got %s", length, got)
				}
				if mayBeTrailers := mode == "Enforce" && length < 0; strings.Contains(got, "has trailers") != mayBeTrailers {
					t.Errorf("with the length %d, trailers may be the cause: %t, but got %s", length, mayBeTrailers, got)
				}
			}
		})
	}
}

func TestAnEmptyBodyThroughEnvoyIsCounted(t *testing.T) {
	s := throughEnvoy(t)
	s.start(limits(strings.Replace(users, "100/d", "1/d", 1)), digestApp)
	for _, want := range []string{" 200 ", " 429 "} {
		_, reader := s.dial("POST / HTTP/1.1\r\nHost: app\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n")
		if line, _ := reader.ReadString('\n'); !strings.Contains(line, want) {
			t.Errorf("got %q, want%s", line, want)
		}
	}
}

func TestALargeDownloadHoldsItsSlotUntilItEnds(t *testing.T) {
	s, next := throughEnvoy(t), make(chan struct{})
	s.start(limits(slots), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "2000000")
		flush(w)
		<-next
		_, _ = w.Write(make([]byte, 2_000_000))
	})
	response := s.open(s.request("/", ""), false)
	defer response.Body.Close()
	// The stream would have closed before this request's had opened.
	other := s.open(s.request("/", ""), false)
	defer other.Body.Close()
	s.expect(usage{"slots": 2})
	close(next)
	for _, body := range []io.Reader{response.Body, other.Body} {
		_, err := io.Copy(io.Discard, body)
		testenv.Must(t, err)
	}
	s.awaitSettlement()
}

func TestAnUploadThatOutlastsTheGraceIsNotLetThroughUnchecked(t *testing.T) {
	for mode, want := range map[string]string{"Enforce": " 503 ", "Shadow": " 200 "} {
		t.Run(mode, func(t *testing.T) {
			s := throughEnvoy(t)
			s.start("mode: "+mode+", "+limits(users), digestApp)
			conn, reader := s.dial("POST / HTTP/1.1\r\nHost: app\r\nContent-Length: 8\r\n\r\nuser")
			testenv.Eventually(t, func() error {
				response, err := http.Get("http://" + s.envoy.AdminAddr + "/stats?filter=ext_proc")
				testenv.Must(t, err)
				defer response.Body.Close()
				if stats, _ := io.ReadAll(response.Body); !strings.Contains(string(stats), "stream_msgs_received: 1\n") {
					return errors.New("the enforcer has not asked for the body")
				}
				return nil
			})
			testenv.Must(t, <-s.outlastGrace())
			_, _ = io.WriteString(conn, "=ann")
			if line, _ := reader.ReadString('\n'); !strings.Contains(line, want) {
				t.Errorf("got %q, want%s", line, want)
			}
		})
	}
}

// The enforcer does not wait for the body of an upgrade, which would never end.
func TestABodyCannotPoseAsAnUpgrade(t *testing.T) {
	s := throughEnvoy(t)
	s.start("whenNoIdentity: Skip, "+limits(strings.Replace(users, "100/d", "0/d", 1)), func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); len(body) > 0 {
			t.Errorf("the app got %q with %v", body, r.Header)
		}
	})
	for _, headers := range []string{"Upgrade: websocket", "Connection: Upgrade\r\nUpgrade: websocket", "Connection: Upgrade\r\nUpgrade: h2c"} {
		for _, body := range []string{"Transfer-Encoding: chunked\r\n\r\n8\r\nuser=ann\r\n0\r\n\r\n", "Content-Length: 8\r\n\r\nuser=ann"} {
			_, reader := s.dial("POST / HTTP/1.1\r\nHost: app\r\n" + headers + "\r\n" + body)
			if _, err := reader.ReadString('\n'); err != nil {
				t.Errorf("%q, %q: %v", headers, body, err)
			}
		}
	}
}
