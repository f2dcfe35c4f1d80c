// Package extproc is the front end for Envoy's external processing protocol, v3, over gRPC.
//
// Envoy opens a stream for each request, and sends its headers. Each answer says what Envoy is to
// send next: the body if a policy reads it, and as much of the response as the receipt
// needs. Package exchange does the rest, as it does for the proxy. Once nothing more is needed, the stream
// is closed, and Envoy carries on alone. An enforcer that is stopping leaves a long response in the same way.
//
// Every refusal is an immediate response. An error would leave the decision to Envoy's failure mode.
package extproc

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/exchange"
	"github.com/weir-dev/weir/internal/frontend/wire"
)

// streamBytes is the memory of a stream that waits for Envoy: its goroutine, its meter and its timers.
const streamBytes = 18 << 10

// Processor is the service.
type Processor struct {
	enforcer *enforcer.Enforcer
	timeout  time.Duration
	maxBody  int64
	buffers  *exchange.Buffers
	method   wire.Method[head]

	leaving context.Context
	// Leave ends every stream, now or to come, that waits for Envoy, in a way that lets its response go on.
	Leave context.CancelFunc
}

// Register adds the service to the server that frontend.NewGRPCServer builds.
// Envoy does not tell its own timeout, so each message is answered within the one given here.
func Register(server grpc.ServiceRegistrar, e *enforcer.Enforcer, timeout time.Duration, maxBody int64) *Processor {
	p := &Processor{enforcer: e, timeout: timeout, maxBody: maxBody, buffers: exchange.NewBuffers(maxBody)}
	p.method.Decode = decodeHead
	p.leaving, p.Leave = context.WithCancel(context.Background()) //nolint:gosec // The server calls Leave.
	service := extprocv3.ExternalProcessor_ServiceDesc
	service.Streams = []grpc.StreamDesc{{StreamName: service.Streams[0].StreamName, Handler: p.process, ServerStreams: true, ClientStreams: true}}
	server.RegisterService(&service, nil)
	return p
}

// session is the stream of one request.
type session struct {
	*Processor
	stream wire.Stream[head]

	// mu is held while a message is read and answered, so that the stream is left only between two of them.
	mu sync.Mutex
	// awaits is the next message that matters, or nothing once the stream can end.
	awaits kind
	// stays means that streamBytes are reserved.
	stays bool
	// figures is a HeaderMutation for the response, or nil.
	figures []byte
	upload  *exchange.Upload
	// exchange is nil if the request has no receipt.
	exchange *exchange.Exchange
	response response
}

func (p *Processor) process(_ any, server grpc.ServerStream) error {
	s := &session{Processor: p}
	defer s.close()
	refusal, err := s.stream.Open(server, &p.method)
	switch {
	case err != nil:
		return err
	case refusal != nil:
		return s.refuse(refusal)
	case s.stream.First().kind == responseHeaders:
		// An earlier filter has answered the request.
		return nil
	case s.stream.First().kind != requestHeaders:
		return status.Error(codes.FailedPrecondition, "the first message must have the request's headers: set request_header_mode to SEND")
	}
	if err := s.onRequestHeaders(); err != nil || s.awaits == nothing {
		return err
	}

	defer context.AfterFunc(p.leaving, s.leave)()
	for {
		// Envoy cancels the stream when the request ends, however it does.
		if err := s.stream.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if more, err := s.step(); !more || err != nil {
			return err
		}
	}
}

// step reads and answers a message, and reports whether another is awaited.
func (s *session) step() (more bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.awaits == nothing {
		return false, nil
	}
	defer s.stream.Consumed()
	var m message
	if err := s.read(&m); err != nil {
		return false, err
	}
	switch {
	case m.kind == requestBody && s.awaits == requestBody:
		err = s.onRequestBody(&m)
	case m.kind == responseHeaders && s.awaits == requestBody:
		// Envoy has given up on the body, and answers the client itself.
		s.awaits = nothing
	case m.kind == responseHeaders && s.awaits == responseHeaders:
		err = s.onResponseHeaders(&m)
	case m.kind == responseBody && s.awaits == responseBody:
		err = s.onResponseBody(&m)
	case m.kind == responseTrailers && s.awaits == responseBody:
		err = s.onResponseTrailers(&m)
	case (m.kind == requestBody || m.kind == requestTrailers) && s.awaits != requestBody:
		// The filter's own configuration asks for these.
		err = s.stream.Send(appendAnswer(nil, m.kind, nil))
	default:
		err = status.Errorf(codes.FailedPrecondition, "the message has %s, but %s must come next", m.kind, s.awaits)
	}
	return s.awaits != nothing, err
}

// close also settles a request whose client has left, or whose response has ended unseen.
func (s *session) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaits = nothing
	if s.exchange != nil {
		s.exchange.End(s.stream.Call(), false)
		s.response.release()
	}
	if s.upload != nil {
		_ = s.upload.Close()
	}
	if s.stays {
		s.stream.Call().Release(streamBytes)
	}
	s.stream.Close()
}

// stay reports whether the stream may wait for another message. A client can make it wait for long,
// so its memory is reserved as a body's is, which leaves room for the requests that need just one answer.
func (s *session) stay() bool {
	s.stays = s.stays || s.stream.Call().Reserve(streamBytes)
	return s.stays
}

// leave lets Envoy carry the request on without the enforcer, which is stopping.
func (s *session) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.awaits == nothing:
		return
	case s.awaits == requestBody:
		s.leaveUndecided()
	case s.exchange != nil:
		s.exchange.Abandon(s.stream.Call())
		switch {
		case s.response.decompresses:
			// The rest would reach the client compressed, under headers that say otherwise.
			_ = s.cut()
		case len(s.response.output) > 0:
			// The meter held half an event back, which only the answer to another chunk can return.
			s.response.handsOver = true
			time.AfterFunc(s.timeout, s.giveUp)
			return
		}
	}
	s.awaits = nothing
	s.stream.Finish()
}

// giveUp breaks off a response of which a part was never returned, so that its client can tell.
func (s *session) giveUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.awaits != nothing {
		_ = s.cut()
		s.stream.Finish()
	}
}

// refuse answers the client in the app's place.
func (s *session) refuse(d *enforcer.Decision) error {
	s.awaits = nothing
	return s.stream.Send(appendRefusal(make([]byte, 0, 512), d))
}

// cut breaks off a response that has begun, as any refusal then does.
func (s *session) cut() error {
	return s.refuse(&enforcer.Decision{Reason: enforcer.Unavailable, Message: "The rate limiter could not pass the response on."})
}
