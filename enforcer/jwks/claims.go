package jwks

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
)

// claims holds a token's values as text, by dotted name.
type claims map[string][]string

// add adds an object's members. They go in order of name, so that a member
// called "a.b" always replaces member b of an object called "a".
func (c claims) add(prefix string, object map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		switch value := object[name].(type) {
		case map[string]any:
			c.add(prefix+name+".", value)
		case []any:
			c[prefix+name] = texts(value...)
		default:
			c[prefix+name] = texts(value)
		}
	}
}

func texts(values ...any) []string {
	var out []string
	for _, value := range values {
		switch value := value.(type) {
		case string:
			out = append(out, value)
		case json.Number:
			out = append(out, value.String())
		case bool:
			out = append(out, strconv.FormatBool(value))
		}
	}
	return slices.Clip(out)
}
