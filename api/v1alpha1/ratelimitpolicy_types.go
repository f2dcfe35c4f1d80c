package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RateLimitPolicy limits the requests of its own namespace. Every policy that
// matches a request applies, and a request that one of them denies uses no
// quota in any.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=wrl,categories=weir
// +kubebuilder:metadata:labels="gateway.networking.k8s.io/policy=Direct"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type RateLimitPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Which requests are limited, whom they are counted against, and how.
	Spec RateLimitPolicySpec `json:"spec"`

	// Whether the enforcers apply this version of the policy.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status PolicyStatus `json:"status,omitzero"`
}

// RateLimitPolicyList is a list of RateLimitPolicy.
//
// +kubebuilder:object:root=true
type RateLimitPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RateLimitPolicy `json:"items"`
}

// RateLimitPolicySpec says which requests are limited, whom they are counted against, and how.
//
// +kubebuilder:validation:XValidation:rule="!has(self.whenNoIdentity) || has(self.identity) || self.limits.exists(l, has(l.identity))",message="needs an identity: add one, or remove whenNoIdentity",fieldPath=".whenNoIdentity",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="has(self.identity) || self.limits.all(l, !has(l.whenNoIdentity) || has(l.identity))",message="a limit with whenNoIdentity needs an identity: add one to the limit or the policy, or remove whenNoIdentity",fieldPath=".limits"
// +kubebuilder:validation:XValidation:rule="self.limits.all(l, !has(l.penalty) || (has(l.identity) ? l.identity.exists(i, !has(i.shared)) : has(self.identity) && self.identity.exists(i, !has(i.shared))))",message="a limit with a penalty needs someone to ban: add an identity other than shared to the limit or the policy",fieldPath=".limits"
// +kubebuilder:validation:XValidation:rule="self.limits.all(l, l.algorithm != 'BloomFilter' || (has(l.identity) ? l.identity.exists(i, !has(i.shared)) : has(self.identity) && self.identity.exists(i, !has(i.shared))))",message="a BloomFilter admits each identity once: add an identity other than shared to the limit or the policy",fieldPath=".limits"
// +kubebuilder:validation:XValidation:rule="has(self.routes) || self.limits.all(l, !has(l.perRoute) || !l.perRoute)",message="a limit with perRoute needs routes: add spec.routes, or remove perRoute",fieldPath=".limits"
type RateLimitPolicySpec struct {
	// The policy applies only to the requests that a gateway sends to one of
	// these HTTPRoutes, GRPCRoutes or Gateways, which share its counters. routes
	// and exempt narrow that further. A cluster policy cannot have targets.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a.kind == b.kind && a.name == b.name && (!has(a.sectionName) || !has(b.sectionName) || a.sectionName == b.sectionName)))",message="one target repeats or covers another: name an object once, or give each mention of it a different sectionName"
	// +listType=atomic
	// +optional
	TargetRefs []TargetRef `json:"targetRefs,omitempty"`

	// The policy applies to a request if any of these routes matches it. The
	// first that does gives the cost and the path parameters.
	// Omitted: every request of the namespace.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Routes []Route `json:"routes,omitempty"`

	// Routes that this policy leaves alone. A path is exempt only if it matches
	// both as it was sent and in its normal form.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:XValidation:rule="!has(self.cost)",message="an exempt route is never charged: remove cost",fieldPath=".cost",reason=FieldValueForbidden
	// +listType=atomic
	// +optional
	Exempt []Route `json:"exempt,omitempty"`

	// Whom a request is counted against: the first of these that it has.
	// Omitted: one counter for everyone.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:XValidation:rule="self.all(i, !has(i.shared)) || (self.exists_one(i, has(i.shared)) && has(self[size(self) - 1].shared))",message="every request has the shared identity, so nothing after it is tried: put shared last"
	// +listType=atomic
	// +optional
	Identity []Identity `json:"identity,omitempty"`

	// What happens to a request that has none of the identities. Share
	// (default): all such requests share one counter. Skip: they are not
	// limited. Deny: they get a 403.
	// +optional
	WhenNoIdentity WhenNoIdentity `json:"whenNoIdentity,omitempty"`

	// A request must fit every one of these limits.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=name
	Limits []Limit `json:"limits"`

	// Policies that do not apply to the requests that this one matches: NAME for
	// one of this namespace, and cluster/NAME for a cluster policy, which must be
	// replaceable. In Shadow mode a policy replaces nothing.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +listType=set
	// +optional
	Replaces []PolicyName `json:"replaces,omitempty"`

	// What happens while Redis cannot answer. Open (default): allow. Closed:
	// answer 503. Local: each enforcer applies the whole limit in its own memory.
	// +optional
	FailMode FailMode `json:"failMode,omitempty"`

	// Enforce (default) denies what is over a limit. Shadow counts and reports
	// it, and changes no answer.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// How a denial looks to the client.
	// +optional
	Response *Response `json:"response,omitempty"`
}

