// Package llm points OpenAI's and Anthropic's own client libraries, for Python and Node, at the sample LLM gateway.
package llm

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/weir-dev/weir/internal/testenv"
)

const (
	model = "m"
	// promptTokens is Weir's estimate of the prompt, to which it adds up to framingTokens.
	promptTokens  = 500
	framingTokens = 10
	maxTokens     = 4000
	dailyBudget   = 1_000_000
)

var textAPIs = []string{"chat", "responses", "messages"}

// newCall returns a call by a team of the test's own. headers are pairs of a name and a value.
func newCall(t *testing.T, api string, stream bool, headers ...string) call {
	c := call{
		API: api, Stream: stream, Model: model, Prompt: strings.Repeat("why ", promptTokens), MaxTokens: maxTokens,
		Headers: map[string]string{"X-Team": t.Name()},
	}
	for i := 0; i < len(headers); i += 2 {
		c.Headers[headers[i]] = headers[i+1]
	}
	return c
}

// session is one language's libraries before the gateway.
type session struct {
	*gateway
	*client
}

func TestClientLibraries(t *testing.T) { throughEach(t, clientLibraries) }

func clientLibraries(t *testing.T, g *gateway) {
	for _, language := range []struct{ name, interpreter, script string }{
		{"Python", testenv.Python(t), "client.py"},
		{"Node", testenv.Program(t, "node"), "client.mjs"},
	} {
		t.Run(language.name, func(t *testing.T) {
			t.Parallel()
			s := session{g, startClient(t, language.interpreter, language.script, g.url)}
			t.Run("exact", s.chargedExactly)
			for _, api := range textAPIs {
				t.Run("abort/"+api, func(t *testing.T) { s.abortIsCharged(t, api) })
				t.Run("error/"+api, func(t *testing.T) { s.errorIsFree(t, api) })
				t.Run("spent/"+api, func(t *testing.T) { s.spentBudgetFailsAtOnce(t, api) })
			}
		})
	}
}

func (s session) chargedExactly(t *testing.T) {
	for _, form := range []struct {
		name, api            string
		stream, includeUsage bool
	}{
		{"chat", "chat", false, false},
		{"chat stream", "chat", true, false},
		{"chat stream with usage", "chat", true, true},
		{"responses", "responses", false, false},
		{"responses stream", "responses", true, false},
		{"embeddings", "embeddings", false, false},
		{"messages", "messages", false, false},
		{"messages stream", "messages", true, false},
	} {
		want := result{Text: strings.Join(pieces, ""), Tokens: inputTokens + outputTokens, Status: http.StatusOK}
		if form.api == "embeddings" {
			want.Text, want.Tokens = "1536 dimensions", inputTokens
		}
		charge := want.Tokens
		if form.api == "chat" && form.stream && !form.includeUsage {
			want.Tokens = 0
		}
		for _, encoding := range []string{"identity", "gzip", "deflate", "br", "zstd"} {
			for _, cut := range []string{"1", "61", "0"} {
				t.Run(form.name+"/"+encoding+"/"+cut, func(t *testing.T) {
					c := newCall(t, form.api, form.stream, headerEncoding, encoding, headerCut, cut)
					c.IncludeUsage = form.includeUsage
					if got := s.make(t, c); got != want {
						t.Errorf("got %+v, want %+v", got, want)
					}
					if got := s.charged(t, t.Name()); got != charge {
						t.Errorf("charged %d, want %d", got, charge)
					}
				})
			}
		}
	}
}

// The provider sends nothing after the first piece, so this also shows that the piece is not held back.
func (s session) abortIsCharged(t *testing.T, api string) {
	c := newCall(t, api, true, headerFault, stall)
	c.Abort = true
	if got := s.make(t, c); got.Text != pieces[0] {
		t.Errorf("got %+v", got)
	}
	least, most := int64(promptTokens+100), int64(promptTokens+100+framingTokens)
	if api == "messages" {
		// Anthropic's first event has the prompt's tokens, and one of output.
		least, most = inputTokens+1+100, inputTokens+1+100
	}
	if got := s.charged(t, t.Name()); got < least || got > most {
		t.Errorf("charged %d, want %d to %d", got, least, most)
	}
}

func (s session) errorIsFree(t *testing.T, api string) {
	if got := s.make(t, newCall(t, api, true, headerFault, refuse)); got.Status != 400 || !strings.Contains(got.Error, "The provider refuses.") {
		t.Errorf("got %+v", got)
	}
	if got := s.charged(t, t.Name()); got != 0 {
		t.Errorf("charged %d", got)
	}
}

// A library that slept until Retry-After would outlast the client's patience.
func (s session) spentBudgetFailsAtOnce(t *testing.T, api string) {
	s.make(t, newCall(t, api, false, headerOutput, strconv.Itoa(dailyBudget-inputTokens)))
	if got := s.charged(t, t.Name()); got != dailyBudget {
		t.Fatalf("charged %d", got)
	}
	for _, stream := range []bool{false, true} {
		got := s.make(t, newCall(t, api, stream))
		if got.Status != http.StatusTooManyRequests || !strings.Contains(got.Error, "Limit model of policy llm-tokens is exceeded.") {
			t.Errorf("got %+v", got)
		}
	}
	another := newCall(t, api, false)
	another.Model = "another"
	if got := s.make(t, another); got.Status != http.StatusOK {
		t.Errorf("another model: got %+v", got)
	}
}

func TestCallsInFlight(t *testing.T) { throughEach(t, callsInFlight) }

func callsInFlight(t *testing.T, g *gateway) {
	// open starts a stream that stalls, and returns its status and a function that leaves it.
	open := func(team string, maxTokens int) (int, func() error) {
		body := fmt.Sprintf(`{"model":%q,"stream":true,"max_tokens":%d}`, model, maxTokens)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, g.url+"/v1/chat/completions", strings.NewReader(body))
		testenv.Must(t, err)
		request.Header = http.Header{"Content-Type": {"application/json"}, "X-Team": {team}, headerFault: {stall}}
		response, err := http.DefaultClient.Do(request)
		testenv.Must(t, err)
		t.Cleanup(func() { _ = response.Body.Close() })
		return response.StatusCode, response.Body.Close
	}
	for _, c := range []struct {
		team           string
		maxTokens, fit int
	}{
		{"short of slots", maxTokens, 5},
		{"short of tokens", dailyBudget * 2 / 5, 2},
	} {
		var leave func() error
		for i := range c.fit {
			var status int
			if status, leave = open(c.team, c.maxTokens); status != http.StatusOK {
				t.Fatalf("%s: call %d got %d", c.team, i+1, status)
			}
		}
		if status, _ := open(c.team, c.maxTokens); status != http.StatusTooManyRequests {
			t.Errorf("%s: one call too many got %d", c.team, status)
		}
		testenv.Must(t, leave())
		g.awaitInFlight(t, c.team, int64(c.fit-1))
		if status, _ := open(c.team, c.maxTokens); status != http.StatusOK {
			t.Errorf("%s: after one call has left, the next got %d", c.team, status)
		}
	}
}
