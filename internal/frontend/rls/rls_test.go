package rls

import (
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weir-dev/weir/enforcer"
)

type descriptors = []*commonv3.RateLimitDescriptor

func entries(pairs ...string) []*commonv3.RateLimitDescriptor_Entry {
	var list []*commonv3.RateLimitDescriptor_Entry
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, &commonv3.RateLimitDescriptor_Entry{Key: pairs[i], Value: pairs[i+1]})
	}
	return list
}

var requests = map[string]struct {
	message *rlsv3.RateLimitRequest
	want    enforcer.Request
	adjust  bool
}{
	"empty": {message: &rlsv3.RateLimitRequest{}},
	"entries of all descriptors, by key": {
		message: &rlsv3.RateLimitRequest{Domain: "forum", Descriptors: descriptors{
			{Entries: entries("path", "/posts?a=1", "user", "42", "host", "forum.example", "header.X-Key", "k")},
			{Entries: entries("remote_address", "2001:db8::1", "method", "POST", "route", "post", "user", strings.Repeat("x", 300))},
		}},
		want: enforcer.Request{
			Namespace: "forum", Route: "post", Method: "POST", Host: "forum.example", Path: "/posts?a=1",
			IP:         netip.MustParseAddr("2001:db8::1"),
			Headers:    []enforcer.Field{{Name: "X-Key", Value: "k"}},
			Attributes: []enforcer.Field{{Name: "user", Value: "42"}, {Name: "user", Value: strings.Repeat("x", 300)}},
		},
	},
	"a Gateway": {
		message: &rlsv3.RateLimitRequest{Domain: "*", Descriptors: descriptors{{Entries: entries("weir.gateway", "infra/edge:443")}}},
		want:    enforcer.Request{Gateway: enforcer.GatewayRef{Namespace: "infra", Name: "edge", Port: 443}},
	},
	"any domain":   {message: &rlsv3.RateLimitRequest{Domain: "*"}},
	"request hits": {message: &rlsv3.RateLimitRequest{HitsAddend: 7}, want: enforcer.Request{Cost: 7}},
	"largest hits": {
		message: &rlsv3.RateLimitRequest{HitsAddend: 7, Descriptors: descriptors{{HitsAddend: wrapperspb.UInt64(9)}, {HitsAddend: wrapperspb.UInt64(2)}}},
		want:    enforcer.Request{Cost: 9},
	},
	"a descriptor's hits override the request's": {
		message: &rlsv3.RateLimitRequest{HitsAddend: 7, Descriptors: descriptors{{}, {HitsAddend: wrapperspb.UInt64(1)}, {}}},
		want:    enforcer.Request{Cost: 1},
	},
	"a descriptor's 0 overrides too": {
		message: &rlsv3.RateLimitRequest{HitsAddend: 7, Descriptors: descriptors{{HitsAddend: wrapperspb.UInt64(0)}}},
	},
	"descriptors without hits take the request's": {
		message: &rlsv3.RateLimitRequest{HitsAddend: 7, Descriptors: descriptors{{}, {}}},
		want:    enforcer.Request{Cost: 7},
	},
	"a refund's hits override the request's": {
		message: &rlsv3.RateLimitRequest{HitsAddend: 7, Descriptors: descriptors{{HitsAddend: wrapperspb.UInt64(1), IsNegativeHits: true}}},
		want:    enforcer.Request{Cost: -1}, adjust: true,
	},
	"a refund without hits takes the request's": {
		message: &rlsv3.RateLimitRequest{HitsAddend: 7, Descriptors: descriptors{{IsNegativeHits: true}, {HitsAddend: wrapperspb.UInt64(900)}}},
		want:    enforcer.Request{Cost: -7}, adjust: true,
	},
	"huge hits do not turn into a refund": {
		message: &rlsv3.RateLimitRequest{Descriptors: descriptors{{HitsAddend: wrapperspb.UInt64(math.MaxUint64)}}},
		want:    enforcer.Request{Cost: math.MaxInt64},
	},
	"negative hits": {
		message: &rlsv3.RateLimitRequest{Descriptors: descriptors{
			{HitsAddend: wrapperspb.UInt64(3), IsNegativeHits: true}, {HitsAddend: wrapperspb.UInt64(900)},
		}},
		want: enforcer.Request{Cost: -3}, adjust: true,
	},
	"adjustment by entry": {
		message: &rlsv3.RateLimitRequest{Descriptors: descriptors{{Entries: entries("weir.op", "adjust"), HitsAddend: wrapperspb.UInt64(5)}}},
		want:    enforcer.Request{Cost: 5}, adjust: true,
	},
	"a limit from Envoy is ignored": {
		message: &rlsv3.RateLimitRequest{Descriptors: descriptors{{Limit: &commonv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 9}}}},
	},
}

func marshal(t testing.TB, m proto.Message) []byte {
	t.Helper()
	b, err := proto.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestDecode(t *testing.T) {
	for name, test := range requests {
		t.Run(name, func(t *testing.T) {
			var got enforcer.Request
			c, err := decode(marshal(t, test.message), &got)
			if want := (call{descriptors: len(test.message.Descriptors), adjust: test.adjust}); err != nil || c != want || !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %+v, %+v, %v\nwant %+v, %+v", got, c, err, test.want, want)
			}
		})
	}
}

