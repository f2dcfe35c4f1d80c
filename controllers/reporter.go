package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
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
	clock  clock.WithTicker
	// connection is connector.state.
	connection func(gateway types.NamespacedName, target connectTarget) (connected, known bool, message string)
	// queue is nil until this controller leads.
	queue atomic.Pointer[reporterQueue]
}

// reporterQueue is the reporter's work queue, with a way to add to it when a grace period ends.
type reporterQueue struct {
	queue
	// afterGrace waits on the reporter's clock. RequeueAfter would always wait on the real one.
	afterGrace workqueue.TypedDelayingInterface[string]
}

// borrowedQueue leaves shutting the queue down to controller-runtime, which owns it.
type borrowedQueue struct{ queue }

func (borrowedQueue) ShutDown() {}

// start receives the work queue when this controller becomes the leader.
func (r *reporter) start(ctx context.Context, q queue) error {
	afterGrace := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[string]{Clock: r.clock, Queue: borrowedQueue{q}})
	context.AfterFunc(ctx, afterGrace.ShutDown)
	r.queue.Store(&reporterQueue{queue: q, afterGrace: afterGrace})
	// This covers whatever was published before there was a queue.
	r.enqueueAffected(&fleetChange{scope: allNamespaces})
	return nil
}

// enqueue asks for the status of every policy that applies in a namespace to be judged again.
func (r *reporter) enqueue(namespace string) {
	if q := r.queue.Load(); q != nil {
		q.Add(namespace)
		q.AddAfter(clusterScope, clusterDelay)
	}
}

// enqueueAffected enqueues the namespaces that a change in the fleet concerns. The change may be nil.
func (r *reporter) enqueueAffected(change *fleetChange) {
	switch {
	case change == nil:
	case change.scope != allNamespaces:
		r.enqueue(change.scope)
		if len(r.ledger.get(change.scope).gateways) > 0 {
			r.enqueueGatewayUsers(change.scope)
		}
	default:
		var homes []string
		r.ledger.each(func(namespace string, p publication) {
			if change.after == 0 || p.version > change.after {
				r.enqueue(namespace)
			}
			if change.after != 0 && p.hasGatewayAfter(change.after) {
				homes = append(homes, namespace)
			}
		})
		for _, home := range homes {
			r.enqueueGatewayUsers(home)
		}
	}
}

// enqueueGatewayUsers enqueues a namespace, and those whose policies lead to one of its Gateways.
func (r *reporter) enqueueGatewayUsers(home string) {
	r.enqueue(home)
	r.ledger.each(func(namespace string, p publication) {
		if slices.Contains(p.gatewayHomes, home) {
			r.enqueue(namespace)
		}
	})
}

// Reconcile brings up to date the status of one namespace's policies, or of the cluster's.
func (r *reporter) Reconcile(ctx context.Context, namespace string) (reconcile.Result, error) {
	judgeAll := r.judgeNamespace
	if namespace == clusterScope {
		judgeAll = r.judgeCluster
	}
	updates, err := judgeAll(ctx, namespace)
	if err != nil {
		return reconcile.Result{}, err
	}
	for _, update := range updates {
		wait := update.notBefore.Sub(r.clock.Now())
		switch {
		case update.reason == reasonUnknown:
		case wait <= 0:
			err = errors.Join(err, r.write(ctx, update))
		default:
			// The queue keeps only the earliest time for each namespace.
			r.queue.Load().afterGrace.AddAfter(namespace, wait)
		}
	}
	return reconcile.Result{}, err
}

// statusUpdate is a verdict on a policy of either kind. The policy is a shallow copy
// of the cache's, and status points into it.
type statusUpdate struct {
	judgement
	policy client.Object
	status *v1alpha1.PolicyStatus
}

// judgement is all that a status should say.
type judgement struct {
	verdict
	// surroundings is nil if this generation is not published. The status then keeps those that it has.
	surroundings *surroundings
}

// surroundings are the objects that bear on a namespace's policy.
type surroundings struct {
	ancestors       []ancestor
	clusterPolicies []v1alpha1.ClusterPolicyStatus
}

