// Package cli holds the flags and wiring of the weir command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/utils/clock"
)

// Main runs the command that os.Args names, and returns its exit code.
func Main() int { return MainWithClock(clock.RealClock{}) }

// MainWithClock is Main with another clock for the controller, so that a test can move time.
func MainWithClock(controllerClock clock.WithTicker) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends a slow shutdown.
	context.AfterFunc(ctx, stop)

	root := newRoot(controllerClock)
	actAsPlugin(root, os.Args)
	return execute(ctx, root)
}

// endOnFirstSignal is for a command that has nothing to wind down, and whose wait for standard input would outlast the signal.
func endOnFirstSignal() { signal.Reset(os.Interrupt, syscall.SIGTERM) }

func newRoot(controllerClock clock.WithTicker) *cobra.Command {
	root := &cobra.Command{
		Use:   "weir",
		Short: "Rate limits for Kubernetes",
		Long: "Rate limits for Kubernetes.\n\n" +
			"Every flag can also be set by a variable: --redis-prefix by WEIR_REDIS_PREFIX.",
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: readEnvironment,
	}
	root.AddCommand(newControllerCommand(controllerClock))
	root.AddCommand(newValidate())
	root.AddCommand(newReplay())
	root.AddCommand(newExplainCommand(), newUsageCommand(), newResetCommand(), newGrantCommand())
	root.AddCommand(newTopCommand(), newBansCommand(), newBanCommand(), newUnbanCommand(), newPoliciesCommand())
	root.AddCommand(newEnforcerCommand(), newVersionCommand())
	return root
}

// readEnvironment is the hook of every command. Cobra checks Args before that, so a check that reads flags calls it first.
func readEnvironment(cmd *cobra.Command, _ []string) error { return setFromEnvironment(cmd.Flags()) }

// setFromEnvironment gives each flag that the command line left alone the value of its WEIR_* variable.
func setFromEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "WEIR_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value, ok := os.LookupEnv(name); ok && !flag.Changed {
			if err := flags.Set(flag.Name, value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", name, err))
			}
		}
	})
	return errors.Join(errs...)
}
