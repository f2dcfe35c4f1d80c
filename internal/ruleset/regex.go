package ruleset

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/weir-dev/weir/api/v1alpha1"
)

// A regex's size is about the number of instructions that it compiles to, of 40 bytes each.
const (
	// MaxRegexSize bounds one regex.
	MaxRegexSize = 5_000
	// MaxNamespaceRegexSize bounds all the regexes of a namespace's policies.
	MaxNamespaceRegexSize = 200_000
)

// regex is an RE2 expression that must match a whole text. Its dot matches a
// newline too, or else an escaped one would slip past ".*".
type regex struct {
	// tree is the parsed expression, until build replaces it with the rest.
	tree *syntax.Regexp
	prog *syntax.Prog
	// seesNeighbors means that an assertion such as \b depends on the characters around it.
	seesNeighbors bool
	// lowered means that every text is in lower case. Only then does the regex have literals.
	lowered bool
	// literals are texts that every match holds, the last first.
	literals []literal
}

// literal is a text that every match holds. If it is final, it ends the match, but for a slash.
type literal struct {
	text  string
	final bool
}

// regex parses an expression and takes its size from the room that is left. It builds nothing.
func (c *compiler) regex(at *field.Path, text v1alpha1.Regex, ignoreCase bool) *regex {
	// Some classes are costly even to parse, so the text is judged first.
	size := classSize(string(text), ignoreCase)
	var tree *syntax.Regexp
	if size <= MaxRegexSize && c.regexSize+size <= c.regexRoom {
		var err error
		c.parsedSize += size
		if tree, err = parseRegex(string(text), ignoreCase); err != nil {
			c.regexSize += size
			c.refuse(at, text, "must be an RE2 expression: %v", err)
			return nil
		}
		size += programSize(tree)
	}
	if size > MaxRegexSize {
		c.regexSize += MaxRegexSize
		c.forbid(at, "has a size of %d, and a regex may have %d: a count such as {1000} multiplies the size of what it repeats, so write * or + in its place",
			size, MaxRegexSize)
		return nil
	}
	c.regexSize += size
	if tree == nil {
		return nil
	}
	re := &regex{tree: tree}
	c.regexes = append(c.regexes, re)
	return re
}

func parseRegex(text string, ignoreCase bool) (*syntax.Regexp, error) {
	flags := syntax.Perl | syntax.DotNL
	if ignoreCase {
		flags |= syntax.FoldCase
	}
	return syntax.Parse(text, flags)
}

// programSize is at least the number of instructions that an expression compiles to.
func programSize(re *syntax.Regexp) int64 {
	var inner int64
	for _, sub := range re.Sub {
		inner += programSize(sub)
	}
	switch re.Op {
	case syntax.OpLiteral:
		return int64(len(re.Rune))
	case syntax.OpConcat:
		return inner
	case syntax.OpAlternate:
		return inner + int64(len(re.Sub))
	case syntax.OpCapture, syntax.OpStar:
		return inner + 2
	case syntax.OpRepeat:
		if re.Max < 0 {
			return int64(max(re.Min, 1))*inner + 2
		}
		return max(int64(re.Max)*inner+int64(re.Max-re.Min), 1)
	default:
		return inner + 1
	}
}

// wideRange finds what may be a range of characters that ends beyond ASCII.
var wideRange = regexp.MustCompile(`(\\x\{[[:xdigit:]]+\}|[^[:ascii:]])?-(\\x\{[[:xdigit:]]+\}|[^[:ascii:]])`)

// classSize is the size of an expression's Unicode classes. The parser copies a table for
// each one such as \pL, and to ignore case it visits every character of a range.
func classSize(text string, ignoreCase bool) int64 {
	const perTable, charactersPerUnit, lastWithCase = 150, 32, 0x1e943
	size := perTable * int64(strings.Count(text, `\p`)+strings.Count(text, `\P`))
	if !ignoreCase && !strings.Contains(text, "(?") || isASCII(text) && !strings.Contains(text, `\x{`) {
		return size
	}
	for _, ends := range wideRange.FindAllStringSubmatch(text, -1) {
		size += max(min(codePoint(ends[2]), lastWithCase)-codePoint(ends[1]), 0) / charactersPerUnit
	}
	return size
}

// codePoint reads a character or \x{HEX}. It is 0 for an empty text.
func codePoint(text string) int64 {
	if digits, escaped := strings.CutPrefix(text, `\x{`); escaped {
		n, _ := strconv.ParseInt(strings.TrimSuffix(digits, "}"), 16, 32)
		return n
	}
	for _, r := range text {
		return int64(r)
	}
	return 0
}

func (re *regex) build() {
	// Compile never returns an error for a simplified expression.
	re.prog, _ = syntax.Compile(re.tree.Simplify())
	re.prog.Inst = slices.Clone(re.prog.Inst)
	re.seesNeighbors = slices.ContainsFunc(re.prog.Inst, func(inst syntax.Inst) bool {
		return inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&^(syntax.EmptyBeginText|syntax.EmptyEndText) != 0
	})
	if re.lowered && re.tree.Op == syntax.OpConcat {
		// The first part is quicker to match than to search for.
		parts := re.tree.Sub[1:]
		for i, part := range slices.Backward(parts) {
			// A path may lack its last slash, and a short text is quicker to search for.
			const most = 32
			if text := strings.TrimSuffix(lowerLiteral(part), "/"); len(text) > 1 {
				final := i == len(parts)-1 || parts[i+1].Op == syntax.OpEndText
				re.literals = append(re.literals, literal{text[max(len(text)-most, 0):], final})
			}
		}
	}
	re.tree = nil
}

// lowerLiteral is the text of an ASCII literal in lower case. It is empty for any other expression.
func lowerLiteral(re *syntax.Regexp) string {
	if re.Op != syntax.OpLiteral || slices.Max(re.Rune) >= utf8.RuneSelf {
		return ""
	}
	return strings.Map(unicode.ToLower, string(re.Rune))
}

// literalPrefix returns a text, in lower case, that every match begins with. whole means that nothing can follow it.
func literalPrefix(re *syntax.Regexp) (prefix string, whole bool) { return prefixOf(re, lowerLiteral) }

// prefixOf joins an expression's first parts, for as long as textOf has a text for them.
func prefixOf(re *syntax.Regexp, textOf func(*syntax.Regexp) string) (prefix string, whole bool) {
	switch re.Op {
	case syntax.OpBeginText, syntax.OpEmptyMatch:
		return "", true
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range re.Sub {
			part, whole := prefixOf(sub, textOf)
			prefix += part
			if !whole {
				return prefix, false
			}
		}
		return prefix, true
	default:
		prefix = textOf(re)
		return prefix, prefix != ""
	}
}
