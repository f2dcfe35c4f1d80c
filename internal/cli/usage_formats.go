package cli

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/terminal"
)

// usageWriter prints a listing as it comes. Errors are left to the buffer that it writes to.
type usageWriter interface {
	begin(first *enforcer.UsagePage)
	add(rows []enforcer.UsageRow)
	end(notes []string)
}

func newUsageWriter(format *outputFormat, out, stderr io.Writer) usageWriter {
	switch {
	case format.is(outputJSON):
		return &usageJSON{out: out}
	case format.is(outputCSV):
		return usageCSV{csv.NewWriter(out), stderr}
	default:
		return &usageTable{out: out}
	}
}

// sortedRows is how many rows a table sorts. A longer listing is several tables.
const sortedRows = 10_000

type usageTable struct {
	out     io.Writer
	rows    []enforcer.UsageRow
	written bool
}

func (t *usageTable) begin(first *enforcer.UsagePage) {
	fmt.Fprintf(t.out, "Usage of every identity under policy %s in namespace %s:\n", first.Policy, first.Namespace)
}

func (t *usageTable) add(rows []enforcer.UsageRow) {
	if t.rows = append(t.rows, rows...); len(t.rows) >= sortedRows {
		t.flush()
	}
}

func (t *usageTable) flush() {
	slices.SortFunc(t.rows, func(a, b enforcer.UsageRow) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(b.Used, a.Used), strings.Compare(a.Value, b.Value))
	})
	table := tabwriter.NewWriter(t.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nIDENTITY\tSOURCE\t"+counterHeadings)
	for _, row := range t.rows {
		fmt.Fprintf(table, "%s\t%s\t%s\n", terminal.Printable(row.String()), terminal.Printable(row.Source), counterCells(&row.Counter))
	}
	table.Flush()
	t.rows, t.written = t.rows[:0], true
}

func (t *usageTable) end(notes []string) {
	if len(t.rows) > 0 {
		t.flush()
	} else if !t.written {
		fmt.Fprintln(t.out, "\nNo identity has any usage.")
	}
	writeNotes(t.out, notes)
}

// usageJSON writes one document, with a row on each line. If the listing fails, the document is not closed, so no script takes it for whole.
type usageJSON struct {
	out       io.Writer
	separator string
}

func safeJSON[T string | []string | enforcer.UsageRow](value T) []byte {
	// None of these types can fail.
	text, _ := json.Marshal(value)
	return terminal.AppendJSON(nil, text)
}

func (j *usageJSON) begin(first *enforcer.UsagePage) {
	fmt.Fprintf(j.out, "{\n  \"namespace\": %s,\n  \"policy\": %s,\n  \"counters\": [", safeJSON(first.Namespace), safeJSON(first.Policy))
}

func (j *usageJSON) add(rows []enforcer.UsageRow) {
	for _, row := range rows {
		fmt.Fprintf(j.out, "%s\n    %s", j.separator, safeJSON(row))
		j.separator = ","
	}
}

func (j *usageJSON) end(notes []string) {
	fmt.Fprintf(j.out, "\n  ],\n  \"notes\": %s\n}\n", safeJSON(append([]string{}, notes...)))
}

type usageCSV struct {
	out    *csv.Writer
	stderr io.Writer
}

func (c usageCSV) begin(*enforcer.UsagePage) {
	_ = c.out.Write([]string{"value", "hash", "source", "name", "override", "route", "limit", "used", "granted", "remaining", "resetMs", "bannedMs", "countFrom"})
}

func (c usageCSV) add(rows []enforcer.UsageRow) {
	optional := func(position *int) string {
		if position == nil {
			return ""
		}
		return strconv.Itoa(*position)
	}
	for _, row := range rows {
		cells := []string{terminal.Cell(row.Value), row.Hash.String(), terminal.Cell(row.Source), row.Name, optional(row.Override), optional(row.Route)}
		for _, n := range []int64{row.Limit, row.Used, row.Granted, row.Remaining, row.ResetMs, row.BannedMs} {
			cells = append(cells, strconv.FormatInt(n, 10))
		}
		_ = c.out.Write(append(cells, terminal.Cell(row.CountFrom)))
	}
	c.out.Flush()
}

func (c usageCSV) end(notes []string) {
	for _, note := range notes {
		fmt.Fprintln(c.stderr, terminal.Printable(note))
	}
}
