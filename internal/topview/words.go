package topview

import (
	"fmt"
	"strings"
	"time"

	"github.com/gdamore/tcell/v3"

	"github.com/weir-dev/weir/enforcer"
)

// What both the live view and the printed one say in place of an empty list.
const (
	NoRequests = "No request met a limit in that time."
	NoDenials  = "Nobody was denied."
)

// Policy names a row's policy, and says if its denials are only those that it would have made.
func Policy(row *enforcer.TopRow) string {
	if row.Shadow {
		return row.Policy + " (shadow)"
	}
	return row.Policy
}

func denialStyle(row *enforcer.TopRow) tcell.Style {
	if row.Shadow {
		return warning
	}
	return alarm
}

// Enforcers counts them in words.
func Enforcers(n int) string {
	if n == 1 {
		return "1 enforcer"
	}
	return fmt.Sprint(n, " enforcers")
}

// Duration leaves out the parts that are 0: 5m, and not 5m0s.
func Duration(d time.Duration) string {
	if day := 24 * time.Hour; d >= day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// number is at most six characters long.
func number(n float64) string {
	switch {
	case n < 100_000:
		return fmt.Sprintf("%.0f", n)
	case n < 10e6:
		return fmt.Sprintf("%.0fk", n/1e3)
	default:
		return fmt.Sprintf("%.0fM", n/1e6)
	}
}

func rate(perSecond float64) string {
	if perSecond > 0 && perSecond < 100 {
		return fmt.Sprintf("%.1f", max(perSecond, 0.1))
	}
	return number(perSecond)
}
