package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

// The exit codes of every command.
const (
	exitOK = 0
	// exitFailed means that the command could not do its job, or that its answer is no.
	exitFailed = 1
	// exitUsage means that the command line is wrong, and nothing was done.
	exitUsage = 2
)

// errReported is how a command fails when its output has already said why.
var errReported = errors.New("reported")

// execute runs the command line, prints any error, and returns the exit code.
func execute(ctx context.Context, root *cobra.Command) int {
	parsed, prepare := false, root.PersistentPreRunE
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		err := prepare(cmd, args)
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitOK
	case !parsed:
		fmt.Fprintf(root.ErrOrStderr(), "weir: %v\nSee '%s --help'.\n", err, cmd.CommandPath())
		return exitUsage
	case !errors.Is(err, errReported):
		fmt.Fprintln(root.ErrOrStderr(), "weir:", err)
	}
	return exitFailed
}
