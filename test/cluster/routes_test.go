package cluster_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/testenv"
)

// edgeGateway admits the routes of every namespace. It has no label yet.
func edgeGateway() *gatewayv1.Gateway {
	return &gatewayv1.Gateway{Namespace: "infra", Name: "edge", Spec: gatewayv1.GatewaySpec{
		GatewayClassName: "any",
		Listeners: []gatewayv1.Listener{{
			Name: "web", Port: 80, Protocol: gatewayv1.HTTPProtocolType,
			AllowedRoutes: &gatewayv1.AllowedRoutes{Namespaces: &gatewayv1.RouteNamespaces{From: new(gatewayv1.NamespacesFromAll)}},
		}},
	}}
}

var (
	connected = map[string]string{v1alpha1.EnforceLabel: "manual"}
	onEdge    = []gatewayv1.ParentReference{{Namespace: new(gatewayv1.Namespace("infra")), Name: "edge"}}
)

func hostOf(namespace, route string) string { return route + "." + namespace + ".example" }

// httpRoute has the rules "checkout", for /checkout, and "rest".
func httpRoute(namespace, name string) *gatewayv1.HTTPRoute {
	return &gatewayv1.HTTPRoute{Namespace: namespace, Name: name, Spec: gatewayv1.HTTPRouteSpec{
		ParentRefs: onEdge,
		Hostnames:  []gatewayv1.Hostname{gatewayv1.Hostname(hostOf(namespace, name))},
		Rules: []gatewayv1.HTTPRouteRule{
			{Name: new(gatewayv1.SectionName("checkout")), Matches: []gatewayv1.HTTPRouteMatch{{Path: &gatewayv1.HTTPPathMatch{Value: new("/checkout")}}}},
			{Name: new(gatewayv1.SectionName("rest"))},
		},
	}}
}

// targeting is a policy that allows count requests to one object or section.
func targeting(namespace, name string, count int, kind v1alpha1.TargetKind, object, section string) *v1alpha1.RateLimitPolicy {
	spec := allowing(count)
	spec.TargetRefs = []v1alpha1.TargetRef{{Group: v1alpha1.GatewayGroup, Kind: kind, Name: object, SectionName: section}}
	return policy(namespace, name, spec)
}

func throughEdge(namespace, route, path string) call {
	c := by("", "ann")
	c.Gateway, c.Host, c.Path = "infra/edge", hostOf(namespace, route), path
	return c
}

// awaitCause waits for a reason, and for a message that holds text.
func (w *world) awaitCause(p client.Object, reason v1alpha1.ConditionReason, text string) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		if ready := w.readiness(p); ready.Reason != string(reason) || !strings.Contains(ready.Message, text) {
			return fmt.Errorf("%s is %q: %s\nwant %s: %s", p.GetName(), ready.Reason, ready.Message, reason, text)
		}
		return nil
	})
}

