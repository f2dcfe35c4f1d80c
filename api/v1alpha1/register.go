// Package v1alpha1 holds the policy language of the weir.dev API group.
//
// An optional field that is absent has its zero value here, and takes its
// default when the policy is compiled: the schema defaults nothing under spec,
// so a stored policy equals the manifest that it came from.
//
// +kubebuilder:object:generate=true
// +groupName=weir.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The kinds of this package.
const (
	RateLimitPolicyKind        = "RateLimitPolicy"
	ClusterRateLimitPolicyKind = "ClusterRateLimitPolicy"
)

var (
	// GroupVersion is the API group and version of these types.
	GroupVersion = schema.GroupVersion{Group: "weir.dev", Version: "v1alpha1"}

	schemeBuilder = runtime.NewSchemeBuilder(addKnownTypes)

	// AddToScheme registers these types with a scheme.
	AddToScheme = schemeBuilder.AddToScheme
)

func addKnownTypes(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&RateLimitPolicy{}, &RateLimitPolicyList{},
		&ClusterRateLimitPolicy{}, &ClusterRateLimitPolicyList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
