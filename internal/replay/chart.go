package replay

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const chartRows = 8

// write draws a column for each step, with the denied requests at its foot.
func (c *Chart) write(p page) {
	peak := slices.Max(c.Requests)
	top := numbers.Sprintf("%d", peak)
	// A short log has few steps, and gets wider columns.
	width := min(maxColumns/len(c.Requests), 4)

	p.line("\nRequests every %s: ░ allowed, █ denied", stepText(c.StepSeconds))
	for row, scale := int64(chartRows), top; row > 0; row, scale = row-1, "" {
		var cells strings.Builder
		for i, requests := range c.Requests {
			cell := " "
			if height(c.Denied[i], peak, chartRows) >= row {
				cell = "█"
			} else if height(requests, peak, chartRows) >= row {
				cell = "░"
			}
			cells.WriteString(strings.Repeat(cell, width))
		}
		fmt.Fprintf(p, "  %*s │%s\n", len(top), scale, strings.TrimRight(cells.String(), " "))
	}

	length := width * len(c.Requests)
	from := c.Start.Format(time.DateTime)
	to := c.Start.Add(time.Duration(c.StepSeconds*int64(len(c.Requests))) * time.Second).Format(time.DateTime)
	fmt.Fprintf(p, "  %*s └%s\n", len(top), "0", strings.Repeat("─", length))
	fmt.Fprintf(p, "  %*s  %s  %*s\n", len(top), "", from, max(length-len(from)-2, 0), to)
}

// height scales n to the nearest of some levels, but never hides it.
func height(n, peak, levels int64) int64 {
	return max((n*levels+peak/2)/peak, min(n, 1))
}

func sparkline(counts []int64) string {
	levels, peak := []rune("·▁▂▃▄▅▆▇█"), slices.Max(counts)
	var line strings.Builder
	for _, n := range counts {
		line.WriteRune(levels[height(n, peak, int64(len(levels)-1))])
	}
	return line.String()
}

func stepText(seconds int64) string {
	for _, unit := range []struct {
		seconds int64
		name    string
	}{{86400, "d"}, {3600, "h"}, {60, "m"}} {
		if seconds%unit.seconds == 0 {
			return fmt.Sprint(seconds/unit.seconds, unit.name)
		}
	}
	return fmt.Sprint(seconds, "s")
}
