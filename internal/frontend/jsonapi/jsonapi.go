// Package jsonapi is the front end for apps in any language: POST /v1/check,
// /v1/adjust, /v1/settle and /v1/renew. examples/openapi.yaml describes it.
//
// The app describes a request in JSON, and gets the decision as JSON, with the
// status and headers that it should give its own client. If a limit depends on
// the outcome, the decision has a receipt, which the app settles afterwards.
// Unknown fields are refused, because a misspelt one would skip a limit unnoticed.
package jsonapi

import (
	"context"
	"fmt"
	"time"

	"github.com/go-faster/jx"
	"github.com/valyala/fasthttp"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/fastanswer"
	"github.com/weir-dev/weir/internal/frontend/translate"
)

// Endpoint is one of the API's paths.
type Endpoint int

const (
	check Endpoint = iota + 1
	adjust
	settle
	renew
)

// Paths lists the endpoints, for a caller that has asked for another.
const Paths = "/v1/check, /v1/adjust, /v1/settle or /v1/renew"

// EndpointAt returns the endpoint that has this path, if one does.
func EndpointAt(path []byte) (Endpoint, bool) {
	switch string(path) {
	case "/v1/check":
		return check, true
	case "/v1/adjust":
		return adjust, true
	case "/v1/settle":
		return settle, true
	case "/v1/renew":
		return renew, true
	}
	return 0, false
}

// Handler answers the calls that a body of JSON describes.
type Handler struct {
	Enforcer *enforcer.Enforcer
	// Timeout bounds a check or an adjustment that has no timeoutMs.
	Timeout time.Duration
}

// Serve answers one call. Tenant, if set, is the namespace of the caller's token, and the only one that the call may touch.
func (h *Handler) Serve(ctx context.Context, call *fasthttp.RequestCtx, endpoint Endpoint, tenant string) {
	switch {
	case !call.IsPost():
		call.Response.Header.Set("Allow", fasthttp.MethodPost)
		Refuse(&call.Response, fasthttp.StatusMethodNotAllowed, "use POST")
	case endpoint == settle:
		writeSettlement(&call.Response, h.settle(ctx, call.PostBody(), tenant))
	case endpoint == renew:
		writeSettlement(&call.Response, h.renew(ctx, call.PostBody(), tenant))
	default:
		h.decide(ctx, call, endpoint, tenant)
	}
}

func (h *Handler) decide(ctx context.Context, call *fasthttp.RequestCtx, endpoint Endpoint, tenant string) {
	request := translate.NewRequest()
	defer translate.Release(request)
	timeout := h.Timeout
	if err := decode(call.PostBody(), request, &timeout); err != nil {
		RefuseFor(&call.Response, enforcer.BadRequest, err.Error())
		return
	}
	if tenant != "" {
		if named := request.Namespace; named != "" && named != tenant {
			message := fmt.Sprintf("the token is for namespace %s, and the call names %.63q", tenant, named)
			RefuseFor(&call.Response, enforcer.Forbidden, message)
			return
		}
		request.Namespace, request.Tenant = tenant, true
	}
	ctx = translate.AnswerBy(ctx, call.Time().Add(timeout))
	var d enforcer.Decision
	if endpoint == adjust {
		d = h.Enforcer.Adjust(ctx, request)
	} else {
		d = h.Enforcer.Decide(ctx, request)
	}
	write(&call.Response, &d)
}

// Refuse answers a faulty call in the shape of any other refusal.
func Refuse(response *fasthttp.Response, status int, message string) {
	RefuseFor(response, enforcer.BadRequest, message)
	response.SetStatusCode(status)
}

// RefuseFor answers a call that does not reach the enforcer, with the status that goes with the reason.
func RefuseFor(response *fasthttp.Response, reason enforcer.Reason, message string) {
	write(response, &enforcer.Decision{Reason: reason, Message: message})
}

func write(response *fasthttp.Response, d *enforcer.Decision) {
	fastanswer.SetHead(response, d)
	response.Header.SetContentType("application/json")
	w := jx.Writer{Buf: response.SwapBody(nil)[:0]}
	w.RawStr(`{"allowed":`)
	w.Bool(d.Allowed())
	w.Comma()
	writeReason(&w, d.Reason, d.Message)
	if d.Receipt != "" {
		// A receipt is base64url, so it needs no escapes.
		w.RawStr(`,"receipt":"`)
		w.RawStr(d.Receipt)
		w.RawStr(`","renewEveryMs":`)
		w.Int64(millisecondsUp(d.RenewEvery))
	}
	if d.RetryAfter > 0 {
		w.RawStr(`,"retryAfterMs":`)
		w.Int64(millisecondsUp(d.RetryAfter))
	}
	if d.Delay > 0 {
		w.RawStr(`,"delayMs":`)
		w.Int64(millisecondsUp(d.Delay))
	}
	w.RawStr(`,"limits":[`)
	for i := range d.Limits {
		if i > 0 {
			w.Comma()
		}
		writeLimit(&w, &d.Limits[i])
	}
	w.RawStr("]}\n")
	response.SwapBody(w.Buf)
}

func writeReason(w *jx.Writer, reason enforcer.Reason, message string) {
	w.RawStr(`"reason":`)
	w.Str(string(reason))
	if message != "" {
		w.RawStr(`,"message":`)
		w.StrEscape(message)
	}
}

func writeLimit(w *jx.Writer, l *enforcer.LimitStatus) {
	w.RawStr(`{"policy":`)
	w.Str(l.Policy)
	w.RawStr(`,"name":`)
	w.Str(l.Name)
	w.RawStr(`,"limit":`)
	w.Int64(l.Limit)
	w.RawStr(`,"remaining":`)
	w.Int64(l.Remaining)
	w.RawStr(`,"resetMs":`)
	w.Int64(millisecondsUp(l.Reset))
	w.RawStr(`,"exceeded":`)
	w.Bool(l.Exceeded)
	if l.Banned {
		w.RawStr(`,"banned":true`)
	}
	w.ObjEnd()
}

func millisecondsUp(d time.Duration) int64 {
	return (d + time.Millisecond - 1).Milliseconds()
}