// PolicyName is the name of a RateLimitPolicy, or cluster/NAME for a ClusterRateLimitPolicy.
//
// +kubebuilder:validation:MaxLength=261
// +kubebuilder:validation:XValidation:rule="self.matches('^(cluster/)?[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')",message="must be the name of a policy in this namespace, or cluster/NAME for a cluster policy, such as cluster/default"
type PolicyName string

// WhenNoIdentity says what happens to a request that has none of the identities.
//
// +kubebuilder:validation:Enum=Share;Skip;Deny
type WhenNoIdentity string

// The values of WhenNoIdentity.
const (
	WhenNoIdentityShare WhenNoIdentity = "Share"
	WhenNoIdentitySkip  WhenNoIdentity = "Skip"
	WhenNoIdentityDeny  WhenNoIdentity = "Deny"
)

// FailMode says what happens while Redis cannot answer.
//
// +kubebuilder:validation:Enum=Open;Closed;Local
type FailMode string

// The values of FailMode.
const (
	FailOpen   FailMode = "Open"
	FailClosed FailMode = "Closed"
	FailLocal  FailMode = "Local"
)

// Mode says whether a policy denies or only reports.
//
// +kubebuilder:validation:Enum=Enforce;Shadow
type Mode string

// The values of Mode.
const (
	ModeEnforce Mode = "Enforce"
	ModeShadow  Mode = "Shadow"
)

// Response is how a denial looks to the client.
//
// +kubebuilder:validation:XValidation:rule="!has(self.contentType) || has(self.body)",message="describes body: add a body, or remove contentType",fieldPath=".contentType",reason=FieldValueForbidden
type Response struct {
	// The HTTP status of a denial. Default: 429.
	// +kubebuilder:validation:Minimum=400
	// +kubebuilder:validation:Maximum=599
	// +optional
	StatusCode int32 `json:"statusCode,omitempty"`

	// The body of a denial, sent as it is written.
	// Default: an application/problem+json document that names the limit.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	Body string `json:"body,omitempty"`

	// The Content-Type of body. Default: text/plain.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self.matches(r'^[\\w.+-]+/[\\w.+-]+( *;[ -~]*)?$')",message="must be a media type on one line, such as application/json or text/html; charset=utf-8"
	// +optional
	ContentType string `json:"contentType,omitempty"`

	// Headers to add to a denial, such as Cache-Control: no-store. Their names
	// and values may total 2,048 characters.
	//
	// Access-Control-Allow-Origin is not sent as it is written. It lists the
	// origins, separated by commas, whose pages may read the refusal of a request
	// with cookies. Without cookies, any page may.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^[A-Za-z0-9][A-Za-z0-9-]{0,63}$'))",message="a header's name is up to 64 letters, digits and hyphens: write one such as X-Upgrade-URL"
	// +kubebuilder:validation:XValidation:rule="self.all(k, self.exists_one(j, j.lowerAscii() == k.lowerAscii()))",message="two names differ only by case, and so are one header: keep one, and join the values with a comma"
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.lowerAscii() != 'content-type')",message="Content-Type describes the body: write response.contentType"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.matches('(?i)^(retry-after|x-ratelimit-.*|x-weir-.*)$'))",message="Retry-After, X-RateLimit-* and X-Weir-* are Weir's own: choose another name"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.matches('(?i)^(connection|content-encoding|content-length|date|host|keep-alive|proxy-connection|te|trailer|transfer-encoding|upgrade|grpc-.*|x-accel-.*|x-envoy-.*)$'))",message="Connection, Content-Encoding, Content-Length, Date, Host, Keep-Alive, Proxy-Connection, TE, Trailer, Transfer-Encoding, Upgrade, Grpc-*, X-Accel-* and X-Envoy-* belong to HTTP or to the gateway: remove the header"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.matches('(?i)^access-control-(allow-(methods|headers|private-network)|max-age)$'))",message="only the app may answer a preflight: remove Access-Control-Allow-Methods, -Allow-Headers, -Allow-Private-Network and -Max-Age"
	// +optional
	Headers map[string]HeaderValue `json:"headers,omitempty"`

	// Drops the X-RateLimit-* headers. Retry-After is still sent.
	// +optional
	HideHeaders bool `json:"hideHeaders,omitempty"`
}

// HeaderValue is the value of a response header.
//
// +kubebuilder:validation:MaxLength=2048
// +kubebuilder:validation:XValidation:rule="self.matches('^[!-~]([ -~]*[!-~])?$')",message="must be printable ASCII on one line, not empty, and with no space at either end: percent-encode anything else"
type HeaderValue string
