package translate

import (
	"strings"

	"github.com/weir-dev/weir/enforcer"
)

// IsGRPC reports whether a request's Content-Type is that of a gRPC call.
func IsGRPC(contentType string) bool {
	return contentType == "application/grpc" || strings.HasPrefix(contentType, "application/grpc+")
}

// GRPCStatus is the code with which to refuse a gRPC call. It spares the middleware's users a dependency on gRPC for four numbers.
func GRPCStatus(reason enforcer.Reason) int {
	switch reason {
	case enforcer.BadRequest, enforcer.UnsupportedEncoding:
		return 3 // INVALID_ARGUMENT
	case enforcer.NoIdentity:
		return 7 // PERMISSION_DENIED
	case enforcer.OverLimit, enforcer.Banned, enforcer.NeverFits:
		return 8 // RESOURCE_EXHAUSTED
	default:
		return 14 // UNAVAILABLE
	}
}
