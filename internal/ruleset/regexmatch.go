package ruleset

import (
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Package regexp can neither count its work nor be stopped, and the size of a regex times the
// length of a text overstates most matches a thousandfold. So this file runs the programs
// of regexp/syntax itself. It follows all of a program's threads at once, as regexp does.

// machine is the memory of one match.
type machine struct {
	// threads are the instructions that the text so far leads to, and next those after one more character.
	threads, next []uint32
	stack         []uint32
	// visited has, for each instruction, the last round that reached it.
	visited []uint64
	round   uint64
}

var machines = sync.Pool{New: func() any { return new(machine) }}

// noRune stands before the start of a text, and after its end.
const noRune rune = -1

// setUpSteps is the cost of start.
const setUpSteps = 8

// start takes a machine from the pool, and puts one thread at the start of the program.
func (re *regex) start() *machine {
	m := machines.Get().(*machine) //nolint:forcetypeassert // The pool holds nothing else.
	if len(m.visited) < len(re.prog.Inst) {
		m.visited = make([]uint64, len(re.prog.Inst))
	}
	m.threads = append(m.threads[:0], uint32(re.prog.Start))
	return m
}

// matchesIn tests a whole text, or with anyPart each part of it.
func (re *regex) matchesIn(text string, anyPart bool, budget *Budget) bool {
	if !anyPart {
		return re.matches(text, false, budget)
	}
	budget.Spend(setUpSteps)
	m := re.start()
	defer machines.Put(m)
	last := noRune
	for _, r := range text {
		if matched := m.step(re, last, r, budget); matched || budget.Exceeded() {
			return matched
		}
		// A match may also begin after this character.
		m.next = append(m.next, uint32(re.prog.Start))
		m.threads, m.next, last = m.next, m.threads, r
	}
	return m.step(re, last, noRune, budget)
}

// matches tests a whole text. With orSlash, it also tests the text followed by a slash.
func (re *regex) matches(text string, orSlash bool, budget *Budget) bool {
	if !budget.Spend(setUpSteps) {
		return false
	}
	m := re.start()
	defer machines.Put(m)

	last, alive := m.run(re, text, budget)
	switch {
	case !alive:
		return false
	case m.step(re, last, noRune, budget):
		return true
	case !orSlash:
		return false
	}
	m.step(re, last, '/', budget)
	m.threads, m.next = m.next, m.threads
	return m.step(re, '/', noRune, budget)
}

// run moves the threads over a text, and returns its last character. It stops as soon as no match is possible.
func (m *machine) run(re *regex, text string, budget *Budget) (last rune, alive bool) {
	// Inside a loop such as [^/]+, most characters leave the threads as they are. Those that are known to are skipped.
	var idle [utf8.RuneSelf]bool
	looping, searched := false, false
	last = noRune
	for at := 0; at < len(text); {
		if n := m.followLiteral(re, text[at:]); n > 0 {
			budget.Spend(n)
			at += n
			last = rune(text[at-1])
			continue
		}
		r, width := utf8.DecodeRuneInString(text[at:])
		m.step(re, last, r, budget)
		if len(m.next) == 0 || budget.Exceeded() {
			return last, false
		}
		unchanged := at > 0 && !re.seesNeighbors && slices.Equal(m.threads, m.next)
		m.threads, m.next, last, at = m.next, m.threads, r, at+width
		if !unchanged {
			if looping {
				idle, looping = [utf8.RuneSelf]bool{}, false
			}
			continue
		}

		if !searched && re.lacksLiteral(text, budget) {
			return last, false
		}
		looping, searched = true, true
		if r < utf8.RuneSelf {
			idle[r] = true
		}
		from := at
		for at < len(text) && text[at] < utf8.RuneSelf && idle[text[at]] {
			at++
		}
		budget.Spend((at - from) / 4)
	}
	return last, true
}

// followLiteral moves a lone thread over the ASCII characters that it asks for one by one, and returns how many there were.
func (m *machine) followLiteral(re *regex, text string) (n int) {
	for ; len(m.threads) == 1 && n < len(text) && text[n] < utf8.RuneSelf; n++ {
		inst, r := &re.prog.Inst[m.threads[0]], rune(text[n])
		// An InstRune with one letter ignores case, and holds the capital.
		if inst.Op == syntax.InstRune {
			r = unicode.ToUpper(r)
		}
		if len(inst.Rune) != 1 || inst.Rune[0] != r {
			break
		}
		m.threads[0] = inst.Out
	}
	return n
}

// lacksLiteral reports whether a text lacks something that every match holds.
func (re *regex) lacksLiteral(text string, budget *Budget) bool {
	for _, literal := range re.literals {
		within := text
		if literal.final {
			// This leaves room for a slash, and for each letter to be a long s.
			within = text[max(len(text)-2*len(literal.text)-1, 0):]
		}
		// A search is quick, except where it meets the literal's first byte.
		if !budget.Spend(4 + len(within)/32 + min(3*strings.Count(within, literal.text[:1]), len(within)/4)) {
			return true
		}
		if !strings.Contains(within, literal.text) {
			// The long s is the one letter in lower case that matches an ASCII letter without being it.
			return strings.IndexByte(within, "ſ"[0]) < 0
		}
	}
	return false
}

// step sets m.next to the threads that get past r, which follows last. It reports whether the text could end before r.
func (m *machine) step(re *regex, last, r rune, budget *Budget) (matched bool) {
	m.round++
	stack, next, steps := m.stack[:0], m.next[:0], 4
	stack = append(stack, m.threads...)
	for len(stack) > 0 {
		pc := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		steps++
		if m.visited[pc] == m.round {
			continue
		}
		m.visited[pc] = m.round
		switch inst := &re.prog.Inst[pc]; inst.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			stack = append(stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			stack = append(stack, inst.Out)
		case syntax.InstEmptyWidth:
			steps++
			if syntax.EmptyOp(inst.Arg)&^syntax.EmptyOpContext(last, r) == 0 {
				stack = append(stack, inst.Out)
			}
		case syntax.InstMatch:
			matched = true
		case syntax.InstFail:
		default:
			consumed, cost := consumes(inst, r)
			steps += cost
			if consumed {
				next = append(next, inst.Out)
			}
		}
	}
	// The stack reverses the threads. Their order is restored, so that run can tell when they are unchanged.
	slices.Reverse(next)
	m.stack, m.next = stack, next
	budget.Spend(steps)
	return matched
}

// consumes reports whether an instruction accepts a character, and the extra steps that it took to tell.
func consumes(inst *syntax.Inst, r rune) (ok bool, steps int) {
	switch {
	case inst.Op == syntax.InstRuneAny:
		return true, 0
	case inst.Op == syntax.InstRune1:
		return r == inst.Rune[0], 0
	case len(inst.Rune) == 1 && inst.Rune[0] >= utf8.RuneSelf:
		// The other cases of such a letter are looked up in Unicode's tables.
		return inst.MatchRune(r), 16
	case len(inst.Rune) > 8:
		return inst.MatchRune(r), 4
	default:
		return inst.MatchRune(r), 1
	}
}
