package enforcer

import (
	"iter"
	"net/http"
	"time"

	"github.com/go-faster/jx"
)

// The headers of an answer.
const (
	HeaderRetryAfter = "Retry-After"
	HeaderLimit      = "X-RateLimit-Limit"
	HeaderRemaining  = "X-RateLimit-Remaining"
	HeaderReset      = "X-RateLimit-Reset"
)

// StatusCode is the HTTP status to give the client.
func (d *Decision) StatusCode() int {
	if d.response != nil && d.response.StatusCode != 0 {
		return d.response.StatusCode
	}
	switch d.Reason {
	case WithinLimits, FailedOpen:
		return http.StatusOK
	case OverLimit, Banned, NeverFits:
		return http.StatusTooManyRequests
	case NoIdentity:
		return http.StatusForbidden
	case BadRequest:
		return http.StatusBadRequest
	default:
		return http.StatusServiceUnavailable
	}
}

// Headers yields the name and value of each header to give the client,
// whether the request is allowed or not.
func (d *Decision) Headers() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		if d.RetryAfter > 0 && !yield(HeaderRetryAfter, secondsUp(d.RetryAfter)) {
			return
		}
		if l := d.Tightest(); l != nil {
			_ = yield(HeaderLimit, l.Limit) && yield(HeaderRemaining, l.Remaining) && yield(HeaderReset, secondsUp(l.Reset))
		}
	}
}

// Body is the body of a refusal: the policy's own, or else an RFC 9457 problem.
func (d *Decision) Body() (contentType string, body []byte) {
	if d.response != nil && d.response.Body != "" {
		return d.response.ContentType, []byte(d.response.Body)
	}
	status := d.StatusCode()
	w := jx.Writer{Buf: make([]byte, 0, 96+len(d.Message))}
	w.RawStr(`{"title":`)
	w.Str(http.StatusText(status))
	w.RawStr(`,"status":`)
	w.Int(status)
	w.RawStr(`,"reason":`)
	w.Str(string(d.Reason))
	w.RawStr(`,"detail":`)
	w.StrEscape(d.Message)
	w.RawStr("}\n")
	return "application/problem+json", w.Buf
}

func secondsUp(d time.Duration) int64 {
	return int64((d + time.Second - 1) / time.Second)
}
