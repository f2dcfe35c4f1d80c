package frontend

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/exchange"
	"github.com/weir-dev/weir/internal/frontend/budget"
	"github.com/weir-dev/weir/internal/frontend/extauthz"
	"github.com/weir-dev/weir/internal/frontend/extproc"
	"github.com/weir-dev/weir/internal/frontend/rls"
	"github.com/weir-dev/weir/internal/frontend/wire"
)

const (
	// maxStreamsPerConnection is above the number of calls that are held, so that those cannot fill a gateway's connection.
	maxStreamsPerConnection = 16384
	// A worker keeps its grown stack from call to call. Calls beyond these get a new goroutine.
	// gRPC uses the workers in rotation, so with more of them a stack has left the processor's cache by its next call.
	streamWorkers = 128
)

// GRPCOptions are all optional.
type GRPCOptions struct {
	// AuthTimeout is the time within which an ext_proc message gets its answer. Envoy's message_timeout must be longer.
	AuthTimeout time.Duration
	// MaxBody is the size of the largest body that is read for a policy.
	MaxBody int64
	TLS     *tls.Config
}

type grpcServer struct {
	processor *extproc.Processor
	server    *grpc.Server
	health    *health.Server
	account   *budget.Account
	costs     budget.Costs
}

// NewGRPCServer serves Envoy's rate limit, ext_authz and ext_proc protocols, with health
// and reflection. A call by either of the first two sets its own deadline.
// Extra options may add interceptors: wire.Method says what those are given.
func NewGRPCServer(e *enforcer.Enforcer, account *budget.Account, o GRPCOptions, extra ...grpc.ServerOption) Server {
	options := []grpc.ServerOption{
		wire.Codec(),
		grpc.NumStreamWorkers(streamWorkers),
		// Fixed windows spare the pings by which gRPC would size them.
		grpc.StaticStreamWindowSize(64 << 10),
		grpc.StaticConnWindowSize(4 << 20),
		grpc.MaxConcurrentStreams(maxStreamsPerConnection),
		grpc.MaxRecvMsgSize(wire.MaxMessageBytes),
		grpc.MaxHeaderListSize(MaxHeaderBytes),
		grpc.ConnectionTimeout(readTimeout),
		// By default gRPC hangs up on a caller that pings more than once in five minutes.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout, Time: time.Minute}),
	}
	security, costs := insecure.NewCredentials(), budget.Costs{Idle: http2Bytes}
	if o.TLS != nil {
		security = credentials.NewTLS(o.TLS)
		costs.Idle += tlsBytes
	}
	options = append(options, grpc.Creds(chargedCredentials{security}))
	s := &grpcServer{server: grpc.NewServer(append(options, extra...)...), health: health.NewServer(), account: account, costs: costs}
	rls.Register(s.server, e)
	extauthz.Register(s.server, e)
	s.processor = extproc.Register(s.server, e, cmp.Or(o.AuthTimeout, DefaultAuthTimeout), cmp.Or(o.MaxBody, exchange.DefaultMaxBody))
	for service := range s.server.GetServiceInfo() {
		s.health.SetServingStatus(service, grpc_health_v1.HealthCheckResponse_SERVING)
	}
	grpc_health_v1.RegisterHealthServer(s.server, s.health)
	reflection.Register(s.server)
	return s
}

func (s *grpcServer) Serve(listener net.Listener) error {
	listener = s.account.Listener(listener, s.costs, func(c *budget.Conn) net.Conn { return &handshakeConn{Conn: c} })
	if err := s.server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

func (s *grpcServer) Drain() { s.health.Shutdown() }

func (s *grpcServer) Shutdown(ctx context.Context) error {
	s.Drain()
	defer time.AfterFunc(stopHolding(ctx, s.account), s.processor.Leave).Stop()
	defer context.AfterFunc(ctx, s.server.Stop)()
	s.server.GracefulStop()
	return ctx.Err()
}

// chargedCredentials puts an http2Conn between a connection's security and gRPC.
type chargedCredentials struct {
	credentials.TransportCredentials
}

func (c chargedCredentials) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	handshake := raw.(*handshakeConn) //nolint:forcetypeassert // Serve accepts nothing else.
	conn, info, err := c.TransportCredentials.ServerHandshake(handshake)
	handshake.finish()
	if err != nil {
		return nil, nil, err
	}
	return grpcConn{newHTTP2Conn(conn, handshake.Conn, math.MaxInt64)}, info, nil
}

// grpcConn lets a handler find its connection's charges.
type grpcConn struct{ *http2Conn }

func (c grpcConn) LocalAddr() net.Addr {
	return budget.Addr{Addr: streamsAddr{c.Conn.LocalAddr(), c.http2Conn}, Conn: c.budget}
}

// streamsAddr lets the handler of a long stream call Consumed.
type streamsAddr struct {
	net.Addr
	*http2Conn
}
