package frontend_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend"
	"github.com/weir-dev/weir/internal/frontend/fronttest"
	"github.com/weir-dev/weir/internal/frontend/wire"
	"github.com/weir-dev/weir/internal/testenv"
)

const (
	rlsMethod      = rlsv3.RateLimitService_ShouldRateLimit_FullMethodName
	extAuthzMethod = authv3.Authorization_Check_FullMethodName
)

// invokeRaw sends bytes that the generated types would refuse to write.
func invokeRaw(t *testing.T, conn *grpc.ClientConn, method string, message []byte, response proto.Message) error {
	request := &emptypb.Empty{}
	request.ProtoReflect().SetUnknown(message)
	return conn.Invoke(t.Context(), method, request, response)
}

func TestInvalidUTF8IsStillLimited(t *testing.T) {
	conn := serveGRPC(t, fronttest.Enforcer(t, enforcer.Options{Clock: func() time.Time { return noon }}, perMinute(1, byKey)))
	spoil := func(m proto.Message) []byte {
		message, err := proto.Marshal(m)
		testenv.Must(t, err)
		return bytes.ReplaceAll(message, []byte("SPOIL"), []byte("\xff\xfe\xfd\xfc\xfb"))
	}
	spoiled := func(key string) visit {
		return visit{host: "SPOIL", path: "/SPOIL", headers: []string{"X-Api-Key", key + "SPOIL"}}.filled()
	}
	for _, want := range []bool{true, false} {
		var limited rlsv3.RateLimitResponse
		testenv.Must(t, invokeRaw(t, conn, rlsMethod, spoil(rlsRequest(spoiled("a"))), &limited))
		var checked authv3.CheckResponse
		testenv.Must(t, invokeRaw(t, conn, extAuthzMethod, spoil(checkRequest(spoiled("b"), false)), &checked))
		if (limited.OverallCode == rlsv3.RateLimitResponse_OK) != want || (checked.Status.Code == 0) != want {
			t.Errorf("want allowed %v, got %v and %v", want, &limited, &checked)
		}
	}
}

func TestGRPCFaults(t *testing.T) {
	conn := serveGRPC(t, fronttest.Enforcer(t, enforcer.Options{}, perMinute(1, byKey)))
	for _, method := range []string{rlsMethod, extAuthzMethod} {
		if err := invokeRaw(t, conn, method, []byte("\x0a\x7fshort"), &emptypb.Empty{}); status.Code(err) != codes.InvalidArgument {
			t.Errorf("%s, truncated: got %v", method, err)
		}
	}
	// An error would let an oversized request through a gateway that fails open.
	oversized := make([]byte, wire.MaxMessageBytes+1)
	var limited rlsv3.RateLimitResponse
	if err := invokeRaw(t, conn, rlsMethod, oversized, &limited); err != nil || limited.OverallCode != rlsv3.RateLimitResponse_OVER_LIMIT {
		t.Errorf("oversized: got %v, %v", &limited, err)
	}
	var checked authv3.CheckResponse
	if err := invokeRaw(t, conn, extAuthzMethod, oversized, &checked); err != nil || !strings.Contains(checked.GetDeniedResponse().GetBody(), "1024 KiB") {
		t.Errorf("oversized: got %v, %v", &checked, err)
	}
	// The most values that a client can fit in Envoy's 60 KiB still get a decision.
	response, err := authv3.NewAuthorizationClient(conn).Check(t.Context(), checkRequest(visit{headers: []string{"X-Api-Key", strings.Repeat("a,", 30<<10)}}, false))
	if err != nil || response.GetOkResponse() == nil {
		t.Errorf("30,720 equal values: got %v, %v", response, err)
	}
}

func TestRateLimitServiceAdjusts(t *testing.T) {
	e := fronttest.Enforcer(t, enforcer.Options{AllowRefunds: true, Clock: func() time.Time { return noon }},
		fronttest.Policy("p", "limits: [{name: l, algorithm: FixedWindow, rate: 100/m, counts: Cost}]"))
	service := rlsv3.NewRateLimitServiceClient(serveGRPC(t, e))
	const ok, over = rlsv3.RateLimitResponse_OK, rlsv3.RateLimitResponse_OVER_LIMIT
	adjust := []*commonv3.RateLimitDescriptor_Entry{{Key: "weir.op", Value: "adjust"}}
	for i, step := range []struct {
		descriptor *commonv3.RateLimitDescriptor
		code       rlsv3.RateLimitResponse_Code
		remaining  uint32
	}{
		{&commonv3.RateLimitDescriptor{}, ok, 100},
		{&commonv3.RateLimitDescriptor{HitsAddend: wrapperspb.UInt64(60)}, ok, 40},
		{&commonv3.RateLimitDescriptor{HitsAddend: wrapperspb.UInt64(60)}, over, 40},
		{&commonv3.RateLimitDescriptor{HitsAddend: wrapperspb.UInt64(60), Entries: adjust}, ok, 0},
		{&commonv3.RateLimitDescriptor{}, over, 0},
		{&commonv3.RateLimitDescriptor{HitsAddend: wrapperspb.UInt64(50), IsNegativeHits: true}, ok, 30},
	} {
		got, err := service.ShouldRateLimit(t.Context(), &rlsv3.RateLimitRequest{Descriptors: []*commonv3.RateLimitDescriptor{step.descriptor}})
		if err != nil || got.OverallCode != step.code || got.Statuses[0].LimitRemaining != step.remaining {
			t.Errorf("step %d: got %v, %v, want %v with %d left", i+1, got, err, step.code, step.remaining)
		}
	}
}

func TestHealthAndReflection(t *testing.T) {
	server := frontend.NewGRPCServer(fronttest.Enforcer(t, enforcer.Options{}, perMinute(1, byKey)), fronttest.Account(), frontend.GRPCOptions{})
	conn := dial(t, serve(t, server))
	services := []string{rlsv3.RateLimitService_ServiceDesc.ServiceName, authv3.Authorization_ServiceDesc.ServiceName, "envoy.service.ext_proc.v3.ExternalProcessor"}

	stream, err := reflectionv1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	testenv.Must(t, err)
	for _, service := range services {
		testenv.Must(t, stream.Send(&reflectionv1.ServerReflectionRequest{
			MessageRequest: &reflectionv1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service},
		}))
		if got, err := stream.Recv(); err != nil || len(got.GetFileDescriptorResponse().GetFileDescriptorProto()) == 0 {
			t.Errorf("reflection on %s: got %v, %v", service, got, err)
		}
	}

	for _, want := range []grpc_health_v1.HealthCheckResponse_ServingStatus{
		grpc_health_v1.HealthCheckResponse_SERVING, grpc_health_v1.HealthCheckResponse_NOT_SERVING,
	} {
		for _, service := range append(services, "") {
			got, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: service})
			if err != nil || got.Status != want {
				t.Errorf("health of %q: got %v, %v, want %v", service, got, err, want)
			}
		}
		server.Drain()
	}
}
