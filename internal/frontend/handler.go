package frontend

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir-dev/weir/enforcer/frontend/middleware"
	"github.com/weir-dev/weir/internal/frontend/budget"
)

const (
	// handlerCallBytes is the memory of a request that is being proxied: a second connection, goroutines and buffers to copy through.
	handlerCallBytes = 128 << 10
	// uploadWindow is how much of its requests' bodies an HTTP/2 connection may send ahead.
	uploadWindow = 1 << 20
	// settleTime is how long a server that is stopping waits for the requests that it has cut off.
	settleTime = 1500 * time.Millisecond
)

type handlerServer struct {
	server  http.Server
	account *budget.Account
	// idleBytes is the memory of a connection that has no request.
	idleBytes      int64
	draining       atomic.Bool
	cancelRequests context.CancelFunc
}

// NewHandlerServer serves a handler, such as the proxy, over HTTP/1.1 and
// cleartext HTTP/2. It bounds headers, but lets bodies stream for any time.
func NewHandlerServer(handler http.Handler, account *budget.Account, logger *slog.Logger) Server {
	return newHandlerServer(handler, account, logger)
}

func newHandlerServer(handler http.Handler, account *budget.Account, logger *slog.Logger) *handlerServer {
	requests, cancel := context.WithCancel(context.Background())
	s := &handlerServer{account: account, idleBytes: http1Bytes + readAhead, cancelRequests: cancel, server: http.Server{
		BaseContext:    func(net.Listener) context.Context { return requests },
		MaxHeaderBytes: MaxHeaderBytes,
		// The headers are bounded by their size alone, as on the other listeners. A line has at least three bytes.
		MaxHeaderValueCount: MaxHeaderBytes / 3,
		ReadHeaderTimeout:   readTimeout,
		IdleTimeout:         idleTimeout,
		ErrorLog:            slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		Protocols:           new(http.Protocols),
		HTTP2:               &http.HTTP2Config{MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: uploadWindow},
		ConnContext:         func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
	}}
	s.server.Protocols.SetHTTP1(true)
	s.server.Protocols.SetUnencryptedHTTP2(true)
	s.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// SetKeepAlivesEnabled would also close idle connections, under their next request.
		if s.draining.Load() && r.Header.Get("Upgrade") == "" {
			w.Header().Set("Connection", "close")
		}
		serveAdmitted(handler, w, r)
	})
	return s
}

type connKey struct{}

// serveAdmitted runs the handler if the budget has room for the request.
func serveAdmitted(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	conn := r.Context().Value(connKey{}).(*handlerConn) //nolint:forcetypeassert // Serve accepts nothing else.
	call := conn.NewCall(r.Context())
	defer call.End()
	if r.ProtoMajor == 1 {
		call.WatchSocket = true
		conn.serving.Store(true)
		defer conn.finish()
	}
	input := budget.Copies*len(r.RequestURI) + budget.ItemBytes*strings.Count(r.RequestURI, "/")
	for name, values := range r.Header {
		for _, value := range values {
			input += headerBytes + budget.Copies*(len(name)+len(value))
		}
	}
	if !call.Admit(handlerCallBytes, int64(input)) {
		middleware.Refuse(w, r, budget.Refusal())
		return
	}
	handler.ServeHTTP(w, r.WithContext(&call))
}

func (s *handlerServer) Serve(listener net.Listener) error {
	listener = s.account.Listener(listener, budget.Costs{Idle: s.idleBytes}, func(c *budget.Conn) net.Conn { return &handlerConn{Conn: c} })
	if err := s.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *handlerServer) Drain() { s.draining.Store(true) }

func (s *handlerServer) Shutdown(ctx context.Context) error {
	stopHolding(ctx, s.account)
	err := s.server.Shutdown(ctx)
	if err == nil {
		err = s.account.AwaitDetached(ctx)
	}
	// What remains is cut off, WebSockets too. Each request then settles, while the store is still open.
	s.cancelRequests()
	settling, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTime)
	defer cancel()
	return errors.Join(err, s.account.CutOff(settling))
}
