// Package kubefeed delivers the controller's rule sets to an enforcer by
// watching their ConfigMaps, and reports what it has applied in a Lease.
//
// Only an empty set, or the deletion of its namespace, removes limits. An API
// server outage, an unreadable set and a deleted ConfigMap all leave the last
// good set in force.
package kubefeed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/handoff"
)

// Options configures a Feed. Every field is optional.
type Options struct {
	// SystemNamespace is where the rule sets live. Default: weir-system.
	SystemNamespace string
	// Namespace, if set, is the only one whose rule set is read.
	Namespace string
	// LeaseNamespace is the enforcer's own. Default: SystemNamespace.
	LeaseNamespace string
	// Identity names the Lease, and must be unique among the enforcers of
	// LeaseNamespace, as a pod's name is. Default: the host's name and a random suffix.
	Identity string
	Logger   *slog.Logger
}

// Feed keeps one enforcer up to date.
type Feed struct {
	options Options
	core    coreclient.CoreV1Interface
	sets    *sets
	lease   *lease
}

const (
	requestTimeout = 5 * time.Second
	// orphanInterval is how often the namespace of a deleted ConfigMap is looked up again.
	orphanInterval = 10 * time.Second
)

// New returns a Feed that does nothing until Run.
func New(config *rest.Config, e *enforcer.Enforcer, options Options) (*Feed, error) {
	if config == nil {
		return nil, errors.New("the cluster's config is nil: pass one from rest.InClusterConfig, or from clientcmd for a kubeconfig")
	}
	options.SystemNamespace = cmp.Or(options.SystemNamespace, handoff.DefaultSystemNamespace)
	options.LeaseNamespace = cmp.Or(options.LeaseNamespace, options.SystemNamespace)
	options.Logger = cmp.Or(options.Logger, slog.Default())
	if options.Identity == "" {
		host, err := os.Hostname()
		if err != nil {
			return nil, fmt.Errorf("naming the enforcer's Lease: %w", err)
		}
		options.Identity = strings.ToLower(host) + "-" + rand.String(5)
	}
	if problems := validation.IsDNS1123Subdomain(options.Identity); len(problems) > 0 {
		return nil, fmt.Errorf("the identity %q cannot name a Lease: %s", options.Identity, problems[0])
	}
	if options.LeaseNamespace != options.SystemNamespace && options.LeaseNamespace != options.Namespace {
		options.Logger.Warn("Policy status will not wait for this enforcer everywhere: "+
			"a Lease outside the system namespace counts only for its own", "leaseNamespace", options.LeaseNamespace)
	}

	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	// The feed paces itself, and the client's default of 5 calls a second would delay Ready.
	config.QPS = -1
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	coordination, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	sets := newSets(e, options.Namespace, options.Logger)
	return &Feed{options: options, core: core, sets: sets, lease: &lease{
		client:   coordination.Leases(options.LeaseNamespace),
		identity: options.Identity,
		sets:     sets,
		log:      options.Logger,
		held:     make(chan struct{}),
	}}, nil
}

// Synced is closed once the rule sets are applied and the Lease says so. Until
// then the enforcer must not answer, because a policy's Ready does not yet cover it.
func (f *Feed) Synced() <-chan struct{} { return f.lease.held }

// Drain says in the Lease that the enforcer is about to stop. A controller that
// stops at the same time then knows that it must not leave the policies Ready.
func (f *Feed) Drain() {
	f.lease.stopping.Store(true)
	select {
	case <-f.lease.held:
		wake(f.sets.changed)
	default:
	}
}

// Run follows the rule sets until ctx ends, and then releases the Lease. End
// ctx only when the enforcer has stopped answering. Run retries whatever
// fails meanwhile, and may be called once.
func (f *Feed) Run(ctx context.Context) error {
	var running sync.WaitGroup
	running.Go(func() { f.watch(ctx) })
	running.Go(func() { f.forgetDeletedNamespaces(ctx) })
	f.lease.hold(ctx)
	running.Wait()
	return nil
}

// watch uses a bare reflector: an informer would keep every ConfigMap's text.
func (f *Feed) watch(ctx context.Context) {
	source := cache.NewFilteredListWatchFromClient(f.core.RESTClient(), "configmaps", f.options.SystemNamespace,
		func(list *metav1.ListOptions) {
			if f.options.Namespace == "" {
				list.LabelSelector = handoff.RuleSetLabel
			} else {
				// RBAC's resourceNames admits a list or a watch only with this selector.
				list.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, handoff.ConfigMapName(f.options.Namespace)).String()
			}
		})
	log := logr.FromSlogHandler(f.options.Logger.Handler())
	cache.NewReflectorWithOptions(source, &corev1.ConfigMap{}, f.sets, cache.ReflectorOptions{
		Name:   "rule sets",
		Logger: &log,
		// The default waits up to a minute after an outage, and holds up every Ready for as long.
		Backoff: &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 2 * time.Second, Steps: math.MaxInt32},
	}).RunWithContext(logr.NewContext(ctx, log))
}

// forgetDeletedNamespaces asks the API server why a ConfigMap is gone. It looks up
// the Namespace itself, because a gap in the watch could hide any notice from the controller.
func (f *Feed) forgetDeletedNamespaces(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.sets.orphaned:
		case <-time.After(orphanInterval):
		}
		for _, namespace := range f.sets.orphans() {
			if f.isDeleted(ctx, namespace) {
				f.sets.forget(namespace)
			}
		}
	}
}

func (f *Feed) isDeleted(ctx context.Context, namespace string) bool {
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := f.core.Namespaces().Get(request, namespace, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return true
	}
	if ctx.Err() == nil {
		f.options.Logger.Warn("A rule set's ConfigMap is gone; the last good set stays in force",
			"namespace", namespace, "namespaceLookupError", err)
	}
	return false
}
