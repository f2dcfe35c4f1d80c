package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/admin"
	"github.com/weir-dev/weir/internal/terminal"
)

const orderHelp = `

IDENTITY is an address, a CIDR, a value that a policy counts by, or the hash of
one, as weir top and the log print it. An IPv6 address stands for its /64.
- reads it from standard input.` + connectionHelp

func newBanCommand() *cobra.Command {
	var order enforcer.BanOrder
	cmd := newOrderCommand(&cobra.Command{
		Use:   "ban [POLICY] IDENTITY --for DURATION",
		Short: "Refuse an identity's or a network's requests for a time",
		Long: `Refuse an identity's or a network's requests for a time, on every enforcer
within a second: on the routes of POLICY, or else in the whole namespace.` + orderHelp,
		Example: `  weir ban -n forum login 203.0.113.5 --for 1h
  weir ban -n forum 198.51.100.0/24 --for 7d --reason 'scraping, ticket 4711'
  weir ban -n forum api - --for 1h < api-key.txt`,
	}, &order, "Banned", admin.Client.Ban)
	cmd.Flags().Func("for", "how long the ban lasts, as a `duration` such as 30m, 12h or 7d", func(text string) (err error) {
		order.For, err = parseBanLength(text)
		return err
	})
	cmd.Flags().StringVar(&order.Reason, "reason", "", "`text` that weir bans shows with the ban; the client does not see it")
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error {
		if order.For == 0 {
			return errors.New("say how long the ban lasts, as in --for 1h")
		}
		return nil
	})
	return cmd
}

func parseBanLength(text string) (time.Duration, error) {
	const day = 24 * time.Hour
	length, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		length = time.Duration(days) * day
	}
	if err != nil || length < time.Second || length > 366*day {
		return 0, errors.New("want a duration from 1s to 366d, such as 30m, 12h or 7d")
	}
	return length, nil
}

func newUnbanCommand() *cobra.Command {
	return newOrderCommand(&cobra.Command{
		Use:   "unban [POLICY] IDENTITY",
		Short: "Lift an identity's or a network's bans",
		Long: `Lift an identity's or a network's bans, by hand and by penalties, on every
enforcer within a second: those under POLICY, or else all in the namespace.
A limit whose penalty is lifted is reset too. It fails if there is no such ban.` + orderHelp,
		Example: `  weir unban -n forum login 203.0.113.5
  weir unban -n forum 198.51.100.0/24`,
	}, new(enforcer.BanOrder), "Lifted", admin.Client.Unban)
}

type orderCall func(admin.Client, context.Context, enforcer.BanOrder) (*enforcer.BanList, error)

func newOrderCommand(cmd *cobra.Command, order *enforcer.BanOrder, headline string, call orderCall) *cobra.Command {
	var f adminConnection
	cmd.Flags().StringVar(&order.Source, "source", "", "which of the policies' identities is meant, such as jwtClaim:sub or X-Api-Key")
	f.register(cmd)
	output := addOutputFlag(cmd)
	cmd.ValidArgsFunction = f.completePolicy
	cmd.Args = cobra.MatchAll(readEnvironment, func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) == 0 || len(args) > 2:
			return errors.New("give one identity, address or CIDR, after a policy or alone")
		// A policy that a script left empty must not become the whole namespace.
		case slices.Contains(args, ""):
			return errors.New("the policy or the identity is empty")
		}
		return f.check()
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) == 2 {
			order.Policy = args[0]
		}
		if order.Identity, err = identityFrom(args[len(args)-1], cmd.InOrStdin()); err != nil {
			return err
		}
		var client admin.Client
		if client, order.Namespace, err = f.client(); err != nil {
			return err
		}
		ctx, cancel := f.kube.bound(cmd.Context())
		defer cancel()
		list, err := call(client, ctx, *order)
		if err != nil {
			return err
		}
		return output.write(cmd.OutOrStdout(), bansReport{list, headline})
	}
	return cmd
}

