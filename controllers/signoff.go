package controllers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/weir-dev/weir/api/v1alpha1"
)

// Only a running process can change a status, so the last one to go must say that nothing is enforced any more.
// That is the leader, if it keeps its rights until it exits. Helm takes those away at once, so the chart has a Job.

const (
	// signOffDelay lets the enforcers that were stopped together with the controller say so in their Leases.
	signOffDelay = 2 * time.Second
	// signOffTimeout leaves time to hand the lead on, within a pod's default grace of 30 seconds.
	signOffTimeout = 20 * time.Second
)

// signOff is a stopping leader's last pass. Where every enforcer is gone or stopping, it writes NoEnforcer without the
// grace for a restart, since no controller may be there when that ends. A rolling restart leaves an enforcer, so it writes nothing.
func (r *reporter) signOff(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, signOffTimeout)
	defer cancel()
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(signOffDelay):
	}
	if r.queue.Load() == nil {
		return nil
	}
	r.fleet.endGrace()
	scopes := []string{clusterScope}
	r.ledger.each(func(namespace string, _ publication) { scopes = append(scopes, namespace) })

	var passes errgroup.Group
	passes.SetLimit(workers)
	for _, scope := range scopes {
		passes.Go(func() error {
			_, err := r.Reconcile(ctx, scope)
			return err
		})
	}
	return passes.Wait()
}

// MarkUninstalled sets Ready to False on every policy, with the reason Uninstalled. A controller that runs later undoes it.
func MarkUninstalled(ctx context.Context, config *rest.Config) error {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return err
	}
	config = rest.CopyConfig(config)
	config.QPS = -1
	c, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	uninstalled := judgement{
		reason: v1alpha1.ReasonUninstalled, message: "Weir was uninstalled. Install it again to enforce this policy.",
		surroundings: &surroundings{},
	}

	var writes errgroup.Group
	writes.SetLimit(workers)
	mark := func(policy client.Object, status *v1alpha1.PolicyStatus) {
		// A patch needs no resourceVersion, so an edit that comes between cannot leave a policy Ready.
		patch := client.MergeFrom(policy.DeepCopyObject().(client.Object)) //nolint:forcetypeassert // A copy has its original's type.
		*status = uninstalled.apply(*status, policy.GetGeneration())
		writes.Go(func() error { return client.IgnoreNotFound(c.Status().Patch(ctx, policy, patch)) })
	}
	err = errors.Join(
		eachPolicy[v1alpha1.ClusterRateLimitPolicyList](ctx, c, func(p *v1alpha1.ClusterRateLimitPolicy) { mark(p, &p.Status) }),
		eachPolicy[v1alpha1.RateLimitPolicyList](ctx, c, func(p *v1alpha1.RateLimitPolicy) { mark(p, &p.Status) }),
	)
	if err := errors.Join(err, writes.Wait()); err != nil {
		return fmt.Errorf("marking the policies: %w", err)
	}
	return nil
}

// eachPolicy visits every policy of one kind, a page at a time. If the CRD is gone, there are none.
func eachPolicy[L any, List interface {
	*L
	client.ObjectList
}, Policy client.Object](ctx context.Context, c client.Reader, visit func(Policy)) error {
	pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		list := List(new(L))
		return list, c.List(ctx, list, client.Limit(page.Limit), client.Continue(page.Continue))
	})
	pages.PageSize, pages.PageBufferSize = 100, 0
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if policy, ok := item.(Policy); ok {
			visit(policy)
		}
		return nil
	})
	if meta.IsNoMatchError(err) {
		return nil
	}
	return err
}
