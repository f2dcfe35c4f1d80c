// Package middleware puts an Enforcer in front of any net/http handler.
//
// It describes each HTTP request to the enforcer, sets the rate limit headers, and
// then either calls the handler or writes the refusal. A request that a limit
// delays waits in its own goroutine. Meanwhile the middleware reads a small body
// ahead, because only then does net/http notice that the client has left.
//
// If a policy needs the body, the middleware reads it first, and the handler gets
// the same bytes. If a limit depends on the outcome, the middleware watches the
// response, and settles when the handler ends, however it does.
package middleware

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/exchange"
	"github.com/weir-dev/weir/internal/frontend/translate"
)

// Options are all optional.
type Options struct {
	// Namespace names the namespace whose policies apply. If it is empty, the host chooses.
	Namespace string
	// Describe adds what only the app knows, such as a route's name, a
	// user's ID or a cost. It must not keep request or its slices.
	Describe func(r *http.Request, request *enforcer.Request)
	// Refuse writes the answer to a refused request, in place of the
	// Decision's own status and body. The Decision's headers are already set.
	Refuse func(w http.ResponseWriter, r *http.Request, d enforcer.Decision)
	// MaxBody is the size of the largest body that is read for a policy. The default is 32 MiB.
	MaxBody int64
}

// New returns middleware that lets through only the requests that e allows. It holds a delayed request,
// and drops it if its client leaves. It renews and settles the receipt of a request that has one.
func New(e *enforcer.Enforcer, options Options) func(http.Handler) http.Handler {
	if options.Refuse == nil {
		options.Refuse = Refuse
	}
	if options.MaxBody <= 0 {
		options.MaxBody = exchange.DefaultMaxBody
	}
	l := &limiter{Options: options, enforcer: e, buffers: exchange.NewBuffers(options.MaxBody)}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { l.serve(next, w, r) })
	}
}

// SetCost reports the real cost of the request that has this context, for the limits that reserved one. It may be
// called until the handler returns, and the last call counts. Usage or a cost header in the response comes first.
func SetCost(ctx context.Context, cost int64) {
	for _, x := range exchange.All(ctx) {
		x.SetCost(cost)
	}
}

type limiter struct {
	Options
	enforcer *enforcer.Enforcer
	buffers  *exchange.Buffers
}

// passage is what the middleware has begun for one request, and must end.
type passage struct {
	upload   *exchange.Upload
	exchange *exchange.Exchange
	writer   *responseWriter
	returned bool
}

func (p *passage) end() {
	if p.upload != nil {
		_ = p.upload.Close()
	}
	if p.exchange != nil {
		p.writer.settle(p.returned)
	}
}

func (l *limiter) serve(next http.Handler, w http.ResponseWriter, r *http.Request) {
	var p passage
	defer p.end()
	d, r := l.decide(&p, w, r)
	figures := figuresOf(&d)
	if figures != nil {
		dropOuterFigures(w)
		setFigures(w.Header(), figures)
	}
	switch {
	case !d.Allowed():
		if p.upload != nil && !p.upload.Whole() && r.ProtoMajor == 1 {
			// net/http would otherwise wait for the rest of the body before it answers.
			w.Header().Set("Connection", "close")
		}
		addRefusalHeaders(w.Header(), d.RefusalHeaders())
		l.Refuse(w, r, d)
	case figures == nil && p.writer == nil:
		next.ServeHTTP(w, r)
	default:
		if p.writer == nil {
			p.writer = &responseWriter{ResponseWriter: w}
		}
		p.writer.figures = figures
		next.ServeHTTP(p.writer, r)
		p.writer.setFigures()
		p.returned = true
	}
}

// decide also returns the request to pass on.
func (l *limiter) decide(p *passage, w http.ResponseWriter, r *http.Request) (enforcer.Decision, *http.Request) {
	request := translate.NewRequest()
	defer translate.Release(request)
	l.describe(r, request)

	ctx := r.Context()
	watch := watchForLeaving(r)
	d := l.enforcer.Decide(ctx, request)
	r = watch.end(r)
	if d.Reason == enforcer.NeedsBody {
		if request.Body, p.upload = l.readBody(r); p.upload != nil {
			r = r.WithContext(ctx)
			r.Body = p.upload
		}
		d = l.enforcer.Decide(ctx, request)
	}
	if !d.Allowed() {
		return d, r
	}
	// Hanging up cuts short the wait for the store, and must not earn a fail mode's pass.
	if ctx.Err() != nil {
		if d.Receipt != "" && request.IdempotencyKey == "" {
			// The app never ran, so the request cost nothing. A repeat would need these charges.
			l.enforcer.Settle(ctx, d.Receipt, enforcer.Outcome{Cost: new(int64)})
		}
		return enforcer.Decision{Reason: enforcer.Canceled, Message: "The request was canceled."}, r
	}

	var changed []byte
	if d.Receipt != "" {
		p.exchange = exchange.Begin(l.enforcer, &d)
		p.writer = &responseWriter{ResponseWriter: w, exchange: p.exchange, ctx: ctx}
		r = r.WithContext(exchange.NewContext(ctx, p.exchange))
		if d.CountsTokens {
			changed = prepareForMetering(r, p.exchange, request.Body)
		}
	}
	if p.upload != nil {
		p.upload.Forward(changed)
	}
	return d, r
}

func (l *limiter) describe(r *http.Request, request *enforcer.Request) {
	request.Namespace, request.Method, request.Host = l.Namespace, r.Method, r.Host
	request.Path, request.IP = Target(r), translate.Peer(r.RemoteAddr)
	request.BodyPending = r.Body != nil && r.Body != http.NoBody
	request.Headers = append(request.Headers, enforcer.Field{Name: "Host", Value: r.Host})
	for name, values := range r.Header {
		for _, value := range values {
			request.Headers = append(request.Headers, enforcer.Field{Name: name, Value: value})
		}
	}
	if l.Describe != nil {
		l.Describe(r, request)
	}
}

// Target is r's path and query as the client sent them.
func Target(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") {
		return r.RequestURI
	}
	return r.URL.RequestURI()
}

// IsGRPC reports whether r is a gRPC call.
func IsGRPC(r *http.Request) bool {
	return r.ProtoMajor == 2 && translate.IsGRPC(r.Header.Get("Content-Type"))
}

// Refuse writes a Decision's own status and body, or for a gRPC call its status. It is the default of Options.Refuse.
func Refuse(w http.ResponseWriter, r *http.Request, d enforcer.Decision) {
	if IsGRPC(r) {
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Grpc-Status", strconv.Itoa(translate.GRPCStatus(d.Reason)))
		w.Header().Set("Grpc-Message", url.PathEscape(d.Message))
		return
	}
	contentType, body := d.Body()
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(d.StatusCode())
	_, _ = w.Write(body) //nolint:gosec // The body is JSON, or the policy's own. It fails only if the client has left.
}