func newBansCommand() *cobra.Command {
	var f adminConnection
	cmd := &cobra.Command{
		Use:   "bans [POLICY]",
		Short: "List the bans in force",
		Long: `List a namespace's bans, by hand and by penalties, or those that hold on the
routes of POLICY. An identity that may be a secret appears by its hash.` + connectionHelp,
		Example: `  weir bans -n forum
  weir bans -n forum login -o json`,
		Args:              cobra.MatchAll(readEnvironment, cobra.MaximumNArgs(1), func(*cobra.Command, []string) error { return f.check() }),
		ValidArgsFunction: f.completePolicy,
	}
	f.register(cmd)
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		list, err := listBans(cmd.Context(), &f, strings.Join(args, ""))
		if err != nil {
			return err
		}
		if err = output.write(cmd.OutOrStdout(), bansReport{list, "Bans"}); err == nil && list.Partial {
			err = errors.New("the list is not complete")
		}
		return err
	}
	return cmd
}

// listBans joins the pages, with the bans by hand first, and each kind by its end.
func listBans(ctx context.Context, f *adminConnection, policy string) (*enforcer.BanList, error) {
	client, namespace, err := f.client()
	if err != nil {
		return nil, err
	}
	all := &enforcer.BanList{Bans: []enforcer.Ban{}}
	for query := (enforcer.BanQuery{Namespace: namespace, Policy: policy}); all.Namespace == "" || query.Cursor != ""; {
		ctx, cancel := f.kube.bound(ctx)
		page, err := client.Bans(ctx, query)
		cancel()
		if err != nil {
			return nil, err
		}
		all.Namespace, all.Partial, query.Cursor = page.Namespace, page.Partial, page.Next
		all.Bans, all.Notes = append(all.Bans, page.Bans...), append(all.Notes, page.Notes...)
	}
	order := func(a, b enforcer.Ban) int {
		return cmp.Or(cmp.Compare(a.Cause, b.Cause), b.End.Compare(a.End), cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Limit, b.Limit), slices.Compare(a.Hash[:], b.Hash[:]))
	}
	slices.SortFunc(all.Bans, order)
	slices.Sort(all.Notes)
	// A scan can return a key twice.
	all.Bans, all.Notes = slices.CompactFunc(all.Bans, func(a, b enforcer.Ban) bool { return order(a, b) == 0 }), slices.Compact(all.Notes)
	return all, nil
}

type bansReport struct {
	*enforcer.BanList
	headline string
}

func (r bansReport) writeText(w io.Writer) {
	switch {
	case len(r.Bans) > 0:
		fmt.Fprintf(w, "%s in namespace %s:\n\n", r.headline, terminal.Printable(r.Namespace))
		writeBans(w, r.Bans)
	case r.Partial:
		fmt.Fprintf(w, "There are no bans by hand in namespace %s.\n", terminal.Printable(r.Namespace))
	default:
		fmt.Fprintf(w, "There are no bans in namespace %s.\n", terminal.Printable(r.Namespace))
	}
	notes := r.Notes
	if slices.ContainsFunc(r.Bans, func(ban enforcer.Ban) bool { return ban.Dormant }) {
		notes = append(notes, "A dormant ban meets no request, since its policy is gone or none counts by its source.")
	}
	writeNotes(w, notes)
}

func writeBans(w io.Writer, bans []enforcer.Ban) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "IDENTITY\tSOURCE\tPOLICY\tENDS\tENDS IN\tCAUSE")
	for i := range bans {
		ban := &bans[i]
		cells := []string{ban.String(), ban.Source, cmp.Or(ban.Policy, "(all)"), ban.End.Format(time.RFC3339), timeLeft(ban.LeftMs), causeOf(ban)}
		for j := range cells {
			cells[j] = terminal.Printable(cells[j])
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	table.Flush()
}

func causeOf(ban *enforcer.Ban) string {
	if ban.Cause == enforcer.BannedByPenalty {
		return "penalty of limit " + ban.Limit
	}
	cause := "by " + cmp.Or(ban.By, "hand")
	if ban.Dormant {
		cause += " (dormant)"
	}
	if ban.Reason != "" {
		cause += ": " + ban.Reason
	}
	return cause
}
