// Package controllers publishes each namespace's policies as a ConfigMap, and
// says in each policy's status whether the enforcers apply it.
//
// The controller never talks to an enforcer. The publisher writes one ConfigMap
// for each namespace, and notes in the ledger which version of it first held each
// policy's generation. Each enforcer reports in a Lease which version it has
// applied. The fleet tracks those reports, and the reaper drops the enforcers that
// stop renewing. The reporter compares the ledger with the fleet: a policy is Ready
// once every live enforcer has reached its version.
//
// The reporter is the only writer of status. It has a queue of its own, so that a
// backlog of status never delays a limit.
package controllers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/handoff"
)

// Options configures Run.
type Options struct {
	// SystemNamespace holds the rule sets and the leader's Lease.
	SystemNamespace string
	// MetricsAddr serves /metrics, /healthz and /readyz. Empty: nothing does.
	MetricsAddr string
	// BootstrapSecret, if set, names a Secret of random keys to create if it is missing.
	BootstrapSecret string
	// Connect lists the implementations whose labelled Gateways the controller connects: "envoy-gateway" and "istio".
	Connect []string
	// ClusterDomain ends the full name of a Service, which Istio needs.
	ClusterDomain string
	Logger        *slog.Logger
	// Clock times the enforcers' Leases and the grace periods of status. Default: the real clock.
	Clock clock.WithTicker
}

const (
	// name is that of the leader's Lease, and of the source of Events.
	name = "weir-controller"
	// workers is how many namespaces the publisher and the reporter each handle at once.
	workers = 4
)

// For leader election, which also leaves Events.
// +kubebuilder:rbac:namespace=weir-system,groups=coordination.k8s.io,resources=leases,verbs=create
// +kubebuilder:rbac:namespace=weir-system,groups=coordination.k8s.io,resources=leases,resourceNames=weir-controller,verbs=update
// +kubebuilder:rbac:namespace=weir-system,groups="",resources=events,verbs=create;patch

// Run joins the leader election, and controls the cluster while it leads. It returns
// nil when ctx ends, having handed the lead on, and an error if it loses the
// lead. The process must then exit: Run may be called once.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	specs := newSpecBudget()
	mgr, err := newManager(config, options, specs)
	if err != nil {
		return err
	}
	if options.BootstrapSecret != "" {
		key := client.ObjectKey{Namespace: options.SystemNamespace, Name: options.BootstrapSecret}
		if err := bootstrapSecret(ctx, mgr.GetClient(), key); err != nil {
			return err
		}
	}

	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	events := mgr.GetEventRecorder(name)
	ledger := newLedger()
	fleet := newFleet(options.SystemNamespace, options.Clock.Now())
	reporter := &reporter{client: mgr.GetClient(), events: events, ledger: ledger, fleet: fleet, clock: options.Clock}
	connector, err := newConnector(mgr, options, events, func(gateway types.NamespacedName) { reporter.enqueueGatewayUsers(gateway.Namespace) })
	if err != nil {
		return err
	}
	reporter.connection = connector.state
	routes, err := newRouteCache(mgr)
	if err != nil {
		return err
	}
	publisher := &publisher{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), events: events,
		systemNamespace: options.SystemNamespace, ledger: ledger, clock: options.Clock, specs: specs, routes: routes,
		published: reporter.enqueue, gatewaysPublished: reporter.enqueueGatewayUsers,
	}
	reaper := &reaper{client: mgr.GetClient(), live: mgr.GetAPIReader(), fleet: fleet, clock: options.Clock, changed: reporter.enqueueAffected}
	if err := errors.Join(publisher.register(mgr), reporter.register(mgr), mgr.Add(reaper)); err != nil {
		return err
	}
	metrics.Registry.MustRegister(collectors(ledger, fleet)...)

	// The manager outlives ctx by the time that a leader takes to sign off.
	lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	defer context.AfterFunc(ctx, func() {
		defer end()
		select {
		case <-mgr.Elected():
			if err := reporter.signOff(lifetime); err != nil {
				options.Logger.Warn("Some policies may still say Ready, though no enforcer is left", "error", err)
			}
		default:
		}
	})()
	return mgr.Start(lifetime)
}

func newManager(config *rest.Config, options Options, specs *specBudget) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	// The workers bound the load, and the API server has fairness rules of its own.
	config.QPS = -1
	if options.MetricsAddr == "" {
		options.MetricsAddr = "0"
	}
	// A standby is as ready as the leader, or a rolling update could never finish.
	ok := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })

	mgr, err := manager.New(config, manager.Options{
		Scheme:                        scheme,
		Logger:                        logr.FromSlogHandler(options.Logger.Handler()),
		LeaderElection:                true,
		LeaderElectionID:              name,
		LeaderElectionNamespace:       options.SystemNamespace,
		LeaderElectionReleaseOnCancel: true,
		Metrics: metricsserver.Options{
			BindAddress:   options.MetricsAddr,
			ExtraHandlers: map[string]http.Handler{"/healthz": ok, "/readyz": ok},
		},
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.ConfigMap{}: {
					Namespaces: map[string]cache.Config{options.SystemNamespace: {}},
					Label:      hasLabel(handoff.RuleSetLabel),
				},
				&coordinationv1.Lease{}: {
					Label:     hasLabel(handoff.EnforcerLabel),
					Transform: trimming(func(lease *coordinationv1.Lease) { trimLease(lease, options.SystemNamespace) }),
				},
				&v1alpha1.RateLimitPolicy{}: {Transform: trimming(specs.trim)},
			},
		},
	})
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("are Weir's CRDs installed? %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	for _, kind := range []string{v1alpha1.RateLimitPolicyKind, v1alpha1.ClusterRateLimitPolicyKind} {
		if _, err := mgr.GetRESTMapper().RESTMapping(v1alpha1.GroupVersion.WithKind(kind).GroupKind()); err != nil {
			return nil, fmt.Errorf("are Weir's CRDs installed? %w", err)
		}
	}
	return mgr, nil
}

func hasLabel(key string) labels.Selector {
	exists, _ := labels.NewRequirement(key, selection.Exists, nil) // The keys are valid constants.
	return labels.NewSelector().Add(*exists)
}
