package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is for a build without Git to set: -ldflags "-X github.com/weir-dev/weir/internal/cli.version=v1.2.3".
var version string

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			var module string
			if info, ok := debug.ReadBuildInfo(); ok {
				module = info.Main.Version
			}
			fmt.Fprintf(cmd.OutOrStdout(), "weir %s %s %s/%s\n", cmp.Or(version, module, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
