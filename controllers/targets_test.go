package controllers

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/gatewayapi"
	"github.com/weir-dev/weir/internal/handoff"
	"github.com/weir-dev/weir/internal/ruleset"
)

func TestJudgeTargets(t *testing.T) {
	gateway := func(name, label string) *gatewayapi.Gateway {
		return &gatewayapi.Gateway{Namespace: "infra", Name: name, Enforce: label}
	}
	through := func(gateways ...*gatewayapi.Gateway) target {
		return target{Kind: v1alpha1.KindHTTPRoute, Name: "shop", Found: true, Gateways: gateways}
	}
	edge, plain, unseen, unpublished := gateway("edge", "manual"), gateway("plain", ""), gateway("unseen", "manual"), gateway("new", "manual")
	missing, crowded := target{Kind: v1alpha1.KindHTTPRoute, Name: "gone", Message: "It does not exist."}, through(edge)
	crowded.leftOut = "it does not fit"

	for name, c := range map[string]struct {
		targets []target
		applied handoff.Version
		want    v1alpha1.ConditionReason
		// ancestors has each one's name, and the reasons of its two conditions.
		ancestors string
	}{
		"reached":                        {[]target{through(edge)}, 200, v1alpha1.ReasonEnforced, "edge Accepted Programmed;"},
		"the listeners are on their way": {[]target{through(edge)}, 199, v1alpha1.ReasonPropagating, "edge Accepted Reconciling;"},
		"the connector has not looked":   {[]target{through(unseen)}, 200, reasonUnknown, ""},
		"the Gateway is not published":   {[]target{through(unpublished)}, 200, reasonUnknown, ""},
		"missing":                        {[]target{missing}, 200, v1alpha1.ReasonTargetNotFound, "gone TargetNotFound TargetNotFound;"},
		"unattached":                     {[]target{through()}, 200, v1alpha1.ReasonGatewayNotConnected, "shop Accepted GatewayNotConnected;"},
		"left out":                       {[]target{crowded}, 200, v1alpha1.ReasonTooLarge, "edge Accepted TooLarge;"},
		"one way of three works": {
			[]target{through(edge, plain), missing}, 200, v1alpha1.ReasonEnforced,
			"plain Accepted GatewayNotConnected;gone TargetNotFound TargetNotFound;edge Accepted Programmed;",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(system, epoch)
			f.observe(applied("a", c.applied), true, epoch)
			own := newPublication(draft{
				Set: &ruleset.Set{Namespace: "forum"}, Outcomes: []ruleset.Outcome{{UID: "p", Generation: 2, Selected: true}},
				targets: map[types.UID][]target{"p": c.targets},
			}, 100, publication{}, epoch)
			home := newPublication(draft{gateways: []*gatewayapi.Gateway{edge, plain, unseen}}, 200, publication{}, epoch)
			state := namespaceState{own, f.coverage("forum")}
			got := state.judgeOwn(generation(2, false), gatewayFacts{
				stateOf: func(namespace string) namespaceState { return namespaceState{home, f.coverage(namespace)} },
				connection: func(gateway types.NamespacedName, _ connectTarget) (connected, known bool, message string) {
					return gateway.Name != plain.Name, gateway.Name != unseen.Name, ""
				},
			})
			var ancestors strings.Builder
			for _, a := range got.surroundings.ancestors {
				fmt.Fprintf(&ancestors, "%s %s %s;", a.ref.Name, a.accepted.Reason, a.programmed.Reason)
			}
			if got.reason != c.want || c.want != reasonUnknown && ancestors.String() != c.ancestors {
				t.Errorf("got %+v with %q, want %q with %q", got.verdict, &ancestors, c.want, c.ancestors)
			}
		})
	}
}

func TestAFullListOfAncestorsKeepsThoseOfOtherControllers(t *testing.T) {
	var status v1alpha1.PolicyStatus
	for i := range v1alpha1.MaxAncestors - 2 {
		status.Ancestors = append(status.Ancestors, v1alpha1.AncestorStatus{AncestorRef: v1alpha1.AncestorRef{Name: fmt.Sprint(i)}, ControllerName: "example.com/other"})
	}
	var paths []path
	for i := range 5 {
		paths = append(paths, path{v1alpha1.AncestorRef{Name: fmt.Sprint(i)}, verdict{reason: v1alpha1.ReasonEnforced}})
	}
	paths[4].reason = v1alpha1.ReasonGatewayNotConnected
	ready := verdict{reason: v1alpha1.ReasonEnforced}
	j := judgement{ready, &surroundings{ancestors: ancestorsOf(paths, ready, false)}}

	next := j.apply(status, 1)
	if len(next.Ancestors) != v1alpha1.MaxAncestors || !reflect.DeepEqual(next.Ancestors[:len(status.Ancestors)], status.Ancestors) {
		t.Fatalf("got %+v, want the others' entries and two more", next.Ancestors)
	}
	if first := next.Ancestors[len(status.Ancestors)]; first.AncestorRef.Name != "4" || !strings.Contains(next.Conditions[0].Message, "leaves out 3 more") {
		t.Errorf("got %+v and %q, want the faulty Gateway listed, and the rest counted", first, next.Conditions[0].Message)
	}
	// Another controller may put its own entries last.
	slices.Reverse(next.Ancestors)
	if again := j.apply(next, 1); !reflect.DeepEqual(again, next) {
		t.Errorf("the same verdict changed the status to %+v", again)
	}
}

func TestARouteThatDoesNotFitItsTypeAttachesToNothing(t *testing.T) {
	route := decoding(gatewayapi.NewHTTPRoute)(&unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"namespace": "forum", "name": "odd"},
		"spec":     map[string]any{"parentRefs": []any{map[string]any{"name": "edge"}}, "rules": "no list"},
	}})
	if keyOf(route).String() != "forum/odd" || len(route.ParentGateways()) != 0 {
		t.Errorf("got %+v", route)
	}
}
