package jsonapi

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/weir-dev/weir/enforcer"
)

var outcomes = map[string]enforcer.Outcome{
	`{"receipt": "r"}`: {},
	`{"receipt": "r", "status": null, "cost": null, "inputTokens": null, "outputTokens": null}`: {},
	`{"receipt": "r", "status": 401, "cost": 0}`:                                                {Status: 401, Cost: new(int64(0))},
	`{"cost": 7, "inputTokens": 5, "outputTokens": 0, "receipt": "r"}`:                          {Cost: new(int64(7)), Tokens: &enforcer.Tokens{Input: 5}},
}

func TestDecodeSettlement(t *testing.T) {
	for body, want := range outcomes {
		if receipt, got, err := decodeSettlement([]byte(body)); err != nil || receipt != "r" || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %q, %+v, %v", body, receipt, got, err)
		}
	}
}

var settlementFaults = map[string]string{
	``:                                     "not valid JSON",
	`["r"]`:                                "must be a JSON object",
	`{"status": 200}`:                      `"receipt": want the receipt`,
	`{"receipt": ""}`:                      `"receipt": want the receipt`,
	`{"receipt": 1}`:                       `"receipt": want a string`,
	`{"receipt": "r", "statusCode": 200}`:  `"statusCode": unknown field`,
	`{"receipt": "r", "status": "200"}`:    `"status": want an HTTP status`,
	`{"receipt": "r", "status": 99}`:       `"status": want an HTTP status: 101, or from 200 to 599`,
	`{"receipt": "r", "status": 600}`:      `"status": want an HTTP status`,
	`{"receipt": "r", "cost": -1}`:         `"cost": want a whole number from 0`,
	`{"receipt": "r", "cost": 0.5}`:        `"cost": want a whole number from 0`,
	`{"receipt": "r", "outputTokens": -1}`: `"outputTokens": want a whole number from 0`,
	`{"receipt": "r", "inputTokens": 1}`:   "together",
	`{"receipt": "r", "outputTokens": 1}`:  "together",
}

func TestFaultsOfASettlementNameTheirCause(t *testing.T) {
	for body, want := range settlementFaults {
		if _, _, err := decodeSettlement([]byte(body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

// FuzzDecodeSettlement checks that only valid JSON with no negative amount is accepted, and that a refusal is valid JSON too.
func FuzzDecodeSettlement(f *testing.F) {
	for body := range outcomes {
		f.Add([]byte(body))
	}
	for body := range settlementFaults {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if _, o, err := decodeSettlement(body); err != nil {
			var response fasthttp.Response
			writeSettlement(&response, enforcer.Settlement{Reason: enforcer.BadRequest, Message: err.Error()})
			body = response.Body()
		} else if o.Cost != nil && *o.Cost < 0 || o.Tokens != nil && min(o.Tokens.Input, o.Tokens.Output) < 0 {
			t.Errorf("%s has a negative amount", body)
		}
		if !json.Valid(body) {
			t.Errorf("not JSON: %q", body)
		}
	})
}
