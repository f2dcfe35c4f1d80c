package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PolicyStatus follows the kstatus conventions, which Flux and other GitOps tools read.
type PolicyStatus struct {
	// The generation that the conditions describe, or -1 until the controller has seen the policy.
	// +kubebuilder:default=-1
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Ready is True when every live enforcer that serves the policy applies
	// this generation. Stalled is True when the policy was refused.
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// How a policy with targetRefs stands on each Gateway that its targets lead to.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Ancestors []AncestorStatus `json:"ancestors,omitempty"`

	// For a RateLimitPolicy, the cluster policies that are in force in its
	// namespace, by name, other than those that it replaces. At most 64 are listed.
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=name
	// +optional
	ClusterPolicies []ClusterPolicyStatus `json:"clusterPolicies,omitempty"`
}

// ClusterPolicyStatus says how a cluster policy stands to a policy of a namespace that it selects.
type ClusterPolicyStatus struct {
	// The cluster policy, as cluster/NAME.
	// +kubebuilder:validation:MaxLength=261
	Name string `json:"name"`

	// True for a default, which replaces may name.
	// +optional
	Replaceable bool `json:"replaceable,omitempty"`

	// True if it is in Shadow mode, and so denies nothing.
	// +optional
	Shadow bool `json:"shadow,omitempty"`
}

// The types of a policy's conditions.
const (
	// ConditionReady is True when at least one live enforcer serves the policy, and all that do apply this generation.
	ConditionReady = "Ready"
	// ConditionReconciling is True while this generation is on its way to the enforcers.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is True when this generation was refused. The last one published stays in force.
	ConditionStalled = "Stalled"
)

// ConditionReason says why a condition has its status.
type ConditionReason string

// The values of ConditionReason.
const (
	// ReasonEnforced means that every live enforcer applies this generation.
	ReasonEnforced ConditionReason = "Enforced"
	// ReasonNoNamespace means that a cluster policy is valid, and selects no namespace.
	ReasonNoNamespace ConditionReason = "NoNamespace"
	// ReasonPropagating means that some enforcer has yet to apply this generation.
	ReasonPropagating ConditionReason = "Propagating"
	// ReasonRefusedByEnforcer means that some enforcer cannot read the rule set that holds this generation.
	ReasonRefusedByEnforcer ConditionReason = "RefusedByEnforcer"
	// ReasonKeyMismatch means that enforcers which should share counters have different identity keys or key prefixes.
	ReasonKeyMismatch ConditionReason = "KeyMismatch"
	// ReasonPublishFailed means that the controller cannot write the rule set's ConfigMap.
	ReasonPublishFailed ConditionReason = "PublishFailed"
	// ReasonNoEnforcer means that no live enforcer serves the namespace.
	ReasonNoEnforcer ConditionReason = "NoEnforcer"
	// ReasonUninstalled means that Weir was removed from the cluster.
	ReasonUninstalled ConditionReason = "Uninstalled"
	// ReasonInvalid means that the spec does not compile.
	ReasonInvalid ConditionReason = "Invalid"
	// ReasonTooLarge means that the policy does not fit beside the others of its namespace.
	ReasonTooLarge ConditionReason = "TooLarge"
	// ReasonTargetNotFound means that a target, or its section, does not exist.
	ReasonTargetNotFound ConditionReason = "TargetNotFound"
	// ReasonGatewayNotConnected means that no Gateway with the label weir.dev/enforce sends requests to a target.
	ReasonGatewayNotConnected ConditionReason = "GatewayNotConnected"
)
