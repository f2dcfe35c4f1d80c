package cli

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/terminal"
)

type standingReport struct {
	*enforcer.Standing
	headline string
}

func (r standingReport) writeText(w io.Writer) {
	who := "the " + r.Source + " counters"
	if r.Source != enforcer.SourceShared && r.Source != enforcer.SourceAnonymous {
		who = "this " + terminal.Printable(r.Source)
	}
	fmt.Fprintf(w, "%s %s under policy %s in namespace %s:\n\n", r.headline, who, r.Policy, r.Namespace)

	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, counterHeadings)
	for _, c := range r.Counters {
		fmt.Fprintln(table, counterCells(&c))
	}
	table.Flush()
	writeNotes(w, r.Notes)
}

const counterHeadings = "LIMIT\tUSED\tOF\tLEFT\tRESETS IN\tBANNED FOR"

func counterCells(c *enforcer.Counter) string {
	size := fmt.Sprint(c.Limit)
	if c.Granted > 0 {
		size += fmt.Sprint("+", c.Granted)
	}
	return fmt.Sprintf("%s\t%d\t%s\t%d\t%s\t%s", counterName(c), c.Used, size, c.Remaining, timeLeft(c.ResetMs), timeLeft(c.BannedMs))
}

func counterName(c *enforcer.Counter) string {
	name := c.Name
	if c.Override != nil {
		name += fmt.Sprintf(" overrides[%d]", *c.Override)
	}
	if c.Route != nil {
		name += fmt.Sprintf(" routes[%d]", *c.Route)
	}
	return name
}

// timeLeft rounds up to a second, and counts days apart.
func timeLeft(ms int64) string {
	const day = 24 * time.Hour
	switch d := time.Duration((ms+999)/1000) * time.Second; {
	case d == 0:
		return "-"
	case d < day:
		return d.String()
	default:
		return fmt.Sprintf("%dd%s", d/day, d%day)
	}
}

func writeNotes(w io.Writer, notes []string) {
	if len(notes) > 0 {
		fmt.Fprintln(w)
	}
	for _, note := range notes {
		fmt.Fprintln(w, terminal.Printable(note))
	}
}
