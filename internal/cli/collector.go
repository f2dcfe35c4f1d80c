package cli

import (
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// gcPercent suits a small live heap with much garbage from each call, which Go's default would collect too often.
const gcPercent = 400

// tuneCollector trades memory for speed, up to nine tenths of the container's
// limit. GOGC and GOMEMLIMIT, where set, have the last word.
func tuneCollector(logger *slog.Logger) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if _, err := memlimit.Set(); err != nil {
		logger.Debug("found no memory limit", "error", err)
	}
}
