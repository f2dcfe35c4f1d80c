package controllers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/handoff"
	"github.com/weir-dev/weir/internal/ruleset"
)

const managedByLabel = "app.kubernetes.io/managed-by"

// +kubebuilder:rbac:groups=weir.dev,resources=ratelimitpolicies;clusterratelimitpolicies,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
// +kubebuilder:rbac:namespace=weir-system,groups="",resources=configmaps,verbs=list;watch;create;update;delete

// publisher keeps one ConfigMap for every namespace.
type publisher struct {
	client client.Client
	// live reads past the cache.
	live            client.Reader
	events          events.EventRecorder
	systemNamespace string
	ledger          *ledger
	specs           *specBudget
	routes          *routeCache
	clock           clock.PassiveClock
	// published is told of each namespace whose entry in the ledger may have changed.
	published func(namespace string)
	// gatewaysPublished is also told, if the change concerns the namespace's Gateways.
	gatewaysPublished func(namespace string)
}

// Reconcile publishes one namespace's rule set.
func (p *publisher) Reconcile(ctx context.Context, namespace string) (reconcile.Result, error) {
	defer p.published(namespace)

	object := &metav1.PartialObjectMetadata{TypeMeta: namespaceType}
	if err := p.client.Get(ctx, client.ObjectKey{Name: namespace}, object); apierrors.IsNotFound(err) {
		p.ledger.forgetNamespace(namespace)
		return reconcile.Result{}, client.IgnoreNotFound(p.client.Delete(ctx, p.emptyConfigMap(namespace)))
	} else if err != nil {
		return reconcile.Result{}, err
	}

	last := p.ledger.get(namespace)
	d, err := p.assemble(ctx, object.ObjectMeta, last)
	if err != nil {
		return reconcile.Result{}, err
	}
	next, err := p.publish(ctx, d, last)
	if apierrors.IsConflict(err) {
		// Another writer came between the read and the write, which is no failure.
		return reconcile.Result{RequeueAfter: conflictRetry}, nil
	}
	if err != nil {
		next.failure = err.Error()
	}
	p.ledger.put(namespace, next)
	if next.failure != last.failure || !maps.Equal(next.gateways, last.gateways) {
		p.gatewaysPublished(namespace)
	}
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("publishing the rule set of %s: %w", namespace, err)
	}
	if next.hostErrors != "" && next.hostErrors != last.hostErrors {
		p.events.Eventf(object, nil, corev1.EventTypeWarning, "InvalidHosts", "Publish", "Ignored: %s", next.hostErrors)
	}
	return reconcile.Result{}, nil
}

const conflictRetry = 50 * time.Millisecond

func (p *publisher) assemble(ctx context.Context, namespace metav1.ObjectMeta, last publication) (draft, error) {
	var own v1alpha1.RateLimitPolicyList
	var cluster v1alpha1.ClusterRateLimitPolicyList
	if err := errors.Join(
		p.client.List(ctx, &own, client.InNamespace(namespace.Name), client.UnsafeDisableDeepCopy),
		p.client.List(ctx, &cluster, client.UnsafeDisableDeepCopy),
	); err != nil {
		return draft{}, err
	}
	in := ruleset.Input{
		Namespace: namespace, Policies: own.Items, ClusterPolicies: cluster.Items,
		Previous: last.set, Encodings: last.encodings, Elsewhere: p.ledger.clusterEntries(),
	}
	view := p.routes.view(&namespace)
	in.Gateways, in.Routes = view.Table(view.gateways, view.routes)

	d := draft{Assembly: ruleset.Assemble(in), gateways: view.gateways, targets: map[types.UID][]target{}}
	for i := range own.Items {
		if refs := targetsOf(&own.Items[i], d.Set); len(refs) > 0 {
			d.targets[own.Items[i].UID] = view.resolve(refs, d.LeftOut)
		}
	}
	return d, nil
}

