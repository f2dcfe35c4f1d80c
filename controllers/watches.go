package controllers

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/handoff"
	"github.com/weir-dev/weir/internal/ruleset"
)

// Both controllers queue the names of namespaces.
type queue = workqueue.TypedRateLimitingInterface[string]

var namespaceType = metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}

func newController(mgr manager.Manager, name string) *builder.TypedBuilder[string] {
	return builder.TypedControllerManagedBy[string](mgr).Named(name).WithOptions(controller.TypedOptions[string]{
		MaxConcurrentReconciles: workers,
		// The default backs off to a quarter of an hour, long after the cause is mended.
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, 10*time.Second),
	})
}

func (p *publisher) register(mgr manager.Manager) error {
	// After a gap in the watch, a policy that was deleted and made again arrives as an update.
	specChanged := builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() || e.ObjectOld.GetUID() != e.ObjectNew.GetUID() ||
			isUnread(e.ObjectOld) != isUnread(e.ObjectNew)
	}})
	return p.routes.watch(newController(mgr, "publisher"), p.everyNamespace).
		Watches(&metav1.PartialObjectMetadata{TypeMeta: namespaceType}, enqueueBy(client.Object.GetName)).
		Watches(&v1alpha1.RateLimitPolicy{}, enqueueBy(client.Object.GetNamespace), specChanged).
		Watches(&v1alpha1.RateLimitPolicy{}, handler.TypedFuncs[client.Object, string]{
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ queue) { p.specs.forget(e.Object) },
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ queue) {
				if e.ObjectOld.GetUID() != e.ObjectNew.GetUID() {
					p.specs.forget(e.ObjectOld)
				}
			},
		}).
		Watches(&v1alpha1.ClusterRateLimitPolicy{}, handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []string {
			return p.everyNamespace(ctx)
		}), specChanged).
		Watches(&v1alpha1.ClusterRateLimitPolicy{}, handler.TypedFuncs[client.Object, string]{
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ queue) {
				p.ledger.forgetClusterPolicy(e.Object.GetName())
			},
		}).
		Watches(&corev1.ConfigMap{}, handler.TypedEnqueueRequestsFromMapFunc(ownerOfConfigMap)).
		WatchesRawSource(source.TypedKind(mgr.GetCache(), &corev1.ConfigMap{}, handler.TypedFuncs[*corev1.ConfigMap, string]{CreateFunc: p.inherit})).
		Complete(p)
}

func isUnread(object client.Object) bool {
	policy, ok := object.(*v1alpha1.RateLimitPolicy)
	return ok && ruleset.IsUnread(&policy.Spec)
}

// inherit fills the ledger with what the last leader published. Reconciling starts only once it has seen every ConfigMap.
func (p *publisher) inherit(ctx context.Context, e event.TypedCreateEvent[*corev1.ConfigMap], _ queue) {
	if !e.IsInInitialList {
		return
	}
	set, err := handoff.ReadSet(e.Object)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot recover last good versions", "configMap", e.Object.GetName())
		return
	}
	if version, err := handoff.ParseVersion(e.Object.GetResourceVersion()); err == nil {
		p.ledger.put(set.Namespace, publication{set: set, version: version})
	}
}

func (p *publisher) everyNamespace(ctx context.Context) []string {
	names, err := namespaceNames(ctx, p.client)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot list namespaces")
	}
	return names
}

func ownerOfConfigMap(_ context.Context, configMap client.Object) []string {
	if namespace, ok := handoff.NamespaceOf(configMap.GetName()); ok {
		return []string{namespace}
	}
	return nil
}

func (r *reporter) register(mgr manager.Manager) error {
	type lease = *coordinationv1.Lease
	leases := handler.TypedFuncs[lease, string]{
		CreateFunc: func(_ context.Context, e event.TypedCreateEvent[lease], _ queue) {
			r.enqueueAffected(r.fleet.observe(e.Object, !e.IsInInitialList, r.clock.Now()))
		},
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[lease], _ queue) {
			// A resync repeats a Lease that nobody has renewed.
			if e.ObjectOld.ResourceVersion != e.ObjectNew.ResourceVersion {
				r.enqueueAffected(r.fleet.observe(e.ObjectNew, true, r.clock.Now()))
			}
		},
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[lease], _ queue) {
			r.enqueueAffected(r.fleet.remove(client.ObjectKeyFromObject(e.Object), r.clock.Now()))
		},
	}
	return newController(mgr, "reporter").
		WatchesRawSource(source.TypedFunc[string](r.start)).
		Watches(&v1alpha1.RateLimitPolicy{}, enqueueBy(client.Object.GetNamespace)).
		Watches(&v1alpha1.ClusterRateLimitPolicy{}, enqueueBy(client.Object.GetNamespace)).
		WatchesRawSource(source.TypedKind(mgr.GetCache(), &coordinationv1.Lease{}, leases)).
		Complete(r)
}

func enqueueBy(key func(client.Object) string) handler.TypedEventHandler[client.Object, string] {
	return handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []string {
		return []string{key(object)}
	})
}

func namespaceNames(ctx context.Context, c client.Reader) ([]string, error) {
	list := &metav1.PartialObjectMetadataList{TypeMeta: namespaceType}
	if err := c.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	names := make([]string, len(list.Items))
	for i := range list.Items {
		names[i] = list.Items[i].Name
	}
	slices.Sort(names)
	return names, nil
}
