package frontend_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/testenv"
)

func digest(body, trailer string) string {
	return fmt.Sprintf("%x%s", sha256.Sum256([]byte(body)), trailer)
}

// digestApp answers with what it has received.
func digestApp(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		w.WriteHeader(http.StatusTeapot)
	}
	_, _ = io.WriteString(w, digest(string(body), r.Trailer.Get("X-Sum")))
}

func login(size int) string { return `{"pad":"` + strings.Repeat("x", size) + `","user":"ann"}` }

func zip(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestABodyIsCountedAndReachesTheAppUnchanged(t *testing.T) {
	throughEach(t, func(s *site) {
		s.start(limits(users), digestApp)
		var sent int64
		for _, body := range []string{login(0), login(90_000)} {
			for _, http2 := range []bool{false, true} {
				plain, expecting, chunked := s.request("/", body), s.request("/", body, "Expect", "100-continue"), s.request("/", body)
				chunked.ContentLength = -1
				// Envoy does not tell a body that trailers follow from one that has filled its buffer.
				if s.front != envoyFront {
					chunked.Trailer = http.Header{"X-Sum": {"7"}}
				}
				for r, want := range map[*http.Request]string{
					plain: digest(body, ""), expecting: digest(body, ""), chunked: digest(body, chunked.Trailer.Get("X-Sum")),
					s.request("/", zip(body), "Content-Encoding", "gzip"): digest(zip(body), ""),
				} {
					if got := s.send(r, http2); got != "200 "+want {
						s.Errorf("%d bytes with %v, HTTP/2 %v: got %s, want %s", r.ContentLength, r.Header, http2, got, want)
					}
					sent++
				}
			}
		}
		if got := s.usedBy(enforcer.Target{Identity: "ann"}); got != sent {
			s.Errorf("%d of %d requests were counted", got, sent)
		}
	})
}

func TestABodyThatCannotBeRead(t *testing.T) {
	throughEach(t, func(s *site) {
		for _, mode := range []string{"Enforce", "Shadow"} {
			s.run(mode, func(s *site) {
				s.start("mode: "+mode+", "+limits(users), digestApp)
				large, bomb := login(3*maxBody), zip(login(maxBody))
				chunked := s.request("/", login(maxBody))
				chunked.ContentLength = -1
				for _, c := range []struct {
					request       *http.Request
					body, refusal string
				}{
					{s.request("/", large, "Expect", "100-continue"), large, "413"},
					{chunked, login(maxBody), "413"},
					{s.request("/", bomb, "Content-Encoding", "gzip"), bomb, "413"},
					{s.request("/", "?", "Content-Encoding", "br"), "?", "415"},
					{s.request("/", "?", "Content-Type", "application/json; charset=utf-16"), "?", "415"},
				} {
					want := c.refusal
					if mode == "Shadow" {
						want = "200 " + digest(c.body, "")
					}
					if got := s.send(c.request, false); !strings.HasPrefix(got, want) {
						s.Errorf("%v: got %s, want %s", c.request.Header, got, want)
					}
				}
			})
		}
	})
}

func TestNoSpellingOfABodyEscapes(t *testing.T) {
	throughEach(t, func(s *site) {
		s.start("whenNoIdentity: Skip, "+limits(strings.Replace(users, "100/d", "1/d", 1)), digestApp)
		const malformed = `{"x":NaN,"user":"ann"}`
		for i, c := range []struct {
			request *http.Request
			want    string
		}{
			{s.request("/", malformed), "200 " + digest(malformed, "")},
			{s.request("/", malformed), "429"},
			{s.request("/", "user=bob"), "200"},
			{s.request("/", `{"user":"eve","USER":"bob"}`, "Content-Type", "text/plain"), "429"},
			{s.request("/", `{"x":"&user=bob&"}`, "Content-Type", "application/json", "Connection", "content-type"), "429"},
		} {
			if got := s.send(c.request, false); !strings.HasPrefix(got, c.want) {
				s.Errorf("request %d: got %s, want %s", i, got, c.want)
			}
		}
		posing := s.open(s.request("/", `{"user":"bob"}`, "Content-Type", "application/grpc"), true)
		defer posing.Body.Close()
		if got := posing.Header.Get("Grpc-Status"); got != "3" {
			s.Errorf("a body that poses as gRPC got the status %q", got)
		}
	})
}

func TestHalfABodyNeverReachesTheApp(t *testing.T) {
	throughEach(t, func(s *site) {
		s.start(limits(users), func(http.ResponseWriter, *http.Request) { s.Error("the app ran") })
		conn, reader := s.dial("POST / HTTP/1.1\r\nHost: app\r\nContent-Length: 99\r\n\r\nuser=ann")
		testenv.Must(s, conn.(*net.TCPConn).CloseWrite())
		// Envoy closes the connection without an answer.
		if line, _ := reader.ReadString('\n'); !strings.Contains(line, " 400 ") && (s.front != envoyFront || line != "") {
			s.Errorf("got %q", line)
		}
	})
}

func TestABodyThatNoPolicyNeedsIsNotWaitedFor(t *testing.T) {
	throughEach(t, func(s *site) {
		arrived := make(chan struct{})
		s.start(limits(slots, failures, cost), func(w http.ResponseWriter, r *http.Request) {
			close(arrived)
			digestApp(w, r)
		})
		conn, reader := s.dial("POST / HTTP/1.1\r\nHost: app\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n")
		<-arrived
		_, _ = io.WriteString(conn, "0\r\n\r\n")
		if line, _ := reader.ReadString('\n'); !strings.Contains(line, " 200 ") {
			s.Errorf("got %q", line)
		}
	})
}
