package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend"
	"github.com/weir-dev/weir/internal/frontend/admin"
)

const targetHelp = `

POLICY is a policy's name, or cluster/NAME. IDENTITY is the value that it counts
by: an address, or the value of a header, claim, body field or other source. Join
the parts of a composite with commas. - reads it from standard input. Its hash
will do too, as the log and weir top print it: hash:.... Leave it out for a
policy that has only shared counters.` + connectionHelp

func newUsageCommand() *cobra.Command {
	return newAdminCommand(&cobra.Command{
		Use:   "usage POLICY [IDENTITY]",
		Short: "Show what an identity has used, has left, and is banned for",
		Long: `Show what an identity has used, has left, and is banned for.

There is a row for each rate of each limit that counts the identity: without a
request, Weir cannot tell which override it would earn.

--all lists every identity that has usage, also with -o csv. Those that no
enforcer remembers, or that may be secrets, appear by their hashes.` + targetHelp,
		Example: `  weir usage -n forum posting 203.0.113.5
  weir usage -n forum posting alice --source jwtClaim:sub -o json
  weir usage -n forum cluster/quota
  weir usage -n forum api --all --limit monthly -o csv > usage.csv
  weir usage posting --anonymous --admin-addr 127.0.0.1:9091`,
	}, "Usage of", admin.Client.Usage, addUsageAll, addCount)
}

func addCount(cmd *cobra.Command, f *adminFlags, _ *outputFormat) {
	cmd.Flags().Func("count", "the identity's own `count`, at which to read the limits that have countFrom", func(text string) error {
		n, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return errors.New("want a whole number, such as 25000")
		}
		f.target.Count = new(int64(n))
		return nil
	})
}

func newResetCommand() *cobra.Command {
	return newAdminCommand(&cobra.Command{
		Use:   "reset POLICY [IDENTITY]",
		Short: "Clear an identity's counters and penalties",
		Long: `Clear an identity's counters, grants and penalties, on every enforcer within a
second. A ban by hand stays until weir unban.

A Bloom filter cannot be reset. Counters that the identity shares with others
are left alone.` + targetHelp,
		Example: `  weir reset -n forum login 203.0.113.5
  weir reset -n forum api acme,alice --limit daily
  weir reset -n forum api - < api-key.txt`,
	}, "Reset", admin.Client.Reset)
}

func newGrantCommand() *cobra.Command {
	var amount int64
	cmd := newAdminCommand(&cobra.Command{
		Use:   "grant POLICY [IDENTITY] --amount N",
		Short: "Give an identity a one-off allowance",
		Long: `Give an identity a one-off allowance, on every enforcer within a second.

A grant is for one limit, and lifts no ban. It lasts until it is spent or the
window ends. A bucket keeps it for its period or a day, whichever is longer. A
SlidingLog keeps at most 10,000, for one period. Concurrency, counts: Distinct
and a Bloom filter take none.` + targetHelp,
		Example: `  weir grant -n forum posting alice --limit daily --amount 500
  weir grant -n forum cluster/quota --amount 100000`,
	}, "Granted to", func(c admin.Client, ctx context.Context, target enforcer.Target) (*enforcer.Standing, error) {
		return c.Grant(ctx, target, amount)
	})
	cmd.Flags().Int64Var(&amount, "amount", 0, "how many requests to add, or how much cost if the limit counts that")
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error {
		if amount < 1 {
			return errors.New("give an --amount of at least 1")
		}
		return nil
	})
	return cmd
}

type adminCall func(admin.Client, context.Context, enforcer.Target) (*enforcer.Standing, error)

func newAdminCommand(cmd *cobra.Command, headline string, call adminCall, extensions ...func(*cobra.Command, *adminFlags, *outputFormat)) *cobra.Command {
	var f adminFlags
	f.register(cmd)
	output := addOutputFlag(cmd)
	cmd.Args = cobra.MatchAll(readEnvironment, f.checkArgs)
	cmd.ValidArgsFunction = f.completePolicy
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		target := f.target
		if target.Policy = args[0]; len(args) > 1 {
			if target.Identity, err = identityFrom(args[1], cmd.InOrStdin()); err != nil {
				return err
			}
		}
		var client admin.Client
		if client, target.Namespace, err = f.client(); err != nil {
			return err
		}
		ctx, cancel := f.kube.bound(cmd.Context())
		defer cancel()
		standing, err := call(client, ctx, target)
		if err != nil {
			return err
		}
		return output.write(cmd.OutOrStdout(), standingReport{standing, headline})
	}
	for _, extend := range extensions {
		extend(cmd, &f, output)
	}
	return cmd
}

// identityFrom lets a secret, such as an API key, stay out of the shell's history and the process list.
func identityFrom(arg string, stdin io.Reader) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	endOnFirstSignal()
	text, err := io.ReadAll(io.LimitReader(stdin, frontend.MaxHeaderBytes+1))
	identity := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if err == nil && (identity == "" || len(text) > frontend.MaxHeaderBytes || strings.Contains(identity, "\n")) {
		err = fmt.Errorf("standard input must hold one identity, on one line of at most %d KiB", frontend.MaxHeaderBytes>>10)
	}
	return identity, err
}

type adminFlags struct {
	adminConnection
	target enforcer.Target
}

func (f *adminFlags) register(cmd *cobra.Command) {
	flags, t := cmd.Flags(), &f.target
	flags.StringVar(&t.Source, "source", "", "which of the policy's identities is meant, such as clientIP, jwtClaim:sub or X-Api-Key")
	flags.BoolVar(&t.Shared, "shared", false, "the counters that everyone shares, in place of an identity")
	flags.BoolVar(&t.Anonymous, "anonymous", false, "the counters of requests that have no identity, in place of one")
	flags.StringVar(&t.Limit, "limit", "", "only the limit of this `name`")
	flags.Func("override", "only the override at this `position`, from 0, or with none the limit's own rate", func(text string) (err error) {
		if t.Override = new(enforcer.OwnRate); text != "none" {
			t.Override, err = position(text)
		}
		return err
	})
	flags.Func("route", "only the route at this `position`, from 0, of a limit with perRoute", func(text string) (err error) {
		t.Route, err = position(text)
		return err
	})
	f.adminConnection.register(cmd)
}

func position(text string) (*int, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return nil, errors.New("want a position in the policy's list, from 0")
	}
	return new(int(n)), nil
}

func (f *adminFlags) checkArgs(_ *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return errors.New("name a policy")
	case len(args) > 2:
		return errors.New("give a policy and one identity: join the parts of a composite with commas")
	case len(args) == 2 && args[1] == "":
		return errors.New("the identity is empty")
	}
	return f.check()
}
