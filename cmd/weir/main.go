// Command weir is the controller, the enforcer and the tools for policy authors.
package main

import (
	"os"
	// Policies name time zones, and the image has no zone database.
	_ "time/tzdata"

	"github.com/weir-dev/weir/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
