package topview

import (
	"slices"
	"strings"
	"time"

	"github.com/clipperhouse/displaywidth"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/terminal"
)

const (
	gap = "  "
	// An identity's column is narrowed to the length of a hash before another column is dropped.
	hashWidth, textWidth = 21, 28
	shortestSparkline    = 7
)

type column struct {
	heading string
	cell    func(*enforcer.TopRow) string
	// A figure stands to the right, and is colored if it is of denials.
	figure, denials bool
	// Where room is short, the column with the highest spare goes first.
	spare, width int
}

var allColumns = []column{
	{heading: "IDENTITY", cell: func(r *enforcer.TopRow) string { return r.String() }},
	{heading: "SOURCE", spare: 6, cell: func(r *enforcer.TopRow) string { return r.Source }},
	{heading: "POLICY", spare: 3, cell: Policy},
	{heading: "REQ/S", spare: 1, figure: true, cell: func(r *enforcer.TopRow) string { return rate(r.RequestRate) }},
	{heading: "DENIED/S", spare: 5, figure: true, denials: true, cell: func(r *enforcer.TopRow) string { return rate(r.DeniedRate) }},
	{heading: "REQUESTS", spare: 4, figure: true, cell: func(r *enforcer.TopRow) string { return number(float64(r.Requests)) }},
	{heading: "DENIED", spare: 2, figure: true, denials: true, cell: func(r *enforcer.TopRow) string { return number(float64(r.Denied)) }},
}

// columns is those that fit a window, and then a sparkline of so many steps.
type columns struct {
	list  []column
	steps int
}

func fitColumns(rows []enforcer.TopRow, width int, severalPolicies bool) columns {
	list := slices.Clone(allColumns)
	for i := range list {
		c := &list[i]
		c.width = max(len(c.heading), 6)
		for j := range rows {
			c.width = max(c.width, displaywidth.String(terminal.Printable(c.cell(&rows[j]))))
		}
		if i > 0 {
			c.width = min(c.width, textWidth)
		}
	}
	if !severalPolicies && !rows[0].Shadow {
		list = slices.DeleteFunc(list, func(c column) bool { return c.heading == "POLICY" })
	}
	longest := list[0].width
	list[0].width = min(longest, hashWidth)
	left := func() int {
		used := 0
		for _, c := range list {
			used += c.width + len(gap)
		}
		return width - used
	}
	steps := len(rows[0].RequestSeries)
	for spare := len(allColumns) - 1; spare > 0; spare-- {
		// The two columns that say least go before the sparkline is cut to its shortest.
		want := shortestSparkline
		if spare >= 5 {
			want = 19
		}
		if left() < min(want, steps) && (spare > 2 || left() < -len(gap)) {
			list = slices.DeleteFunc(list, func(c column) bool { return c.spare == spare })
		}
	}
	if steps = min(steps, left()); steps < min(shortestSparkline, len(rows[0].RequestSeries)) {
		steps = 0
	}
	list[0].width = max(min(longest, list[0].width+left()-max(steps, len("LAST 10s"))), min(list[0].width, width))
	return columns{list, steps}
}

func (c *column) pad(text string) string {
	text = displaywidth.TruncateString(terminal.Printable(text), c.width, "…")
	padding := strings.Repeat(" ", max(c.width-displaywidth.String(text), 0))
	if c.figure {
		return padding + text
	}
	return text + padding
}

func (c columns) headings() (l line) {
	for i := range c.list {
		l = append(l, span{c.list[i].pad(c.list[i].heading), strong}, span{gap, plain})
	}
	if c.steps == 0 {
		return l[:len(l)-1]
	}
	heading := Duration(time.Duration(c.steps-1) * enforcer.TopStep)
	if c.steps > len("LAST 1m10s") {
		heading = "LAST " + heading
	}
	return append(l, span{heading, strong})
}

func (c columns) row(row *enforcer.TopRow, chosen bool) (l line) {
	for i := range c.list {
		text, style := c.list[i].cell(row), plain
		switch {
		case chosen:
			style = plain.Reverse(true)
		case c.list[i].figure && text == "0":
			style = faint
		case c.list[i].denials:
			style = denialStyle(row)
		}
		l = append(l, span{c.list[i].pad(text), style}, span{gap, plain.Reverse(chosen && i < len(c.list)-1)})
	}
	if c.steps == 0 {
		return l[:len(l)-1]
	}
	return append(l, sparkline(row, c.steps)...)
}

var bars = []rune("▁▂▃▄▅▆▇█")

// sparkline draws the last steps of a row, scaled to their own peak. A step is colored if most of it was denied.
func sparkline(row *enforcer.TopRow, steps int) (l line) {
	first := max(min(len(row.RequestSeries), len(row.DeniedSeries))-steps, 0)
	requests, denied := slices.Clone(row.RequestSeries[first:]), slices.Clone(row.DeniedSeries[first:])
	if len(requests) == 0 || len(requests) != len(denied) {
		return nil
	}
	// The running step is drawn at the present rate, or every line would end in a dip.
	last, seconds := len(requests)-1, enforcer.TopStep.Seconds()
	requests[last], denied[last] = max(requests[last], int64(row.RequestRate*seconds)), max(denied[last], int64(row.DeniedRate*seconds))
	peak := slices.Max(requests)
	for i, n := range requests {
		bar := span{"·", faint}
		if n > 0 {
			bar = span{string(bars[(n*int64(len(bars))-1)/peak]), success}
		}
		if n > 0 && 2*denied[i] >= n {
			bar.style = denialStyle(row)
		}
		l = append(l, bar)
	}
	return l
}
