package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// GatewayGroup is the API group of every kind that a policy can target.
	GatewayGroup = "gateway.networking.k8s.io"
	// EnforceLabel on a Gateway says that it sends its requests to Weir.
	EnforceLabel = "weir.dev/enforce"
	// ControllerName marks Weir's entries in status.ancestors.
	ControllerName = "weir.dev/controller"
	// MaxAncestors bounds status.ancestors.
	MaxAncestors = 16
)

// TargetRef names a Gateway API object in the policy's own namespace, or a section of one.
type TargetRef struct {
	// Always gateway.networking.k8s.io.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == 'gateway.networking.k8s.io'",message="only Gateway API's objects can be targets: write gateway.networking.k8s.io"
	Group string `json:"group"`

	// HTTPRoute, GRPCRoute or Gateway.
	Kind TargetKind `json:"kind"`

	// The object's name. It must be in the policy's own namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')",message="must be the name alone, such as shop: a policy can target only objects of its own namespace"
	Name string `json:"name"`

	// The name of one of the route's rules, or of one of the Gateway's
	// listeners. Omitted: all of them.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')",message="must be the name of a rule or a listener, such as checkout"
	// +optional
	SectionName string `json:"sectionName,omitempty"`
}

// TargetKind is a kind of object that a policy can target.
//
// +kubebuilder:validation:Enum=HTTPRoute;GRPCRoute;Gateway
type TargetKind string

// The values of TargetKind.
const (
	KindHTTPRoute TargetKind = "HTTPRoute"
	KindGRPCRoute TargetKind = "GRPCRoute"
	KindGateway   TargetKind = "Gateway"
)

// AncestorStatus is how a policy stands on one Gateway, in the form that all of Gateway API's policies share.
type AncestorStatus struct {
	// The Gateway, or the target itself if it leads to none.
	AncestorRef AncestorRef `json:"ancestorRef"`

	// The controller that wrote this entry. Weir's is weir.dev/controller.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	ControllerName string `json:"controllerName"`

	// Accepted is True when the policy is valid and its target is there.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions"`
}

// AncestorRef has the fields of Gateway API's ParentReference.
type AncestorRef struct {
	// The object's API group.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Group string `json:"group,omitempty"`

	// The object's kind.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Kind string `json:"kind,omitempty"`

	// The object's namespace.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// The object's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// A listener or a rule of the object.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	SectionName string `json:"sectionName,omitempty"`

	// A port of the Gateway.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +optional
	Port int32 `json:"port,omitempty"`
}
