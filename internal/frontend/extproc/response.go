package extproc

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"

	"github.com/weir-dev/weir/internal/frontend/budget"
)

const (
	// maxFollowedBytes is the length past which a response that only holds a slot does not pass through the enforcer.
	// Its slot is then freed just after its end, and not just before.
	maxFollowedBytes = 1 << 20
	// coveredOutput is the length of a changed chunk whose memory is part of its stream's.
	coveredOutput = 2 << 10
)

// response follows the body of a response that has a receipt.
type response struct {
	session *session
	// left is the rest of its Content-Length, or negative if it has none.
	left int64
	// decompresses means that the client gets the body without the Content-Encoding that the app gave it.
	decompresses bool
	// handsOver means that the receipt is settled, and that the stream only waits to return its output.
	handsOver bool
	// broken means that the client cannot be given the rest.
	broken bool
	// output replaces the current chunk. reserved is its memory, and sending that of the one before.
	output            []byte
	reserved, sending int64
}

// Write takes a piece of the app's body. It never fails, since the message must be read to its end.
func (r *response) Write(piece []byte) (int, error) {
	var client io.Writer = r.session.exchange
	if r.handsOver {
		client = output{r}
	}
	if _, err := client.Write(piece); err != nil {
		r.broken = true
	}
	return len(piece), nil
}

// output collects what the client is to get in place of a chunk, which after decompression may be far more.
type output struct{ *response }

var errNoMemory = errors.New("no memory for the response")

func (o output) Write(p []byte) (int, error) {
	if !o.session.exchange.Rewrites() {
		return len(p), nil
	}
	if length := int64(len(o.output) + len(p)); length > coveredOutput {
		more := budget.Copies*length - o.reserved
		if length > o.session.maxBody || !o.session.stream.Call().Reserve(more) {
			return 0, errNoMemory
		}
		o.reserved += more
	}
	o.output = append(o.output, p...)
	return len(p), nil
}

func (r *response) release() {
	r.session.stream.Call().Release(r.reserved + r.sending)
	r.output, r.reserved, r.sending = nil, 0, 0
}

func (s *session) onResponseHeaders(m *message) error {
	x := s.exchange
	s.awaits = nothing
	if x == nil {
		return s.stream.Send(appendAnswer(make([]byte, 0, len(s.figures)+8), responseHeaders, s.figures))
	}
	s.judgeOrigin(m)
	length, encoding := parseLength(m.header.Get("Content-Length")), m.header.Get("Content-Encoding")
	x.Respond(m.status, m.header, output{&s.response})
	s.response.left = length
	headers := s.figures
	if x.Rewrites() {
		headers = appendRemoval(appendRemoval(headers, "Content-Encoding"), "Content-Length")
		s.response.decompresses = encoding != "" && !strings.EqualFold(encoding, "identity")
	}

	b := appendAnswer(nil, responseHeaders, headers)
	if m.ends || !x.CountsTokens() && !x.HoldsSlots() && !x.LacksCost() {
		x.End(s.stream.Call(), true)
		return s.stream.Send(b)
	}
	// While Envoy owes the trailers, it keeps the stream open until the request ends, even if it sends no body.
	mode := filterv3.ProcessingMode_NONE
	if m.status != http.StatusSwitchingProtocols && (x.CountsTokens() || x.HoldsSlots() && length <= maxFollowedBytes) {
		mode = filterv3.ProcessingMode_STREAMED
	}
	s.awaits = responseBody
	return s.stream.Send(appendMode(b, filterv3.ProcessingMode_NONE, mode, filterv3.ProcessingMode_SEND))
}

var (
	// notConnected lists the words by which Envoy's details show that a request never reached the app.
	notConnected = []string{"no_healthy_upstream", "connection_failure", "connection_timeout", "{overflow}"}
	// envoyStatuses are those with which Envoy gives up on an app or a client.
	envoyStatuses = []int{http.StatusRequestTimeout, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
)

// judgeOrigin doubts a response that Envoy has made itself. An app that could not
// be reached has done nothing, but one that broke off or was slow may have done anything.
func (s *session) judgeOrigin(m *message) {
	switch {
	case m.details == "via_upstream" || m.details == "direct_response":
	case slices.ContainsFunc(notConnected, func(word string) bool { return strings.Contains(m.details, word) }):
		s.exchange.SetCost(0)
	case m.details != "" || slices.Contains(envoyStatuses, m.status):
		s.exchange.Doubt()
	}
}

// onResponseBody settles before it answers the last chunk, so that the client's next request finds the slot free.
func (s *session) onResponseBody(m *message) error {
	r := &s.response
	// A client that has all of a Content-Length does not wait for Envoy's empty last chunk.
	if r.left -= m.size; m.ends || r.left == 0 || r.handsOver {
		s.exchange.End(s.stream.Call(), true)
		s.awaits = nothing
	}
	switch {
	case r.broken:
		return s.cut()
	case !s.exchange.Rewrites():
		return s.stream.Send(appendAnswer(nil, responseBody, nil))
	}
	// gRPC takes this message only once nearly all of the one before has left.
	err := s.stream.Send(append(appendReplacement(make([]byte, 0, 32+len(r.output)), responseBody, nil, len(r.output)), r.output...))
	s.stream.Call().Release(r.sending)
	r.output, r.reserved, r.sending = nil, 0, r.reserved
	return err
}

func (s *session) onResponseTrailers(m *message) error {
	s.exchange.NoteHeaders(m.header)
	s.exchange.End(s.stream.Call(), true)
	s.awaits = nothing
	return s.stream.Send(appendAnswer(nil, responseTrailers, nil))
}
