package extproc

import (
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/body"
	"github.com/weir-dev/weir/internal/frontend/translate"
	"github.com/weir-dev/weir/internal/frontend/wire"
)

// kind is the part of an HTTP exchange that a message has. It is the tag of that field of ProcessingRequest.
type kind wire.Tag

const (
	nothing          kind = 0
	requestHeaders        = kind(wire.Bytes | 2<<3)
	responseHeaders       = kind(wire.Bytes | 3<<3)
	requestBody           = kind(wire.Bytes | 4<<3)
	responseBody          = kind(wire.Bytes | 5<<3)
	requestTrailers       = kind(wire.Bytes | 6<<3)
	responseTrailers      = kind(wire.Bytes | 7<<3)
)

var kindNames = map[kind]string{
	nothing: "no part of the request", requestHeaders: "the request's headers", responseHeaders: "the response's headers",
	requestBody: "the request's body", responseBody: "the response's body",
	requestTrailers: "the request's trailers", responseTrailers: "the response's trailers",
}

func (k kind) String() string { return kindNames[k] }

// The other fields of ProcessingRequest, and those of its parts.
const (
	requestMetadata   = wire.Bytes | 8<<3
	requestAttributes = wire.Bytes | 9<<3

	headersMap      = wire.Bytes | 1<<3
	headersEnd      = wire.Varint | 3<<3
	headerMapHeader = wire.Bytes | 1<<3

	bodyContent = wire.Bytes | 1<<3
	bodyEnd     = wire.Varint | 2<<3

	entryKey    = wire.Bytes | 1<<3
	entryValue  = wire.Bytes | 2<<3
	structField = wire.Bytes | 1<<3
	valueString = wire.Bytes | 3<<3
	valueStruct = wire.Bytes | 5<<3
)

// head is what the first message says besides the Request.
type head struct {
	kind kind
	// length is that of the body, or -1 if it is unknown.
	length int64
	// tunnels means that the request is an upgrade or a CONNECT. To Envoy, all that its client goes on to send is its body.
	tunnels bool
	// figuresInMetadata means that Envoy's configuration copies the figures from dynamic metadata to the response.
	figuresInMetadata bool
}

func decodeHead(message []byte, r *enforcer.Request) (h head, _ error) {
	d, root := wire.NewDecoder(message)
	for f := range d.Fields(root) {
		switch f.Tag {
		case wire.Tag(requestHeaders):
			h = decodeRequestHeaders(&d, f, r)
		case wire.Tag(responseHeaders):
			h.kind = responseHeaders
		case requestMetadata:
			r.Attributes = d.AppendAttributes(r.Attributes, f)
		case requestAttributes:
			eachAttribute(&d, f, func(name, value string) {
				switch name {
				case "source.address":
					r.IP = translate.Peer(value)
				case "xds.route_name":
					r.GatewayRoute = translate.EnvoyGatewayRoute(value)
				}
			})
		}
	}
	return h, d.Err()
}

func decodeRequestHeaders(d *wire.Decoder, headers wire.Field, r *enforcer.Request) head {
	h := head{kind: requestHeaders, length: -1}
	var ends bool
	for f := range d.Fields(headers) {
		ends = ends || f.Tag == headersEnd && f.Uint != 0
		if f.Tag != headersMap {
			continue
		}
		for header := range d.At(f, headerMapHeader) {
			name, value := d.Pair(header)
			switch name {
			case ":method":
				r.Method, h.tunnels = value, h.tunnels || value == http.MethodConnect
			case ":path":
				r.Path = value
			case ":authority":
				r.Host = value
			case "content-length":
				h.length = parseLength(value)
			case "upgrade":
				h.tunnels = true
			}
			translate.AddEnvoyHeader(r, name, value)
		}
	}
	r.BodyPending = !ends && (h.length > 0 || !h.tunnels)
	return h
}

func parseLength(text string) int64 {
	length, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return -1
	}
	return int64(length)
}

// eachAttribute visits the attributes that are strings, in one entry of a message's attributes.
func eachAttribute(d *wire.Decoder, entry wire.Field, visit func(name, value string)) {
	for attribute := range d.At(entry, entryValue, structField) {
		name, _ := d.Pair(attribute)
		for value := range d.At(attribute, entryValue, valueString) {
			visit(name, d.String(value))
		}
	}
}

// message is any but the first. Its content, if it is a body, has been passed on while it was read.
type message struct {
	kind kind
	// ends means that nothing follows in this direction. size is that of the content.
	ends bool
	size int64
	// header has a response's headers or trailers, and details is Envoy's word on who made that response.
	header  http.Header
	status  int
	details string
	// body is the request's, or nil if none of it was read.
	body *body.Body
}

var errMalformed = status.Error(codes.InvalidArgument, "malformed message")

