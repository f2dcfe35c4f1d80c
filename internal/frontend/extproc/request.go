package extproc

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	"google.golang.org/grpc/metadata"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/body"
	"github.com/weir-dev/weir/internal/exchange"
	"github.com/weir-dev/weir/internal/frontend/budget"
	"github.com/weir-dev/weir/internal/frontend/translate"
	"github.com/weir-dev/weir/internal/llm"
)

// setting is a value of the stream's initial metadata, which comes from Envoy's configuration and never from its client.
func (s *session) setting(name string) string {
	if values := metadata.ValueFromIncomingContext(s.stream.Call(), name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// startClock begins the time within which the current message must be answered.
func (s *session) startClock() { s.stream.Call().SetDeadline(time.Now().Add(s.timeout)) }

func (s *session) onRequestHeaders() error {
	r := s.stream.Request()
	if err := translate.CheckReceiptSpelling(r.Headers); err != nil {
		return s.refuse(new(translate.BadRequest(err)))
	}
	var err error
	if r.Gateway, err = enforcer.ParseGateway(s.setting("weir-gateway")); err != nil {
		return s.refuse(new(translate.BadRequest(err)))
	}
	r.Namespace, r.Route = s.setting("weir-namespace"), s.setting("weir-route")
	s.stream.First().figuresInMetadata = s.setting("weir-figures") == "metadata"
	s.startClock()
	d := s.enforcer.Decide(s.stream.Call(), r)
	if d.Reason == enforcer.NeedsBody {
		err := s.whyUnreadable()
		if err == nil {
			// Envoy keeps the headers from the app meanwhile, which it would not do for a streamed body.
			// Past its buffer's size it sends what it has, so that a Shadow policy still refuses nothing.
			s.awaits = requestBody
			return s.stream.Send(appendMode(appendAnswer(nil, requestHeaders, nil), filterv3.ProcessingMode_BUFFERED_PARTIAL, filterv3.ProcessingMode_NONE, filterv3.ProcessingMode_SKIP))
		}
		r.Body = body.Failed(err)
		d = s.enforcer.Decide(s.stream.Call(), r)
	}
	return s.answerRequest(requestHeaders, &d)
}

var errTunnelBody = fmt.Errorf("%w: the body of an upgrade is not read", body.ErrEncoding)

// whyUnreadable returns an error if there is no use in asking for the body.
func (s *session) whyUnreadable() error {
	isGRPC := func(h enforcer.Field) bool { return h.Name == "content-type" && translate.IsGRPC(h.Value) }
	switch {
	case slices.ContainsFunc(s.stream.Request().Headers, isGRPC):
		return exchange.ErrGRPCBody
	case s.stream.First().tunnels:
		return errTunnelBody
	case s.stream.First().length > s.maxBody:
		return body.TooLarge(s.maxBody)
	case !s.stay():
		return body.ErrNoMemory
	default:
		return nil
	}
}

// receiveBody reads the content of a message.
func (s *session) receiveBody(m *message) error {
	s.startClock()
	if m.size < s.stream.First().length {
		return nil
	}
	header := http.Header{}
	for _, h := range s.stream.Request().Headers {
		if h.Name == "content-type" || h.Name == "content-encoding" {
			header.Add(h.Name, h.Value)
		}
	}
	// A wait for memory must end before Envoy's does.
	ctx, cancel := context.WithTimeout(s.stream.Call(), s.timeout/2)
	defer cancel()
	m.body, s.upload = s.buffers.Read(ctx, s.content(m.size), m.size, header)
	if s.upload.Whole() {
		return nil
	}
	// Envoy keeps its own copy for the app.
	_, err := io.Copy(io.Discard, s.upload)
	return err
}

func (s *session) onRequestBody(m *message) error {
	r := s.stream.Request()
	switch length := s.stream.First().length; {
	case length < 0 && !m.ends:
		// Envoy sends the same message in both cases.
		r.Body = body.Failed(fmt.Errorf("%w: the gateway's buffer was full after %d bytes, or the request has trailers and needs a Content-Length", body.ErrTooLarge, m.size))
	case m.size < length:
		r.Body = body.Failed(fmt.Errorf("%w: the gateway's buffer was full after %d bytes", body.ErrTooLarge, m.size))
	case m.body == nil:
		s.startClock()
		r.BodyPending = false
	default:
		r.Body = m.body
	}
	return s.answerRequest(requestBody, new(s.enforcer.Decide(s.stream.Call(), r)))
}

// leaveUndecided ends the wait for a body. The request may go on only if no enforced policy needs that.
func (s *session) leaveUndecided() {
	r := s.stream.Request()
	r.Body = body.Failed(body.ErrIncomplete)
	s.startClock()
	d := s.enforcer.Decide(s.stream.Call(), r)
	switch {
	case !d.Allowed():
		_ = s.refuse(&enforcer.Decision{Reason: enforcer.Unavailable, Message: "The rate limiter stopped before the request's body had arrived."})
	case d.Receipt != "":
		s.enforcer.Settle(s.stream.Call(), d.Receipt, enforcer.Outcome{})
	}
}

// answerRequest gives the verdict, in answer to a message of this kind.
func (s *session) answerRequest(k kind, d *enforcer.Decision) error {
	if !d.Allowed() {
		return s.refuse(d)
	}
	var headers, changed []byte
	if translate.HasReceipt(s.stream.Request().Headers) {
		headers = appendRemoval(headers, enforcer.HeaderReceipt)
	}
	s.awaits = nothing
	switch {
	case d.Receipt == "":
	case s.stay():
		s.exchange, s.awaits = exchange.Begin(s.enforcer, d), responseHeaders
		s.response.session = s
		headers, changed = s.prepareForMetering(headers)
	case len(d.Limits) == 0:
		// Only Shadow policies, or those that failed open, go without the outcome.
		s.enforcer.Settle(s.stream.Call(), d.Receipt, enforcer.Outcome{})
	default:
		s.enforcer.Settle(s.stream.Call(), d.Receipt, enforcer.Outcome{Cost: new(int64)})
		return s.refuse(new(budget.Refusal()))
	}

	b := make([]byte, 0, 160)
	switch {
	case d.Tightest() == nil:
	case s.stream.First().figuresInMetadata:
		b = appendFiguresAsMetadata(b, d)
	case s.stay():
		s.figures, s.awaits = appendFigures(make([]byte, 0, 128), d), responseHeaders
	}
	if s.awaits != nothing {
		s.stream.DropFirst()
		if k == requestHeaders {
			b = appendMode(b, filterv3.ProcessingMode_NONE, filterv3.ProcessingMode_NONE, filterv3.ProcessingMode_SKIP)
		}
	}
	if changed != nil {
		upload := s.upload
		upload.Forward(changed)
		return s.stream.SendLarge(appendReplacement(b, k, headers, len(changed)), changed, func() { _ = upload.Close() })
	}
	if s.upload != nil {
		_ = s.upload.Close()
	}
	return s.stream.Send(appendAnswer(b, k, headers))
}

// prepareForMetering adds to a HeaderMutation, so that the app reports its usage in the clear.
// It also returns the body to send, if that is not the client's.
func (s *session) prepareForMetering(headers []byte) (_, changed []byte) {
	if s.exchange.MayAsk() {
		headers = appendHeader(headers, "Accept-Encoding", llm.AcceptEncoding)
	}
	if r := s.stream.Request(); r.Body != nil {
		changed = s.exchange.Prepare(r.Path, r.Body)
	}
	if changed != nil {
		// Envoy sets the new length only with allow_content_length_header. Otherwise it sends the body in chunks.
		headers = appendRemoval(appendRemoval(headers, "Content-Encoding"), "Content-Length")
		headers = appendHeader(headers, "Content-Length", strconv.Itoa(len(changed)))
	}
	return headers, changed
}
