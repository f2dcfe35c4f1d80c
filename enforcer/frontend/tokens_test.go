package frontend_test

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir-dev/weir/internal/llm"
	"github.com/weir-dev/weir/internal/testenv"
)

const (
	chat       = "/v1/chat/completions"
	call       = `{"messages":[{"role":"user","content":"Say one thing."}],"max_tokens":1000}`
	streamCall = `{"messages":[{"role":"user","content":"Say one thing."}],"max_tokens":1000,"stream":true}`

	reported   = `"usage":{"prompt_tokens":11,"completion_tokens":7}`
	delta      = `data: {"choices":[{"delta":{"content":"A weir is a low dam."}}]}` + "\n\n"
	usageEvent = `data: {"choices":[],` + reported + "}\n\n"
	done       = "data: [DONE]\n\n"
)

var prompt = llm.ReadRequest(chat, []byte(call)).Input

// model streams as OpenAI does, a few bytes at a time, and reports usage only if it is asked to.
func model(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Header.Get("Content-Encoding") != "" || r.Header.Get("Accept-Encoding") != "identity" {
		w.WriteHeader(http.StatusTeapot)
	}
	events := delta + done
	if strings.Contains(string(body), `"include_usage":true`) {
		events = delta + usageEvent + done
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-RateLimit-Limit", "1")
	for piece := range slices.Chunk([]byte(events), 7) {
		_, _ = w.Write(piece)
		flush(w)
	}
}

func TestAStreamIsChargedItsUsage(t *testing.T) {
	throughEach(t, func(s *site) {
		s.start(limits(slots, tokens), model)
		asking := strings.Replace(streamCall, "{", `{"stream_options":{"include_usage":true},`, 1)
		var calls int64
		for _, http2 := range []bool{false, true} {
			chunked := s.request(chat, streamCall)
			chunked.ContentLength = -1
			for r, want := range map[*http.Request]string{
				s.request(chat, streamCall, "Accept-Encoding", "br", "Expect", "100-continue"): delta + done,
				s.request(chat, zip(streamCall), "Content-Encoding", "gzip"):                   delta + done,
				s.request(chat, asking): delta + usageEvent + done,
				chunked:                 delta + done,
			} {
				if got := s.send(r, http2); got != "200 "+want {
					s.Errorf("%v, HTTP/2 %v: got %q", r.Header, http2, got)
				}
				calls++
				s.expect(usage{"slots": 0, "tokens": 18 * calls})
			}
		}
		response := s.open(s.request(chat, streamCall), false)
		defer response.Body.Close()
		if got := response.Header.Values("X-RateLimit-Limit"); !slices.Equal(got, []string{"5"}) || response.Close != (s.front == proxyFront) {
			s.Errorf("got the limits %q, and Connection: close is %v", got, response.Close)
		}
	})
}

func TestAShadowPolicyChangesNoCall(t *testing.T) {
	throughEach(t, func(s *site) {
		s.start("mode: Shadow, "+limits(slots, tokens), func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); string(body) != zip(streamCall) || r.Header.Get("Accept-Encoding") != "br" {
				w.WriteHeader(http.StatusTeapot)
			}
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, delta+usageEvent+done)
		})
		if got := s.send(s.request(chat, zip(streamCall), "Content-Encoding", "gzip", "Accept-Encoding", "br"), false); got != "200 "+delta+usageEvent+done {
			s.Errorf("got %q", got)
		}
		s.expect(usage{"slots": 0, "tokens": 18})
	})
}

func TestWhatAResponseIsCharged(t *testing.T) {
	whole := `{"choices":[{"message":{"content":"Yes."}}],` + reported + `}`
	throughEach(t, func(s *site) {
		for name, c := range map[string]struct {
			status         int
			encoding, body string
			want           int64
		}{
			"usage":               {200, "", whole, 18},
			"compressed usage":    {200, "gzip", zip(whole), 18},
			"an error":            {500, "", `{"error":{}}`, 0},
			"no usage":            {200, "", `{"choices":[]}`, prompt + 1000},
			"nonsense":            {200, "", `{"usage":{"prompt_tokens":-5,"completion_tokens":1}}`, prompt + 1000},
			"nonsense, and more":  {200, "", `{"usage":{"prompt_tokens":2000,"completion_tokens":"x"}}`, 2000},
			"text without output": {200, "", strings.Replace(whole, `tokens":7`, `tokens":null`, 1), prompt + 1000},
			"text with zeros":     {200, "", strings.NewReplacer("11", "0", "7", "0").Replace(whole), prompt + 1000},
			"broken JSON":         {200, "", whole[:30], prompt + 1000},
			"broken compression":  {200, "gzip", whole, prompt + 1000},
			"an unknown encoding": {200, "lzma", whole, prompt + 1000},
		} {
			s.run(name, func(s *site) {
				s.start(limits(slots, tokens), func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Type", "application/json")
					w.Header().Set("Content-Encoding", c.encoding)
					w.WriteHeader(c.status)
					_, _ = io.Copy(w, io.LimitReader(strings.NewReader(c.body), maxBody))
				})
				if got := s.send(s.request(chat, call), false); got != strconv.Itoa(c.status)+" "+c.body {
					s.Errorf("got %q", got)
				}
				s.expect(usage{"slots": 0, "tokens": c.want})
			})
		}
	})
}

func TestAStreamThatBreaksIsChargedWhatWasSent(t *testing.T) {
	throughEach(t, func(s *site) {
		for _, breaker := range []string{"client", "app"} {
			for _, http2 := range []bool{false, true} {
				s.run(breaker, func(s *site) {
					crash := make(chan struct{})
					s.start(limits(slots, tokens), func(w http.ResponseWriter, r *http.Request) {
						_, _ = io.Copy(io.Discard, r.Body)
						w.Header().Set("Content-Type", "text/event-stream")
						_, _ = io.WriteString(w, strings.Repeat(delta, 40))
						flush(w)
						select {
						case <-r.Context().Done():
						case <-crash:
							panic(http.ErrAbortHandler)
						}
					})
					response := s.open(s.request(chat, streamCall), http2)
					_, err := io.ReadFull(response.Body, make([]byte, 40*len(delta)))
					testenv.Must(s, err)
					s.expect(usage{"slots": 1, "tokens": prompt + 1000})
					if breaker == "app" {
						close(crash)
						if _, err := io.ReadAll(response.Body); err == nil {
							s.Error("the client cannot tell that the stream broke")
						}
					}
					_ = response.Body.Close()
					s.awaitSettlement()
					// Each delta has 20 characters.
					if got := s.used("tokens") - prompt; got < 40*4 || got > 40*10 {
						s.Errorf("HTTP/2 %v: %d tokens of output are charged", http2, got)
					}
				})
			}
		}
	})
}
