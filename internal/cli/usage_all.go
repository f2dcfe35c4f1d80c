package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/admin"
)

// pageInterval keeps a listing within the calls that a tenant may make.
const pageInterval = 75 * time.Millisecond

// addUsageAll gives weir usage its --all, with the flags that the command has already.
func addUsageAll(cmd *cobra.Command, f *adminFlags, output *outputFormat) {
	all := cmd.Flags().Bool("all", false, "list the usage of every identity, in place of one")
	output.allow(cmd, outputCSV)
	cmd.Args = cobra.MatchAll(cmd.Args, func(_ *cobra.Command, args []string) error {
		switch t := &f.target; {
		case *all && (len(args) > 1 || t.Source != "" || t.Shared || t.Anonymous):
			return errors.New("--all lists every identity, so give none, and no --source, --shared or --anonymous")
		case !*all && output.is(outputCSV):
			return errors.New("-o csv needs --all")
		default:
			return nil
		}
	})
	one := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*all {
			return one(cmd, args)
		}
		client, namespace, err := f.client()
		if err != nil {
			return err
		}
		out := bufio.NewWriter(cmd.OutOrStdout())
		query := enforcer.UsageQuery{Namespace: namespace, Policy: args[0], Limit: f.target.Limit, Override: f.target.Override, Route: f.target.Route, Count: f.target.Count}
		err = listUsage(cmd.Context(), client, &f.kube, query, out, newUsageWriter(output, out, cmd.ErrOrStderr()))
		return errors.Join(err, out.Flush())
	}
}

// listUsage writes one page after another. It holds two at most, however many identities there are.
func listUsage(ctx context.Context, client admin.Client, kube *kubectlFlags, query enforcer.UsageQuery, out *bufio.Writer, w usageWriter) error {
	var notes []string
	var repeats repeatFilter
	for pace := rate.NewLimiter(rate.Every(pageInterval), 1); ; {
		if err := pace.Wait(ctx); err != nil {
			return fmt.Errorf("the listing is incomplete: %w", err)
		}
		callCtx, cancel := kube.bound(ctx)
		page, err := client.AllUsage(callCtx, query)
		cancel()
		if err != nil && query.Cursor != "" {
			return fmt.Errorf("the listing is incomplete: %w", err)
		} else if err != nil {
			return err
		}
		if query.Cursor == "" {
			w.begin(page)
		}
		w.add(repeats.drop(page.Rows))
		for _, note := range page.Notes {
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
		if query.Cursor = page.Next; page.Next == "" {
			w.end(notes)
			return nil
		}
		if out.Flush() != nil {
			// The caller's own flush reports this.
			return nil
		}
	}
}

// repeatFilter drops the rows that Redis gives twice, which it does close together.
type repeatFilter struct{ last map[usageKey]bool }

type usageKey struct {
	hash    enforcer.Hash
	counter string
}

func (f *repeatFilter) drop(rows []enforcer.UsageRow) []enforcer.UsageRow {
	if len(rows) == 0 {
		return nil
	}
	seen := make(map[usageKey]bool, len(rows))
	defer func() { f.last = seen }()
	return slices.DeleteFunc(rows, func(row enforcer.UsageRow) bool {
		key := usageKey{row.Hash, counterName(&row.Counter)}
		repeated := seen[key] || f.last[key]
		seen[key] = true
		return repeated
	})
}
