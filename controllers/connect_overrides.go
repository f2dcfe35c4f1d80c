package controllers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Envoy Gateway applies one EnvoyExtensionPolicy to a request: that of its rule, or else of its route, its listener
// or its Gateway. This file finds the users' policies that compete with Weir's, which is on the Gateway.

// maxNamedOverrides bounds a message.
const maxNamedOverrides = 3

// extensionPolicy is what the connector reads of an EnvoyExtensionPolicy.
type extensionPolicy struct {
	cachedObject
	override
	// gatewaySelectors choose Gateways by label.
	gatewaySelectors []labels.Selector
	// keepsWeir means that the policy inherits Weir's filter, or has one of its own.
	keepsWeir bool
	ancestors []policyAncestor
}

// override is a policy that, where it applies, takes the place of Weir's.
type override struct {
	fullName string
	targets  []connectTarget
	// selectsRoutesIn is the policy's namespace, if it also chooses routes by label.
	selectsRoutesIn string
}

// policyAncestor is what Envoy Gateway says of a policy on one Gateway.
type policyAncestor struct {
	gateway              types.NamespacedName
	accepted, conflicted bool
	message              string
}

// extensionPolicyFields is the part of the kind's schema that the connector reads.
type extensionPolicyFields struct {
	Spec struct {
		TargetRef       *gatewayv1.LocalPolicyTargetReferenceWithSectionName  `json:"targetRef"`
		TargetRefs      []gatewayv1.LocalPolicyTargetReferenceWithSectionName `json:"targetRefs"`
		TargetSelectors []struct {
			Kind                 string `json:"kind"`
			metav1.LabelSelector `json:",inline"`
		} `json:"targetSelectors"`
		MergeType string `json:"mergeType"`
		ExtProc   []struct {
			BackendRefs []struct {
				Namespace string `json:"namespace"`
				Name      string `json:"name"`
			} `json:"backendRefs"`
		} `json:"extProc"`
	} `json:"spec"`
	Status gatewayv1.PolicyStatus `json:"status"`
}

func extensionPolicyReader(systemNamespace string) func(*unstructured.Unstructured) *extensionPolicy {
	return func(raw *unstructured.Unstructured) *extensionPolicy {
		var fields extensionPolicyFields
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &fields) // The API server has checked its schema.
		p := &extensionPolicy{cachedObject: *readCachedObject(raw)}
		p.fullName = p.Namespace + "/" + p.Name
		p.readTargets(&fields)
		p.readAncestors(fields.Status)
		// A merge replaces the whole list of processors.
		p.keepsWeir = fields.Spec.MergeType != "" && len(fields.Spec.ExtProc) == 0
		for _, processor := range fields.Spec.ExtProc {
			for _, backend := range processor.BackendRefs {
				p.keepsWeir = p.keepsWeir || backend.Name == enforcerService && cmp.Or(backend.Namespace, p.Namespace) == systemNamespace
			}
		}
		return p
	}
}

func (p *extensionPolicy) readTargets(fields *extensionPolicyFields) {
	refs := fields.Spec.TargetRefs
	if fields.Spec.TargetRef != nil {
		refs = append(refs, *fields.Spec.TargetRef)
	}
	for _, ref := range refs {
		p.targets = append(p.targets, connectTarget{string(ref.Kind), p.Namespace, string(ref.Name), string(ptr.Deref(ref.SectionName, ""))})
	}
	for _, target := range fields.Spec.TargetSelectors {
		if target.Kind != "Gateway" {
			p.selectsRoutesIn = p.Namespace
		} else if selector, err := metav1.LabelSelectorAsSelector(&target.LabelSelector); err == nil {
			p.gatewaySelectors = append(p.gatewaySelectors, selector)
		}
	}
}

func (p *extensionPolicy) readAncestors(status gatewayv1.PolicyStatus) {
	for _, ancestor := range status.Ancestors {
		ref, accepted := ancestor.AncestorRef, meta.FindStatusCondition(ancestor.Conditions, string(gatewayv1.PolicyConditionAccepted))
		if accepted != nil && ptr.Deref(ref.Kind, "Gateway") == "Gateway" {
			p.ancestors = append(p.ancestors, policyAncestor{
				gateway:    types.NamespacedName{Namespace: cmp.Or(string(ptr.Deref(ref.Namespace, "")), p.Namespace), Name: string(ref.Name)},
				accepted:   accepted.Status == metav1.ConditionTrue,
				conflicted: accepted.Reason == string(gatewayv1.PolicyReasonConflicted),
				message:    fmt.Sprintf("%.500s", accepted.Message),
			})
		}
	}
}

// claims reports whether the policy is for the whole Gateway.
func (p *extensionPolicy) claims(gateway *labelledGateway) bool {
	if slices.Contains(p.targets, connectTarget{Kind: "Gateway", Namespace: gateway.Namespace, Name: gateway.Name}) {
		return true
	}
	if !slices.ContainsFunc(p.gatewaySelectors, func(s labels.Selector) bool { return s.Matches(labels.Set(gateway.Labels)) }) {
		return false
	}
	// Anyone can write a selector for other namespaces, but it needs a grant. So Envoy Gateway must say that this one lost the Gateway.
	return p.Namespace == gateway.Namespace || slices.ContainsFunc(p.ancestors, func(a policyAncestor) bool {
		return a.gateway == gateway.key() && a.conflicted && strings.HasPrefix(a.message, "Unable to target Gateway ")
	})
}

// overridesOf returns the policies that Envoy Gateway applies, in place of Weir's, to some of a Gateway's requests.
func overridesOf(gateway types.NamespacedName, users []*extensionPolicy) (overrides []override) {
	for _, policy := range users {
		applies := slices.ContainsFunc(policy.ancestors, func(a policyAncestor) bool { return a.gateway == gateway && !a.conflicted })
		if applies && !policy.keepsWeir {
			overrides = append(overrides, policy.override)
		}
	}
	return overrides
}

// covers reports whether the policy takes all of a target's requests.
func (o override) covers(target connectTarget) bool {
	whole := target
	whole.Section = ""
	return slices.Contains(o.targets, target) || slices.Contains(o.targets, whole)
}

// touches reports whether the policy may take some of a target's requests.
func (o override) touches(target connectTarget) bool {
	return target.Kind == "Gateway" || o.selectsRoutesIn == target.Namespace || slices.ContainsFunc(o.targets, func(t connectTarget) bool {
		t.Section = ""
		return t.Kind == "Gateway" || t == target
	})
}

func describeOverrides(overrides []override, gateway types.NamespacedName, target connectTarget) (connected bool, message string) {
	const cure = "Set mergeType in a route's policy that has no extProc, and add Weir's extProc to any other."
	var names []string
	for _, o := range overrides {
		if o.covers(target) {
			return false, fmt.Sprintf("On the Gateway %s, the EnvoyExtensionPolicy %s replaces Weir's for this target. %s", gateway, o.fullName, cure)
		}
		if o.touches(target) {
			names = append(names, o.fullName)
		}
	}
	if len(names) == 0 {
		return true, ""
	}
	if rest := len(names) - maxNamedOverrides; rest > 0 {
		names = append(names[:maxNamedOverrides], fmt.Sprint("and ", rest, " more"))
	}
	return true, fmt.Sprintf("On the Gateway %s, requests bypass Weir where these EnvoyExtensionPolicies apply: %s. %s", gateway, strings.Join(names, ", "), cure)
}
