package v1alpha1

// Limit is one rate, and the algorithm that holds clients to it. Changing a
// count or a bucket's capacity keeps what clients have used. Changing the name,
// algorithm, period, start or time zone begins afresh.
type Limit struct {
	// Names the limit in answers, metrics and its counters' keys.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// FixedWindow: COUNT in each window.
	// SlidingWindow: this window's count plus a share of the last one's; approximate.
	// SlidingLog: exactly COUNT in any span of PERIOD.
	// TokenBucket: bursts up to capacity, and refills at rate.
	// LeakyBucket: holds up to capacity requests, and releases them evenly at rate.
	// BloomFilter: each identity once in each window, in fixed memory.
	Algorithm Algorithm `json:"algorithm"`

	// COUNT/PERIOD, such as 2/s, 5/10m, 100/minute, 1000/d or 50000/month.
	// A COUNT of 0 denies every request.
	Rate Rate `json:"rate"`

	// For TokenBucket, the largest burst. For LeakyBucket, how many requests
	// it holds. Both default to the COUNT of rate. For BloomFilter, which
	// requires it, how many identities are expected in one window.
	// +optional
	Capacity Amount `json:"capacity,omitempty"`

	// For TokenBucket, how long a request may wait for a token before it is
	// denied, such as 500ms. Default: it does not wait.
	// +optional
	MaxDelay Duration `json:"maxDelay,omitempty"`

	// For FixedWindow, when a window begins. Clock (default): on the minute,
	// at midnight, on Monday, and so on. FirstRequest: with each identity's first request.
	// +optional
	Start WindowStart `json:"start,omitempty"`

	// For FixedWindow and BloomFilter, the IANA zone whose days, weeks and
	// months are counted, such as Europe/Berlin. Default: UTC.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`

	// For BloomFilter, the share of newcomers that a full filter wrongly denies,
	// as a quoted decimal from "0.000000001" to "0.1". Default: "0.001".
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=16
	// +optional
	FalsePositiveRate string `json:"falsePositiveRate,omitempty"`

	// Requests (default) charges the route's cost, or 1. Cost charges the
	// number that the caller sends, such as LLM tokens, and accepts adjustments.
	// +optional
	Counts Counts `json:"counts,omitempty"`

	// Replaces the policy's identity for this limit.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	// +optional
	Identity []Identity `json:"identity,omitempty"`

	// Replaces the policy's whenNoIdentity for this limit.
	// +optional
	WhenNoIdentity WhenNoIdentity `json:"whenNoIdentity,omitempty"`

	// Counts each of the policy's routes apart. By default they share a counter.
	// +optional
	PerRoute bool `json:"perRoute,omitempty"`

	// Other rates for some requests. The first whose conditions hold applies.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Overrides []Override `json:"overrides,omitempty"`

	// Bans an identity that this limit keeps denying.
	// +optional
	Penalty *Penalty `json:"penalty,omitempty"`
}

// Override replaces a limit's rate and capacity for some requests.
type Override struct {
	// Conditions that must all hold. A source that the request repeats must
	// satisfy its condition with every value.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	When []Condition `json:"when"`

	// Replaces the limit's rate.
	Rate Rate `json:"rate"`

	// For TokenBucket and LeakyBucket, replaces the limit's capacity.
	// Default: the COUNT of this override's rate.
	// +optional
	Capacity Amount `json:"capacity,omitempty"`
}

// Penalty bans an identity from the policy's routes. With after: 5, within: 1m,
// ban: 10m and maxBan: 1h, five denials in a minute bring a ban of 10 minutes,
// and repeats bring 20, 40 and then 60.
type Penalty struct {
	// How many denials by this limit bring a ban.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	After int32 `json:"after"`

	// The time in which those denials must fall, such as 1m.
	Within Duration `json:"within"`

	// The length of the first ban, such as 10m.
	Ban Duration `json:"ban"`

	// Each repeat doubles the ban, up to this. Default: ban.
	// +optional
	MaxBan Duration `json:"maxBan,omitempty"`
}

// Algorithm is a way to count.
//
// +kubebuilder:validation:Enum=FixedWindow;SlidingWindow;SlidingLog;TokenBucket;LeakyBucket;BloomFilter
type Algorithm string

// The values of Algorithm.
const (
	FixedWindow   Algorithm = "FixedWindow"
	SlidingWindow Algorithm = "SlidingWindow"
	SlidingLog    Algorithm = "SlidingLog"
	TokenBucket   Algorithm = "TokenBucket"
	LeakyBucket   Algorithm = "LeakyBucket"
	BloomFilter   Algorithm = "BloomFilter"
)

// WindowStart says when a fixed window begins.
//
// +kubebuilder:validation:Enum=Clock;FirstRequest
type WindowStart string

// The values of WindowStart.
const (
	StartClock        WindowStart = "Clock"
	StartFirstRequest WindowStart = "FirstRequest"
)

// Counts says what a limit charges.
//
// +kubebuilder:validation:Enum=Requests;Cost
type Counts string

// The values of Counts.
const (
	CountsRequests Counts = "Requests"
	CountsCost     Counts = "Cost"
)

// Rate is COUNT/[N]UNIT. The units are ms, s, m, h, d and w, and second,
// minute, hour, day, week and month, with or without a plural s.
//
// +kubebuilder:validation:MaxLength=32
type Rate string

// Duration is a number and one of Rate's units other than month, such as 90s or 7d.
//
// +kubebuilder:validation:MaxLength=16
type Duration string

// Amount is a capacity or a cost. Its bound keeps it exact in Redis's Lua, whose numbers are doubles.
//
// +kubebuilder:validation:Minimum=1
// +kubebuilder:validation:Maximum=999999999999999
type Amount int64