// FuzzDecode checks that any message means to decode what it means to Envoy's
// own types: it reads the same as their plain encoding of it, which TestDecode pins.
func FuzzDecode(f *testing.F) {
	for _, test := range requests {
		message := marshal(f, test.message)
		f.Add(message)
		f.Add(message[:len(message)/2])
		f.Add(append(message, message...))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		var got, want enforcer.Request
		gotCall, err := decode(message, &got)
		var parsed rlsv3.RateLimitRequest
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(message, &parsed) != nil {
			return
		}
		wantCall, _ := decode(marshal(t, &parsed), &want)
		if err != nil || gotCall != wantCall || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %+v, %v\nwant %+v, %+v", got, gotCall, err, want, wantCall)
		}
	})
}

func TestResponse(t *testing.T) {
	type status = rlsv3.RateLimitResponse_DescriptorStatus
	const ok, over = rlsv3.RateLimitResponse_OK, rlsv3.RateLimitResponse_OVER_LIMIT
	long := strings.Repeat("n", 200)
	denial := enforcer.Decision{Reason: enforcer.OverLimit, Message: "no", RetryAfter: 1500 * time.Millisecond, Limits: []enforcer.LimitStatus{
		{Name: long, Limit: 5, Period: 10 * time.Minute, Reset: time.Minute, Exceeded: true},
	}}
	_, denialBody := denial.Body()
	outage := enforcer.Decision{Reason: enforcer.Unavailable}
	_, outageBody := outage.Body()
	problem := &corev3.HeaderValue{Key: "Content-Type", Value: "application/problem+json"}

	for name, test := range map[string]struct {
		decision enforcer.Decision
		want     *rlsv3.RateLimitResponse
	}{
		"no limit applies": {
			enforcer.Decision{Reason: enforcer.WithinLimits},
			&rlsv3.RateLimitResponse{OverallCode: ok, Statuses: []*status{{Code: ok}, {Code: ok}}},
		},
		"figures past 32 bits saturate": {
			enforcer.Decision{Reason: enforcer.WithinLimits, Limits: []enforcer.LimitStatus{
				{Name: "daily", Limit: 1 << 33, Remaining: 1 << 32, Period: 24 * time.Hour, Reset: time.Hour},
			}},
			&rlsv3.RateLimitResponse{
				OverallCode: ok,
				Statuses: []*status{{
					Code: ok, LimitRemaining: math.MaxUint32, DurationUntilReset: durationpb.New(time.Hour),
					CurrentLimit: &rlsv3.RateLimitResponse_RateLimit{Name: "daily", RequestsPerUnit: math.MaxUint32, Unit: rlsv3.RateLimitResponse_RateLimit_DAY},
				}, {Code: ok}},
				ResponseHeadersToAdd: []*corev3.HeaderValue{
					{Key: "X-RateLimit-Limit", Value: "8589934592"}, {Key: "X-RateLimit-Remaining", Value: "4294967296"}, {Key: "X-RateLimit-Reset", Value: "3600"},
				},
			},
		},
		"denial": {
			denial,
			&rlsv3.RateLimitResponse{
				OverallCode: over, RawBody: denialBody,
				Statuses: []*status{{
					Code: over, DurationUntilReset: durationpb.New(denial.RetryAfter),
					CurrentLimit: &rlsv3.RateLimitResponse_RateLimit{
						Name: long, RequestsPerUnit: 5, Unit: rlsv3.RateLimitResponse_RateLimit_MINUTE, UnitMultiplier: wrapperspb.UInt32(10),
					},
				}, {Code: over}},
				ResponseHeadersToAdd: []*corev3.HeaderValue{
					{Key: "Retry-After", Value: "2"}, {Key: "X-RateLimit-Limit", Value: "5"}, {Key: "X-RateLimit-Remaining", Value: "0"},
					{Key: "X-RateLimit-Reset", Value: "60"}, problem,
				},
			},
		},
		"a closed policy in an outage": {
			outage,
			&rlsv3.RateLimitResponse{OverallCode: over, RawBody: outageBody, Statuses: []*status{{Code: over}, {Code: over}}, ResponseHeadersToAdd: []*corev3.HeaderValue{problem}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got rlsv3.RateLimitResponse
			if err := proto.Unmarshal(appendResponse(nil, &test.decision, 2), &got); err != nil || !proto.Equal(&got, test.want) {
				t.Errorf("got %v, %v\nwant %v", &got, err, test.want)
			}
		})
	}
}

func TestTranslationAllocatesOnlyTheCopy(t *testing.T) {
	message := marshal(t, requests["entries of all descriptors, by key"].message)
	d := enforcer.Decision{Reason: enforcer.WithinLimits, Limits: []enforcer.LimitStatus{{Name: "burst", Limit: 10, Period: time.Second}}}
	var r enforcer.Request
	room := make([]byte, 0, 256)
	if got := testing.AllocsPerRun(100, func() {
		r.Headers, r.Attributes = r.Headers[:0], r.Attributes[:0]
		c, _ := decode(message, &r)
		appendResponse(room, &d, c.descriptors)
	}); got > 1 {
		t.Errorf("%v allocations, want 1", got)
	}
}
