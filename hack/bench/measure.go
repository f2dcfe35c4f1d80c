package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// target is a server under load, and what can be observed of it.
type target struct {
	addr string
	// pid is 0 if the CPU time is not to be read.
	pid int
	// redis has the servers behind it. They are emptied before each trial only if they are the benchmark's own.
	redis    []*redis.Client
	ownRedis bool
	// metricsURL is set for an enforcer.
	metricsURL string
}

// trial is one row of the report.
type trial struct {
	suite, name string
	// target starts the server when it is first needed.
	target func() *target
	load   load
	// against is the trial whose throughput this one's is compared with. It may be nil.
	against *trial
	samples []sample
}

func (t *trial) id() string { return t.suite + "/" + t.name }

// sample is one measurement. Times are in microseconds, and costs are for one decision.
type sample struct {
	perSecond, p50, p99                float64
	serverCPU, redisCPU, redisCommands float64
	// bytesPerKey is Redis's memory, and shardSpread the busiest shard's commands over the idlest's.
	bytesPerKey, shardSpread float64
}

func (t *trial) measure(duration time.Duration) (sample, error) {
	target, requests := t.target(), t.load.prepare()
	for _, r := range target.redis {
		if target.ownRedis {
			if err := r.FlushAll(context.Background()).Err(); err != nil {
				return sample{}, err
			}
		}
	}
	empty, err1 := target.observe()
	_, err2 := t.load.run(target.addr, requests, duration/2)
	before, err3 := target.observe()
	start := time.Now()
	tally, err4 := t.load.run(target.addr, requests, duration)
	elapsed := time.Since(start)
	after, err5 := target.observe()
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		return sample{}, err
	}
	if err := t.check(tally, after.limited-before.limited, after.failures-empty.failures); err != nil {
		return sample{}, err
	}

	slices.Sort(tally.latencies)
	n := len(tally.latencies)
	percentile := func(p int) float64 { return tally.latencies[n*p/100].Seconds() * 1e6 }
	s := sample{
		perSecond: float64(n) / elapsed.Seconds(), p50: percentile(50), p99: percentile(99),
		serverCPU: (after.serverCPU - before.serverCPU) * 1e6 / float64(n),
		redisCPU:  (after.redisCPU - before.redisCPU) * 1e6 / float64(n),
	}
	for i := range after.commands {
		after.commands[i] -= before.commands[i]
		s.redisCommands += after.commands[i] / float64(n)
	}
	if len(after.commands) > 1 {
		s.shardSpread = slices.Max(after.commands) / slices.Min(after.commands)
	}
	// With few keys, the figure would be Redis's own buffers.
	if target.ownRedis && after.keys > 10_000 {
		s.bytesPerKey = (after.memory - empty.memory) / after.keys
	}
	t.samples = append(t.samples, s)
	return s, nil
}

// check refuses a measurement of anything but right answers.
func (t *trial) check(tally tally, limited, failures float64) error {
	answered := tally.allowed + tally.denied
	switch {
	case tally.errors > 0 || answered == 0:
		return fmt.Errorf("%d errors and %d answers", tally.errors, answered)
	case failures > 0:
		return fmt.Errorf("%.0f decisions were made without the store", failures)
	// A new window may begin in the middle of a flood.
	case t.load.flood && tally.allowed > 2*floodLimit*t.load.identities, !t.load.flood && tally.denied > answered/1000:
		return fmt.Errorf("%d allowed and %d denied", tally.allowed, tally.denied)
	case t.target().metricsURL != "" && limited < float64(answered):
		return fmt.Errorf("limits judged only %.0f of %d requests", limited, answered)
	}
	return nil
}

// reading is a target's counters at one moment. CPU times are in seconds.
type reading struct {
	serverCPU, redisCPU, memory, keys float64
	commands                          []float64
	limited, failures                 float64
}

func (t *target) observe() (r reading, err error) {
	if t.pid != 0 {
		if r.serverCPU, err = cpuSeconds(t.pid); err != nil {
			return r, err
		}
	}
	for _, server := range t.redis {
		info, err := server.Info(context.Background(), "cpu", "stats", "memory").Result()
		if err != nil {
			return r, err
		}
		r.redisCPU += sumOf(info, "used_cpu_sys:") + sumOf(info, "used_cpu_user:")
		r.memory += sumOf(info, "used_memory:")
		r.commands = append(r.commands, sumOf(info, "total_commands_processed:"))
		if t.ownRedis {
			r.keys += float64(server.DBSize(context.Background()).Val())
		}
	}
	if t.metricsURL == "" {
		return r, nil
	}
	response, err := http.Get(t.metricsURL)
	if err != nil {
		return r, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	text := string(body)
	r.limited = sumOf(text, "weir_decisions_total")
	r.failures = sumOf(text, "weir_store_errors_total") + sumOf(text, "weir_missing_identity_total") + sumOf(text, "weir_memory_overflows_total")
	return r, err
}

// sumOf adds up the last number on each line that has a prefix, in INFO's format or Prometheus's.
func sumOf(text, prefix string) (sum float64) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, prefix) {
			n, _ := strconv.ParseFloat(line[strings.LastIndexAny(line, " :")+1:], 64)
			sum += n
		}
	}
	return sum
}

// cpuSeconds reads a process's user and system time from Linux's /proc, in ticks of 10 ms.
func cpuSeconds(pid int) (float64, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	user, userErr := strconv.ParseFloat(fields[11], 64)
	system, systemErr := strconv.ParseFloat(fields[12], 64)
	return (user + system) / 100, errors.Join(userErr, systemErr)
}
