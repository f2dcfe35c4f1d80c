package frontend_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend"
	"github.com/weir-dev/weir/internal/frontend/budget"
	"github.com/weir-dev/weir/internal/frontend/fronttest"
	"github.com/weir-dev/weir/internal/testenv"
)

// These tests send what a live Envoy would not, or look at the messages themselves.

var needs = fronttest.Policy("plain", "routes: [{path: /plain}], limits: [{name: l, algorithm: SlidingLog, rate: 1000/d}]") +
	fronttest.Policy("body", "routes: [{path: /body}], limits: [{name: l, algorithm: SlidingLog, rate: 1000/d, identity: [{bodyField: user}]}]") +
	fronttest.Policy("status", "routes: [{path: /status}], limits: [{name: l, algorithm: SlidingLog, rate: 1000/d, countStatuses: ['401']}]") +
	fronttest.Policy("slot", "routes: [{path: /slot}], limits: [{name: l, algorithm: Concurrency, capacity: 1000}]")

type part = *extprocv3.ProcessingRequest

func headerMap(pairs ...string) *extprocv3.HttpHeaders {
	headers := &corev3.HeaderMap{}
	for pair := range slices.Chunk(pairs, 2) {
		headers.Headers = append(headers.Headers, &corev3.HeaderValue{Key: pair[0], RawValue: []byte(pair[1])})
	}
	return &extprocv3.HttpHeaders{Headers: headers}
}

func posting(path string, headers ...string) part {
	return &extprocv3.ProcessingRequest{Request: &extprocv3.ProcessingRequest_RequestHeaders{RequestHeaders: headerMap(append(headers, ":method", "POST", ":path", path)...)}}
}

func upload(content string) part {
	return &extprocv3.ProcessingRequest{Request: &extprocv3.ProcessingRequest_RequestBody{RequestBody: &extprocv3.HttpBody{Body: []byte(content), EndOfStream: true}}}
}

func respond(headers ...string) part {
	return &extprocv3.ProcessingRequest{Request: &extprocv3.ProcessingRequest_ResponseHeaders{ResponseHeaders: headerMap(append(headers, ":status", "200")...)}}
}

func chunk(size int, last bool) part {
	return &extprocv3.ProcessingRequest{Request: &extprocv3.ProcessingRequest_ResponseBody{ResponseBody: &extprocv3.HttpBody{Body: make([]byte, size), EndOfStream: last}}}
}

// raw is a message of exactly these bytes.
func raw(bytes string) part {
	message := &extprocv3.ProcessingRequest{}
	message.ProtoReflect().SetUnknown([]byte(bytes))
	return message
}

type processStream struct {
	t *testing.T
	extprocv3.ExternalProcessor_ProcessClient
}

func process(t *testing.T, conn *grpc.ClientConn, settings ...string) processStream {
	stream, err := extprocv3.NewExternalProcessorClient(conn).Process(metadata.AppendToOutgoingContext(t.Context(), settings...))
	testenv.Must(t, err)
	return processStream{t, stream}
}

func (s processStream) ask(message part) *extprocv3.ProcessingResponse {
	s.t.Helper()
	// Recv has the reason for any failure.
	_ = s.Send(message)
	answer, err := s.Recv()
	testenv.Must(s.t, err)
	return answer
}

func (s processStream) refusal(message part) int {
	s.t.Helper()
	return int(s.ask(message).GetImmediateResponse().GetStatus().GetCode())
}

func slotsHeld(t *testing.T, e *enforcer.Enforcer) int64 {
	standing, err := e.Usage(t.Context(), enforcer.Target{Policy: "slot", Shared: true})
	testenv.Must(t, err)
	return standing.Counters[0].Used
}

func TestExtProcAsksOnlyForWhatAPolicyNeeds(t *testing.T) {
	conn := serveGRPC(t, fronttest.Enforcer(t, enforcer.Options{}, needs))
	const partial, streamed = filterv3.ProcessingMode_BUFFERED_PARTIAL, filterv3.ProcessingMode_STREAMED
	type bodies = [2]filterv3.ProcessingMode_BodySendMode
	for name, c := range map[string]struct {
		figures  string
		messages []part
		want     bodies
	}{
		"no policy":           {"", []part{posting("/")}, bodies{}},
		"figures in metadata": {"metadata", []part{posting("/plain")}, bodies{}},
		"figures":             {"", []part{posting("/plain"), respond()}, bodies{}},
		"a body":              {"metadata", []part{posting("/body"), upload("user=a")}, bodies{partial}},
		"a status":            {"metadata", []part{posting("/status"), respond()}, bodies{}},
		"a slot":              {"metadata", []part{posting("/slot"), respond("content-length", "5"), chunk(5, false)}, bodies{1: streamed}},
	} {
		s := process(t, conn, "weir-figures", c.figures)
		var got bodies
		for _, message := range c.messages {
			mode := s.ask(message).GetModeOverride()
			got = bodies{max(got[0], mode.GetRequestBodyMode()), max(got[1], mode.GetResponseBodyMode())}
		}
		if _, err := s.Recv(); !errors.Is(err, io.EOF) || got != c.want {
			t.Errorf("%s: the bodies %v were asked for, and the stream ended with %v", name, got, err)
		}
	}
}

