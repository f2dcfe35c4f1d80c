package v1alpha1

// Limit is one rate, and the algorithm that holds clients to it. Changing a
// count, a capacity or maxHold keeps what clients have used. Changing the name,
// algorithm, period, start or time zone begins afresh.
//
// +kubebuilder:validation:XValidation:rule="has(self.rate) || self.algorithm == 'Concurrency'",message="write COUNT/PERIOD, such as 100/m",fieldPath=".rate",reason=FieldValueRequired
// +kubebuilder:validation:XValidation:rule="!has(self.overrides) || self.algorithm == 'Concurrency' || self.overrides.all(o, has(o.rate))",message="each override needs a rate: write COUNT/PERIOD, such as 100/m",fieldPath=".overrides"
// +kubebuilder:validation:XValidation:rule="self.algorithm != 'Concurrency' || !has(self.rate)",message="Concurrency limits the requests in flight, not their rate: write capacity, and put the rate in a second limit",fieldPath=".rate",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="self.algorithm != 'Concurrency' || has(self.capacity)",message="write how many requests may be in flight, from 1 to 100000",fieldPath=".capacity",reason=FieldValueRequired
// +kubebuilder:validation:XValidation:rule="self.algorithm != 'Concurrency' || !has(self.capacity) || self.capacity <= 100000",message="Concurrency stores every slot, so its capacity is at most 100000",fieldPath=".capacity"
// +kubebuilder:validation:XValidation:rule="self.algorithm != 'Concurrency' || !has(self.overrides) || self.overrides.all(o, !has(o.rate) && has(o.capacity) && o.capacity <= 100000)",message="an override of Concurrency has a capacity from 1 to 100000, and no rate",fieldPath=".overrides"
// +kubebuilder:validation:XValidation:rule="self.algorithm != 'Concurrency' || !has(self.counts) || self.counts == 'Requests'",message="each request takes one slot of a Concurrency limit: remove counts",fieldPath=".counts",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="!has(self.maxHold) || self.algorithm == 'Concurrency'",message="only Concurrency holds a slot: remove maxHold",fieldPath=".maxHold",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="!has(self.countStatuses) || !(self.algorithm in ['Concurrency', 'BloomFilter'])",message="Concurrency frees its slot whatever the status, and a BloomFilter cannot give a charge back: remove countStatuses, or use a window or a bucket",fieldPath=".countStatuses",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="!has(self.reserve) || (has(self.counts) && self.counts == 'Cost')",message="is a cost: add counts: Cost, or remove reserve",fieldPath=".reserve",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="!has(self.costFrom) || (has(self.counts) && self.counts == 'Cost')",message="gives a cost: add counts: Cost, or remove costFrom",fieldPath=".costFrom",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="has(self.distinct) == (has(self.counts) && self.counts == 'Distinct')",message="counts: Distinct and distinct go together: write both, as in distinct: {bodyField: username}, or neither",fieldPath=".distinct"
// +kubebuilder:validation:XValidation:rule="!has(self.distinct) || (self.algorithm == 'FixedWindow' && (!has(self.start) || self.start == 'Clock'))",message="only FixedWindow with start Clock counts distinct values: use that",fieldPath=".distinct",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="!has(self.distinct) || !has(self.rate) || !self.rate.matches('^[1-9][0-9]{4,}/') || self.rate.startsWith('10000/')",message="counts: Distinct stores every value, so its COUNT is at most 10000",fieldPath=".rate"
// +kubebuilder:validation:XValidation:rule="!has(self.capacity) || !(self.algorithm in ['FixedWindow', 'SlidingWindow', 'SlidingLog'])",message="a window admits the COUNT of its rate: remove capacity, or use TokenBucket for bursts",fieldPath=".capacity",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="!has(self.overrides) || self.algorithm in ['TokenBucket', 'LeakyBucket', 'BloomFilter', 'Concurrency'] || self.overrides.all(o, !has(o.capacity))",message="a window admits the COUNT of its rate: remove capacity from the overrides, or use TokenBucket for bursts",fieldPath=".overrides"
// +kubebuilder:validation:XValidation:rule="!has(self.maxDelay) || self.algorithm == 'TokenBucket'",message="only TokenBucket waits for a token, and a LeakyBucket's delay follows from its capacity: remove maxDelay, or use TokenBucket",fieldPath=".maxDelay",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="!has(self.start) || self.algorithm == 'FixedWindow'",message="only FixedWindow has a choice of start: remove it, or use FixedWindow",fieldPath=".start",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="!has(self.rate) || !self.rate.contains('month') || self.algorithm == 'BloomFilter' || (self.algorithm == 'FixedWindow' && (!has(self.start) || self.start == 'Clock'))",message="a calendar month needs FixedWindow with start Clock, or BloomFilter; here write a fixed length, such as 30d",fieldPath=".rate"
// +kubebuilder:validation:XValidation:rule="!has(self.overrides) || self.overrides.all(o, !has(o.rate) || !o.rate.contains('month')) || self.algorithm == 'BloomFilter' || (self.algorithm == 'FixedWindow' && (!has(self.start) || self.start == 'Clock'))",message="a calendar month needs FixedWindow with start Clock, or BloomFilter; here write a fixed length, such as 30d",fieldPath=".overrides"
// +kubebuilder:validation:XValidation:rule="!has(self.timeZone) || self.algorithm == 'BloomFilter' || (self.algorithm == 'FixedWindow' && (!has(self.start) || self.start == 'Clock'))",message="only FixedWindow with start Clock, and BloomFilter, follow a calendar: remove timeZone",fieldPath=".timeZone",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="!has(self.timeZone) || !has(self.rate) || self.rate.matches('[/0-9](d|w|days?|weeks?|months?)$')",message="places the start of a day, week or month: write a period such as 1000/d, or remove timeZone",fieldPath=".timeZone",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="self.algorithm != 'SlidingLog' || !has(self.rate) || !self.rate.matches('^[1-9][0-9]{4,}/') || self.rate.startsWith('10000/')",message="SlidingLog stores every request, so its COUNT is at most 10000; for more, use SlidingWindow",fieldPath=".rate"
// +kubebuilder:validation:XValidation:rule="self.algorithm != 'SlidingLog' || !has(self.overrides) || self.overrides.all(o, !has(o.rate) || !o.rate.matches('^[1-9][0-9]{4,}/') || o.rate.startsWith('10000/'))",message="SlidingLog stores every request, so its COUNT is at most 10000; for more, use SlidingWindow",fieldPath=".overrides"
// +kubebuilder:validation:XValidation:rule="!has(self.falsePositiveRate) || self.algorithm == 'BloomFilter'",message="only BloomFilter has false positives: remove falsePositiveRate",fieldPath=".falsePositiveRate",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="self.algorithm != 'BloomFilter' || has(self.capacity)",message="sizes the BloomFilter: write how many identities you expect in one window, such as 100000",fieldPath=".capacity",reason=FieldValueRequired
// +kubebuilder:validation:XValidation:rule="self.algorithm != 'BloomFilter' || !has(self.rate) || self.rate.startsWith('1/')",message="a BloomFilter admits each identity once: write a COUNT of 1, such as 1/d, or use FixedWindow",fieldPath=".rate"
// +kubebuilder:validation:XValidation:rule="self.algorithm != 'BloomFilter' || !has(self.overrides)",message="a BloomFilter has one rate for everyone: use exempt routes, or FixedWindow",fieldPath=".overrides",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="self.algorithm != 'BloomFilter' || !has(self.penalty)",message="a BloomFilter may wrongly deny a newcomer, so it never bans: remove penalty, or use FixedWindow",fieldPath=".penalty",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="self.algorithm != 'BloomFilter' || !has(self.counts) || self.counts != 'Cost'",message="a BloomFilter cannot add up costs: remove counts, or use FixedWindow",fieldPath=".counts",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="self.algorithm != 'BloomFilter' || !has(self.countFrom)",message="a BloomFilter admits each identity once: remove countFrom, or use FixedWindow",fieldPath=".countFrom",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="!has(self.resetDayFrom) || (self.algorithm == 'FixedWindow' && ((has(self.rate) && self.rate.contains('month')) || (has(self.overrides) && self.overrides.exists(o, has(o.rate) && o.rate.contains('month')))))",message="places the start of a month: use FixedWindow with a rate such as 50000/month, or remove resetDayFrom",fieldPath=".resetDayFrom",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="!has(self.resetDayFrom) || !has(self.distinct)",message="distinct values are counted by the calendar's months: remove resetDayFrom",fieldPath=".resetDayFrom",reason=FieldValueForbidden
type Limit struct {
	// Names the limit in answers, metrics and its counters' keys.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches(r'^[A-Za-z0-9][\\w.-]*$')",message="must be letters, digits, dashes, dots and underscores, and begin with a letter or digit, such as per-user"
	Name string `json:"name"`

	// FixedWindow: COUNT in each window.
	// SlidingWindow: this window's count plus a share of the last one's; approximate.
	// SlidingLog: exactly COUNT in any span of PERIOD.
	// TokenBucket: bursts up to capacity, and refills at rate.
	// LeakyBucket: holds up to capacity requests, and releases them evenly at rate.
	// BloomFilter: each identity once in each window, in fixed memory.
	// Concurrency: up to capacity requests in flight at once.
	Algorithm Algorithm `json:"algorithm"`

	// COUNT/PERIOD, such as 2/s, 5/10m, 100/minute, 1000/d or 50000/month.
	// A COUNT of 0 denies every request. Every algorithm but Concurrency requires it.
	// +optional
	Rate Rate `json:"rate,omitempty"`

	// For TokenBucket, the largest burst. For LeakyBucket, how many requests
	// it holds. Both default to the COUNT of rate. For BloomFilter, which
	// requires it, how many identities are expected in one window. For
	// Concurrency, which requires it, how many requests may be in flight.
	// +optional
	Capacity Amount `json:"capacity,omitempty"`

	// The attribute or jwtClaim that holds the request's own COUNT, or for
	// Concurrency its capacity. A request without it gets that of the limit, and
	// any value but a whole number is a 400. Usage is kept when the value changes.
	// It does not reach the overrides, which may have a countFrom of their own.
	// +kubebuilder:validation:XValidation:rule="has(self.attribute) != has(self.jwtClaim) && !(has(self.clientIP) || has(self.header) || has(self.cookie) || has(self.query) || has(self.pathParam) || has(self.bodyField) || has(self.requestPart) || has(self.ignoreCase) || has(self.reveal))",message="must be one attribute or one jwtClaim, which a client cannot choose, and nothing else: write one such as {attribute: quota}"
	// +optional
	CountFrom *Source `json:"countFrom,omitempty"`

	// For a FixedWindow with a rate in months, the attribute or jwtClaim that holds
	// the day, 1 to 31, on which this customer's month begins. A shorter month has
	// it on its last day. Default: 1. A change of day never ends a month early.
	// +kubebuilder:validation:XValidation:rule="has(self.attribute) != has(self.jwtClaim) && !(has(self.clientIP) || has(self.header) || has(self.cookie) || has(self.query) || has(self.pathParam) || has(self.bodyField) || has(self.requestPart) || has(self.ignoreCase) || has(self.reveal))",message="must be one attribute or one jwtClaim, which a client cannot choose, and nothing else: write one such as {attribute: billingDay}"
	// +optional
	ResetDayFrom *Source `json:"resetDayFrom,omitempty"`

	// For TokenBucket, how long a request may wait for a token before it is
	// denied, such as 500ms. Default: it does not wait.
	// +optional
	MaxDelay Duration `json:"maxDelay,omitempty"`

	// For Concurrency, how long a slot is held after it was taken or last
	// renewed, if nobody settles the request's receipt. From 1s to 1d. Default: 1m.
	// +optional
	MaxHold Duration `json:"maxHold,omitempty"`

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
	// +kubebuilder:validation:XValidation:rule="self.matches(r'^0\\.(10*|0{1,8}[1-9][0-9]*)$')",message="must be a quoted decimal from 0.000000001 to 0.1, such as '0.001' for one in a thousand"
	// +optional
	FalsePositiveRate string `json:"falsePositiveRate,omitempty"`

	// Requests (default) charges the route's cost, or 1. Cost charges the
	// number that the caller sends, such as LLM tokens, and accepts adjustments.
	// Distinct admits COUNT different values of distinct.
	// +optional
	Counts Counts `json:"counts,omitempty"`

	// For counts: Distinct, the source whose different values are counted, such
	// as {bodyField: username}. A value that the window has seen already is free.
	// +kubebuilder:validation:XValidation:rule="[has(self.clientIP), has(self.header), has(self.cookie), has(self.query), has(self.pathParam), has(self.attribute), has(self.jwtClaim), has(self.bodyField), has(self.requestPart)].exists_one(x, x)",message="set exactly one of clientIP, header, cookie, query, pathParam, attribute, jwtClaim, bodyField and requestPart; clientIP is written clientIP: {}"
	// +kubebuilder:validation:XValidation:rule="!has(self.reveal)",message="only an identity is ever shown: remove reveal",fieldPath=".reveal",reason=FieldValueForbidden
	// +optional
	Distinct *Source `json:"distinct,omitempty"`

	// Counts only the requests that end with one of these statuses, such as
	// ["401", "403"] or ["5xx"]. Every request is charged first, and gets the
	// charge back when it is settled with any other status.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +listType=set
	// +optional
	CountStatuses []Status `json:"countStatuses,omitempty"`

	// For counts: Cost, what a request is charged until it is settled, if the
	// caller sends no cost. With llmTokens it stands for the most output, if the
	// request's body names none. Default: with llmTokens, 1024 or a tenth of the
	// limit, whichever is less; with responseHeader or countStatuses, 1.
	// +optional
	Reserve Amount `json:"reserve,omitempty"`

	// For counts: Cost, where the proxy and the middleware read the real cost.
	// +optional
	CostFrom *CostFrom `json:"costFrom,omitempty"`

	// Replaces the policy's identity for this limit.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:XValidation:rule="self.all(i, !has(i.shared)) || (self.exists_one(i, has(i.shared)) && has(self[size(self) - 1].shared))",message="every request has the shared identity, so nothing after it is tried: put shared last"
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

	// Replaces the limit's rate. Every algorithm but Concurrency requires it.
	// +optional
	Rate Rate `json:"rate,omitempty"`

	// For TokenBucket, LeakyBucket and Concurrency, replaces the limit's
	// capacity. Default for a bucket: the COUNT of this override's rate.
	// +optional
	Capacity Amount `json:"capacity,omitempty"`

	// The attribute or jwtClaim that holds the request's own COUNT, or for
	// Concurrency its capacity. A request without it gets that of this override.
	// +kubebuilder:validation:XValidation:rule="has(self.attribute) != has(self.jwtClaim) && !(has(self.clientIP) || has(self.header) || has(self.cookie) || has(self.query) || has(self.pathParam) || has(self.bodyField) || has(self.requestPart) || has(self.ignoreCase) || has(self.reveal))",message="must be one attribute or one jwtClaim, which a client cannot choose, and nothing else: write one such as {attribute: quota}"
	// +optional
	CountFrom *Source `json:"countFrom,omitempty"`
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
// +kubebuilder:validation:Enum=FixedWindow;SlidingWindow;SlidingLog;TokenBucket;LeakyBucket;BloomFilter;Concurrency
type Algorithm string

// The values of Algorithm.
const (
	FixedWindow   Algorithm = "FixedWindow"
	SlidingWindow Algorithm = "SlidingWindow"
	SlidingLog    Algorithm = "SlidingLog"
	TokenBucket   Algorithm = "TokenBucket"
	LeakyBucket   Algorithm = "LeakyBucket"
	BloomFilter   Algorithm = "BloomFilter"
	Concurrency   Algorithm = "Concurrency"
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
// +kubebuilder:validation:Enum=Requests;Cost;Distinct
type Counts string

// The values of Counts.
const (
	CountsRequests Counts = "Requests"
	CountsCost     Counts = "Cost"
	CountsDistinct Counts = "Distinct"
)

// Rate is COUNT/[N]UNIT. The units are ms, s, m, h, d and w, and sec, min, hr,
// second, minute, hour, day, week and month, with or without a plural s.
//
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:XValidation:rule="self.matches(r'^(0|[1-9][0-9]{0,14})/([1-9][0-9]{0,5})?(ms|[smhdw]|(sec|second|min|minute|hr|hour|day|week|month)s?)$')",message="must be COUNT/PERIOD, such as 2/s, 5/10m, 100/minute or 50000/month: a whole COUNT of up to 15 digits, and one of the units ms, s, m, h, d, w, sec, min, hr, second, minute, hour, day, week and month"
type Rate string

// Duration is a number and one of Rate's units other than month, such as 90s or 7d.
//
// +kubebuilder:validation:MaxLength=16
// +kubebuilder:validation:XValidation:rule="self.matches(r'^[1-9][0-9]{0,5}(ms|[smhdw]|(sec|second|min|minute|hr|hour|day|week)s?)$')",message="must be a whole number from 1 to 999999 and one unit, such as 500ms, 90s, 10m, 36h, 7d or 2w"
type Duration string

// Amount is a capacity or a cost. Its bound keeps it exact in Redis's Lua, whose numbers are doubles.
//
// +kubebuilder:validation:Minimum=1
// +kubebuilder:validation:Maximum=999999999999999
type Amount int64
