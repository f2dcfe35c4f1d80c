package controllers

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
)

const (
	// propagationGrace is how long enforcers may take before a status says that
	// they are behind. It lets an ordinary edit write its policy's status only once.
	propagationGrace = 2 * time.Second
	// restartGrace is how long a Ready policy stays so with no enforcer, since
	// the only one may be restarting. Nothing becomes Ready meanwhile.
	restartGrace = 30 * time.Second

	// reasonUnknown leaves a status alone until more is known.
	reasonUnknown v1alpha1.ConditionReason = ""

	enforcedMessage = "Every live enforcer applies this generation."
)

// verdict is what a policy's status should say.
type verdict struct {
	reason  v1alpha1.ConditionReason
	message string
	// notBefore delays a Ready=False whose cause is likely to pass by itself.
	notBefore time.Time
}

// policyGeneration is the generation of a policy that is being judged.
type policyGeneration struct {
	metav1.Object
	// wasReady is true if its status says Ready for this very generation.
	wasReady bool
}

// namespaceState is what was published for one namespace, and how far its enforcers have got.
type namespaceState struct {
	publication
	coverage
}

// judge gives the verdict on a policy in one namespace.
func (s *namespaceState) judge(policy policyGeneration) verdict {
	r, ok := s.records[policy.GetUID()]
	switch {
	case ok && r.Generation == policy.GetGeneration():
	case s.failure != "":
		return verdict{reason: v1alpha1.ReasonPublishFailed, message: "The rule set cannot be written: " + s.failure}
	default:
		return verdict{}
	}
	if r.Refusal != nil {
		return verdict{reason: r.Refusal.Reason, message: describe(r.Refusal.Errors) + ". " + whatStays(r.Outcome)}
	}
	return s.progress(r.milestone, policy.wasReady)
}

// judgeOwn is judge for one of the namespace's own policies, which may have targets.
func (s *namespaceState) judgeOwn(policy policyGeneration, facts gatewayFacts) judgement {
	j := judgement{verdict: s.judge(policy)}
	r, ok := s.records[policy.GetUID()]
	if !ok || r.Generation != policy.GetGeneration() {
		return j
	}
	j.surroundings = &surroundings{clusterPolicies: s.set.ClusterPoliciesBeside(policy.GetName())}
	if len(r.targets) == 0 {
		return j
	}
	paths := facts.paths(policy, r.targets)
	if r.Refusal == nil {
		j.verdict = judgeTargets(j.verdict, paths, r.milestone)
	}
	j.surroundings.ancestors = ancestorsOf(paths, j.verdict, r.Refusal != nil)
	return j
}

// progress says how far the namespace's enforcers have got with a change.
func (s *namespaceState) progress(change milestone, wasReady bool) verdict {
	behind := func(m *member) bool { return m != nil && m.report.AppliedIn(s.namespace) < change.version }
	due := change.at.Add(propagationGrace)
	switch {
	case behind(s.slowest):
		if _, refused := s.slowest.report.Refused[s.namespace]; refused {
			return verdict{v1alpha1.ReasonRefusedByEnforcer,
				fmt.Sprintf("Enforcer %s cannot use the rule set: see its log.", s.slowest.key), due}
		}
		return verdict{v1alpha1.ReasonPropagating, fmt.Sprintf("Enforcer %s has yet to apply this generation.", s.slowest.key), due}
	case behind(s.slowestUnconfirmed), s.slowest == nil && s.slowestUnconfirmed != nil:
		// An unconfirmed enforcer may be dead, so the verdict waits until it renews or expires.
		return verdict{}
	case s.mismatch.first != nil:
		if !s.mismatch.first.confirmed || !s.mismatch.second.confirmed {
			return verdict{}
		}
		return verdict{v1alpha1.ReasonKeyMismatch, fmt.Sprintf("Enforcers %s and %s have different identity keys or Redis prefixes, "+
			"so each admits the whole limit. Give every enforcer the same --identity-key-file and --redis-prefix, and restart it.",
			s.mismatch.first.key, s.mismatch.second.key), due}
	case s.slowest == nil:
		if wasReady {
			due = s.lastDeparture.Add(restartGrace)
		}
		return verdict{v1alpha1.ReasonNoEnforcer, "No live enforcer serves the namespace.", due}
	}
	return verdict{reason: v1alpha1.ReasonEnforced, message: enforcedMessage}
}

// precedence orders the verdicts on a cluster policy: the first that any
// namespace gives is the policy's. A namespace that no enforcer serves has no
// traffic to limit, and does not stand in the way of the others.
var precedence = []v1alpha1.ConditionReason{
	v1alpha1.ReasonInvalid, v1alpha1.ReasonTooLarge, v1alpha1.ReasonPublishFailed,
	v1alpha1.ReasonRefusedByEnforcer, v1alpha1.ReasonKeyMismatch, v1alpha1.ReasonPropagating, reasonUnknown,
	v1alpha1.ReasonEnforced, v1alpha1.ReasonNoEnforcer, v1alpha1.ReasonNoNamespace,
}

// caughtUp lists the verdicts under which no live enforcer applies an earlier generation.
var caughtUp = []v1alpha1.ConditionReason{v1alpha1.ReasonEnforced, v1alpha1.ReasonKeyMismatch, v1alpha1.ReasonNoEnforcer}

// judgeCluster gives the verdict on a cluster policy over every namespace.
func judgeCluster(policy policyGeneration, states []namespaceState) verdict {
	worst := verdict{reason: v1alpha1.ReasonNoNamespace, message: "The selector matches no namespace."}
	for i := range states {
		s := &states[i]
		v := s.judge(policy)
		// A namespace that the policy does not select counts only while an earlier generation may still apply there.
		if r, ok := s.records[policy.GetUID()]; ok && r.Generation == policy.GetGeneration() && !r.Selected &&
			(policy.wasReady || slices.Contains(caughtUp, v.reason)) {
			continue
		}
		switch v.reason {
		case v1alpha1.ReasonNoEnforcer:
			v.message = "No live enforcer serves a selected namespace."
		case v1alpha1.ReasonTooLarge, v1alpha1.ReasonPublishFailed, v1alpha1.ReasonRefusedByEnforcer:
			v.message = "In namespace " + s.namespace + ": " + v.message
		}
		switch {
		case slices.Index(precedence, v.reason) < slices.Index(precedence, worst.reason):
			worst = v
		case v.reason != worst.reason:
		case v.reason == v1alpha1.ReasonNoEnforcer:
			worst.notBefore = latest(worst.notBefore, v.notBefore)
		case v.notBefore.Before(worst.notBefore):
			// Fresh changes elsewhere must not hide an enforcer that is long behind.
			worst.notBefore = v.notBefore
		}
	}
	return worst
}

func whatStays(refused ruleset.Outcome) string {
	switch {
	case refused.Cluster:
		return "Where an earlier generation was published, it stays in force."
	case refused.Refusal.Kept != nil:
		return fmt.Sprintf("Generation %d stays in force.", refused.Refusal.Kept.Generation)
	}
	return "No generation is in force."
}

// describe joins errors into one message.
func describe(errs field.ErrorList) string {
	texts := make([]string, len(errs))
	for i, err := range errs {
		texts[i] = err.Error()
	}
	return shorten(strings.Join(texts, "; "), " [and more: see weir validate]")
}

// shorten leaves room in an Event's note, which holds 1 KiB.
func shorten(text, ending string) string {
	const maxBytes = 800
	if len(text) > maxBytes {
		return strings.ToValidUTF8(text[:maxBytes], "") + ending
	}
	return text
}