func TestOnlyEnvoysConfigurationChoosesTheNamespaceAndRoute(t *testing.T) {
	policy := strings.Replace(perMinute(0, "routes: [{routeName: cart}]"), "name: p", "name: p, namespace: shop", 1)
	conn, settings := serveGRPC(t, fronttest.Enforcer(t, enforcer.Options{}, policy)), []string{"weir-namespace", "shop", "weir-route", "cart"}
	if got := process(t, conn, settings...).refusal(posting("/", "weir-namespace", "default", "weir-route", "other")); got != 429 {
		t.Errorf("by the configuration: got %d", got)
	}
	if got := process(t, conn).refusal(posting("/", settings...)); got != 0 {
		t.Errorf("by the client's headers: got %d", got)
	}
}

func TestExtProcRefusesWhatAClientCanSpoil(t *testing.T) {
	e := fronttest.Enforcer(t, enforcer.Options{}, needs)
	conn := dial(t, serve(t, frontend.NewGRPCServer(e, fronttest.Account(), frontend.GRPCOptions{MaxBody: 1 << 10})))
	if got := process(t, conn).refusal(posting("/plain", "x-pad", strings.Repeat("a", 2<<20))); got != 400 {
		t.Errorf("huge headers: got %d", got)
	}
	if got := process(t, conn).refusal(posting("/body", "content-length", "2000")); got != 413 {
		t.Errorf("a long Content-Length: got %d", got)
	}
	s := process(t, conn)
	s.ask(posting("/body"))
	if got := s.refusal(upload(strings.Repeat("a", 2<<20))); got != 413 {
		t.Errorf("a huge body: got %d", got)
	}
}

func TestABrokenStreamFreesItsSlotAndItsMemory(t *testing.T) {
	e, b := fronttest.Enforcer(t, enforcer.Options{}, needs), budget.New(32<<20)
	conn := dial(t, serve(t, frontend.NewGRPCServer(e, b.Account("grpc"), frontend.GRPCOptions{})))
	whole, err := proto.Marshal(chunk(100, true))
	testenv.Must(t, err)
	begun := []part{posting("/slot"), respond()}
	for name, c := range map[string]struct {
		before []part
		// last is nil for a stream that just ends.
		last part
		want codes.Code
	}{
		"a body first":              {nil, upload("a"), codes.FailedPrecondition},
		"an empty message first":    {nil, raw(""), codes.FailedPrecondition},
		"junk first":                {nil, raw("\x12\xff"), codes.InvalidArgument},
		"an earlier filter's reply": {nil, respond(), codes.OK},
		"the request twice":         {begun[:1], posting("/slot"), codes.FailedPrecondition},
		"a chunk before the head":   {begun[:1], chunk(1, true), codes.FailedPrecondition},
		"huge response headers":     {begun[:1], respond("x-pad", strings.Repeat("a", 2<<20)), codes.ResourceExhausted},
		"the head twice":            {begun, respond(), codes.FailedPrecondition},
		"half a chunk":              {begun, raw(string(whole[:50])), codes.InvalidArgument},
		"two chunks in one":         {begun, raw(string(whole) + string(whole)), codes.InvalidArgument},
		"no more":                   {begun, nil, codes.OK},
		"no body":                   {[]part{posting("/body")}, nil, codes.OK},
		"a reply for a body":        {[]part{posting("/body")}, respond(), codes.OK},
	} {
		s := process(t, conn)
		for _, message := range c.before {
			s.ask(message)
		}
		if c.last == nil {
			testenv.Must(t, s.CloseSend())
		} else {
			_ = s.Send(c.last)
		}
		if answer, err := s.Recv(); err == nil || errors.Is(err, io.EOF) != (c.want == codes.OK) || c.want != codes.OK && status.Code(err) != c.want {
			t.Errorf("%s: got %v, %v, want %v", name, answer, err, c.want)
		}
		if held := slotsHeld(t, e); held != 0 {
			t.Errorf("%s: %d slots are held", name, held)
		}
	}
	awaitCharge(t, b, 112, 112)
}

func TestALongResponseIsChargedNoMoreThanAShortOne(t *testing.T) {
	b := budget.New(8 << 20)
	s := process(t, dial(t, serve(t, frontend.NewGRPCServer(fronttest.Enforcer(t, enforcer.Options{}, needs), b.Account("grpc"), frontend.GRPCOptions{}))))
	s.ask(posting("/slot", "cookie", strings.Repeat("a", 50<<10)))
	s.ask(respond())
	for _, size := range []int{12 << 20, 100, 50 << 10} {
		s.ask(chunk(size, false))
	}
	awaitCharge(t, b, 112, 112+20)
	s.ask(chunk(0, true))
	awaitCharge(t, b, 112, 112)
}

func TestOpenStreamsLeaveRoomForPlainRequests(t *testing.T) {
	e := fronttest.Enforcer(t, enforcer.Options{}, needs)
	conn := dial(t, serve(t, frontend.NewGRPCServer(e, budget.New(2<<20).Account("grpc"), frontend.GRPCOptions{})))
	var open int64
	for process(t, conn).refusal(posting("/slot")) == 0 {
		open++
	}
	if held := slotsHeld(t, e); open < 50 || open > 100 || held != open {
		t.Errorf("%d streams are open, and hold %d slots", open, held)
	}
	for path, want := range map[string]int{"/slot": 503, "/body": 503, "/plain": 0} {
		if got := process(t, conn).refusal(posting(path)); got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
}