func newStatusUpdate(policy client.Object, status *v1alpha1.PolicyStatus, judge func(policyGeneration) judgement) statusUpdate {
	wasReady := status.ObservedGeneration == policy.GetGeneration() && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady)
	return statusUpdate{judgement: judge(policyGeneration{Object: policy, wasReady: wasReady}), policy: policy, status: status}
}

func (r *reporter) stateOf(namespace string) namespaceState {
	return namespaceState{publication: r.ledger.get(namespace), coverage: r.fleet.coverage(namespace)}
}

func (r *reporter) judgeNamespace(ctx context.Context, namespace string) ([]statusUpdate, error) {
	var list v1alpha1.RateLimitPolicyList
	if err := r.client.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	state := r.stateOf(namespace)
	facts := gatewayFacts{stateOf: r.stateOf, connection: r.connection}
	updates := make([]statusUpdate, len(list.Items))
	for i := range list.Items {
		updates[i] = newStatusUpdate(&list.Items[i], &list.Items[i].Status, func(policy policyGeneration) judgement { return state.judgeOwn(policy, facts) })
	}
	return updates, nil
}

func (r *reporter) judgeCluster(ctx context.Context, _ string) ([]statusUpdate, error) {
	var list v1alpha1.ClusterRateLimitPolicyList
	if err := r.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil || len(list.Items) == 0 {
		return nil, err
	}
	namespaces, err := namespaceNames(ctx, r.client)
	if err != nil {
		return nil, err
	}
	states := make([]namespaceState, len(namespaces))
	for i, namespace := range namespaces {
		states[i] = r.stateOf(namespace)
	}
	updates := make([]statusUpdate, len(list.Items))
	for i := range list.Items {
		updates[i] = newStatusUpdate(&list.Items[i], &list.Items[i].Status, func(policy policyGeneration) judgement {
			return judgement{verdict: judgeCluster(policy, states)}
		})
	}
	return updates, nil
}

// write stores the verdict, unless the status already shows it.
func (r *reporter) write(ctx context.Context, update statusUpdate) error {
	next := update.apply(*update.status, update.policy.GetGeneration())
	if equality.Semantic.DeepEqual(next, *update.status) {
		return nil
	}
	*update.status = next
	// The answer is decoded into the object, which must by then share nothing with the cache.
	policy := update.policy.DeepCopyObject().(client.Object) //nolint:forcetypeassert // A copy has its original's type.
	switch err := r.client.Status().Update(ctx, policy); {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		// The cache is behind, and its next event brings the policy back.
		return nil
	case err != nil:
		return err
	}
	if meta.IsStatusConditionTrue(next.Conditions, v1alpha1.ConditionStalled) {
		r.events.Eventf(policy, nil, corev1.EventTypeWarning, string(update.reason), "Publish", "%s", update.message)
	}
	return nil
}

// apply returns status with the verdict as kstatus conditions: Ready, and
// beside a False one either Stalled, if only an edit will help, or Reconciling.
func (j judgement) apply(status v1alpha1.PolicyStatus, generation int64) v1alpha1.PolicyStatus {
	ready, abnormal := metav1.ConditionFalse, v1alpha1.ConditionReconciling
	switch j.reason {
	case v1alpha1.ReasonEnforced, v1alpha1.ReasonNoNamespace:
		ready, abnormal = metav1.ConditionTrue, ""
	case v1alpha1.ReasonInvalid, v1alpha1.ReasonTooLarge:
		abnormal = v1alpha1.ConditionStalled
	}
	next := *status.DeepCopy()
	next.ObservedGeneration = generation
	if j.surroundings != nil {
		var unlisted int
		next.ClusterPolicies = j.surroundings.clusterPolicies
		if next.Ancestors, unlisted = mergeAncestors(next.Ancestors, j.surroundings.ancestors, generation); unlisted > 0 {
			j.message += fmt.Sprintf(" status.ancestors is full, and leaves out %d more.", unlisted)
		}
	}
	set := func(conditionType string, status metav1.ConditionStatus) {
		meta.SetStatusCondition(&next.Conditions, metav1.Condition{
			Type: conditionType, Status: status, Reason: string(j.reason), Message: j.message, ObservedGeneration: generation,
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
