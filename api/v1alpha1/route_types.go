package v1alpha1

// Route selects requests. All the fields given must match. Paths are compared
// in a normal form: without the query, percent-decoded, with slashes merged and
// dot segments resolved, whatever their letter case or trailing slash.
//
// +kubebuilder:validation:MinProperties=1
type Route struct {
	// Any of these hosts. "*.example.com" matches every host below example.com.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Hosts []Host `json:"hosts,omitempty"`

	// Any of these HTTP methods. GET covers HEAD.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Methods []Method `json:"methods,omitempty"`

	// The whole path. A {name} segment matches any one segment, which a
	// pathParam source can read: /users/{id}/posts.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Path string `json:"path,omitempty"`

	// The first segments of the path: /foo matches /foo and /foo/bar, not /foobar.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	// +optional
	PathPrefix string `json:"pathPrefix,omitempty"`

	// An RE2 expression that must match the whole path.
	// +optional
	PathRegex Regex `json:"pathRegex,omitempty"`

	// The name that the caller gives its own route, such as post_create.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	// +optional
	RouteName string `json:"routeName,omitempty"`

	// Conditions that must all hold.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	When []Condition `json:"when,omitempty"`

	// What one request on this route charges to limits that count Requests. Default: 1.
	// +optional
	Cost Amount `json:"cost,omitempty"`
}

// Host is a host name without a port. It may begin with "*.".
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=253
type Host string

// Method is an HTTP method in capitals.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=24
type Method string

// Regex is an RE2 expression that must match a whole value.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=1024
type Regex string

// Condition tests one source of the request, by at most one of in, notIn,
// regex, cidrs and absent. With none of them, it holds if the source is present.
type Condition struct {
	Source `json:",inline"`

	// Holds if the value is one of these.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	In []Value `json:"in,omitempty"`

	// Holds if the value is none of these. An absent source satisfies it in
	// routes, but not in exempt or overrides.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	NotIn []Value `json:"notIn,omitempty"`

	// Holds if this RE2 expression matches the whole value.
	// +optional
	Regex Regex `json:"regex,omitempty"`

	// Holds if the value is an IP address in one of these ranges, such as 10.0.0.0/8.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +listType=atomic
	// +optional
	CIDRs []CIDR `json:"cidrs,omitempty"`

	// Holds if the request lacks the source, or its value is empty.
	// +optional
	Absent bool `json:"absent,omitempty"`
}

// Value is one value of a source.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=512
type Value string

// CIDR is a range of IPv4 or IPv6 addresses.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=49
type CIDR string
