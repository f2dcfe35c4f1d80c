package jsonapi

import (
	"context"
	"errors"
	"math"

	"github.com/go-faster/jx"
	"github.com/valyala/fasthttp"

	"github.com/weir-dev/weir/enforcer"
)

// absent stands for a number that the call does not give. No field takes it.
const absent = -1

var (
	errNoReceipt = errors.New(`"receipt": want the receipt that /v1/check returned`)
	errNotStatus = errors.New("want an HTTP status: 101, or from 200 to 599")
	errNotAmount = errors.New("want a whole number from 0, of at most 64 bits")
	// Taking the other for 0 would refund it.
	errHalfTokens = errors.New(`give "inputTokens" and "outputTokens" together, with 0 for one that was not used`)
)

func (h *Handler) settle(ctx context.Context, body []byte, tenant string) enforcer.Settlement {
	receipt, outcome, err := decodeSettlement(body)
	switch {
	case err != nil:
		return enforcer.Settlement{Reason: enforcer.BadRequest, Message: err.Error()}
	case tenant != "":
		return h.Enforcer.Tenant(tenant).Settle(ctx, receipt, outcome)
	default:
		return h.Enforcer.Settle(ctx, receipt, outcome)
	}
}

func (h *Handler) renew(ctx context.Context, body []byte, tenant string) enforcer.Settlement {
	receipt, err := decodeReceipt(body, func(*jx.Decoder, []byte) error { return errUnknownField })
	switch {
	case err != nil:
		return enforcer.Settlement{Reason: enforcer.BadRequest, Message: err.Error()}
	case tenant != "":
		return h.Enforcer.Tenant(tenant).Renew(ctx, receipt)
	default:
		return h.Enforcer.Renew(ctx, receipt)
	}
}

// decodeReceipt reads a call that must have a receipt, and passes its other fields on.
func decodeReceipt(body []byte, otherField func(d *jx.Decoder, name []byte) error) (receipt string, err error) {
	err = decodeObject(body, func(d *jx.Decoder, name []byte) error {
		if string(name) == "receipt" {
			return decodeOr(errNotString, d, &receipt, (*jx.Decoder).Str)
		}
		return otherField(d, name)
	})
	if err == nil && receipt == "" {
		return "", errNoReceipt
	}
	return receipt, err
}

func decodeSettlement(body []byte) (string, enforcer.Outcome, error) {
	var status, cost, input, output int64 = 0, absent, absent, absent
	receipt, err := decodeReceipt(body, func(d *jx.Decoder, name []byte) error {
		switch string(name) {
		case "status":
			return decodeOr(errNotStatus, d, &status, readStatus)
		case "cost":
			return decodeOr(errNotAmount, d, &cost, readAmount)
		case "inputTokens":
			return decodeOr(errNotAmount, d, &input, readAmount)
		case "outputTokens":
			return decodeOr(errNotAmount, d, &output, readAmount)
		}
		return errUnknownField
	})
	if err == nil && (input == absent) != (output == absent) {
		err = errHalfTokens
	}
	outcome := enforcer.Outcome{Status: int(status)}
	if cost != absent {
		outcome.Cost = new(cost)
	}
	if input != absent {
		outcome.Tokens = &enforcer.Tokens{Input: input, Output: output}
	}
	return receipt, outcome, err
}

func readStatus(d *jx.Decoder) (int64, error) { return readBetween(d, 100, 599) }

func readAmount(d *jx.Decoder) (int64, error) { return readBetween(d, 0, math.MaxInt64) }

func writeSettlement(response *fasthttp.Response, s enforcer.Settlement) {
	response.SetStatusCode(s.StatusCode())
	response.Header.SetContentType("application/json")
	w := jx.Writer{Buf: response.SwapBody(nil)[:0]}
	w.ObjStart()
	writeReason(&w, s.Reason, s.Message)
	w.RawStr("}\n")
	response.SwapBody(w.Buf)
}
