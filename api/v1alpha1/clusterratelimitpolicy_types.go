package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterRateLimitPolicy limits the requests of many namespaces, beside their
// own policies, which cannot loosen it unless it is replaceable. With no routes
// and no identity it is a quota for each namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=cwrl,categories=weir
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ClusterRateLimitPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which requests of which namespaces are limited, whom they are counted against, and how.
	Spec ClusterRateLimitPolicySpec `json:"spec"`

	// Whether the enforcers apply this version of the policy.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// ClusterRateLimitPolicyList is a list of ClusterRateLimitPolicy.
//
// +kubebuilder:object:root=true
type ClusterRateLimitPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterRateLimitPolicy `json:"items"`
}

// ClusterRateLimitPolicySpec is a RateLimitPolicySpec and the namespaces that it applies to.
//
// +kubebuilder:validation:XValidation:rule="!has(self.targetRefs)",message="a target is in its policy's own namespace: put a RateLimitPolicy beside the Gateway or the route, or remove targetRefs",fieldPath=".targetRefs",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="!has(self.replaces) || self.replaces.all(n, n.startsWith('cluster/'))",message="a cluster policy can replace only other cluster policies: write cluster/NAME",fieldPath=".replaces"
type ClusterRateLimitPolicySpec struct {
	RateLimitPolicySpec `json:",inline"`

	// Selects namespaces by their labels. Omitted: all of them.
	// +kubebuilder:validation:XValidation:rule="(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",message="is empty: add matchLabels or matchExpressions, or remove namespaceSelector to select every namespace"
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// PerNamespace (default): each namespace has counters of its own.
	// Shared: the selected namespaces draw on the same ones.
	// +optional
	Counters Counters `json:"counters,omitempty"`

	// Makes this policy a default, which another may name in replaces. For a
	// ceiling above it, write a second cluster policy that is not replaceable.
	// +optional
	Replaceable bool `json:"replaceable,omitempty"`
}

// Counters says whether namespaces share a cluster policy's counters.
//
// +kubebuilder:validation:Enum=PerNamespace;Shared
type Counters string

// The values of Counters.
const (
	CountersPerNamespace Counters = "PerNamespace"
	CountersShared       Counters = "Shared"
)
