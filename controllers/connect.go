package controllers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// enforceLabel connects a Gateway. Its value names the Gateway's implementation, or says that a recipe was followed.
const (
	enforceLabel        = "weir.dev/enforce"
	enforceEnvoyGateway = "envoy-gateway"
	enforceIstio        = "istio"
	enforceManual       = "manual"
)

// helmValues gives, for each implementation, the value that grants the rights to its objects.
var helmValues = map[string]string{enforceEnvoyGateway: "connect.envoyGateway", enforceIstio: "connect.istio"}

// The enforcers' Service, whose name and port the chart fixes.
const (
	enforcerService  = "weir-enforcer"
	enforcerGRPCPort = 8081
)

// +kubebuilder:rbac:groups=gateway.networking.k8s.io,resources=gateways,verbs=list;watch

// connector writes the objects that make labelled Gateways call the enforcers, and remembers which Gateways do.
type connector struct {
	gateways *optionalKind[*labelledGateway]
	// implementations holds those that the install allows, by the label's value.
	implementations map[string]implementation
	events          events.EventRecorder
	changed         func(gateway types.NamespacedName)

	mu sync.Mutex
	// connections is by namespace, and then by the Gateway's name.
	connections map[string]map[string]connection
}

// implementation connects the Gateways of one implementation of Gateway API.
type implementation interface {
	// watch makes the connector hear of changes to the implementation's objects.
	watch(b *builder.TypedBuilder[string], everyNamespace func(context.Context) []string)
	// connect gives these Gateways their objects, and deletes those of the namespace's other Gateways.
	// It returns each Gateway's connection even with an error, which asks for another try.
	connect(ctx context.Context, namespace string, gateways []*labelledGateway) (map[string]connection, error)
}

// labelledGateway is what the connector reads of a Gateway.
type labelledGateway struct {
	metav1.ObjectMeta
	// ports are those of the HTTP and HTTPS listeners, in order.
	ports []int32
}

// connection is whether a Gateway calls the enforcers.
type connection struct {
	// problem says why it does not, and what to do. It is empty if the Gateway is connected.
	problem string
	// overrides take some of a connected Gateway's requests past Weir.
	overrides []override
}

// connectTarget is a Gateway, a route, or a section of one, that a policy targets.
type connectTarget struct {
	Kind, Namespace, Name, Section string
}

// newConnector adds a connector to the manager. It calls changed whenever an answer of state may have changed.
func newConnector(mgr manager.Manager, options Options, events events.EventRecorder, changed func(gateway types.NamespacedName)) (*connector, error) {
	c := &connector{events: events, changed: changed, implementations: map[string]implementation{}, connections: map[string]map[string]connection{}}
	var err error
	if c.gateways, err = watchOptional(mgr, gatewayAPIVersion.WithResource("gateways"), "", readLabelledGateway); err != nil {
		return nil, err
	}
	for _, value := range slices.Compact(slices.Sorted(slices.Values(options.Connect))) {
		w := objectWriter{client: mgr.GetClient(), events: events, implementation: value}
		switch value {
		case enforceEnvoyGateway:
			c.implementations[value], err = newEnvoyGateway(mgr, w, options.SystemNamespace)
		case enforceIstio:
			c.implementations[value], err = newIstio(mgr, w, options.SystemNamespace, options.ClusterDomain)
		default:
			err = fmt.Errorf("cannot connect the Gateways of %q: name %s or %s", value, enforceEnvoyGateway, enforceIstio)
		}
		if err != nil {
			return nil, err
		}
	}

	type gateway = *labelledGateway
	b := newController(mgr, "connector").WatchesRawSource(c.gateways.events(handler.TypedFuncs[gateway, string]{
		CreateFunc: func(_ context.Context, e event.TypedCreateEvent[gateway], q queue) { q.Add(e.Object.Namespace) },
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[gateway], q queue) { q.Add(e.Object.Namespace) },
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[gateway], q queue) {
			// A Gateway's status changes with each route that attaches.
			if !maps.Equal(e.ObjectOld.Labels, e.ObjectNew.Labels) || !slices.Equal(e.ObjectOld.ports, e.ObjectNew.ports) {
				q.Add(e.ObjectNew.Namespace)
			}
		},
	}))
	for _, implementation := range c.implementations {
		implementation.watch(b, c.everyNamespace)
	}
	return c, b.Complete(c)
}

