// Package exchange follows a request that a front end carries to the app and back.
//
// Before the decision, Buffers reads the request's body if a policy needs it, within
// one bound on memory. After it, an Exchange keeps the receipt alive, watches the
// response go by, and settles once with what it saw. What it did not see it leaves
// out of the outcome, so that those charges stand. The package knows no protocol:
// the front end tells it of each step.
package exchange

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/body"
	"github.com/weir-dev/weir/internal/llm"
)

// Exchange is an allowed request that has a receipt. Its steps are Prepare, Respond, Write and End, in that
// order and from one goroutine at a time. Any but End may be left out. The other methods may be called at any time.
type Exchange struct {
	enforcer     *enforcer.Enforcer
	receipt      string
	costHeaders  []string
	holdsSlots   bool
	countsTokens bool
	// mayAsk is false if only Shadow policies count tokens, since those must change nothing.
	mayAsk       bool
	stopRenewing func()

	call           llm.Request
	asked, streams bool
	// client is where Write sends a chunk. It is meter, if there is one.
	client io.Writer
	meter  *llm.Meter

	mu      sync.Mutex
	outcome enforcer.Outcome
	// status is 0 until the response begins. It is in outcome only if it can be believed.
	status          int
	doubtful, ended bool
}

// Begin starts to renew a decision's receipt, and goes on until End.
func Begin(e *enforcer.Enforcer, d *enforcer.Decision) *Exchange {
	return &Exchange{
		enforcer: e, receipt: d.Receipt, costHeaders: d.CostHeaders, holdsSlots: d.HoldsSlots,
		countsTokens: d.CountsTokens, mayAsk: d.EnforcesTokens, stopRenewing: e.KeepAlive(d),
	}
}

// HoldsSlots reports whether End frees a slot, and so must wait for the end of the response.
func (x *Exchange) HoldsSlots() bool { return x.holdsSlots }

// CountsTokens reports whether the response's body is metered.
func (x *Exchange) CountsTokens() bool { return x.countsTokens }

// MayAsk reports whether the call may be changed for the sake of metering. If so, the app should be sent llm.AcceptEncoding.
func (x *Exchange) MayAsk() bool { return x.mayAsk }

// Prepare reads a call to an LLM. If the app must be asked to report usage, it returns the
// body to send in place of b, which has no Content-Encoding. Otherwise it returns nil.
func (x *Exchange) Prepare(target string, b *body.Body) []byte {
	if !x.countsTokens || b.Err() != nil {
		return nil
	}
	stream, _ := b.Field("stream")
	x.call, x.streams = llm.ReadRequest(target, b.Bytes()), slices.Contains(stream, "true") || strings.Contains(target, "alt=sse")
	if !x.mayAsk {
		return nil
	}
	changed, asked := llm.AskForUsage(target, b.Bytes())
	if x.asked = asked; !asked {
		return nil
	}
	return changed
}

// Streams reports whether the call that Prepare read asks for a stream.
func (x *Exchange) Streams() bool { return x.streams }

// Doubt says that the response, if it has yet to begin, is not the app's verdict. That is so once the client has
// left: an app then answers with whatever comes to hand, and hanging up must not get a client its charge back.
func (x *Exchange) Doubt() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.doubtful = x.doubtful || x.status == 0
}

// Respond takes the response's final status and its headers, and the writer to which Write passes the body.
// If Write will change the body, Respond removes the headers that describe it. A second call does nothing.
func (x *Exchange) Respond(status int, header http.Header, client io.Writer) {
	if !x.NoteStatus(status) {
		return
	}
	x.NoteHeaders(header)
	x.client = client
	if !x.countsTokens || status == http.StatusSwitchingProtocols {
		return
	}
	response := llm.Response{Status: status, ContentType: header.Get("Content-Type"), ContentEncodings: header.Values("Content-Encoding")}
	x.meter = llm.NewMeter(client, x.call, x.asked, response)
	x.client = x.meter
	if x.meter.Rewrites() {
		header.Del("Content-Length")
		header.Del("Content-Encoding")
	}
}

// Rewrites reports whether Write changes the body of the response that Respond took.
func (x *Exchange) Rewrites() bool { return x.meter != nil && x.meter.Rewrites() }

// NoteStatus is Respond for a response whose body is not seen. It reports whether this status was the first.
func (x *Exchange) NoteStatus(status int) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.status != 0 {
		return false
	}
	x.status = status
	return true
}

// NoteHeaders looks for costs in more of the response's headers, such as its trailers.
func (x *Exchange) NoteHeaders(header http.Header) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, wanted := range x.costHeaders {
		for name, values := range header {
			if !strings.EqualFold(strings.TrimPrefix(name, http.TrailerPrefix), wanted) {
				continue
			}
			for _, value := range values {
				x.outcome.Headers = append(x.outcome.Headers, enforcer.Field{Name: wanted, Value: value})
			}
		}
	}
}

// LacksCost reports whether a header that gives a cost has yet to be seen.
func (x *Exchange) LacksCost() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.ContainsFunc(x.costHeaders, func(wanted string) bool {
		return !slices.ContainsFunc(x.outcome.Headers, func(f enforcer.Field) bool { return f.Name == wanted })
	})
}

// SetCost gives the request's cost, for the limits that the response does not answer. Nonsense is ignored.
func (x *Exchange) SetCost(cost int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if outcome := (enforcer.Outcome{Cost: &cost}); outcome.Problem() == "" {
		x.outcome.Cost = &cost
	}
}

// Write meters a chunk of the response's body, and passes it to the client.
func (x *Exchange) Write(chunk []byte) (int, error) { return x.client.Write(chunk) }

// End settles the receipt, the first time that it is called. complete is false if the client left or the app
// broke off. It may write the last of the body, so the response must still be open.
func (x *Exchange) End(ctx context.Context, complete bool) { x.end(ctx, complete, false) }

// Abandon is End for a response that goes on unseen. It gives back none of the tokens that were reserved.
func (x *Exchange) Abandon(ctx context.Context) { x.end(ctx, false, true) }

func (x *Exchange) end(ctx context.Context, complete, goesOn bool) {
	x.mu.Lock()
	outcome, status, doubtful, ended := x.outcome, x.status, x.doubtful, x.ended
	x.ended = true
	x.mu.Unlock()
	if ended {
		return
	}
	if !doubtful && status < 600 {
		outcome.Status = status
	}
	if x.meter != nil {
		usage := x.meter.Close(complete)
		// Usage that the app reports is believed even in a doubtful response. An error's zero is not.
		atLeast := goesOn || usage.Basis == llm.AtLeast || doubtful && (usage.Basis != llm.Exact || status >= http.StatusMultipleChoices)
		if !atLeast || outcome.Cost == nil {
			outcome.Tokens = &enforcer.Tokens{Input: usage.Input, Output: usage.Output, AtLeast: atLeast}
		}
	}
	x.stopRenewing()
	// The enforcer counts a settlement that fails, and the charges then stand.
	x.enforcer.Settle(ctx, x.receipt, outcome)
}

// chain lists the exchanges of one request, of which each middleware round a handler may begin one.
type chain []*Exchange

type chainKey struct{}

// NewContext returns a context in which All also finds x.
func NewContext(ctx context.Context, x *Exchange) context.Context {
	return context.WithValue(ctx, chainKey{}, append(chain{x}, All(ctx)...))
}

// All returns the exchanges of the request that has this context, the innermost first.
func All(ctx context.Context) []*Exchange {
	found, _ := ctx.Value(chainKey{}).(chain)
	return found
}
