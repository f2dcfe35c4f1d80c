package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/admin"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/terminal"
	"github.com/weir-dev/weir/internal/topview"
)

func newTopCommand() *cobra.Command {
	var f adminConnection
	var query enforcer.TopQuery
	var once bool
	cmd := &cobra.Command{
		Use:   "top [POLICY]",
		Short: "Show the identities that ask most and are denied most",
		Long: `Show the identities that ask most and are denied most, over all enforcers.

In a terminal the view is live, and b bans the chosen identity. With --once,
-o json or a pipe, the command prints once.

POLICY is a policy's name, or cluster/NAME. Without it, every policy of the
namespace counts. The denials of a Shadow policy are those that it would have
made. A header, cookie, query or body field appears by its hash, unless the
policy says reveal: true.` + connectionHelp,
		Example: `  weir top -n forum
  weir top -n forum login --since 1m
  weir top -n forum -o json | jq '.mostDenied[0]'`,
		ValidArgsFunction: f.completePolicy,
	}
	f.register(cmd)
	cmd.Flags().DurationVar(&query.Since, "since", enforcer.MaxTopSince, "how far to look back, from 10s to 5m")
	cmd.Flags().IntVar(&query.Rows, "rows", 10, "the length of each list, if it is printed once")
	cmd.Flags().BoolVar(&once, "once", false, "print once, even in a terminal")
	output := addOutputFlag(cmd)
	cmd.Args = cobra.MatchAll(readEnvironment, cobra.MaximumNArgs(1), func(*cobra.Command, []string) error {
		if query.Since < enforcer.TopStep || query.Since > enforcer.MaxTopSince {
			return fmt.Errorf("--since must be from %s to %s", topview.Duration(enforcer.TopStep), topview.Duration(enforcer.MaxTopSince))
		}
		if query.Rows < 1 || query.Rows > enforcer.MaxTopRows {
			return fmt.Errorf("--rows must be from 1 to %d", enforcer.MaxTopRows)
		}
		return f.check()
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) > 0 {
			query.Policy = args[0]
		}
		source := topSource{kube: &f.kube}
		if source.client, query.Namespace, err = f.client(); err != nil {
			return err
		}
		// The live view also begins with this call, so that an unknown policy is a plain error.
		top, err := source.Top(cmd.Context(), query)
		switch {
		case err != nil:
			return err
		case once || !output.is(outputText) || !isInteractive():
			return output.write(cmd.OutOrStdout(), topReport{top, query.Since})
		default:
			return topview.Run(cmd.Context(), source, query, top)
		}
	}
	return cmd
}

func isInteractive() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb"
}

// topSource gives each call the --request-timeout.
type topSource struct {
	client admin.Client
	kube   *kubectlFlags
}

func (s topSource) Top(ctx context.Context, query enforcer.TopQuery) (*enforcer.Top, error) {
	ctx, cancel := s.kube.bound(ctx)
	defer cancel()
	return s.client.Top(ctx, query)
}

// Ban names any identity but an address by its hash. A client chooses its value, and could make that spell a CIDR.
func (s topSource) Ban(ctx context.Context, namespace string, row *enforcer.TopRow, length time.Duration) error {
	ctx, cancel := s.kube.bound(ctx)
	defer cancel()
	order := enforcer.BanOrder{Namespace: namespace, Policy: row.Policy, Identity: row.Hash.String(), Source: row.Source, For: length}
	if row.Source == string(ruleset.ClientIP) {
		order.Identity = row.String()
	}
	_, err := s.client.Ban(ctx, order)
	return err
}

type topReport struct {
	*enforcer.Top
	since time.Duration
}

func (r topReport) writeText(w io.Writer) {
	scope := "namespace " + r.Namespace
	if r.Policy != "" {
		scope = "policy " + r.Policy + " in " + scope
	}
	fmt.Fprintf(w, "The last %s of %s, from %s:\n", topview.Duration(r.since), scope, topview.Enforcers(r.Enforcers))
	if r.Partial {
		writeNotes(w, append([]string{"This view is partial."}, r.Notes...))
	} else {
		writeNotes(w, r.Notes)
	}
	if len(r.MostRequests) == 0 {
		fmt.Fprintln(w, "\n"+topview.NoRequests)
		return
	}
	writeTopRows(w, "MOST REQUESTS", r.MostRequests)
	if len(r.MostDenied) == 0 {
		fmt.Fprintln(w, "\n"+topview.NoDenials)
		return
	}
	writeTopRows(w, "MOST DENIED", r.MostDenied)
}

func writeTopRows(w io.Writer, title string, rows []enforcer.TopRow) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\tSOURCE\tPOLICY\tREQUESTS\tDENIED\tERROR\tPER SECOND\n", title)
	for _, row := range rows {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\t%.1f\n", terminal.Printable(row.String()), terminal.Printable(row.Source),
			terminal.Printable(topview.Policy(&row)), row.Requests, row.Denied, row.Error, row.RequestRate)
	}
	table.Flush()
}
