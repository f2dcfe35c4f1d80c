package replay_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/weir-dev/weir/internal/accesslog"
	"github.com/weir-dev/weir/internal/replay"
	"github.com/weir-dev/weir/internal/testenv"
)

// Every request meets a bucket and a window, and a tenth meet a log with a penalty as well.
var benchPolicies = policy("site", `identity: [{clientIP: {}}], limits: [
    {name: burst, algorithm: TokenBucket, rate: 10/s}, {name: minute, algorithm: FixedWindow, rate: 300/m}]`) +
	policy("login", `routes: [{path: /login, methods: [POST]}], identity: [{clientIP: {}}], limits: [
    {name: tries, algorithm: SlidingLog, rate: 5/m, penalty: {after: 5, within: 1m, ban: 10m}}]`)

// traffic is 500 requests a second from 10,000 clients, a few of them busy. One line in twenty is up to 2s late.
func traffic() func() request {
	random := rand.New(rand.NewPCG(1, 2))
	clients := rand.NewZipf(random, 1.1, 10, 9_999)
	now := time.Minute
	return func() request {
		now += time.Duration(random.ExpFloat64() * float64(2*time.Millisecond))
		client := clients.Uint64()
		r := get(now, fmt.Sprintf("198.18.%d.%d", client/256, client%256), fmt.Sprintf("/products/%d?ref=home", random.IntN(100_000)))
		r.agent = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
		if random.IntN(10) == 0 {
			r.method, r.target = "POST", "/login"
		}
		if random.IntN(20) == 0 {
			r.at -= time.Duration(random.Int64N(int64(2 * time.Second)))
		}
		return r
	}
}

func replayAll(t testing.TB, options replay.Options, log io.Reader, lines int) {
	t.Helper()
	report, err := replay.Run(t.Context(), []accesslog.Log{{Name: "log", Reader: log}}, options)
	testenv.Must(t, err)
	if report.Requests != int64(lines) || report.Denied == 0 || report.Limits[0].SmallestCount == 0 {
		t.Fatalf("replayed %d of %d lines, denied %d, and found the count %d", report.Requests, lines, report.Denied, report.Limits[0].SmallestCount)
	}
}

// BenchmarkReplay times all of a replay, from the log's bytes to the smallest counts.
func BenchmarkReplay(b *testing.B) {
	const lines = 500_000
	defer debug.SetGCPercent(debug.SetGCPercent(replay.GCPercent))
	options := replay.Options{Policies: load(b, benchPolicies), Top: 5}
	for _, format := range []struct {
		name string
		line func(request) string
	}{{"combined", combined}, {"combined.gz", combined}, {"envoy", envoy}, {"caddy", caddy}, {"traefik", traefik}} {
		b.Run(format.name, func(b *testing.B) {
			// From a file, so that the log does not swell the heap and spare the replay its collections.
			path := writeLog(b, strings.HasSuffix(format.name, ".gz"), format.line, lines)
			runtime.GC()
			for b.Loop() {
				log, err := os.Open(path)
				testenv.Must(b, err)
				replayAll(b, options, log, lines)
				log.Close()
			}
			b.ReportMetric(float64(b.N*lines)/b.Elapsed().Seconds(), "lines/s")
		})
	}
}

func writeLog(b *testing.B, compress bool, format func(request) string, lines int) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "access.log"))
	testenv.Must(b, err)
	defer file.Close()
	var w io.WriteCloser = file
	if compress {
		w = gzip.NewWriter(file)
	}
	_, err = io.Copy(w, &generator{format: format, next: traffic(), left: lines})
	testenv.Must(b, err)
	testenv.Must(b, w.Close())
	return file.Name()
}

// generator is a log that is written as it is read.
type generator struct {
	format func(request) string
	next   func() request
	left   int
	// each, if set, is told how many lines are left after each one.
	each    func(left int)
	pending bytes.Buffer
}

func (g *generator) Read(p []byte) (int, error) {
	for g.left > 0 && g.pending.Len() < len(p) {
		g.pending.WriteString(g.format(g.next()))
		if g.left--; g.each != nil {
			g.each(g.left)
		}
	}
	return g.pending.Read(p)
}

// BenchmarkMemory reports the most live heap that a replay adds, sampled every 10,000 lines.
func BenchmarkMemory(b *testing.B) {
	options := replay.Options{Policies: load(b, benchPolicies)}
	liveHeap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	var shorter float64
	for _, lines := range []int{500_000, 5_000_000} {
		b.Run(fmt.Sprint(lines), func(b *testing.B) {
			before, peak := liveHeap(), 0.0
			for b.Loop() {
				replayAll(b, options, &generator{format: combined, next: traffic(), left: lines, each: func(left int) {
					if left%10_000 == 0 {
						peak = max(peak, liveHeap()-before)
					}
				}}, lines)
			}
			b.ReportMetric(peak, "MiB")
			// The lines in flight between the reader and the enforcer vary from one sample to the next.
			if shorter > 0 && peak > 1.25*shorter {
				b.Errorf("ten times the lines took %.1f MiB, against %.1f", peak, shorter)
			}
			shorter = peak
		})
	}
}
