package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/gatewayapi"
	"github.com/weir-dev/weir/internal/ruleset"
)

// gatewayObjects are the Gateways and routes in some files. They are not Weir's to refuse,
// and a broken one must affect only itself, so whatever is wrong with one is a warning.
type gatewayObjects struct {
	sources  map[objectKey]*object
	gateways map[types.NamespacedName]*gatewayapi.Gateway
	routes   map[objectKey]*gatewayapi.Route
	kinds    map[v1alpha1.TargetKind]bool
	warnings Problems
}

func newGatewayObjects() gatewayObjects {
	return gatewayObjects{
		sources: map[objectKey]*object{}, gateways: map[types.NamespacedName]*gatewayapi.Gateway{},
		routes: map[objectKey]*gatewayapi.Route{}, kinds: map[v1alpha1.TargetKind]bool{},
	}
}

func isGatewayObject(apiVersion, kind string) bool {
	return strings.HasPrefix(apiVersion, v1alpha1.GatewayGroup+"/") && targetKind(kind) != ""
}

// targetKind returns the kind that a text spells in any letter case, if there is one.
func targetKind(text string) v1alpha1.TargetKind {
	for _, kind := range []v1alpha1.TargetKind{v1alpha1.KindGateway, v1alpha1.KindHTTPRoute, v1alpha1.KindGRPCRoute} {
		if strings.EqualFold(text, string(kind)) {
			return kind
		}
	}
	return ""
}

func (g *gatewayObjects) add(o *object, defaultNamespace string) {
	kind := targetKind(o.kind)
	if string(kind) != o.kind {
		g.warn(o, "kind", fmt.Sprintf("must be spelt %s, so the object is left out", kind))
		return
	}
	g.kinds[kind] = true
	switch kind {
	case v1alpha1.KindGateway:
		if from := new(gatewayv1.Gateway); decodeInto(g, o, from, &from.ObjectMeta, defaultNamespace) {
			g.gateways[types.NamespacedName{Namespace: from.Namespace, Name: from.Name}] = gatewayapi.NewGateway(from)
			g.checkLabels(o, from.Labels)
		}
	case v1alpha1.KindHTTPRoute:
		if from := new(gatewayv1.HTTPRoute); decodeInto(g, o, from, &from.ObjectMeta, defaultNamespace) {
			g.addRoute(o, gatewayapi.NewHTTPRoute(from))
		}
	default:
		if from := new(gatewayv1.GRPCRoute); decodeInto(g, o, from, &from.ObjectMeta, defaultNamespace) {
			g.addRoute(o, gatewayapi.NewGRPCRoute(from))
		}
	}
}

func (g *gatewayObjects) warn(o *object, path, message string) {
	g.warnings = append(g.warnings, o.problem(path, message))
}

// checkLabels warns of a Gateway's labels that are meant for Weir, and that the controller would not act on.
func (g *gatewayObjects) checkLabels(o *object, set map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		switch {
		case key == v1alpha1.EnforceLabel && !slices.Contains([]string{"envoy-gateway", "istio", "manual"}, set[key]):
			g.warn(o, "metadata.labels", fmt.Sprintf("%s is %.63q, which connects no Gateway: write envoy-gateway, istio or manual", key, set[key]))
		case key != v1alpha1.EnforceLabel && strings.HasPrefix(key, "weir.") && strings.Contains(key, "/"):
			g.warn(o, "metadata.labels", fmt.Sprintf("Weir does not read the label %.100s on a Gateway: write %s", key, v1alpha1.EnforceLabel))
		}
	}
}

// decodeInto reads an object, of which meta is a part, and reports whether it is fit to use.
func decodeInto[T any](g *gatewayObjects, o *object, into *T, meta *metav1.ObjectMeta, defaultNamespace string) bool {
	text, _ := json.Marshal(o.value) // It was decoded from JSON.
	o.value = nil
	unknown, err := strictjson.UnmarshalStrict(text, into)
	meta.Namespace = cmp.Or(meta.Namespace, defaultNamespace)
	o.meta.Namespace, o.meta.Name = meta.Namespace, meta.Name
	key := objectKey{o.kind, meta.Namespace, meta.Name}
	switch first := g.sources[key]; {
	case err != nil:
		g.warn(o, "", fmt.Sprintf("is left out, because it cannot be read: %.300v", err))
	case meta.Name == "":
		g.warn(o, "metadata.name", "is missing, so the object is left out")
	case first != nil:
		g.warn(o, "metadata.name", "is already defined at "+first.problem("metadata.name", "").place()+", so this one is left out")
	default:
		for _, err := range unknown {
			if field, ok := err.(strictjson.FieldError); ok { //nolint:errorlint // The library wraps none of them.
				g.warn(o, field.FieldPath(), "unknown field")
			}
		}
		g.sources[key] = o
		return true
	}
	return false
}

