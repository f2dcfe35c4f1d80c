// Package wire reads and writes Envoy's messages with protowire, without their
// generated types. Those allocate for every field, and they refuse a string
// that is not UTF-8: one such byte from a client would fail the call, and a
// gateway that fails open would then let the request through.
package wire

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// Tag is a field's number and wire type, written as Bytes | 3<<3 for field 3.
// A field of the wrong type matches no Tag and is skipped, as protobuf requires.
type Tag uint64

// The wire types that Envoy's messages need.
const (
	Varint = Tag(protowire.VarintType)
	Bytes  = Tag(protowire.BytesType)
)

// Decoder walks one message. Its strings are slices of a single copy of that message.
type Decoder struct {
	raw  []byte
	text string
	err  error
}

// Field is one field of a message.
type Field struct {
	Tag Tag
	// Uint is the value of a Varint field, or the bits of a double.
	Uint uint64
	// start and end bound the value of a Bytes field.
	start, end int
}

// NewDecoder returns a Decoder for raw, and the Field that holds the whole message.
func NewDecoder(raw []byte) (Decoder, Field) {
	return Decoder{raw: raw, text: string(raw)}, Field{end: len(raw)}
}

// Err is the first fault that Fields met.
func (d *Decoder) Err() error { return d.err }

// String is the value of a Bytes field.
func (d *Decoder) String(f Field) string { return d.text[f.start:f.end] }

// Fields yields the fields of the message that parent holds, up to the first fault.
func (d *Decoder) Fields(parent Field) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for at := parent.start; at < parent.end && d.err == nil; {
			f := d.field(at, parent.end)
			if d.err != nil || !yield(f) {
				return
			}
			at = f.end
		}
	}
}

// At yields the fields found by following path down from parent.
func (d *Decoder) At(parent Field, path ...Tag) iter.Seq[Field] {
	return func(yield func(Field) bool) { d.descend(parent, path, yield) }
}

func (d *Decoder) descend(parent Field, path []Tag, yield func(Field) bool) bool {
	if len(path) == 0 {
		return yield(parent)
	}
	for f := range d.Fields(parent) {
		if f.Tag == path[0] && !d.descend(f, path[1:], yield) {
			return false
		}
	}
	return true
}

// Pair reads a map entry, a descriptor entry or a HeaderValue. All have the
// key first and the value second; a HeaderValue may have raw_value instead.
func (d *Decoder) Pair(parent Field) (key, value string) {
	for f := range d.Fields(parent) {
		switch f.Tag {
		case pairKey:
			key = d.String(f)
		case pairValue, headerRawValue:
			value = d.String(f)
		}
	}
	return key, value
}

const (
	pairKey        = Bytes | 1<<3
	pairValue      = Bytes | 2<<3
	headerRawValue = Bytes | 3<<3
)

func (d *Decoder) field(at, end int) Field {
	number, kind, n := protowire.ConsumeTag(d.raw[at:end])
	if n < 0 {
		d.err = protowire.ParseError(n)
		return Field{}
	}
	at += n
	f := Field{Tag: Tag(protowire.EncodeTag(number, kind))}
	var value []byte
	switch kind {
	case protowire.VarintType:
		f.Uint, n = protowire.ConsumeVarint(d.raw[at:end])
	case protowire.Fixed64Type:
		f.Uint, n = protowire.ConsumeFixed64(d.raw[at:end])
	case protowire.BytesType:
		value, n = protowire.ConsumeBytes(d.raw[at:end])
	default:
		n = protowire.ConsumeFieldValue(number, kind, d.raw[at:end])
	}
	if n < 0 {
		d.err = protowire.ParseError(n)
		return Field{}
	}
	f.start, f.end = at+n-len(value), at+n
	return f
}
