package v1alpha1

// Route selects requests. All the fields given must match. Paths are compared
// in a normal form: without the query, percent-decoded, with slashes merged and
// dot segments resolved, whatever their letter case or trailing slash.
//
// +kubebuilder:validation:MinProperties=1
// +kubebuilder:validation:XValidation:rule="[has(self.path), has(self.pathPrefix), has(self.pathRegex)].filter(x, x).size() <= 1",message="set only one of path, pathPrefix and pathRegex; for either of two paths, write two routes"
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
	// +kubebuilder:validation:XValidation:rule="self.matches(r'^/[^?#\\s]*$')",message="must begin with / and hold no query, fragment or space, such as /users/{id}; to match a query, use when"
	// +kubebuilder:validation:XValidation:rule="self.matches(r'^[^/]*(/(\\{\\w+\\}|[^/{}*:][^/{}*]*)?)*$')",message="a wildcard is a whole segment in braces, such as /users/{id}; for all that is below a path, use pathPrefix"
	// +optional
	Path string `json:"path,omitempty"`

	// The first segments of the path: /foo matches /foo and /foo/bar, not /foobar.
	// It may have {name} segments, as path may.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.matches(r'^/[^?#\\s]*$')",message="must begin with / and hold no query, fragment or space, such as /api; to match a query, use when"
	// +kubebuilder:validation:XValidation:rule="self.matches(r'^[^/]*(/(\\{\\w+\\}|[^/{}*:][^/{}*]*)?)*$')",message="needs no *, since /api matches all that is below it; a wildcard is a whole segment in braces, such as /tenants/{id}"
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
// +kubebuilder:validation:XValidation:rule="self.matches(r'^(\\*\\.)?[\\w-]+(\\.[\\w-]+)*$')",message="must be a host name without scheme, port or path, such as api.example.com or *.example.com"
type Host string

// Method is an HTTP method in capitals.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=24
// +kubebuilder:validation:XValidation:rule="self.matches(r'^[A-Z][A-Z_-]*$')",message="must be one HTTP method in capitals, such as POST; for any method, remove methods"
type Method string

// Regex is an RE2 expression that must match a whole value.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=1024
type Regex string

// Condition tests one source of the request, by at most one of in, notIn,
// regex, cidrs and absent. With none of them, it holds if the source is present.
//
// +kubebuilder:validation:XValidation:rule="[has(self.clientIP), has(self.header), has(self.cookie), has(self.query), has(self.pathParam), has(self.attribute), has(self.jwtClaim), has(self.bodyField), has(self.requestPart)].exists_one(x, x)",message="set exactly one of clientIP, header, cookie, query, pathParam, attribute, jwtClaim, bodyField and requestPart; clientIP is written clientIP: {}"
// +kubebuilder:validation:XValidation:rule="[has(self.__in__), has(self.notIn), has(self.regex), has(self.cidrs), has(self.absent)].filter(x, x).size() <= 1",message="set only one of in, notIn, regex, cidrs and absent; to test a source twice, write two conditions"
// +kubebuilder:validation:XValidation:rule="!has(self.reveal)",message="only an identity is ever shown: remove reveal",fieldPath=".reveal",reason=FieldValueForbidden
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
	// +kubebuilder:validation:XValidation:rule="self",message="can only be true: a condition with only a source already means present"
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
// +kubebuilder:validation:MaxLength=43
// +kubebuilder:validation:XValidation:rule="isCIDR(self)",message="must be an address range such as 10.0.0.0/8 or 2001:db8::/32; one address is 203.0.113.5/32"
type CIDR string
