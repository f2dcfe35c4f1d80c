// Package rls is the front end for Envoy's rate limit service protocol, v3.
//
// The entries of all descriptors form one request, and the domain names its
// namespace. The protocol cannot carry a status code, and an error would leave
// the decision to Envoy's failure mode, so every refusal is OVER_LIMIT.
package rls

import (
	"context"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/translate"
	"github.com/weir-dev/weir/internal/frontend/wire"
)

// Register adds the service to the server that frontend.NewGRPCServer builds.
func Register(server grpc.ServiceRegistrar, e *enforcer.Enforcer) {
	method := &wire.Method[call]{
		Decode: decode,
		Decide: func(ctx context.Context, request *enforcer.Request, c call) enforcer.Decision {
			if c.invalid != nil {
				return translate.BadRequest(c.invalid)
			}
			if c.adjust {
				return e.Adjust(ctx, request)
			}
			return e.Decide(ctx, request)
		},
		Encode: func(b []byte, d enforcer.Decision, c call) []byte { return appendResponse(b, &d, c.descriptors) },
	}
	method.Register(server, rlsv3.RateLimitService_ServiceDesc)
}
