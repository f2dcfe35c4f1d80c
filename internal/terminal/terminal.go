// Package terminal makes others' text safe to print.
package terminal

import (
	"strings"
	"unicode"
)

// Printable keeps the text of a file, a policy or a request from breaking a line or driving a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
