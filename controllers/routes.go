package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/gatewayapi"
	"github.com/weir-dev/weir/internal/ruleset"
)

// +kubebuilder:rbac:groups=gateway.networking.k8s.io,resources=gateways;httproutes;grpcroutes,verbs=list;watch

var gatewayAPIVersion = schema.GroupVersion(gatewayv1.GroupVersion)

// routeCache holds what Weir needs of every Gateway and route. A kind whose CRD is missing has none.
type routeCache struct {
	gateways *optionalKind[*gatewayapi.Gateway]
	routes   map[v1alpha1.TargetKind]*optionalKind[*gatewayapi.Route]
}

func newRouteCache(mgr manager.Manager) (*routeCache, error) {
	resource := gatewayAPIVersion.WithResource
	gateways, gatewaysErr := watchOptional(mgr, resource("gateways"), "", decoding(gatewayapi.NewGateway))
	http, httpErr := watchOptional(mgr, resource("httproutes"), "", decoding(gatewayapi.NewHTTPRoute))
	grpc, grpcErr := watchOptional(mgr, resource("grpcroutes"), "", decoding(gatewayapi.NewGRPCRoute))
	return &routeCache{
		gateways: gateways,
		routes:   map[v1alpha1.TargetKind]*optionalKind[*gatewayapi.Route]{v1alpha1.KindHTTPRoute: http, v1alpha1.KindGRPCRoute: grpc},
	}, errors.Join(gatewaysErr, httpErr, grpcErr)
}

// decoding decodes objects one at a time, so that one which does not fit its Go type cannot fail a whole list.
// Such an object keeps only its metadata, and so attaches to nothing.
func decoding[From any, To metav1.Object](trim func(*From) To) func(*unstructured.Unstructured) To {
	return func(raw *unstructured.Unstructured) To {
		raw.SetManagedFields(nil)
		from := new(From)
		if runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, from) != nil {
			from = new(From)
			// The API server has itself decoded the metadata.
			_ = runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"metadata": raw.Object["metadata"]}, from)
		}
		return trim(from)
	}
}

// watch makes a controller hear of each namespace whose route table or targets may have changed.
func (c *routeCache) watch(b *builder.TypedBuilder[string], everyNamespace func(context.Context) []string) *builder.TypedBuilder[string] {
	for _, routes := range c.routes {
		b = b.WatchesRawSource(routes.availability(everyNamespace)).
			WatchesRawSource(routes.events(onChange(func(route *gatewayapi.Route, q queue) { q.Add(route.Namespace) })))
	}
	return b.WatchesRawSource(c.gateways.availability(everyNamespace)).
		WatchesRawSource(c.gateways.events(onChange(c.enqueueNamespacesOf)))
}

// onChange passes over updates that mean nothing to Weir, such as most of those to a status.
// It also passes over the first list, since a controller begins with every namespace.
func onChange[T interface{ Same(T) bool }](changed func(T, queue)) handler.TypedEventHandler[T, string] {
	return handler.TypedFuncs[T, string]{
		CreateFunc: func(_ context.Context, e event.TypedCreateEvent[T], q queue) {
			if !e.IsInInitialList {
				changed(e.Object, q)
			}
		},
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[T], q queue) {
			if !e.ObjectOld.Same(e.ObjectNew) {
				changed(e.ObjectNew, q)
			}
		},
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[T], q queue) { changed(e.Object, q) },
	}
}

// enqueueNamespacesOf enqueues a Gateway's namespace, and those of the routes that name it.
func (c *routeCache) enqueueNamespacesOf(gateway *gatewayapi.Gateway, q queue) {
	namespaces := map[string]bool{gateway.Namespace: true}
	for _, route := range c.routesIn(metav1.NamespaceAll) {
		if !namespaces[route.Namespace] && slices.Contains(route.ParentGateways(), keyOf(gateway)) {
			namespaces[route.Namespace] = true
		}
	}
	for namespace := range namespaces {
		q.Add(namespace)
	}
}

func (c *routeCache) routesIn(namespace string) (all []*gatewayapi.Route) {
	for _, routes := range c.routes {
		all = append(all, routes.list(namespace)...)
	}
	return all
}

func keyOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// routeView is one namespace's Gateways and routes at one moment, so that its rule set and its policies' targets agree.
type routeView struct {
	gatewayapi.Namespace
	cache    *routeCache
	gateways []*gatewayapi.Gateway
	routes   []*gatewayapi.Route
	// byKey is made when the first target needs it.
	byKey map[ruleset.ObjectKey]*gatewayapi.Route
}

func (c *routeCache) view(namespace *metav1.ObjectMeta) *routeView {
	v := &routeView{cache: c, gateways: c.gateways.list(namespace.Name), routes: c.routesIn(namespace.Name)}
	seen := map[types.NamespacedName]*gatewayapi.Gateway{}
	for _, gateway := range v.gateways {
		seen[keyOf(gateway)] = gateway
	}
	v.Namespace = gatewayapi.Namespace{Name: namespace.Name, Labels: namespace.Labels, Gateway: func(key types.NamespacedName) *gatewayapi.Gateway {
		gateway, ok := seen[key]
		if !ok && key.Namespace != namespace.Name {
			gateway, _ = c.gateways.get(key.Namespace, key.Name)
			seen[key] = gateway
		}
		return gateway
	}}
	return v
}

// resolve looks up a policy's targets. leftOut is the assembly's.
func (v *routeView) resolve(refs []v1alpha1.TargetRef, leftOut map[ruleset.ObjectKey]string) []target {
	if v.byKey == nil {
		v.byKey = make(map[ruleset.ObjectKey]*gatewayapi.Route, len(v.routes))
		for _, route := range v.routes {
			v.byKey[ruleset.ObjectKey{Kind: route.Kind, Name: route.Name}] = route
		}
	}
	targets := make([]target, len(refs))
	for i, ref := range refs {
		key := ruleset.ObjectKey{Kind: ref.Kind, Name: ref.Name}
		targets[i] = target{TargetRef: ref, Resolution: v.Resolve(ref, v.byKey[key]), leftOut: leftOut[key]}
		if why := v.cache.whyUnseen(ref.Kind); why != "" && !targets[i].Found {
			targets[i].Message = why
		}
	}
	return targets
}

// whyUnseen says why the controller sees no objects of a kind. It is empty if the controller watches the kind.
func (c *routeCache) whyUnseen(kind v1alpha1.TargetKind) string {
	err := c.gateways.unavailable()
	if routes := c.routes[kind]; routes != nil {
		err = routes.unavailable()
	}
	switch {
	case err == nil:
		return ""
	case apierrors.IsNotFound(err):
		return fmt.Sprintf("The cluster has no kind %s in %s. Install Gateway API's CRDs.", kind, gatewayv1.GroupVersion)
	default:
		return fmt.Sprintf("Weir's controller may not watch the kind %s. Upgrade its ClusterRole.", kind)
	}
}
