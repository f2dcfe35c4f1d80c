package frontend

import (
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"

	"github.com/weir-dev/weir/internal/frontend/budget"
)

// NewTLSHandlerServer is NewHandlerServer over TLS, for a listener with few connections.
func NewTLSHandlerServer(handler http.Handler, config *tls.Config, account *budget.Account, logger *slog.Logger) Server {
	s := newHandlerServer(handler, account, logger)
	// The budget does not see the handshake, so each connection pays for the largest.
	s.idleBytes += 3 * tlsBytes
	return tlsHandlerServer{s, config}
}

type tlsHandlerServer struct {
	Server
	config *tls.Config
}

func (s tlsHandlerServer) Serve(listener net.Listener) error {
	return s.Server.Serve(tlsListener{listener, s.config})
}

type tlsListener struct {
	net.Listener
	config *tls.Config
}

func (l tlsListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return abruptConn{tls.Server(socket, l.config)}, nil
}

// abruptConn closes without TLS's last alert, which could keep the budget waiting for a peer that does not read.
type abruptConn struct{ *tls.Conn }

func (c abruptConn) Close() error { return c.NetConn().Close() }