func readLabelledGateway(raw *unstructured.Unstructured) *labelledGateway {
	g := &labelledGateway{ObjectMeta: identityOf(raw)}
	g.Labels = raw.GetLabels()
	var gateway gatewayv1.Gateway
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &gateway) // The API server has checked its schema.
	for _, listener := range gateway.Spec.Listeners {
		if listener.Protocol == gatewayv1.HTTPProtocolType || listener.Protocol == gatewayv1.HTTPSProtocolType {
			g.ports = append(g.ports, listener.Port)
		}
	}
	slices.Sort(g.ports)
	g.ports = slices.Compact(g.ports)
	return g
}

func (g *labelledGateway) key() types.NamespacedName {
	return types.NamespacedName{Namespace: g.Namespace, Name: g.Name}
}

// reference is the Gateway as an Event names it.
func (g *labelledGateway) reference() *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: gatewayv1.GroupVersion.String(), Kind: "Gateway", Namespace: g.Namespace, Name: g.Name, UID: g.UID}
}

func (c *connector) everyNamespace(context.Context) (namespaces []string) {
	for _, gateway := range c.gateways.list(metav1.NamespaceAll) {
		namespaces = append(namespaces, gateway.Namespace)
	}
	return namespaces
}

// Reconcile connects the labelled Gateways of a namespace, and disconnects the others.
func (c *connector) Reconcile(ctx context.Context, namespace string) (reconcile.Result, error) {
	gateways := c.gateways.list(namespace)
	connections, byValue := map[string]connection{}, map[string][]*labelledGateway{}
	for _, gateway := range gateways {
		value := gateway.Labels[enforceLabel]
		if c.implementations[value] != nil {
			byValue[value] = append(byValue[value], gateway)
		} else {
			connections[gateway.Name] = connection{problem: labelProblem(value)}
		}
	}
	var errs error
	for value, implementation := range c.implementations {
		connected, err := implementation.connect(ctx, namespace, byValue[value])
		maps.Copy(connections, connected)
		errs = errors.Join(errs, err)
	}

	before := c.swap(namespace, connections)
	for _, gateway := range gateways {
		now := connections[gateway.Name]
		if old, known := before[gateway.Name]; !known || !reflect.DeepEqual(old, now) {
			c.announce(gateway, now)
			c.changed(gateway.key())
		}
	}
	return reconcile.Result{}, errs
}

// labelProblem is the problem of a Gateway for which the connector writes nothing.
func labelProblem(value string) string {
	const values = enforceEnvoyGateway + ", " + enforceIstio + " or, after following a recipe, " + enforceManual
	switch {
	case value == enforceManual:
		return ""
	case helmValues[value] != "":
		return noRights(value)
	case value == "":
		return "it has no label " + enforceLabel + ". Set that to " + values
	default:
		return fmt.Sprintf("its label %s is %q. Set that to %s", enforceLabel, value, values)
	}
}

func noRights(value string) string {
	return "Weir may not write the objects that connect it. Set the Helm value " + helmValues[value] + "=true"
}

func (c *connector) swap(namespace string, connections map[string]connection) (before map[string]connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, c.connections[namespace] = c.connections[namespace], connections
	if len(connections) == 0 {
		delete(c.connections, namespace)
	}
	return before
}

// announce leaves a warning on a Gateway whose label does not do all that it says.
func (c *connector) announce(gateway *labelledGateway, now connection) {
	connected, message := now.of(gateway.key(), connectTarget{Kind: "Gateway", Namespace: gateway.Namespace, Name: gateway.Name})
	if _, labelled := gateway.Labels[enforceLabel]; !labelled || message == "" || now.problem == awaitingEnvoyGateway {
		return
	}
	reason := "GatewayNotConnected"
	if connected {
		reason = "Bypassed"
	}
	// An Event's note holds at most 1,024 bytes.
	c.events.Eventf(gateway.reference(), nil, corev1.EventTypeWarning, reason, "Connect", "%.1000s", message)
}

// state says whether the Gateway shows Weir the requests for a target. If it does not, the message gives the cause and
// the cure. If it does, a message warns of requests that bypass Weir. Nothing is known until the Gateway has been reconciled.
func (c *connector) state(gateway types.NamespacedName, target connectTarget) (connected, known bool, message string) {
	c.mu.Lock()
	now, known := c.connections[gateway.Namespace][gateway.Name]
	c.mu.Unlock()
	if !known {
		return false, false, ""
	}
	connected, message = now.of(gateway, target)
	return connected, true, message
}

func (c connection) of(gateway types.NamespacedName, target connectTarget) (connected bool, message string) {
	if c.problem != "" {
		return false, fmt.Sprintf("The Gateway %s is not connected: %s.", gateway, c.problem)
	}
	return describeOverrides(c.overrides, gateway, target)
}
