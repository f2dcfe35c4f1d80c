package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/enforcer/feed/filefeed"
	"github.com/weir-dev/weir/enforcer/feed/kubefeed"
	"github.com/weir-dev/weir/enforcer/jwks"
	"github.com/weir-dev/weir/enforcer/store/redisstore"
	"github.com/weir-dev/weir/internal/frontend/budget"
)

func newEnforcerCommand() *cobra.Command {
	var f enforcerFlags
	cmd := &cobra.Command{
		Use:   "enforcer",
		Short: "Decide requests for gateways and apps",
		Long: "Decide requests for gateways and apps, or proxy them.\n\n" +
			"With --policies the enforcer reads YAML files, and counts in memory unless it has --redis.\n" +
			"Without, it watches the rule sets that the controller publishes, and needs --redis.",
		Example: `  # Try policies on one machine
  weir enforcer --policies config/samples/posting.yaml

  # Serve a cluster's policies
  weir enforcer --redis redis://127.0.0.1:6379 --identity-key-file identity.key

  # Stand in front of one app
  weir enforcer --policies policies.yaml --upstream http://127.0.0.1:3000`,
		Args: cobra.MatchAll(cobra.NoArgs, readEnvironment, func(cmd *cobra.Command, _ []string) error { return f.validate(cmd.Flags()) }),
		RunE: func(cmd *cobra.Command, _ []string) error {
			logger, err := f.log.logger(cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			redis.SetLogger(redisLog{logger})
			tuneCollector(cmd.Context(), logger)
			return runEnforcer(cmd.Context(), &f, logger)
		},
	}
	f.register(cmd.Flags())
	return cmd
}

// runEnforcer serves until ctx ends, and then stops without failing a call.
func runEnforcer(ctx context.Context, f *enforcerFlags, logger *slog.Logger) error {
	// The feed, the keys and the store outlive ctx: calls are decided until the listeners have drained.
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()

	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	options, err := f.enforcerOptions(lifetime, logger)
	if err != nil {
		return err
	}
	if f.redis.URL != "" {
		f.redis.Logger = logger
		f.redis.MemoryBytes = f.redisSize.Value()
		store, err := redisstore.Open(f.redis)
		if err != nil {
			return err
		}
		defer store.Close()
		metrics.MustRegister(store)
		options.Store = store
	}
	e, err := enforcer.New(options)
	if err != nil {
		return err
	}
	calls := budget.New(callBudgetBytes())
	metrics.MustRegister(e, calls)
	listeners, err := f.listeners(e, calls, logger)
	if err != nil {
		return err
	}
	runFeed, synced, err := f.feed(ctx, e, logger)
	if err != nil {
		return err
	}
	if f.appAddr != "" || f.tenantAddr != "" {
		more, tokens, err := f.tokenListeners(e, calls, logger)
		if err != nil {
			return err
		}
		listeners, synced = append(listeners, more...), tokens.Start(lifetime, synced)
	}

	// A Redis that is down must not keep the enforcer from starting, and Run tries again.
	_ = e.SyncBans(ctx)
	ctx, fail := context.WithCancel(ctx)
	defer fail()
	var background errgroup.Group
	background.Go(func() error {
		defer fail()
		return runFeed(lifetime)
	})
	background.Go(func() error {
		e.Run(lifetime)
		return nil
	})
	s := service{listeners: listeners, metricsAddr: f.metricsAddr, metrics: metrics, calls: calls, drainDelay: f.drainDelay, logger: logger}
	err = s.run(ctx, synced)
	end()
	return errors.Join(err, background.Wait())
}

// enforcerOptions returns all but the store.
func (f *enforcerFlags) enforcerOptions(ctx context.Context, logger *slog.Logger) (enforcer.Options, error) {
	options := f.options
	options.Prefix, options.MemoryBytes, options.Logger = f.redis.Prefix, f.memorySize.Value(), logger
	if f.identityKeyFile != "" {
		key, err := os.ReadFile(f.identityKeyFile)
		if err != nil {
			return options, fmt.Errorf("--identity-key-file: %w", err)
		}
		// An editor's final newline must not give one replica other counters.
		if options.IdentityKey = bytes.TrimSpace(key); len(options.IdentityKey) == 0 {
			return options, fmt.Errorf("--identity-key-file: %s is empty", f.identityKeyFile)
		}
	} else if f.redis.URL != "" {
		logger.Warn("without --identity-key-file, whoever can read Redis can test guesses at identities")
	}
	if len(f.jwtIssuers) > 0 {
		tokens, err := jwks.New(ctx, jwks.Options{Issuers: f.jwtIssuers, Logger: logger})
		if err != nil {
			return options, fmt.Errorf("--jwt-issuer: %w", err)
		}
		options.Tokens = tokens
	}
	return options, nil
}

// feed returns what delivers rule sets to e, and a channel that closes once e has them all. The enforcer drains when ctx ends.
func (f *enforcerFlags) feed(ctx context.Context, e *enforcer.Enforcer, logger *slog.Logger) (run func(context.Context) error, synced <-chan struct{}, err error) {
	if len(f.policies) > 0 {
		feed, err := filefeed.Load(e, filefeed.Options{Paths: f.policies, Logger: logger})
		if err != nil {
			return nil, nil, err
		}
		loaded := make(chan struct{})
		close(loaded)
		return feed.Run, loaded, nil
	}
	config, err := restConfig(f.kubeconfig)
	if err != nil {
		return nil, nil, fmt.Errorf("without --policies the enforcer needs a cluster: %w", err)
	}
	f.kube.Namespace, f.kube.Logger = f.options.Namespace, logger
	feed, err := kubefeed.New(config, e, f.kube)
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(ctx, feed.Drain)
	return feed.Run, feed.Synced(), nil
}

// redisLog takes go-redis's messages. The store reports the same failures, at a bounded rate.
type redisLog struct{ logger *slog.Logger }

func (l redisLog) Printf(ctx context.Context, format string, args ...any) {
	l.logger.DebugContext(ctx, "go-redis", "message", fmt.Sprintf(format, args...))
}
