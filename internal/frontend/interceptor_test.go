package frontend_test

import (
	"context"
	"testing"
	"time"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend"
	"github.com/weir-dev/weir/internal/frontend/fronttest"
)

func TestInterceptorsRun(t *testing.T) {
	for method, check := range map[string]func(*grpc.ClientConn, visit) (allowed bool, err error){
		rlsMethod: func(conn *grpc.ClientConn, v visit) (bool, error) {
			response, err := rlsv3.NewRateLimitServiceClient(conn).ShouldRateLimit(t.Context(), rlsRequest(v))
			return response.GetOverallCode() == rlsv3.RateLimitResponse_OK, err
		},
		extAuthzMethod: func(conn *grpc.ClientConn, v visit) (bool, error) {
			response, err := authv3.NewAuthorizationClient(conn).Check(t.Context(), checkRequest(v, false))
			return response.GetOkResponse() != nil, err
		},
	} {
		t.Run(method, func(t *testing.T) {
			interceptor := func(ctx context.Context, message any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
				if info.FullMethod != method {
					t.Errorf("the method is %q", info.FullMethod)
				}
				switch message.(*enforcer.Request).Path {
				case "/refused":
					return nil, status.Error(codes.Unauthenticated, "refused by the interceptor")
				case "/mistyped":
					return next(ctx, "not a request")
				case "/overruled":
					response, err := next(ctx, message)
					if reason := response.(*enforcer.Decision).Reason; reason != enforcer.OverLimit {
						t.Errorf("the interceptor saw the reason %s", reason)
					}
					return &enforcer.Decision{Reason: enforcer.WithinLimits}, err
				}
				return next(ctx, message)
			}
			e := fronttest.Enforcer(t, enforcer.Options{Clock: func() time.Time { return noon }}, perMinute(1, byKey))
			conn := dial(t, serve(t, frontend.NewGRPCServer(e, fronttest.Account(), frontend.GRPCOptions{}, grpc.ChainUnaryInterceptor(interceptor))))
			for i, step := range []struct {
				path    string
				code    codes.Code
				allowed bool
			}{
				{"/refused", codes.Unauthenticated, false},
				{"/mistyped", codes.Internal, false},
				{"/", codes.OK, true}, // Neither call above was charged.
				{"/", codes.OK, false},
				{"/overruled", codes.OK, true},
			} {
				allowed, err := check(conn, visit{path: step.path, headers: []string{"X-Api-Key", "a"}}.filled())
				if allowed != step.allowed || status.Code(err) != step.code {
					t.Errorf("step %d: got %t, %v, want %+v", i+1, allowed, err, step)
				}
			}
		})
	}
}
