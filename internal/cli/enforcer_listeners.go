package cli

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/enforcer/frontend/proxy"
	"github.com/weir-dev/weir/internal/frontend"
	"github.com/weir-dev/weir/internal/frontend/admin"
	"github.com/weir-dev/weir/internal/frontend/budget"
	"github.com/weir-dev/weir/internal/remote"
	"github.com/weir-dev/weir/internal/satoken"
	"github.com/weir-dev/weir/internal/servertls"
)

// shutdownTimeout outlasts a held call, and with podDrainDelay fits a pod's default grace of 30 seconds.
const shutdownTimeout = frontend.MaxHold + 2*time.Second

// listener is a server and its address, from the flag --NAME-addr.
type listener struct {
	name, addr string
	server     frontend.Server
}

// listeners returns those that need the rule sets.
func (f *enforcerFlags) listeners(e *enforcer.Enforcer, calls *budget.Budget, logger *slog.Logger) ([]listener, error) {
	tlsConfig, err := loadTLS(f.tls, logger)
	if err != nil {
		return nil, err
	}
	listeners := []listener{
		{"http", f.httpAddr, frontend.NewHTTPServer(e, calls.Account("http"), frontend.HTTPOptions{AuthTimeout: f.authTimeout, TLS: tlsConfig, Logger: logger})},
		{"grpc", f.grpcAddr, frontend.NewGRPCServer(e, calls.Account("grpc"), frontend.GRPCOptions{AuthTimeout: f.authTimeout, MaxBody: f.maxBody.Value(), TLS: tlsConfig})},
		adminListener(e, calls.Account("admin"), f.adminAddr, logger),
	}
	if f.upstream != "" {
		p, err := proxy.New(e, proxy.Options{
			Upstream:       f.upstream,
			Namespace:      f.options.Namespace,
			TrustedProxies: f.options.TrustedProxies,
			MaxBody:        f.maxBody.Value(),
			Logger:         logger,
		})
		if err != nil {
			return nil, err
		}
		listeners = append(listeners, listener{"proxy", f.proxyAddr, frontend.NewHandlerServer(p, calls.Account("proxy"), logger)})
	}
	return listeners, nil
}

// tokenListeners returns the listeners for apps and for tenants, and the verifier of their tokens, which has yet to be started.
func (f *enforcerFlags) tokenListeners(e *enforcer.Enforcer, calls *budget.Budget, logger *slog.Logger) ([]listener, *satoken.Verifier, error) {
	config, err := restConfig(f.kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	tokens, err := satoken.New(config, satoken.Options{Logger: logger})
	if err != nil {
		return nil, nil, fmt.Errorf("verifying tokens: %w", err)
	}
	// The client CA is for gateways. An app has its token in place of a certificate.
	appTLS, err := loadTLS(servertls.Files{Cert: f.tls.Cert, Key: f.tls.Key}, logger)
	if err != nil {
		return nil, nil, err
	}
	// The API server's proxy verifies no certificate, so any will do to keep tokens off the wire.
	tenantTLS, err := servertls.SelfSigned()
	if err != nil {
		return nil, nil, err
	}
	// The listener paces each namespace. One limit for all would let a tenant keep the others waiting.
	config.QPS = -1
	cluster, err := remote.New(config, f.kube.SystemNamespace)
	if err != nil {
		return nil, nil, err
	}
	tenants := admin.TenantHandler(e, tokens.Tenant, cluster.Published)
	return []listener{
		{"app", f.appAddr, frontend.NewHTTPServer(e, calls.Account("app"), frontend.HTTPOptions{Apps: tokens.Namespace, TLS: appTLS, Logger: logger})},
		{"tenant", f.tenantAddr, frontend.NewTLSHandlerServer(tenants, tenantTLS, calls.Account("tenant"), logger)},
	}, tokens, nil
}

// loadTLS returns nil if there is no certificate.
func loadTLS(files servertls.Files, logger *slog.Logger) (*tls.Config, error) {
	if files.Cert == "" {
		return nil, nil
	}
	return servertls.Load(files, logger)
}

// service takes the listeners through their life.
type service struct {
	listeners   []listener
	metricsAddr string
	metrics     prometheus.Gatherer
	calls       *budget.Budget
	drainDelay  time.Duration
	logger      *slog.Logger

	ready  atomic.Bool
	failed chan error
}

// run serves from the moment that synced closes until ctx ends. Before it, a
// caller's connection is refused at once, rather than left waiting.
func (s *service) run(ctx context.Context, synced <-chan struct{}) error {
	s.failed = make(chan error, len(s.listeners)+1)
	probes := listener{"metrics", s.metricsAddr, frontend.NewHandlerServer(s.probes(), s.calls.Account("metrics"), s.logger)}
	defer s.shutDown(probes)
	defer s.shutDown(s.listeners...)

	if err := s.start(ctx, probes); err != nil {
		return err
	}
	select {
	case <-synced:
	case <-ctx.Done():
		return nil
	case err := <-s.failed:
		return err
	}
	for _, l := range s.listeners {
		if err := s.start(ctx, l); err != nil {
			return err
		}
	}
	s.ready.Store(true)
	s.logger.Info("ready")

	select {
	case <-ctx.Done():
		s.drain()
		return nil
	case err := <-s.failed:
		return err
	}
}

func (s *service) start(ctx context.Context, l listener) error {
	if l.addr == "" {
		return nil
	}
	socket, err := new(net.ListenConfig).Listen(context.WithoutCancel(ctx), "tcp", l.addr)
	if err != nil {
		return fmt.Errorf("--%s-addr: %w", l.name, err)
	}
	s.logger.Info("listening", "name", l.name, "addr", socket.Addr().String())
	go func() {
		if err := l.server.Serve(socket); err != nil {
			s.failed <- fmt.Errorf("the %s listener: %w", l.name, err)
		}
	}()
	return nil
}

// drain sends callers away, and serves those who have not yet heard.
func (s *service) drain() {
	s.ready.Store(false)
	for _, l := range s.listeners {
		l.server.Drain()
	}
	s.logger.Info("draining", "delay", s.drainDelay)
	time.Sleep(s.drainDelay)
}

func (s *service) shutDown(listeners ...listener) {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	var stopping sync.WaitGroup
	for _, l := range listeners {
		stopping.Go(func() {
			if err := l.server.Shutdown(ctx); err != nil {
				s.logger.Warn("calls were cut off", "name", l.name, "error", err)
			}
		})
	}
	stopping.Wait()
}

// probes serves health and metrics. Readiness ignores Redis: the fail modes need a ready enforcer.
func (s *service) probes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !s.ready.Load() {
			http.Error(w, "waiting for rule sets, or stopping", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
