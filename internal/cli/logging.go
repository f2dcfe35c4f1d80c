package cli

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

// logFlags are the flags of a server's log.
type logFlags struct {
	format string
	level  slog.Level
}

func (f *logFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.format, "log-format", "text", "text or json")
	flags.TextVar(&f.level, "log-level", slog.LevelInfo, "least `level` to log: debug, info, warn or error")
}

// logger returns a logger that writes to w, and sends client-go's messages there too.
func (f *logFlags) logger(w io.Writer) (*slog.Logger, error) {
	var handler slog.Handler
	switch options := (&slog.HandlerOptions{Level: f.level}); f.format {
	case "text":
		handler = slog.NewTextHandler(w, options)
	case "json":
		handler = slog.NewJSONHandler(w, options)
	default:
		return nil, fmt.Errorf("--log-format %q: want text or json", f.format)
	}
	logger := slog.New(handler)
	klog.SetSlogLogger(logger)
	return logger, nil
}
