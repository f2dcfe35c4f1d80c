package controllers

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/yaml"
)

var edgeGateway = &labelledGateway{Namespace: "infra", Name: "edge", Labels: map[string]string{"tier": "public"}}

// usersExtension is a user's EnvoyExtensionPolicy, to which Envoy Gateway has given this reason and message on edgeGateway.
func usersExtension(t *testing.T, namespace, spec, reason, message string) *extensionPolicy {
	t.Helper()
	var raw unstructured.Unstructured
	if err := yaml.Unmarshal(fmt.Appendf(nil, `
metadata: {name: mine, namespace: %s}
spec: {%s}
status: {ancestors: [{ancestorRef: {namespace: infra, name: edge}, conditions: [{type: Accepted, reason: %s, message: %q}]}]}`,
		namespace, spec, reason, message), &raw.Object); err != nil {
		t.Fatal(err)
	}
	return extensionPolicyReader("weir-system")(&raw)
}

func TestWhichPoliciesClaimAGateway(t *testing.T) {
	const selector, lost = "targetSelectors: [{kind: Gateway, matchLabels: {tier: public}}]", "Unable to target Gateway edge, another has"
	for _, c := range []struct {
		namespace, spec, reason, message string
		want                             bool
	}{
		{"infra", "targetRefs: [{kind: Gateway, name: edge}]", "Accepted", "", true},
		{"infra", "targetRef: {kind: Gateway, name: edge}", "Accepted", "", true},
		{"infra", selector, "Accepted", "", true},
		{"platform", selector, "Conflicted", lost, true},
		{"infra", "targetRefs: [{kind: Gateway, name: edge, sectionName: web}]", "Accepted", "", false},
		{"infra", "targetRefs: [{kind: HTTPRoute, name: edge}]", "Accepted", "", false},
		{"infra", "targetSelectors: [{kind: Gateway, matchExpressions: [{key: tier, operator: NotIn, values: [public]}]}]", "Accepted", "", false},
		// A tenant must not be able to make Weir leave another's Gateway.
		{"shop", "targetRefs: [{kind: Gateway, name: edge}]", "Conflicted", lost, false},
		{"shop", selector, "Accepted", "", false},
		{"shop", selector, "Conflicted", "Unable to target HTTPRoute shop, another has", false},
	} {
		if got := usersExtension(t, c.namespace, c.spec, c.reason, c.message).claims(edgeGateway); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestWhatAUsersPolicyTakesPastWeir(t *testing.T) {
	const (
		route, rule = "targetRefs: [{kind: HTTPRoute, name: shop}]", "targetRefs: [{kind: HTTPRoute, name: shop, sectionName: pay}]"
		listener    = "targetRefs: [{kind: Gateway, name: edge, sectionName: web}]"
	)
	// want has a letter for each target: all, some or none of its requests.
	targets := []connectTarget{
		{"Gateway", "infra", "edge", ""}, {"Gateway", "infra", "edge", "web"},
		{"HTTPRoute", "shop", "shop", ""}, {"HTTPRoute", "shop", "shop", "pay"}, {"HTTPRoute", "shop", "shop", "help"}, {"HTTPRoute", "forum", "shop", ""},
	}
	for _, c := range []struct{ namespace, spec, reason, want string }{
		{"shop", route, "Accepted", "ssaaan"},
		{"shop", rule, "Accepted", "sssann"},
		{"infra", listener, "Accepted", "sassss"},
		{"shop", "targetSelectors: [{kind: HTTPRoute}]", "Accepted", "sssssn"},
		{"shop", route + ", mergeType: JSONMerge, extProc: [{backendRefs: [{name: weir-enforcer}]}]", "Accepted", "ssaaan"},
		{"shop", route + ", mergeType: JSONMerge", "Accepted", "nnnnnn"},
		{"shop", route + ", extProc: [{backendRefs: [{name: weir-enforcer, namespace: weir-system}]}]", "Accepted", "nnnnnn"},
		{"shop", route, "Conflicted", "nnnnnn"},
	} {
		now := connection{overrides: overridesOf(edgeGateway.key(), []*extensionPolicy{usersExtension(t, c.namespace, c.spec, c.reason, "")})}
		var got strings.Builder
		for _, target := range targets {
			switch connected, message := now.of(edgeGateway.key(), target); {
			case !strings.Contains(message, c.namespace+"/mine"):
				got.WriteByte('n')
			case connected:
				got.WriteByte('s')
			default:
				got.WriteByte('a')
			}
		}
		if got.String() != c.want {
			t.Errorf("%+v: got %s", c, &got)
		}
	}
}

func TestLongGatewayNamesGiveValidAndDifferentObjectNames(t *testing.T) {
	long := strings.Repeat("a.", 126)
	if a, b := objectName(long+"a"), objectName(long+"b"); a == b || validation.IsDNS1123Subdomain(a) != nil {
		t.Errorf("got %s and %s", a, b)
	}
}

func TestAUsersCopyIsNotWeirs(t *testing.T) {
	for objectName, want := range map[string]string{"weir-connect-edge": "edge", "weir-connect-edge-copy": ""} {
		raw := envoyFilterKind.object("infra", objectName)
		raw.SetLabels(map[string]string{managedByLabel: name})
		raw.SetAnnotations(map[string]string{connectsAnnotation: "edge"})
		if got := readCachedObject(raw).connects; got != want {
			t.Errorf("%s connects %q, want %q", objectName, got, want)
		}
	}
}

func TestAnObjectThatLostItsLabelIsStillWeirs(t *testing.T) {
	for owner, want := range map[string]string{"weir-connect-istio": "edge", "admin": ""} {
		raw := envoyFilterKind.object("infra", "weir-connect-edge")
		raw.SetOwnerReferences([]metav1.OwnerReference{{Kind: "ClusterRole", Name: owner}})
		if got := readCachedObject(raw).connects; got != want {
			t.Errorf("an object of %s connects %q, want %q", owner, got, want)
		}
	}
}

func TestALabelThatConnectsNothingSaysWhy(t *testing.T) {
	for value, want := range map[string]string{"": "no label", "envoy": `is "envoy"`, "istio": "connect.istio=true"} {
		if got := labelProblem(value); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", value, got, want)
		}
	}
}
