package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/weir-dev/weir/internal/accesslog"
	"github.com/weir-dev/weir/internal/manifest"
	"github.com/weir-dev/weir/internal/replay"
	"github.com/weir-dev/weir/internal/ruleset"
)

type replayFlags struct {
	options                   replay.Options
	policies, baseline        []string
	memorySize                resource.QuantityValue
	maxDenied, maxNewlyDenied threshold
	output                    *outputFormat
}

func newReplay() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay --policies PATH LOG...",
		Short: "Show what policies would have done to the traffic in access logs",
		Long: `Show what policies would have done to the traffic in access logs: how many
requests each limit would have denied, whose and when, and the smallest count
that would have denied nobody. It needs no cluster and no Redis.

A LOG is a file, or - for standard input, and may be compressed with gzip.
Several are merged by time. The formats are nginx's and Apache's combined,
Envoy's and Istio's default, and the JSON of Caddy and Traefik.

Exits with 0 after a replay, 1 if it fails or --max-denied or --max-newly-denied
is exceeded, and 2 if the command line is wrong.`,
		Example: `  weir replay --policies policies/ /var/log/nginx/access.log*
  kubectl logs deploy/traefik | weir replay --policies policies/ -n shop -
  weir replay --policies policies/ --baseline main/policies/ --max-newly-denied 0.1% access.log.gz`,
		Args: func(cmd *cobra.Command, logs []string) error {
			// The variables are not read until later, and what they lack or hold is a fault of usage too.
			if err := setFromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			return f.validate(logs)
		},
		RunE: f.run,
	}

	flags := cmd.Flags()
	flags.StringSliceVar(&f.policies, "policies", nil, "replay the policies in these `paths`: files, folders, or - for standard input")
	flags.StringSliceVar(&f.baseline, "baseline", nil, "compare with the policies in these `paths`")
	addGatewayFlag(flags, &f.options.Gateway, "the Gateway that wrote the logs")
	flags.StringVarP(&f.options.Namespace, "namespace", "n", "", "give every request, and the policies that name none, to this namespace")
	flags.StringVar(&f.options.Host, "host", "", "the host of requests whose line has none")
	addClientIPFlags(flags, &f.options.TrustedProxies, &f.options.ClientIPHeader)
	flags.Var(&f.maxDenied, "max-denied", "fail if more requests are denied than this count or percentage")
	flags.Var(&f.maxNewlyDenied, "max-newly-denied", "the same, for the requests that the baseline allows")
	flags.IntVar(&f.options.Top, "top", 5, "how many of the identities hit hardest to name for each limit")
	flags.BoolVar(&f.options.ShowSecrets, "show-secrets", false, "name identities that look like credentials, in place of their hashes")
	flags.IntVar(&f.options.Reorder, "reorder", accesslog.DefaultReorder, "how many `lines` late a request may be logged")
	f.memorySize.Quantity = *resource.NewQuantity(replay.DefaultMemoryBytes, resource.BinarySI)
	flags.Var(&f.memorySize, "memory-store-size", "the most memory for live counters")
	f.output = addOutputFlag(cmd)

	for _, name := range []string{"policies", "baseline"} {
		cobra.CheckErr(cmd.MarkFlagFilename(name, "yaml", "yml", "json"))
	}
	for _, name := range []string{"namespace", "host", "trusted-proxies", "client-ip-header", "max-denied", "max-newly-denied", "top", "reorder", "memory-store-size"} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions))
	}
	return cmd
}

func (f *replayFlags) validate(logs []string) error {
	paths := slices.Concat(f.policies, f.baseline, logs)
	switch stdin := slices.Index(paths, manifest.Stdin); {
	case len(logs) == 0:
		return errors.New("name an access log, or - for standard input")
	case len(f.policies) == 0:
		return errors.New("give the policies to replay with --policies")
	case stdin >= 0 && slices.Contains(paths[stdin+1:], manifest.Stdin):
		return errors.New("standard input can be read only once")
	case f.maxNewlyDenied.text != "" && len(f.baseline) == 0:
		return errors.New("--max-newly-denied needs --baseline")
	case f.options.Top < 0:
		return errors.New("--top must not be negative")
	case f.options.Reorder < 1:
		return errors.New("--reorder must be at least 1")
	case f.memorySize.Value() < 1<<20:
		return errors.New("--memory-store-size must be at least 1Mi")
	}
	return nil
}

