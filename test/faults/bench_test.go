package faults_test

import (
	"slices"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/enforcer/store/redisstore"
	"github.com/weir-dev/weir/internal/testenv"
)

// BenchmarkOutage takes Redis away for three seconds in each iteration, and reports what the callers saw over all.
func BenchmarkOutage(b *testing.B) {
	b.Run("frozen", func(b *testing.B) { benchmarkOutage(b, (*testenv.Process).Freeze, (*testenv.Process).Thaw) })
	b.Run("killed", func(b *testing.B) { benchmarkOutage(b, (*testenv.Process).Kill, (*testenv.Process).Restart) })
}

func benchmarkOutage(b *testing.B, takeAway, bringBack func(*testenv.Process)) {
	r := testenv.StartRedis(b)
	f := startFleet(b, redisstore.DefaultTimeout, "--redis", r.URL)
	var slowest, opening, resuming time.Duration
	var whileOpen []time.Duration
	for b.Loop() {
		h := f.startLoad()
		gone := time.Now()
		takeAway(r.Process)
		h.awaitUp(0)
		open := time.Now()
		time.Sleep(time.Until(gone.Add(3 * time.Second)))
		back := time.Now()
		bringBack(r.Process)
		h.awaitEnforcement()
		h.stop()

		h.awaitReason(enforcer.FailedOpen)
		opening = max(opening, open.Sub(gone))
		for _, c := range h.since(gone) {
			testenv.Must(b, c.err)
			slowest = max(slowest, c.end.Sub(c.start))
			if c.start.After(open) && c.start.Before(back) {
				whileOpen = append(whileOpen, c.end.Sub(c.start))
			}
			if c.Reason == enforcer.FailedOpen || c.Reason == enforcer.Unavailable {
				resuming = max(resuming, c.end.Sub(back))
			}
		}
	}
	slices.Sort(whileOpen)
	b.ReportMetric(0, "ns/op")
	for unit, d := range map[string]time.Duration{
		"slowest-answer-ms": slowest, "until-open-ms": opening, "p99-while-open-ms": whileOpen[len(whileOpen)*99/100], "until-enforcing-ms": resuming,
	} {
		b.ReportMetric(d.Seconds()*1000, unit)
	}
}
