package wire

import (
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir-dev/weir/enforcer"
)

// metadataPrefixes has the namespaces of dynamic metadata that become attributes, and what their names begin with.
// Only a filter writes there, so a client chooses no more of it than Envoy's configuration lets it.
var metadataPrefixes = map[string]string{
	"weir.dev":                     "",
	"envoy.filters.http.jwt_authn": "jwt.",
	"envoy.filters.http.ext_authz": "authz.",
}

// maxAttributeName is the longest that a policy can write. To skip longer names bounds the depth and the memory too.
const maxAttributeName = 128

// The fields of Metadata, Struct, Value and ListValue.
const (
	structEntry = Bytes | 1<<3
	listItem    = Bytes | 1<<3

	valueNumber = Tag(protowire.Fixed64Type) | 2<<3
	valueString = Bytes | 3<<3
	valueBool   = Varint | 4<<3
	valueStruct = Bytes | 5<<3
	valueList   = Bytes | 6<<3
)

// AppendAttributes appends the strings, numbers and booleans in Envoy's Metadata.
// A list repeats its name, and the names in a nested Struct follow its own and a dot.
func (d *Decoder) AppendAttributes(attributes []enforcer.Field, metadata Field) []enforcer.Field {
	for entry := range d.At(metadata, structEntry) {
		namespace, _ := d.Pair(entry)
		if prefix, read := metadataPrefixes[namespace]; read {
			for fields := range d.At(entry, pairValue) {
				attributes = d.appendStruct(attributes, prefix, fields)
			}
		}
	}
	return attributes
}

func (d *Decoder) appendStruct(attributes []enforcer.Field, prefix string, fields Field) []enforcer.Field {
	for entry := range d.At(fields, structEntry) {
		key, _ := d.Pair(entry)
		if len(prefix)+len(key) > maxAttributeName {
			continue
		}
		name := prefix + key
		for value := range d.At(entry, pairValue) {
			attributes = d.appendScalar(attributes, name, value)
			for nested := range d.At(value, valueStruct) {
				attributes = d.appendStruct(attributes, name+".", nested)
			}
			for item := range d.At(value, valueList, listItem) {
				attributes = d.appendScalar(attributes, name, item)
			}
		}
	}
	return attributes
}

func (d *Decoder) appendScalar(attributes []enforcer.Field, name string, value Field) []enforcer.Field {
	for f := range d.Fields(value) {
		var text string
		switch f.Tag {
		case valueString:
			text = d.String(f)
		case valueBool:
			text = strconv.FormatBool(f.Uint != 0)
		case valueNumber:
			text = formatNumber(math.Float64frombits(f.Uint))
		default:
			continue
		}
		attributes = append(attributes, enforcer.Field{Name: name, Value: text})
	}
	return attributes
}

// formatNumber writes a whole number as a count is written. Only one that is huge or has a fraction may get an exponent.
func formatNumber(n float64) string {
	if n == math.Trunc(n) && math.Abs(n) < 1e21 {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	return strconv.FormatFloat(n, 'g', -1, 64)
}