// publish writes the draft's set, unless the ConfigMap holds those very bytes.
// With an error it returns what is still true of the last publication.
func (p *publisher) publish(ctx context.Context, d draft, last publication) (publication, error) {
	set := d.Set
	configMap, version, err := p.read(ctx, set.Namespace, last.version)
	if err != nil {
		return last, err
	}
	if holds(configMap, set) {
		return newPublication(d, version, last, p.clock.Now()), nil
	}

	// If the version is not the one last written, someone else has edited or deleted the ConfigMap.
	drifted := last.set != nil && version != last.version && !holds(configMap, last.set)
	cause := causeChange
	if drifted {
		// An enforcer may have applied the edit, or started without the set, so the records start afresh.
		cause, last.records, last.gateways = causeRepair, nil, nil
	}
	// A revision is never above the resourceVersion of its own write. So a number above the
	// current resourceVersion exceeds every earlier revision, even if those have been lost.
	set.Revision = max(set.Revision, int64(version)) + 1
	if version, err = p.write(ctx, configMap, set); err != nil {
		return last, err
	}
	ruleSetWrites.WithLabelValues(cause).Inc()
	if drifted {
		p.events.Eventf(configMap, nil, corev1.EventTypeWarning, "Repaired", "Publish",
			"The rule set was edited or deleted, and has been written again. Edit the policies instead.")
	}
	return newPublication(d, version, last, p.clock.Now()), nil
}

// read returns the ConfigMap and its version, or else an empty one and the version at which it was missing.
func (p *publisher) read(ctx context.Context, namespace string, expected handoff.Version) (*corev1.ConfigMap, handoff.Version, error) {
	empty := p.emptyConfigMap(namespace)
	var cached corev1.ConfigMap
	if p.client.Get(ctx, client.ObjectKeyFromObject(empty), &cached) == nil {
		if version, err := handoff.ParseVersion(cached.ResourceVersion); err != nil || version == expected {
			return &cached, version, err
		}
	}
	// The cache may lag behind our own write, and cannot see a ConfigMap that has lost its label.
	var list corev1.ConfigMapList
	if err := p.live.List(ctx, &list, client.InNamespace(empty.Namespace), client.MatchingFields{metav1.ObjectNameField: empty.Name}); err != nil {
		return nil, 0, err
	}
	if len(list.Items) == 0 {
		version, err := handoff.ParseVersion(list.ResourceVersion)
		return empty, version, err
	}
	version, err := handoff.ParseVersion(list.Items[0].ResourceVersion)
	return &list.Items[0], version, err
}

// write stores set in what read returned, provided that nobody has written since.
func (p *publisher) write(ctx context.Context, configMap *corev1.ConfigMap, set *ruleset.Set) (handoff.Version, error) {
	if ptr.Deref(configMap.Immutable, false) {
		if err := p.client.Delete(ctx, configMap, client.Preconditions{UID: &configMap.UID}); err != nil {
			return 0, err
		}
		*configMap = *p.emptyConfigMap(set.Namespace)
	}
	metav1.SetMetaDataLabel(&configMap.ObjectMeta, handoff.RuleSetLabel, set.Namespace)
	metav1.SetMetaDataLabel(&configMap.ObjectMeta, managedByLabel, name)
	configMap.Data, configMap.BinaryData = dataOf(set), nil

	var err error
	if configMap.ResourceVersion == "" {
		err = p.client.Create(ctx, configMap)
	} else {
		err = p.client.Update(ctx, configMap)
	}
	if err != nil {
		return 0, err
	}
	return handoff.ParseVersion(configMap.ResourceVersion)
}

func (p *publisher) emptyConfigMap(namespace string) *corev1.ConfigMap {
	return &corev1.ConfigMap{Namespace: p.systemNamespace, Name: handoff.ConfigMapName(namespace)}
}

// holds reports whether the ConfigMap contains exactly this set. It compares
// the data and not the digest, since whoever edits one can forge the other.
func holds(configMap *corev1.ConfigMap, set *ruleset.Set) bool {
	return configMap.Labels[handoff.RuleSetLabel] == set.Namespace && len(configMap.BinaryData) == 0 &&
		maps.Equal(configMap.Data, dataOf(set))
}

func dataOf(set *ruleset.Set) map[string]string {
	return map[string]string{handoff.RuleSetKey: string(set.Encode())}
}
