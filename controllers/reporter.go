package controllers

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/weir-dev/weir/api/v1alpha1"
)

const (
	// clusterScope stands in the queue for every cluster policy. A key is
	// reconciled by one worker at a time, so their status has one writer.
	clusterScope = ""
	// clusterDelay lets one pass over the cluster policies answer a burst of changes.
	clusterDelay = 50 * time.Millisecond
)

// +kubebuilder:rbac:groups=weir.dev,resources=ratelimitpolicies/status;clusterratelimitpolicies/status,verbs=update

// reporter writes the status of policies.
type reporter struct {
	client client.Client
	events events.EventRecorder
	ledger *ledger
	fleet  *fleet
	// queue is nil until this controller leads.
	queue atomic.Pointer[queue]
}

// review asks for the status of every policy that applies in a namespace to be judged again.
func (r *reporter) review(namespace string) {
	if q := r.queue.Load(); q != nil {
		(*q).Add(namespace)
		(*q).AddAfter(clusterScope, clusterDelay)
	}
}

// reviewServed reviews the namespaces that a shift concerns.
func (r *reporter) reviewServed(s *shift) {
	switch {
	case s == nil:
	case s.scope != everywhere:
		r.review(s.scope)
	default:
		r.ledger.each(func(namespace string, p publication) {
			if s.after == 0 || p.version > s.after {
				r.review(namespace)
			}
		})
	}
}

// Reconcile brings up to date the status of one namespace's policies, or of the cluster's.
func (r *reporter) Reconcile(ctx context.Context, namespace string) (reconcile.Result, error) {
	judgeAll := r.judgeNamespace
	if namespace == clusterScope {
		judgeAll = r.judgeCluster
	}
	rulings, err := judgeAll(ctx, namespace)
	if err != nil {
		return reconcile.Result{}, err
	}
	var result reconcile.Result
	for _, ruling := range rulings {
		wait := time.Until(ruling.notBefore)
		switch {
		case ruling.reason == undecided:
		case wait <= 0:
			err = errors.Join(err, r.write(ctx, ruling))
		case result.RequeueAfter == 0 || wait < result.RequeueAfter:
			result.RequeueAfter = wait
		}
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

// ruling is a verdict on a policy of either kind. The policy is a shallow copy
// of the cache's, and status points into it.
type ruling struct {
	verdict
	policy client.Object
	status *v1alpha1.PolicyStatus
}

func rule(policy client.Object, status *v1alpha1.PolicyStatus, judge func(subject) verdict) ruling {
	wasReady := status.ObservedGeneration == policy.GetGeneration() && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady)
	return ruling{verdict: judge(subject{Object: policy, wasReady: wasReady}), policy: policy, status: status}
}

func (r *reporter) site(namespace string) site {
	return site{publication: r.ledger.get(namespace), coverage: r.fleet.coverage(namespace)}
}

func (r *reporter) judgeNamespace(ctx context.Context, namespace string) ([]ruling, error) {
	var list v1alpha1.RateLimitPolicyList
	if err := r.client.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	site := r.site(namespace)
	rulings := make([]ruling, len(list.Items))
	for i := range list.Items {
		rulings[i] = rule(&list.Items[i], &list.Items[i].Status, site.judge)
	}
	return rulings, nil
}

func (r *reporter) judgeCluster(ctx context.Context, _ string) ([]ruling, error) {
	var list v1alpha1.ClusterRateLimitPolicyList
	if err := r.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil || len(list.Items) == 0 {
		return nil, err
	}
	namespaces, err := namespaceNames(ctx, r.client)
	if err != nil {
		return nil, err
	}
	sites := make([]site, len(namespaces))
	for i, namespace := range namespaces {
		sites[i] = r.site(namespace)
	}
	rulings := make([]ruling, len(list.Items))
	for i := range list.Items {
		rulings[i] = rule(&list.Items[i], &list.Items[i].Status, func(policy subject) verdict { return judgeCluster(policy, sites) })
	}
	return rulings, nil
}

// write stores a ruling that the status does not show yet.
func (r *reporter) write(ctx context.Context, ruling ruling) error {
	next := ruling.apply(*ruling.status, ruling.policy.GetGeneration())
	if equality.Semantic.DeepEqual(next, *ruling.status) {
		return nil
	}
	*ruling.status = next
	// The answer is decoded into the object, which must by then share nothing with the cache.
	policy := ruling.policy.DeepCopyObject().(client.Object) //nolint:forcetypeassert // A copy has its original's type.
	switch err := r.client.Status().Update(ctx, policy); {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		// The cache is behind, and its next event brings the policy back.
		return nil
	case err != nil:
		return err
	}
	if meta.IsStatusConditionTrue(next.Conditions, v1alpha1.ConditionStalled) {
		r.events.Eventf(policy, nil, corev1.EventTypeWarning, string(ruling.reason), "Publish", "%s", ruling.message)
	}
	return nil
}

// apply returns status with the verdict as kstatus conditions: Ready, and
// beside a False one either Stalled, if only an edit will help, or Reconciling.
func (v verdict) apply(status v1alpha1.PolicyStatus, generation int64) v1alpha1.PolicyStatus {
	ready, abnormal := metav1.ConditionFalse, v1alpha1.ConditionReconciling
	switch v.reason {
	case v1alpha1.ReasonEnforced, v1alpha1.ReasonNoNamespace:
		ready, abnormal = metav1.ConditionTrue, ""
	case v1alpha1.ReasonInvalid, v1alpha1.ReasonTooLarge:
		abnormal = v1alpha1.ConditionStalled
	}
	next := *status.DeepCopy()
	next.ObservedGeneration = generation
	set := func(conditionType string, status metav1.ConditionStatus) {
		meta.SetStatusCondition(&next.Conditions, metav1.Condition{
			Type: conditionType, Status: status, Reason: string(v.reason), Message: v.message, ObservedGeneration: generation,
		})
	}
	set(v1alpha1.ConditionReady, ready)
	for _, conditionType := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if conditionType == abnormal {
			set(conditionType, metav1.ConditionTrue)
		} else {
			meta.RemoveStatusCondition(&next.Conditions, conditionType)
		}
	}
	return next
}