// read reads a message field by field, since it may hold as much of a body as Envoy's buffer does.
func (s *session) read(m *message) error {
	return s.eachField(s.stream.Len(), func(tag wire.Tag, value uint64) error {
		k := kind(tag)
		if k >= requestHeaders && k <= responseTrailers && tag&7 == wire.Bytes {
			if m.kind != nothing {
				return errMalformed
			}
			m.kind = k
		}
		switch {
		case k == requestBody || k == responseBody:
			return s.readBody(m, int64(value))
		case s.exchange == nil:
			return nil
		case k == responseHeaders || k == responseTrailers:
			return s.decodeField(value, m.decodeHeaders)
		case tag == requestAttributes:
			return s.decodeField(value, m.decodeAttributes)
		default:
			return nil
		}
	})
}

func (s *session) readBody(m *message, length int64) error {
	return s.eachField(length, func(tag wire.Tag, value uint64) error {
		m.ends = m.ends || tag == bodyEnd && value != 0
		if tag != bodyContent || m.kind != s.awaits {
			return nil
		}
		if m.size > 0 {
			return errMalformed
		}
		m.size = int64(value)
		if m.kind == requestBody {
			return s.receiveBody(m)
		}
		return s.copyContent(&s.response, m.size)
	})
}

// eachField visits the fields in the stream's next bytes. value is that of a Varint, or the length of Bytes.
// Of those, visit may read some or all, and the rest is skipped.
func (s *session) eachField(length int64, visit func(tag wire.Tag, value uint64) error) error {
	end := s.stream.Len() - length
	for s.stream.Len() > end {
		tag, tagErr := binary.ReadUvarint(&s.stream)
		value, err := binary.ReadUvarint(&s.stream)
		wireType, room := wire.Tag(tag&7), s.stream.Len()-end
		// The protocol has no field of any other wire type.
		if errors.Join(tagErr, err) != nil || room < 0 || wireType != wire.Varint && (wireType != wire.Bytes || value > uint64(room)) {
			return errMalformed
		}
		next := s.stream.Len()
		if wireType == wire.Bytes {
			next -= int64(value)
		}
		if err := visit(wire.Tag(tag), value); err != nil {
			return err
		}
		if err := s.copyContent(io.Discard, s.stream.Len()-next); err != nil {
			return err
		}
	}
	return nil
}

// piece is the most of a body that is in hand at once. Only a message that is being read has one.
type piece = [8 << 10]byte

var pieces = sync.Pool{New: func() any { return new(piece) }}

func (s *session) copyContent(w io.Writer, length int64) error {
	if length == 0 {
		return nil
	}
	buffer := pieces.Get().(*piece) //nolint:forcetypeassert // The pool holds nothing else.
	defer pieces.Put(buffer)
	_, err := io.CopyBuffer(w, s.content(length), buffer[:])
	return err
}

// content yields the stream's next bytes. The connection is charged for none that has been read.
func (s *session) content(length int64) io.Reader { return io.LimitReader(consumer{&s.stream}, length) }

type consumer struct{ *wire.Stream[head] }

func (c consumer) Read(p []byte) (int, error) {
	defer c.Consumed()
	return c.Stream.Read(p)
}

// decodeField reads a Bytes field whole. Its memory grows only as its bytes arrive, for which the connection is charged.
func (s *session) decodeField(length uint64, decode func(*wire.Decoder, wire.Field)) error {
	if length > wire.MaxMessageBytes {
		return status.Errorf(codes.ResourceExhausted, "the headers exceed %d KiB", wire.MaxMessageBytes>>10)
	}
	raw, err := io.ReadAll(io.LimitReader(&s.stream, int64(length)))
	if err != nil {
		return err
	}
	d, root := wire.NewDecoder(raw)
	decode(&d, root)
	if d.Err() != nil {
		return errMalformed
	}
	return nil
}

// maxHeaderLines is ten times what Envoy allows by default. It bounds the memory of a header map.
const maxHeaderLines = 1000

// decodeHeaders reads HttpHeaders or HttpTrailers.
func (m *message) decodeHeaders(d *wire.Decoder, headers wire.Field) {
	m.header = http.Header{}
	lines := 0
	for f := range d.Fields(headers) {
		m.ends = m.ends || f.Tag == headersEnd && f.Uint != 0
		if f.Tag != headersMap {
			continue
		}
		for header := range d.At(f, headerMapHeader) {
			name, value := d.Pair(header)
			if lines++; name == ":status" {
				m.status, _ = strconv.Atoi(value)
			} else if lines <= maxHeaderLines {
				m.header.Add(name, value)
			}
		}
	}
}

func (m *message) decodeAttributes(d *wire.Decoder, entry wire.Field) {
	eachAttribute(d, entry, func(name, value string) {
		if name == "response.code_details" {
			m.details = value
		}
	})
}
