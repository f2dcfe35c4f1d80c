package enforcer

import (
	"time"

	"github.com/weir-dev/weir/internal/ruleset"
)

// Reason says why a request was allowed or refused. Its text is part of the JSON API.
type Reason string

// The reasons that allow a request.
const (
	// WithinLimits means that every limit that applies had room, or that none applies.
	WithinLimits Reason = "WithinLimits"
	// FailedOpen means that the store did not answer, and an Open policy went unchecked.
	FailedOpen Reason = "FailedOpen"
	// NoCostLimit means that an adjustment changed nothing, since no limit that counts Cost applies to it.
	NoCostLimit Reason = "NoCostLimit"
)

// The reasons that refuse a request.
const (
	// OverLimit means that a limit has no room until RetryAfter has passed.
	OverLimit Reason = "OverLimit"
	// Banned means that a penalty or a ban by hand bars the identity until RetryAfter has passed.
	Banned Reason = "Banned"
	// NeverFits means that the cost exceeds a whole limit, so waiting is no use.
	NeverFits Reason = "NeverFits"
	// NoIdentity means that a policy demands an identity that the request lacks.
	NoIdentity Reason = "NoIdentity"
	// Unavailable means that the request could not be checked, and must not pass unchecked.
	Unavailable Reason = "Unavailable"
	// BadRequest means that the request itself is at fault. Message says how.
	BadRequest Reason = "BadRequest"
	// Canceled means that the caller left while its request was being delayed.
	Canceled Reason = "Canceled"
	// Forbidden means that a tenant asked for something that would affect other namespaces.
	Forbidden Reason = "Forbidden"
	// BodyTooLarge and UnsupportedEncoding mean that a policy needs the request's body, which cannot be read.
	BodyTooLarge        Reason = "BodyTooLarge"
	UnsupportedEncoding Reason = "UnsupportedEncoding"
	// NeedsBody is no verdict yet. It answers only a Request with BodyPending, whose front end then reads the body.
	NeedsBody Reason = "NeedsBody"
	// Unauthenticated means that a caller did not prove which namespace it belongs to. Only a front end gives this reason.
	Unauthenticated Reason = "Unauthenticated"
)

// Allows reports whether a request with this reason may proceed.
func (r Reason) Allows() bool { return r == WithinLimits || r == FailedOpen || r == NoCostLimit }

// reasons lists those that an Enforcer gives, for the metrics.
var reasons = []string{
	string(WithinLimits), string(OverLimit), string(Banned), string(FailedOpen), string(NeverFits),
	string(NoIdentity), string(Unavailable), string(BadRequest), string(Canceled), string(NoCostLimit), string(Forbidden),
	string(BodyTooLarge), string(UnsupportedEncoding),
}

// Decision is the answer to a Request.
type Decision struct {
	Reason Reason
	// Message explains a refusal, or NoCostLimit, in a sentence that is safe to show the client.
	Message string
	// Namespace is the one whose policies judged the request.
	Namespace string
	// RetryAfter is the longest wait among the limits that denied, or 0 if no wait is known to help.
	RetryAfter time.Duration
	// Delay is how long the request was held before it was allowed.
	Delay time.Duration
	// Limits has an entry for each enforced counter that was read.
	Limits []LimitStatus
	// Shadow is the same for Shadow policies. It must not reach the client.
	Shadow []LimitStatus

	// Receipt is set if an allowed request met a limit that depends on its outcome. Pass it to Settle when the
	// request ends, and until then to Renew at each RenewEvery. It must not reach the client, who could settle it.
	Receipt    string
	RenewEvery time.Duration
	// HoldsSlots means that a Concurrency limit applies, so that the receipt must not be settled before the response has ended.
	HoldsSlots bool
	// CountsTokens means that a limit with costFrom.llmTokens applies, and so wants the Outcome's Tokens.
	// EnforcesTokens means that one is not in Shadow mode, so that the call may be changed to have its usage reported.
	CountsTokens, EnforcesTokens bool
	// CostHeaders names the response headers that limits want in the Outcome.
	CostHeaders []string

	// response belongs to the policy that denied.
	response *ruleset.Response
	// allowOrigin is the Access-Control-Allow-Origin of a refusal: the request's origin, anyOrigin, or empty for none.
	allowOrigin string
}

// LimitStatus is the standing of one counter after a decision.
type LimitStatus struct {
	// Policy is the policy's name, or "cluster/NAME".
	Policy string
	// Name is the limit's name.
	Name string
	// Identity is the raw value that was counted, or empty for a shared
	// counter. It may be a secret: keep it out of answers and logs.
	Identity string
	// Limit is the count of a window, or the capacity of a bucket or of Concurrency.
	Limit     int64
	Remaining int64
	// Period is that of the limit's rate. A month counts as 30 days here. For Concurrency it is maxHold.
	Period time.Duration
	// Reset is the time until the whole limit is available again.
	Reset time.Duration
	// RetryAfter is the time until this limit would admit the request.
	RetryAfter time.Duration
	// Exceeded is true if this limit denied the request.
	Exceeded bool
	// Banned is true if this limit's penalty bars the identity.
	Banned bool
	// Hidden is true if the policy keeps its figures out of response headers.
	Hidden bool
}

// Allowed reports whether the request may proceed.
func (d *Decision) Allowed() bool { return d.Reason.Allows() }

// Tightest returns the limit that the X-RateLimit headers describe: the one
// that denies for longest, or else the one with the least remaining. It is nil
// if there is none to show.
func (d *Decision) Tightest() *LimitStatus {
	var tightest *LimitStatus
	for i := range d.Limits {
		// Hiding the limit that denied must not put one with room in its place.
		if l := &d.Limits[i]; (l.Exceeded || !l.Hidden) && (tightest == nil || l.tighterThan(tightest)) {
			tightest = l
		}
	}
	if tightest == nil || tightest.Hidden {
		return nil
	}
	return tightest
}

func (l *LimitStatus) tighterThan(other *LimitStatus) bool {
	switch {
	case l.Exceeded != other.Exceeded:
		return l.Exceeded
	case l.RetryAfter != other.RetryAfter:
		return l.RetryAfter > other.RetryAfter
	case l.Remaining != other.Remaining:
		return l.Remaining < other.Remaining
	}
	return l.Reset > other.Reset
}
