package controllers

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/weir-dev/weir/api/v1alpha1"
)

// GEP-713 names these, and Gateway API's Go types do not.
const (
	conditionProgrammed = "Programmed"
	reasonProgrammed    = "Programmed"
	reasonReconciling   = "Reconciling"
)

// ancestor is what one of Weir's entries in status.ancestors should say.
type ancestor struct {
	ref                  v1alpha1.AncestorRef
	accepted, programmed metav1.Condition
}

// ancestorsOf gives an entry for each ancestor among the paths, given the verdict on the whole policy.
// Those with a fault come first, so that a full list still shows them.
func ancestorsOf(paths []path, policy verdict, refused bool) []ancestor {
	var faulty, sound []ancestor
	byRef := map[v1alpha1.AncestorRef][]path{}
	for _, p := range paths {
		byRef[p.ancestor] = append(byRef[p.ancestor], p)
	}
	for _, p := range paths {
		same, ok := byRef[p.ancestor]
		if !ok {
			continue
		}
		delete(byRef, p.ancestor)
		if a := newAncestor(same, policy, refused); a.programmed.Status == metav1.ConditionTrue {
			sound = append(sound, a)
		} else {
			faulty = append(faulty, a)
		}
	}
	return append(faulty, sound...)
}

// newAncestor sums up the paths through one ancestor.
func newAncestor(paths []path, policy verdict, refused bool) ancestor {
	a := ancestor{
		ref: paths[0].ancestor,
		accepted: metav1.Condition{
			Type: string(gatewayv1.PolicyConditionAccepted), Status: metav1.ConditionTrue,
			Reason: string(gatewayv1.PolicyReasonAccepted), Message: "The policy is valid, and its target exists.",
		},
		programmed: metav1.Condition{Type: conditionProgrammed, Status: metav1.ConditionFalse},
	}
	here := judgeTargets(verdict{reason: v1alpha1.ReasonEnforced, message: enforcedMessage}, paths, milestone{})
	refuse := func(reason gatewayv1.PolicyConditionReason, message string) {
		a.accepted.Status, a.accepted.Reason, a.accepted.Message = metav1.ConditionFalse, string(reason), message
		a.programmed.Reason, a.programmed.Message = string(reason), message
	}
	switch {
	case here.reason == v1alpha1.ReasonTargetNotFound:
		refuse(gatewayv1.PolicyReasonTargetNotFound, here.message)
	case refused:
		refuse(gatewayv1.PolicyReasonInvalid, policy.message)
	case slices.Contains(dead, here.reason):
		a.programmed.Reason, a.programmed.Message = string(here.reason), here.message
	case policy.reason != v1alpha1.ReasonEnforced:
		a.programmed.Reason, a.programmed.Message = reasonReconciling, policy.message
	default:
		a.programmed.Status, a.programmed.Reason, a.programmed.Message = metav1.ConditionTrue, reasonProgrammed, here.message
	}
	return a
}

// mergeAncestors returns the entries with Weir's own replaced by the wanted ones, and how many of those found no room.
// Every entry that stays keeps its place, so that two controllers do not take turns at ordering the list.
func mergeAncestors(entries []v1alpha1.AncestorStatus, wanted []ancestor, generation int64) (merged []v1alpha1.AncestorStatus, unlisted int) {
	room := v1alpha1.MaxAncestors
	for i := range entries {
		if entries[i].ControllerName != v1alpha1.ControllerName {
			room--
		}
	}
	listed := slices.Clone(wanted[:min(len(wanted), room)])
	unlisted = len(wanted) - len(listed)

	keep := func(entry v1alpha1.AncestorStatus, a ancestor) {
		entry.Conditions = slices.Clone(entry.Conditions)
		for _, condition := range []metav1.Condition{a.accepted, a.programmed} {
			condition.ObservedGeneration = generation
			meta.SetStatusCondition(&entry.Conditions, condition)
		}
		merged = append(merged, entry)
	}
	for _, entry := range entries {
		if entry.ControllerName != v1alpha1.ControllerName {
			merged = append(merged, entry)
		} else if i := slices.IndexFunc(listed, func(a ancestor) bool { return a.ref == entry.AncestorRef }); i >= 0 {
			keep(entry, listed[i])
			listed = slices.Delete(listed, i, i+1)
		}
	}
	for _, a := range listed {
		keep(v1alpha1.AncestorStatus{AncestorRef: a.ref, ControllerName: v1alpha1.ControllerName}, a)
	}
	return merged, unlisted
}