func (f *replayFlags) run(cmd *cobra.Command, paths []string) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(replay.GCPercent)
	}
	f.options.MemoryBytes = f.memorySize.Value()
	var err error
	if f.options.Policies, err = f.load(cmd, "policies", f.policies); err != nil {
		return err
	}
	if f.options.Baseline, err = f.load(cmd, "baseline", f.baseline); err != nil {
		return err
	}

	var logs logFiles
	defer logs.close()
	for _, path := range paths {
		if err := logs.open(path); err != nil {
			return err
		}
	}
	hideProgress := logs.showProgress(os.Stderr)
	result, err := replay.Run(cmd.Context(), logs.logs, f.options)
	hideProgress()
	if err != nil {
		return err
	}

	if err := f.output.write(cmd.OutOrStdout(), replayReport{result}); err != nil {
		return err
	}
	if result.Requests == 0 && f.maxDenied.text+f.maxNewlyDenied.text != "" {
		return errors.New("the logs hold no requests, so a threshold would check nothing")
	}
	if f.maxDenied.exceeded(result.Denied, result.Requests) {
		return fmt.Errorf("%d of %d requests are denied, and --max-denied is %s", result.Denied, result.Requests, &f.maxDenied)
	}
	if b := result.Baseline; b != nil && f.maxNewlyDenied.exceeded(b.NewlyDenied, result.Requests) {
		return fmt.Errorf("%d of %d requests are newly denied, and --max-newly-denied is %s", b.NewlyDenied, result.Requests, &f.maxNewlyDenied)
	}
	return nil
}

func (f *replayFlags) load(cmd *cobra.Command, flag string, paths []string) ([]*ruleset.Set, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	result, err := manifest.Load(paths, cmd.InOrStdin(), f.options.Namespace)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--%s is not valid:\n%w", flag, err)
	// An empty baseline is the state before the first policy.
	case result.Policies == 0 && flag == "policies":
		return nil, fmt.Errorf("there is no policy in %s", strings.Join(paths, ", "))
	}
	return result.Sets, nil
}

type replayReport struct{ *replay.Report }

func (r replayReport) writeText(w io.Writer) { r.WriteText(w) }

// logFiles are the open logs of a replay.
type logFiles struct {
	logs  []accesslog.Log
	files []*os.File
	infos []os.FileInfo
}

// open adds a log, unless it is there already: overlapping globs must not double the traffic.
func (l *logFiles) open(path string) error {
	file, name := os.Stdin, "<stdin>"
	if path != manifest.Stdin {
		var err error
		if file, err = os.Open(path); err != nil {
			return err
		}
		name, l.files = path, append(l.files, file)
	}
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%s is a folder: name the logs in it", path)
	case !slices.ContainsFunc(l.infos, func(other os.FileInfo) bool { return os.SameFile(info, other) }):
		l.logs, l.infos = append(l.logs, accesslog.Log{Name: name, Reader: file}), append(l.infos, info)
	}
	return nil
}

func (l *logFiles) close() {
	for _, file := range l.files {
		file.Close()
	}
}

// showProgress draws a bar of the bytes read, if out is a terminal, until hide is called.
func (l *logFiles) showProgress(out *os.File) (hide func()) {
	if !term.IsTerminal(int(out.Fd())) {
		return func() {}
	}
	// The extra byte keeps the bar up while the smallest counts are sought. A pipe has no size, and gets a spinner.
	total := int64(1)
	for _, info := range l.infos {
		total += info.Size()
	}
	if slices.ContainsFunc(l.infos, func(info os.FileInfo) bool { return !info.Mode().IsRegular() }) {
		total = -1
	}
	bar := progressbar.NewOptions64(total, progressbar.OptionSetWriter(out), progressbar.OptionSetDescription("replaying"),
		progressbar.OptionShowBytes(true), progressbar.OptionSetWidth(30), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
	for i := range l.logs {
		// This reader ignores the bar's errors, such as that a log has grown.
		reader := progressbar.NewReader(l.logs[i].Reader, bar)
		l.logs[i].Reader = &reader
	}
	return func() { _ = bar.Finish() }
}

// threshold is a flag's count of requests, or percentage of them. Unset, it is never exceeded.
type threshold struct {
	text    string
	value   float64
	percent bool
}

func (t *threshold) String() string { return t.text }

func (*threshold) Type() string { return "N|N%" }

func (t *threshold) Set(text string) error {
	number, percent := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(number, 64)
	// 0.01 is most likely meant as a share.
	if err != nil || !(value >= 0) || !percent && value != math.Trunc(value) {
		return errors.New("must be a whole number of requests or a percentage, such as 100 or 0.5%")
	}
	*t = threshold{text: text, value: value, percent: percent}
	return nil
}

func (t *threshold) exceeded(n, requests int64) bool {
	if t.percent {
		return 100*float64(n)/float64(requests) > t.value
	}
	return t.text != "" && float64(n) > t.value
}
