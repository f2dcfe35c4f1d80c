// Package extauthz is the front end for Envoy's external authorization
// protocol, v3, over gRPC. The context extension "namespace" names the namespace.
//
// Every refusal is a denied response. An error would leave the decision to
// Envoy's failure mode.
package extauthz

import (
	"cmp"
	"context"
	"strconv"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/translate"
	"github.com/weir-dev/weir/internal/frontend/wire"
)

// The fields of CheckResponse and its parts.
const (
	responseStatus = wire.Bytes | 1<<3
	responseDenied = wire.Bytes | 2<<3
	responseOK     = wire.Bytes | 3<<3

	deniedStatus = wire.Bytes | 1<<3
	deniedHeader = wire.Bytes | 2<<3
	deniedBody   = wire.Bytes | 3<<3

	okAppHeader    = wire.Bytes | 2<<3
	okRemoveHeader = wire.Bytes | 5<<3
	okClientHeader = wire.Bytes | 6<<3

	statusCode   = wire.Varint | 1<<3
	optionHeader = wire.Bytes | 1<<3
	optionAction = wire.Varint | 3<<3
)

// call is what an answer needs to know of its request.
type call struct {
	// hasReceipt says that the client sent a receipt header of its own.
	hasReceipt bool
}

// Register adds the service to the server that frontend.NewGRPCServer builds.
func Register(server grpc.ServiceRegistrar, e *enforcer.Enforcer) {
	method := &wire.Method[call]{
		Decode: func(message []byte, request *enforcer.Request) (call, error) {
			if err := decode(message, request); err != nil {
				return call{}, err
			}
			return call{translate.HasReceipt(request.Headers)}, nil
		},
		Decide: func(ctx context.Context, request *enforcer.Request, _ call) enforcer.Decision {
			if err := cmp.Or(translate.CheckReceiptSpelling(request.Headers), nameGateway(request)); err != nil {
				return translate.BadRequest(err)
			}
			return e.Decide(ctx, request)
		},
		Encode: func(b []byte, d enforcer.Decision, c call) []byte { return appendResponse(b, &d, c) },
	}
	method.Register(server, authv3.Authorization_ServiceDesc)
}

func appendResponse(b []byte, d *enforcer.Decision, c call) []byte {
	if d.Allowed() {
		b, ok := wire.Begin(appendStatus(b, responseStatus, uint64(codes.OK)), responseOK)
		// Envoy removes headers after it has set them, and any change can make it route the request again.
		if d.Receipt != "" {
			b = appendHeader(b, okAppHeader, enforcer.HeaderReceipt, d.Receipt)
		} else if c.hasReceipt {
			b = wire.AppendBytes(b, okRemoveHeader, enforcer.HeaderReceipt)
		}
		return wire.End(appendFigures(b, okClientHeader, d), ok)
	}
	contentType, body := d.Body()
	b, denied := wire.Begin(appendStatus(b, responseStatus, uint64(codes.PermissionDenied)), responseDenied)
	b = appendStatus(b, deniedStatus, uint64(d.StatusCode()))
	b = appendFigures(b, deniedHeader, d)
	for _, h := range d.RefusalHeaders() {
		b = appendHeader(b, deniedHeader, h.Name, h.Value)
	}
	b = appendHeader(b, deniedHeader, "Content-Type", contentType)
	return wire.End(wire.AppendBytes(b, deniedBody, body), denied)
}

// appendStatus appends a gRPC Status or an HttpStatus, which both begin with their code.
func appendStatus(b []byte, tag wire.Tag, code uint64) []byte {
	b, status := wire.Begin(b, tag)
	return wire.End(wire.AppendUint(b, statusCode, code), status)
}

func appendFigures(b []byte, tag wire.Tag, d *enforcer.Decision) []byte {
	var digits [20]byte
	for name, value := range d.Headers() {
		b = appendHeader(b, tag, name, strconv.AppendInt(digits[:0], value, 10))
	}
	return b
}

// appendHeader appends a HeaderValueOption that replaces any header of that name. By default Envoy would send both.
func appendHeader[T string | []byte](b []byte, tag wire.Tag, name string, value T) []byte {
	b, option := wire.Begin(b, tag)
	b = wire.AppendHeader(b, optionHeader, name, value)
	return wire.End(wire.AppendUint(b, optionAction, uint64(corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD)), option)
}
