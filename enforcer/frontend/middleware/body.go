package middleware

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/weir-dev/weir/internal/body"
	"github.com/weir-dev/weir/internal/exchange"
	"github.com/weir-dev/weir/internal/llm"
)

// readBody returns the body for the enforcer. If it has read any of it, it also returns the same for the app.
func (l *limiter) readBody(r *http.Request) (*body.Body, *exchange.Upload) {
	if IsGRPC(r) {
		return body.Failed(exchange.ErrGRPCBody), nil
	}
	return l.buffers.Read(r.Context(), r.Body, r.ContentLength, r.Header)
}

// prepareForMetering changes r, which is the middleware's own copy, so that the app reports its usage in the clear.
// It returns the body to send, if that is not the client's.
func prepareForMetering(r *http.Request, x *exchange.Exchange, b *body.Body) (changed []byte) {
	if x.MayAsk() {
		r.Header = r.Header.Clone()
		r.Header.Set("Accept-Encoding", llm.AcceptEncoding)
	}
	if b == nil {
		return nil
	}
	if changed = x.Prepare(Target(r), b); changed == nil {
		return nil
	}
	r.Header.Del("Content-Encoding")
	if r.ContentLength >= 0 {
		r.ContentLength = int64(len(changed))
		r.Header.Set("Content-Length", strconv.Itoa(len(changed)))
	}
	return changed
}

const (
	watchAfter   = 10 * time.Millisecond
	maxWatchBody = 64 << 10
)

// leaveWatch reads the body of a request that is being held. Over HTTP/1,
// net/http notices that a client has left only once the body has been read.
type leaveWatch struct {
	timer *time.Timer
	done  chan struct{}
	read  bytes.Buffer
}

// watchForLeaving returns nil if there is no body to read, or too much to keep.
func watchForLeaving(r *http.Request) *leaveWatch {
	if r.ProtoMajor != 1 || r.ContentLength <= 0 || r.ContentLength > maxWatchBody || r.Header.Get("Expect") != "" {
		return nil
	}
	w := &leaveWatch{done: make(chan struct{})}
	w.timer = time.AfterFunc(watchAfter, func() {
		defer close(w.done)
		_, _ = w.read.ReadFrom(r.Body) // A broken connection also cancels the request.
	})
	return w
}

// end returns r with its whole body still to be read.
func (w *leaveWatch) end(r *http.Request) *http.Request {
	if w == nil || w.timer.Stop() {
		return r
	}
	<-w.done
	whole := *r
	whole.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&w.read, r.Body), r.Body}
	return &whole
}
