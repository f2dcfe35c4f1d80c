package v1alpha1

// Source reads one value from a request. Exactly one field beside ignoreCase
// and reveal is set. An empty value counts as absent.
//
// +kubebuilder:validation:XValidation:rule="!has(self.clientIP) || !has(self.ignoreCase)",message="an address has no letter case: remove ignoreCase",fieldPath=".ignoreCase",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="!has(self.requestPart) || !has(self.ignoreCase)",message="a requestPart is read in one letter case already: remove ignoreCase",fieldPath=".ignoreCase",reason=FieldValueForbidden
type Source struct {
	// The client's address. Write {} for the default prefixes.
	// +optional
	ClientIP *ClientIP `json:"clientIP,omitempty"`

	// The request header of this name, in any letter case. The client chooses
	// its value, unless a gateway overwrites it.
	// +optional
	Header Token `json:"header,omitempty"`

	// The cookie of this name. The client chooses its value.
	// +optional
	Cookie Token `json:"cookie,omitempty"`

	// The query parameter of this name. The client chooses its value.
	// +optional
	Query Key `json:"query,omitempty"`

	// The segment that {name} matched in the route's path.
	// +optional
	PathParam Key `json:"pathParam,omitempty"`

	// The attribute of this name: a value that the calling app or gateway
	// vouches for, such as a user's ID.
	// +optional
	Attribute Key `json:"attribute,omitempty"`

	// A claim of the bearer token. It is absent unless the token verifies.
	// +optional
	JWTClaim *JWTClaim `json:"jwtClaim,omitempty"`

	// The field of this name in a JSON body, or in a URL-encoded or multipart
	// form. Dots lead into JSON objects, as in user.name. The client chooses its
	// value. The proxy and the middleware read it, and an app sends it in bodyFields.
	// +optional
	BodyField Key `json:"bodyField,omitempty"`

	// Host, Path or Method: that part of the request, in the normal form that routes match.
	// +optional
	RequestPart RequestPart `json:"requestPart,omitempty"`

	// Makes values that differ only in letter case the same.
	// +optional
	IgnoreCase bool `json:"ignoreCase,omitempty"`

	// In an identity, lets weir top, bans and usage show a header, cookie, query
	// or bodyField as it is. By default those may be secrets, and appear by hash.
	// +optional
	Reveal bool `json:"reveal,omitempty"`
}

// RequestPart is a part of a request's own line and address.
//
// +kubebuilder:validation:Enum=Host;Path;Method
type RequestPart string

// The values of RequestPart.
const (
	PartHost   RequestPart = "Host"
	PartPath   RequestPart = "Path"
	PartMethod RequestPart = "Method"
)

// Token is the name of a header or a cookie.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=128
// +kubebuilder:validation:XValidation:rule="self.matches(r'^[\\w!#-\\x27*+.^\\x60|~-]+$')",message="must be a name alone, without spaces, colon or value, such as X-Api-Key"
type Token string

// Key is the name of a query parameter, a path parameter, an attribute or a body field.
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=128
type Key string

// ClientIP is the client's address, cut to a prefix so that a network counts as one client.
type ClientIP struct {
	// How many leading bits of an IPv4 address count. Default: 32.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=32
	// +optional
	IPv4Prefix int32 `json:"ipv4Prefix,omitempty"`

	// How many leading bits of an IPv6 address count. Default: 64 in an
	// identity, since one subscriber holds a whole /64, and 128 in a condition.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=128
	// +optional
	IPv6Prefix int32 `json:"ipv6Prefix,omitempty"`
}

// JWTClaim is a claim of the token in the Authorization header.
type JWTClaim struct {
	// The claim's name, such as sub.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Name string `json:"name"`

	// The token's iss claim, exactly. The enforcer must have this issuer's keys,
	// from its --jwt-issuer flag: a policy never makes it fetch a URL.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Issuer string `json:"issuer"`

	// A value that the token's aud claim, a string or a list, must hold, such as
	// https://api.example. Without it, a token that the issuer made for another
	// app counts too. Adding or changing it keeps what clients have used.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Audience string `json:"audience,omitempty"`
}

// Identity is one way to tell clients apart: a source, all, or shared.
//
// +kubebuilder:validation:XValidation:rule="[has(self.clientIP), has(self.header), has(self.cookie), has(self.query), has(self.pathParam), has(self.attribute), has(self.jwtClaim), has(self.bodyField), has(self.requestPart), has(self.all), has(self.shared)].exists_one(x, x)",message="set exactly one of clientIP, header, cookie, query, pathParam, attribute, jwtClaim, bodyField, requestPart, all and shared; clientIP is written clientIP: {}, and a combination all: [...]"
// +kubebuilder:validation:XValidation:rule="!has(self.ignoreCase) || !(has(self.all) || has(self.shared))",message="applies to one source: move it into the sources of all, or remove it",fieldPath=".ignoreCase",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="!has(self.reveal) || has(self.header) || has(self.cookie) || has(self.query) || has(self.bodyField)",message="only a header, cookie, query or bodyField appears by hash: put reveal beside one of those, or remove it",fieldPath=".reveal",reason=FieldValueForbidden
type Identity struct {
	Source `json:",inline"`

	// One counter for each combination of these sources. It is present when all of them are.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=4
	// +kubebuilder:validation:items:XValidation:rule="[has(self.clientIP), has(self.header), has(self.cookie), has(self.query), has(self.pathParam), has(self.attribute), has(self.jwtClaim), has(self.bodyField), has(self.requestPart)].exists_one(x, x)",message="set exactly one of clientIP, header, cookie, query, pathParam, attribute, jwtClaim, bodyField and requestPart; clientIP is written clientIP: {}"
	// +kubebuilder:validation:items:XValidation:rule="!has(self.reveal) || has(self.header) || has(self.cookie) || has(self.query) || has(self.bodyField)",message="only a header, cookie, query or bodyField appears by hash: remove reveal",fieldPath=".reveal",reason=FieldValueForbidden
	// +listType=atomic
	// +optional
	All []Source `json:"all,omitempty"`

	// One counter for everyone. Write {}.
	// +optional
	Shared *Shared `json:"shared,omitempty"`
}

// Shared is the identity that every request has.
type Shared struct{}