// expectAncestors checks Weir's entries in the status that was last read.
func (w *world) expectAncestors(p *v1alpha1.RateLimitPolicy, want string) {
	w.t.Helper()
	var got []string
	for _, entry := range p.Status.Ancestors {
		if ref := entry.AncestorRef; entry.ControllerName == v1alpha1.ControllerName {
			got = append(got, fmt.Sprintf("%s %s/%s", ref.Kind, ref.Namespace, ref.Name))
			for _, c := range entry.Conditions {
				got = append(got, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
			}
		}
	}
	if strings.Join(got, " ") != want {
		w.t.Errorf("the ancestors of %s are %q, want %q", p.Name, got, want)
	}
}

// The steps share a cluster because Gateway API's CRDs are costly to install. Each builds on those before it.
func TestPoliciesFollowGatewayAPI(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	gateway, route := edgeGateway(), httpRoute("shop", "store")
	p, plain := targeting("shop", "checkout", 1, v1alpha1.KindHTTPRoute, "store", "checkout"), policy("forum", "plain", allowing(7))
	w.create(namespace("infra"), namespace("shop"), namespace("forum"), p, plain)
	checkout := throughEdge("shop", "store", "/checkout")

	t.Log("Status names each thing that is missing, in turn")
	w.awaitReady(plain)
	w.awaitCause(p, v1alpha1.ReasonTargetNotFound, "Install Gateway API's CRDs")
	w.API.InstallGatewayAPI(t, "gateways", "httproutes", "grpcroutes")
	w.awaitCause(p, v1alpha1.ReasonTargetNotFound, "HTTPRoute shop/store does not exist")
	w.expectAncestors(p, "HTTPRoute shop/store Accepted=False/TargetNotFound Programmed=False/TargetNotFound")
	w.create(route)
	w.awaitCause(p, v1alpha1.ReasonGatewayNotConnected, "Gateway infra/edge does not exist")
	w.create(gateway)
	w.awaitCause(p, v1alpha1.ReasonGatewayNotConnected, "no label weir.dev/enforce")
	w.expectAncestors(p, "Gateway infra/edge Accepted=True/Accepted Programmed=False/GatewayNotConnected")

	t.Log("The first request after Ready meets the limit, and another controller's entry stays")
	p.Status.Ancestors = append(p.Status.Ancestors, v1alpha1.AncestorStatus{
		AncestorRef: p.Status.Ancestors[0].AncestorRef, ControllerName: "example.com/other",
		Conditions: []metav1.Condition{{Type: "Accepted", Status: metav1.ConditionUnknown, Reason: "Theirs", LastTransitionTime: metav1.Unix(1, 0)}},
	})
	testenv.Must(t, w.client.Status().Update(t.Context(), p))
	theirs := *p.Status.Ancestors[1].DeepCopy()
	w.edit(gateway, func() { gateway.Labels = connected })
	w.awaitReady(p)
	w.expect(checkout, 200, 429)
	w.expect(throughEdge("shop", "store", "/"), 200, 200)
	w.expectAncestors(p, "Gateway infra/edge Accepted=True/Accepted Programmed=True/Programmed")
	if len(p.Status.Ancestors) != 2 || !reflect.DeepEqual(p.Status.Ancestors[1], theirs) {
		t.Errorf("got %+v, want it to end with %+v", p.Status.Ancestors, theirs)
	}

	t.Log("A target in another namespace, an unknown section and a broken route affect only themselves")
	elsewhere, noSection := targeting("forum", "elsewhere", 0, v1alpha1.KindHTTPRoute, "store", ""), targeting("shop", "typo", 0, v1alpha1.KindHTTPRoute, "store", "chekout")
	broken, onBroken := httpRoute("shop", "broken"), targeting("shop", "broken", 0, v1alpha1.KindHTTPRoute, "broken", "checkout")
	broken.Spec.Rules[0].Matches[0].Path = &gatewayv1.HTTPPathMatch{Type: new(gatewayv1.PathMatchRegularExpression), Value: new("/(")}
	costly := httpRoute("forum", "costly")
	costly.Spec.Rules[0].Matches[0].Path = &gatewayv1.HTTPPathMatch{Type: new(gatewayv1.PathMatchRegularExpression), Value: new(strings.Repeat("[a-z]{1000}", 90))}
	grpc := &gatewayv1.GRPCRoute{Namespace: "shop", Name: "orders", Spec: gatewayv1.GRPCRouteSpec{
		ParentRefs: onEdge, Hostnames: []gatewayv1.Hostname{"orders.shop.example"},
		Rules: []gatewayv1.GRPCRouteRule{{Matches: []gatewayv1.GRPCRouteMatch{{Method: &gatewayv1.GRPCMethodMatch{Service: new("shop.Orders")}}}}},
	}}
	onGRPC, onGateway := targeting("shop", "orders", 3, v1alpha1.KindGRPCRoute, "orders", ""), targeting("infra", "all", 50, v1alpha1.KindGateway, "edge", "web")
	w.create(broken, costly, grpc, elsewhere, noSection, onBroken, onGRPC, onGateway)
	w.awaitCause(elsewhere, v1alpha1.ReasonTargetNotFound, "the policy's own namespace")
	w.awaitCause(noSection, v1alpha1.ReasonTargetNotFound, "has no rule named chekout")
	w.awaitCause(onBroken, v1alpha1.ReasonEnforced, "only if the gateway names the rule")
	w.awaitReady(onGRPC, onGateway, p, plain)
	for limit, c := range map[string]call{
		"1": checkout, "50": throughEdge("shop", "store", "/"), "3": throughEdge("shop", "orders", "/shop.Orders/Get"), "7": throughEdge("forum", "costly", "/"),
	} {
		testenv.Must(t, limitAt(w.enforcers[0], c, limit))
	}

	t.Log("A route's edit rewrites one rule set, and a restart rewrites nothing")
	before := w.versions()
	w.edit(route, func() { route.Spec.Rules[0].Matches[0].Path.Value = new("/pay") })
	w.awaitLimit(throughEdge("shop", "store", "/pay"), "1")
	w.awaitLimit(checkout, "50")
	if written := w.writtenSince(before); !slices.Equal(written, []string{system + "/weir-rules-shop"}) {
		t.Errorf("the edit wrote %v", written)
	}
	before[system+"/weir-rules-shop"] = w.versions()[system+"/weir-rules-shop"]
	w.edit(route, func() {
		route.Spec.Rules[0].Timeouts = &gatewayv1.HTTPRouteTimeouts{Request: new(gatewayv1.Duration("5s"))}
	})
	w.controller.Stop()
	w.controller.Restart()
	w.awaitQuiet()
	if written := w.writtenSince(before); len(written) > 0 {
		t.Errorf("an edit that means nothing to Weir, and a restart, wrote %v", written)
	}

	t.Log("The labels of a route's namespace decide whether a listener admits it")
	w.edit(gateway, func() {
		gateway.Spec.Listeners[0].AllowedRoutes.Namespaces = &gatewayv1.RouteNamespaces{
			From: new(gatewayv1.NamespacesFromSelector), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"edge": "yes"}},
		}
	})
	w.awaitCause(p, v1alpha1.ReasonGatewayNotConnected, "see its allowedRoutes")
	shop := namespace("shop")
	w.edit(shop, func() { shop.Labels["edge"] = "yes" })
	w.awaitReady(p)
	testenv.Must(t, limitAt(w.enforcers[0], throughEdge("shop", "store", "/pay"), "1"))

	t.Log("Removing a CRD removes its routes, and leaves the other policies")
	w.kubectl("", "delete", "crd", "httproutes."+gatewayv1.GroupName)
	w.awaitCause(p, v1alpha1.ReasonTargetNotFound, "Install Gateway API's CRDs")
	w.awaitReady(onGRPC, plain)
}
