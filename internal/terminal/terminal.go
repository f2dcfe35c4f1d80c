// Package terminal makes untrusted text safe to print.
//
// Policies, files, access logs and requests are written by other people, and the tools quote
// them. A control character in such text could forge a line of output, turn the rest of one
// around, or send the terminal a command. In a spreadsheet, a cell could be run as a formula.
package terminal

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

func controls(r rune) bool {
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Printable replaces each character that could break a line or drive a terminal by U+FFFD.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if controls(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// AppendJSON appends a JSON text, and escapes those of such characters that JSON leaves as they are. The meaning is the same.
func AppendJSON(safe, text []byte) []byte {
	for _, r := range string(text) {
		if r > ' ' && controls(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}

// formula matches where a spreadsheet may see one begin. In some locales it splits a line at semicolons, whatever the quotes.
var formula = regexp.MustCompile(`(^|;)([\pZ"]*[-+=@＋－＝＠])`)

// Cell is Printable for a cell of CSV. It also puts an apostrophe before what could be taken for a formula.
func Cell(text string) string { return formula.ReplaceAllString(Printable(text), "$1'$2") }