func (g *gatewayObjects) addRoute(o *object, route *gatewayapi.Route) {
	g.routes[objectKey{o.kind, route.Namespace, route.Name}] = route
	for _, rule := range slices.Sorted(maps.Keys(route.Problems)) {
		g.warn(o, fmt.Sprintf("spec.rules[%d]", rule), "Weir cannot match requests against this rule, because "+route.Problems[rule])
	}
}

// connectUnlabelled lets files do without the label weir.dev/enforce, unless one of their Gateways has it.
func (g *gatewayObjects) connectUnlabelled() {
	gateways := slices.Collect(maps.Values(g.gateways))
	if slices.ContainsFunc(gateways, (*gatewayapi.Gateway).Connected) {
		return
	}
	for _, gateway := range gateways {
		gateway.Enforce = "manual"
	}
}

func (g *gatewayObjects) namespace(name string, declared *ruleset.Input) *gatewayapi.Namespace {
	n := &gatewayapi.Namespace{
		Name: name, Labels: labels.Set{namespaceNameLabel: name},
		Gateway: func(name types.NamespacedName) *gatewayapi.Gateway { return g.gateways[name] },
	}
	if declared != nil {
		n.Labels = labels.Merge(declared.Namespace.Labels, n.Labels)
	}
	return n
}

// addTables gives each namespace its part of the route table. input adds a namespace that inputs lacks.
func (g *gatewayObjects) addTables(inputs map[string]*ruleset.Input, input func(namespace string) *ruleset.Input) {
	gateways, routes, names := map[string][]*gatewayapi.Gateway{}, map[string][]*gatewayapi.Route{}, map[string]bool{}
	for _, gateway := range g.gateways {
		gateways[gateway.Namespace], names[gateway.Namespace] = append(gateways[gateway.Namespace], gateway), true
	}
	for _, route := range g.routes {
		routes[route.Namespace], names[route.Namespace] = append(routes[route.Namespace], route), true
	}
	for name := range names {
		if connected, attached := g.namespace(name, inputs[name]).Table(gateways[name], routes[name]); len(connected)+len(attached) > 0 {
			in := input(name)
			in.Gateways, in.Routes = connected, attached
		}
	}
}

func (g *gatewayObjects) warnOfLeftOut(namespace string, leftOut map[ruleset.ObjectKey]string) {
	for key, why := range leftOut {
		g.warn(g.sources[objectKey{string(key.Kind), namespace, key.Name}], "spec", "Weir cannot match requests against this, because "+why)
	}
}

// checkTargets returns what keeps requests from a policy's targets. Policies are often kept apart from their
// routes, and routes from their Gateways, so it is a warning only if the files have objects of the kind that is lacking.
func (g *gatewayObjects) checkTargets(policy *object, in *ruleset.Input) (unmet Problems) {
	n := g.namespace(policy.meta.Namespace, in)
	for i, target := range policy.spec.TargetRefs {
		found := n.Resolve(target, g.routes[objectKey{string(target.Kind), n.Name, target.Name}])
		if len(found.Gateways) > 0 && !slices.ContainsFunc(found.Gateways, (*gatewayapi.Gateway).Connected) {
			gateway := found.Gateways[0]
			found.Message = fmt.Sprintf("Gateway %s/%s lacks the label %s, which another Gateway has.", gateway.Namespace, gateway.Name, v1alpha1.EnforceLabel)
		}
		if found.Message == "" {
			continue
		}
		problem := policy.problem(fmt.Sprintf("spec.targetRefs[%d]", i), found.Message)
		unmet = append(unmet, problem)
		if found.Found && g.kinds[v1alpha1.KindGateway] || !found.Found && g.kinds[target.Kind] {
			g.warnings = append(g.warnings, problem)
		}
	}
	return unmet
}
