package main

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
)

func (t *trial) median(of func(sample) float64) float64 {
	values := make([]float64, len(t.samples))
	for i, s := range t.samples {
		values[i] = of(s)
	}
	return median(values)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (t *trial) perSecond() float64 { return t.median(func(s sample) float64 { return s.perSecond }) }

// ratio is the median, over the rounds, of the throughput over that of the trial to compare with. It is 0 if there is none.
func (t *trial) ratio() float64 {
	if t.against == nil || len(t.against.samples) == 0 {
		return 0
	}
	ratios := make([]float64, min(len(t.samples), len(t.against.samples)))
	for i := range ratios {
		ratios[i] = t.samples[i].perSecond / t.against.samples[i].perSecond
	}
	return median(ratios)
}

var columns = []struct {
	title, format string
	value         func(sample) float64
}{
	{"p50 µs", "%.0f", func(s sample) float64 { return s.p50 }},
	{"p99 µs", "%.0f", func(s sample) float64 { return s.p99 }},
	{"Server CPU µs", "%.1f", func(s sample) float64 { return s.serverCPU }},
	{"Redis CPU µs", "%.2f", func(s sample) float64 { return s.redisCPU }},
	{"Redis commands", "%.3f", func(s sample) float64 { return s.redisCommands }},
	{"Bytes a key", "%.0f", func(s sample) float64 { return s.bytesPerKey }},
	{"Shard spread", "%.2f", func(s sample) float64 { return s.shardSpread }},
}

// printReport writes a Markdown table of medians for each suite.
func printReport(w io.Writer, trials []*trial) {
	cell := func(format string, value float64) {
		if value != 0 {
			fmt.Fprintf(w, " "+format, value)
		}
		fmt.Fprint(w, " |")
	}
	for i, t := range trials {
		if i == 0 || t.suite != trials[i-1].suite {
			fmt.Fprintf(w, "\n| %s | Decisions a second | Ratio |", t.suite)
			for _, c := range columns {
				fmt.Fprintf(w, " %s |", c.title)
			}
			fmt.Fprintf(w, "\n|---|%s\n", strings.Repeat("--:|", len(columns)+2))
		}
		fmt.Fprintf(w, "| %s |", t.name)
		cell("%.0fk", t.perSecond()/1000)
		cell("%.2f", t.ratio())
		for _, c := range columns {
			cell(c.format, t.median(c.value))
		}
		fmt.Fprintln(w)
	}
}

// drawChart draws a bar for the throughput of each side-by-side trial.
func drawChart(all []*trial) []byte {
	const left, width, row = 290, 380, 20
	trials := slices.DeleteFunc(slices.Clone(all), func(t *trial) bool { return t.suite != sideBySide || t.load.inFlight == 1 })
	var most float64
	for _, t := range trials {
		most = max(most, t.perSecond())
	}
	var bars bytes.Buffer
	y, lastWorkload := 24, ""
	for _, t := range trials {
		workload, who, _ := strings.Cut(t.name, ": ")
		if workload != lastWorkload {
			y, lastWorkload = y+row/2, workload
			fmt.Fprintf(&bars, "<text x='12' y='%d' font-weight='bold'>%s</text>\n", y+13, workload)
		}
		color, label, length := "#9aa5b1", fmt.Sprintf("%.0fk", t.perSecond()/1000), width*t.perSecond()/most
		if strings.HasPrefix(who, "Weir") {
			color = "#1f6feb"
		}
		if ratio := t.ratio(); ratio != 0 {
			label += fmt.Sprintf(" (%.1fx)", ratio)
		}
		fmt.Fprintf(&bars, "<text x='%d' y='%d' text-anchor='end'>%s</text><rect x='%d' y='%d' width='%.0f' height='16' fill='%s'/><text x='%.0f' y='%d'>%s</text>\n",
			left-8, y+13, html.EscapeString(who), left, y, length, color, left+length+6, y+13, label)
		y += row
	}
	return fmt.Appendf(nil, "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='13'>\n"+
		"<rect width='100%%' height='100%%' fill='white'/><text x='%d' y='20'>Decisions a second</text>\n%s</svg>\n", left+width+110, y+10, left, &bars)
}
