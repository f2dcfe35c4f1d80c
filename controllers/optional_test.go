//go:build !quick

package controllers

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/weir-dev/weir/internal/testenv"
	"github.com/weir-dev/weir/internal/testenv/kubeenv"
)

func TestOptionalKindFollowsItsRightsAndItsCRD(t *testing.T) {
	t.Parallel()
	api := kubeenv.Start(t)
	kubectl := func(stdin string, args ...string) {
		t.Helper()
		_, err := api.Kubectl(t, stdin, args...)
		testenv.Must(t, err)
	}
	mgr, err := manager.New(api.As(t, "watcher").Config, manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	testenv.Must(t, err)
	type object = *metav1.ObjectMeta
	classes, err := watchOptional(mgr, gatewayAPIVersion.WithResource("gatewayclasses"), "",
		func(raw *unstructured.Unstructured) object { return &metav1.ObjectMeta{Name: raw.GetName()} })
	testenv.Must(t, err)

	// The test looks only at what a reconciler saw, so every change must reach the queue.
	var seen atomic.Value
	key := func(context.Context) []string { return []string{"key"} }
	testenv.Must(t, newController(mgr, "optional").
		WatchesRawSource(classes.events(handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, _ object) []string { return key(ctx) }))).
		WatchesRawSource(classes.availability(key)).
		WatchesRawSource(source.TypedFunc[string](func(_ context.Context, q queue) error { q.Add("key"); return nil })).
		Complete(reconcile.TypedFunc[string](func(context.Context, string) (reconcile.Result, error) {
			_, found := classes.get("", "edge")
			seen.Store(fmt.Sprintf("%d %t %s", len(classes.list(metav1.NamespaceAll)), found, apierrors.ReasonForError(classes.unavailable())))
			return reconcile.Result{}, nil
		})))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan error, 1)
	go func() { done <- mgr.Start(ctx) }()
	await := func(want string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			if got := seen.Load(); got != want {
				return fmt.Errorf("the reconciler saw %q, want %q", got, want)
			}
			return nil
		})
	}

	await("0 false Forbidden")
	kubectl("", "create", "clusterrolebinding", "watcher", "--clusterrole=cluster-admin", "--user=watcher")
	await("0 false NotFound")
	for range 2 {
		api.InstallGatewayAPI(t, "gatewayclasses")
		kubectl("---\n{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: edge}, spec: {controllerName: example.com/edge}}",
			"create", "--validate=false", "--filename=-")
		await("1 true ")
		kubectl("", "delete", "crd", "gatewayclasses."+gatewayv1.GroupName)
		await("0 false NotFound")
	}
	stop()
	testenv.Must(t, <-done)
}
