package controllers

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// The right to delete Leases everywhere would reach those of nodes and of other controllers.
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;list;watch
// +kubebuilder:rbac:namespace=weir-system,groups=coordination.k8s.io,resources=leases,verbs=delete

// reaper takes enforcers that have stopped renewing out of the fleet, and deletes their Leases where it may.
type reaper struct {
	client client.Client
	// live reads past the cache.
	live    client.Reader
	fleet   *fleet
	changed func(*shift)
}

// Start runs while this controller leads.
func (r *reaper) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, m := range r.fleet.overdue(time.Now()) {
			r.reap(ctx, m)
		}
	}, time.Second)
	return nil
}

func (r *reaper) reap(ctx context.Context, m *member) {
	// The silence may be that of our own watch, or of the API server.
	var lease coordinationv1.Lease
	err := r.live.Get(ctx, m.key, &lease)
	if client.IgnoreNotFound(err) != nil || (err == nil && lease.ResourceVersion != m.resourceVersion) {
		r.fleet.reprieve(m, time.Now())
		return
	}
	r.changed(r.fleet.expire(m))
	if apierrors.IsNotFound(err) {
		return
	}
	err = r.client.Delete(ctx, &lease, client.Preconditions{ResourceVersion: &m.resourceVersion})
	log.FromContext(ctx).Info("An enforcer stopped renewing its Lease", "lease", m.key.String(), "deleteError", err)
}
