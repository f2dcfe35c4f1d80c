package plan

import (
	"slices"
	"strings"

	"github.com/weir-dev/weir/internal/ruleset"
)

// valueReading is how a gateway reads a header or a parameter that is repeated or escaped.
type valueReading uint8

const (
	// verbatim joins a header's lines with commas, and takes a parameter's first value without decoding it.
	verbatim valueReading = iota
	// firstValue takes the first line or value, decoded.
	firstValue
	// anyValue is content with any of them.
	anyValue
)

type readingCursor struct {
	reading valueReading
	// ambiguous is set by reading a value on which the readings differ.
	ambiguous bool
}

// advance moves to the next reading that may give another result. If there is none, it starts again and reports false.
func (c *readingCursor) advance() bool {
	if c.ambiguous && c.reading < anyValue {
		c.reading++
		return true
	}
	*c = readingCursor{}
	return false
}

// appendGatewayValues appends the values of a header or a parameter, in the reading at hand.
func (v *View) appendGatewayValues(values []string, key ruleset.ValueKey) []string {
	s, first := &v.search, len(values)
	cursor := &s.headers
	switch {
	case key.InQuery:
		cursor, values = &s.query, v.appendGatewayQuery(values, key.Name)
	case key.Name == "host":
		values = append(values, v.Host)
	default:
		for i := range v.Headers {
			if v.Headers[i].is(key.Name) {
				values = append(values, trimSpace(v.Headers[i].Value))
			}
		}
	}
	if found := values[first:]; len(found) > 1 {
		cursor.ambiguous = true
		switch {
		case cursor.reading == verbatim && !key.InQuery:
			values = append(values[:first], strings.Join(found, ","))
		case cursor.reading <= firstValue:
			values = values[:first+1]
		default:
			// A value that comes again must not have its entries searched again.
			slices.Sort(found)
			values = values[:first+len(slices.Compact(found))]
		}
	}
	s.unusual = s.unusual || cursor.ambiguous || len(v.Headers) > ordinaryText/8 || len(values) > first && len(values[first]) > ordinaryText
	return values
}

func (v *View) appendGatewayQuery(values []string, name string) []string {
	cursor := &v.search.query
	_, query := v.target()
	if strings.ContainsAny(query, "%+#") {
		cursor.ambiguous = true
	}
	if cursor.reading != verbatim {
		query, _, _ = strings.Cut(query, "#")
	}
	for pair := range strings.SplitSeq(query, "&") {
		key, value, _ := strings.Cut(pair, "=")
		if cursor.reading != verbatim {
			key, value = unescapeQuery(key), unescapeQuery(value)
		}
		if key == name {
			values = append(values, value)
		}
	}
	return values
}
