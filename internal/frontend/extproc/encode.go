package extproc

import (
	"strconv"

	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/translate"
	"github.com/weir-dev/weir/internal/frontend/wire"
)

// The fields of ProcessingResponse and its parts.
const (
	answerImmediate = wire.Bytes | 7<<3
	answerMetadata  = wire.Bytes | 8<<3
	answerMode      = wire.Bytes | 9<<3

	answerCommon  = wire.Bytes | 1<<3
	commonHeaders = wire.Bytes | 2<<3
	commonBody    = wire.Bytes | 3<<3

	mutationSet    = wire.Bytes | 1<<3
	mutationRemove = wire.Bytes | 2<<3
	optionHeader   = wire.Bytes | 1<<3
	headerRawValue = wire.Bytes | 3<<3

	immediateStatus  = wire.Bytes | 1<<3
	immediateHeaders = wire.Bytes | 2<<3
	immediateBody    = wire.Bytes | 3<<3
	immediateGRPC    = wire.Bytes | 4<<3
	immediateDetails = wire.Bytes | 5<<3
	statusCode       = wire.Varint | 1<<3

	modeResponseHeaders  = wire.Varint | 2<<3
	modeRequestBody      = wire.Varint | 3<<3
	modeResponseBody     = wire.Varint | 4<<3
	modeRequestTrailers  = wire.Varint | 5<<3
	modeResponseTrailers = wire.Varint | 6<<3
)

// figuresNamespace is the namespace of dynamic metadata in which the figures are sent, under their headers' names.
const figuresNamespace = "weir.figures"

// answer is the field of ProcessingResponse that answers a message. Its number is one less.
func (k kind) answer() wire.Tag { return wire.Tag(k) - 1<<3 }

// appendAnswer lets a part of the exchange go on. headers is a HeaderMutation, which trailers cannot have here.
func appendAnswer(b []byte, k kind, headers []byte) []byte {
	b, answer := wire.Begin(b, k.answer())
	if len(headers) > 0 {
		var common int
		b, common = wire.Begin(b, answerCommon)
		b = wire.End(wire.AppendBytes(b, commonHeaders, headers), common)
	}
	return wire.End(b, answer)
}

// appendReplacement appends an answer that replaces a body. The new one, of this length, must follow it.
func appendReplacement(b []byte, k kind, headers []byte, length int) []byte {
	enclose := func(before []byte, tag wire.Tag, inner []byte) []byte {
		return append(wire.AppendUint(before, tag, uint64(len(inner)+length)), inner...)
	}
	var common []byte
	if len(headers) > 0 {
		common = wire.AppendBytes(nil, commonHeaders, headers)
	}
	common = enclose(common, commonBody, enclose(nil, bodyContent, nil))
	return enclose(b, k.answer(), enclose(nil, answerCommon, common))
}

// appendMode says what Envoy is to send from now on. It is always asked for the response's headers, if those are to come.
func appendMode(b []byte, request, response filterv3.ProcessingMode_BodySendMode, trailers filterv3.ProcessingMode_HeaderSendMode) []byte {
	b, mode := wire.Begin(b, answerMode)
	b = wire.AppendUint(b, modeResponseHeaders, uint64(filterv3.ProcessingMode_SEND))
	b = wire.AppendUint(b, modeRequestBody, uint64(request))
	b = wire.AppendUint(b, modeResponseBody, uint64(response))
	b = wire.AppendUint(b, modeRequestTrailers, uint64(filterv3.ProcessingMode_SKIP))
	return wire.End(wire.AppendUint(b, modeResponseTrailers, uint64(trailers)), mode)
}

// appendHeader adds to a HeaderMutation. Unlike ext_authz, it replaces any header of that name by default.
func appendHeader[T string | []byte](b []byte, name string, value T) []byte {
	b, option := wire.Begin(b, mutationSet)
	b, header := wire.Begin(b, optionHeader)
	b = wire.AppendBytes(wire.AppendBytes(b, entryKey, name), headerRawValue, value)
	return wire.End(wire.End(b, header), option)
}

func appendRemoval(b []byte, name string) []byte { return wire.AppendBytes(b, mutationRemove, name) }

func appendFigures(b []byte, d *enforcer.Decision) []byte {
	var digits [20]byte
	for name, value := range d.Headers() {
		b = appendHeader(b, name, strconv.AppendInt(digits[:0], value, 10))
	}
	return b
}

func appendFiguresAsMetadata(b []byte, d *enforcer.Decision) []byte {
	b, metadata := wire.Begin(b, answerMetadata)
	b, namespace := wire.Begin(b, structField)
	b, value := wire.Begin(wire.AppendBytes(b, entryKey, figuresNamespace), entryValue)
	b, figures := wire.Begin(b, valueStruct)
	var digits [20]byte
	for name, figure := range d.Headers() {
		var field, text int
		b, field = wire.Begin(b, structField)
		b, text = wire.Begin(wire.AppendBytes(b, entryKey, name), entryValue)
		b = wire.End(wire.End(wire.AppendBytes(b, valueString, strconv.AppendInt(digits[:0], figure, 10)), text), field)
	}
	return wire.End(wire.End(wire.End(wire.End(b, figures), value), namespace), metadata)
}

func appendRefusal(b []byte, d *enforcer.Decision) []byte {
	contentType, body := d.Body()
	b, immediate := wire.Begin(b, answerImmediate)
	b, headers := wire.Begin(appendStatus(b, immediateStatus, d.StatusCode()), immediateHeaders)
	b = appendFigures(b, d)
	for _, h := range d.RefusalHeaders() {
		b = appendHeader(b, h.Name, h.Value)
	}
	b = wire.End(appendHeader(b, "Content-Type", contentType), headers)
	b = appendStatus(wire.AppendBytes(b, immediateBody, body), immediateGRPC, translate.GRPCStatus(d.Reason))
	return wire.End(wire.AppendBytes(b, immediateDetails, "weir_"+string(d.Reason)), immediate)
}

// appendStatus appends an HttpStatus or a GrpcStatus.
func appendStatus(b []byte, tag wire.Tag, code int) []byte {
	b, status := wire.Begin(b, tag)
	return wire.End(wire.AppendUint(b, statusCode, uint64(code)), status)
}
