package topview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"
	"github.com/gdamore/tcell/v3"
	"github.com/gdamore/tcell/v3/color"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/terminal"
)

// The styles keep to the terminal's own palette, so that they suit a light theme and a dark one.
var (
	plain   = tcell.StyleDefault
	faint   = plain.Dim(true)
	strong  = plain.Bold(true)
	success = plain.Foreground(color.Green)
	warning = plain.Foreground(color.Olive)
	alarm   = plain.Foreground(color.Maroon)
)

// otherLines is how many lines are no rows: the title, the tabs, the headings, the details and the keys.
const otherLines = 5

type span struct {
	text  string
	style tcell.Style
}

type line []span

// lines lays the view out. Every text passes through clip here, so none can reach the terminal as anything but text.
func (v *view) lines(width, height int) []line {
	head, foot := slices.Concat([]line{v.title()}, v.alerts(width), []line{v.tabs()}), v.footer(width)
	body := v.table(width, max(height-len(head)-len(foot), 2))
	for len(head)+len(body)+len(foot) < height {
		body = append(body, nil)
	}
	// In a tiny window the last lines win, since they may ask a question.
	all := slices.Concat(head, body)
	all = append(all[:min(len(all), max(height-len(foot), 0))], foot[max(len(foot)-height, 0):]...)
	for i := range all {
		all[i] = all[i].clip(width)
	}
	return all
}

func (l line) clip(width int) (clipped line) {
	for _, part := range l {
		if width > 0 {
			text := displaywidth.TruncateString(terminal.Printable(part.text), width, "…")
			clipped, width = append(clipped, span{text, part.style}), width-displaywidth.String(text)
		}
	}
	return clipped
}

// wrap breaks a text at spaces into at most three lines.
func wrap(s span, width int) []line {
	lines := []line{{{"", s.style}}}
	for word := range strings.FieldsSeq(terminal.Printable(s.text)) {
		switch last := &lines[len(lines)-1][0]; {
		case last.text == "":
			last.text = word
		case len(lines) == 3 || displaywidth.String(last.text+" "+word) <= width:
			last.text += " " + word
		default:
			lines = append(lines, line{{word, s.style}})
		}
	}
	return lines
}

func (v *view) title() line {
	title := line{{strings.TrimSpace(v.top.Namespace + " " + v.top.Policy), strong}}
	if v.paused {
		title = append(title, span{"  paused", warning})
	}
	return append(title, span{fmt.Sprintf("  last %s  %s  %s", Duration(v.query.Since), Enforcers(v.top.Enforcers), v.top.To.Local().Format("15:04:05")), faint})
}

func (v *view) alerts(width int) []line {
	switch {
	case v.failure != nil:
		return wrap(span{"These figures are old: " + v.failure.Error(), alarm}, width)
	case v.top.Partial:
		return wrap(span{"This view is partial. " + strings.Join(v.top.Notes, " "), warning}, width)
	case len(v.top.Notes) > 0:
		return wrap(span{strings.Join(v.top.Notes, " "), warning}, width)
	default:
		return nil
	}
}

func (v *view) tabs() line {
	on, off := strong.Underline(true), faint
	if v.byDenials {
		on, off = off, on
	}
	return line{{"Most requests", on}, {"  ", plain}, {"Most denied", off}}
}

// table returns the headings, and the rows around the cursor.
func (v *view) table(width, height int) []line {
	rows, cursor := v.rows(), v.cursor()
	switch {
	case len(v.top.MostRequests) == 0:
		return []line{nil, {{NoRequests, plain}}}
	case len(rows) == 0:
		return []line{nil, {{NoDenials, plain}}}
	}
	columns := fitColumns(rows, width, v.top.Policy == "")
	lines := []line{columns.headings()}
	for i := max(cursor-(height-2), 0); i < len(rows) && len(lines) < height; i++ {
		lines = append(lines, columns.row(&rows[i], i == cursor))
	}
	return lines
}

func (v *view) footer(width int) []line {
	if b := v.proposal; b != nil {
		who := displaywidth.TruncateString(b.row.String(), max(width-8, 8), "…")
		question := fmt.Sprintf("Ban %s from %s for %s?", who, b.row.Policy, Duration(b.length()))
		if b.row.Shadow {
			question += " The policy is in Shadow mode, but the ban will be enforced."
		}
		return append(wrap(span{question, alarm.Bold(true)}, width), keys(width, "y", "yes", "n", "no", "tab", "length"))
	}
	status := []line{nil}
	if v.message.text != "" {
		status = wrap(v.message, width)
	} else if rows := v.rows(); len(rows) > 0 {
		status = []line{{{details(&rows[v.cursor()]), faint}}}
	}
	return append(status, keys(width, "q", "quit", "b", "ban", "tab", "order", "↑↓", "choose", "w", "window", "p", "pause"))
}

func details(row *enforcer.TopRow) string {
	text := row.Hash.String() + "  " + row.Source + "  " + Policy(row)
	if row.Error > 0 {
		text += fmt.Sprintf("  counts may be up to %s too low", number(float64(row.Error)))
	}
	return text
}

// keys lists as many pairs of a key and its use as fit.
func keys(width int, pairs ...string) (l line) {
	for pair := range slices.Chunk(pairs, 2) {
		if width -= displaywidth.String(pair[0]+pair[1]) + 3; width >= -2 {
			l = append(l, span{pair[0], strong}, span{" " + pair[1] + "  ", faint})
		}
	}
	return l
}
