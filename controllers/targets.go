package controllers

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/gatewayapi"
	"github.com/weir-dev/weir/internal/ruleset"
)

// target is one of a policy's targetRefs, and what it led to when the rule set was assembled.
type target struct {
	v1alpha1.TargetRef
	gatewayapi.Resolution
	// leftOut says why the rule set lacks the object, if it does.
	leftOut string
}

// leadsAsFar reports whether two targets reach the same Gateways. If they do not, Ready must wait for the enforcers again.
func (t target) leadsAsFar(other target) bool {
	return t.Found == other.Found && t.leftOut == other.leftOut && slices.EqualFunc(t.Gateways, other.Gateways, (*gatewayapi.Gateway).Same)
}

// gatewayFacts is what a verdict on a target needs from outside the policy's namespace.
type gatewayFacts struct {
	stateOf func(namespace string) namespaceState
	// connection is connector.state.
	connection func(gateway types.NamespacedName, target connectTarget) (connected, known bool, message string)
}

// path is one way for requests to meet a policy: a target, through one of its Gateways.
type path struct {
	// ancestor is the Gateway, or the target itself if it leads to none.
	ancestor v1alpha1.AncestorRef
	// verdict has the reason Enforced if requests can take this path. Its message is then empty, or a warning.
	verdict
}

// dead lists the reasons of a path that no request can take, beginning with the one that is closest to working.
var dead = []v1alpha1.ConditionReason{v1alpha1.ReasonTooLarge, v1alpha1.ReasonGatewayNotConnected, v1alpha1.ReasonTargetNotFound}

func (p *path) isDead() bool { return slices.Contains(dead, p.reason) }

// paths judges each target on each of its Gateways.
func (f gatewayFacts) paths(policy policyGeneration, targets []target) []path {
	var paths []path
	for _, t := range targets {
		itself := v1alpha1.AncestorRef{Group: t.Group, Kind: string(t.Kind), Namespace: policy.GetNamespace(), Name: t.Name, SectionName: t.SectionName}
		switch {
		case !t.Found:
			paths = append(paths, path{itself, verdict{reason: v1alpha1.ReasonTargetNotFound, message: t.Message}})
		case len(t.Gateways) == 0:
			paths = append(paths, path{itself, verdict{reason: v1alpha1.ReasonGatewayNotConnected, message: t.Message}})
		}
		for _, g := range t.Gateways {
			gateway := v1alpha1.AncestorRef{Group: t.Group, Kind: string(v1alpha1.KindGateway), Namespace: g.Namespace, Name: g.Name}
			paths = append(paths, path{gateway, f.judgePath(policy, t, g)})
		}
	}
	return paths
}

func (f gatewayFacts) judgePath(policy policyGeneration, t target, g *gatewayapi.Gateway) verdict {
	connected, known, note := f.connection(keyOf(g), connectTarget{Kind: string(t.Kind), Namespace: policy.GetNamespace(), Name: t.Name, Section: t.SectionName})
	switch {
	case !known, connected && !g.Connected():
		// The connector and the publisher have yet to see the same Gateway.
		return verdict{}
	case !connected:
		return verdict{reason: v1alpha1.ReasonGatewayNotConnected, message: note}
	case t.leftOut != "":
		return tooLarge(t.Kind, types.NamespacedName{Namespace: policy.GetNamespace(), Name: t.Name}, t.leftOut)
	}

	// The listeners are in the rule set of the Gateway's namespace, which the enforcers must also have applied.
	home := f.stateOf(g.Namespace)
	record, ok := home.gateways[g.Name]
	switch {
	case ok && record.gateway.Same(g):
	case home.failure != "":
		return verdict{reason: v1alpha1.ReasonPublishFailed, message: fmt.Sprintf("The rule set that holds Gateway %s cannot be written.", keyOf(g))}
	default:
		return verdict{}
	}
	if record.leftOut != "" {
		return tooLarge(v1alpha1.KindGateway, keyOf(g), record.leftOut)
	}
	v := home.progress(record.milestone, policy.wasReady)
	if v.reason == v1alpha1.ReasonEnforced {
		v.message = sentences(t.Message, note)
	}
	return v
}

func tooLarge(kind v1alpha1.TargetKind, key types.NamespacedName, why string) verdict {
	return verdict{reason: v1alpha1.ReasonTooLarge, message: fmt.Sprintf("%s %s is left out, because %s.", kind, key, why)}
}

// judgeTargets narrows the verdict on a published policy by its paths. The policy is Ready
// if requests can take any of them, and its message then tells of the others.
func judgeTargets(published verdict, paths []path, since milestone) verdict {
	var notes []string
	closest, live := len(dead), false
	worst := published
	for _, p := range paths {
		if p.isDead() || p.reason == v1alpha1.ReasonEnforced {
			notes = append(notes, p.message)
		}
		if p.isDead() {
			closest = min(closest, slices.Index(dead, p.reason))
			continue
		}
		live = true
		if worst.reason == v1alpha1.ReasonEnforced && p.reason != v1alpha1.ReasonEnforced {
			worst = p.verdict
		}
	}
	switch {
	case !live:
		// A policy is often applied a moment before its route.
		return verdict{dead[closest], sentences(notes...), since.at.Add(propagationGrace)}
	case worst.reason == v1alpha1.ReasonEnforced:
		worst.message = sentences(append([]string{worst.message}, notes...)...)
	}
	return worst
}

// sentences joins messages, each once.
func sentences(messages ...string) string {
	var distinct []string
	for _, message := range messages {
		if message != "" && !slices.Contains(distinct, message) {
			distinct = append(distinct, message)
		}
	}
	return shorten(strings.Join(distinct, " "), " [and more]")
}

// targetsOf returns a policy's targetRefs. Those of one whose spec was not read are in the set, if it is.
func targetsOf(policy *v1alpha1.RateLimitPolicy, set *ruleset.Set) []v1alpha1.TargetRef {
	if ruleset.IsUnread(&policy.Spec) {
		if i := slices.IndexFunc(set.Policies, func(e ruleset.Entry) bool { return e.UID == policy.UID }); i >= 0 {
			return set.Policies[i].Spec.TargetRefs
		}
	}
	return policy.Spec.TargetRefs
}
