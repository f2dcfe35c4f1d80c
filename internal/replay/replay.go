// Package replay tells what policies would have done to the traffic in access logs.
//
// A trial (trial.go) runs the real enforcer on the memory store, on the log's own
// clock. It settles each request when the log says that it ended (settle.go), and
// keeps a tally for each limit (tally.go). Each tally also records its charges
// (trace.go), which are run again to find the smallest count that denies nobody
// (smallest.go).
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/accesslog"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/terminal"
)

// DefaultMemoryBytes holds about ten million live counters. The store takes only what it needs.
const DefaultMemoryBytes = 2 << 30

// GCPercent suits a process that replays. At Go's default, a sixth of its time goes to collections.
const GCPercent = 300

// Options configures a replay.
type Options struct {
	Policies []*ruleset.Set
	// Baseline, if not nil, is replayed too, and compared request by request.
	Baseline []*ruleset.Set
	// Namespace, if set, judges every request.
	Namespace string
	// Gateway, if set, is the one that wrote the logs.
	Gateway enforcer.GatewayRef
	// Host stands in where a line has none.
	Host           string
	TrustedProxies []netip.Prefix
	ClientIPHeader string
	// MemoryBytes bounds each memory store. It is DefaultMemoryBytes if 0.
	MemoryBytes int64
	// Reorder is accesslog.DefaultReorder if 0.
	Reorder int
	// Top is how many identities to name for each limit.
	Top int
	// ShowSecrets names identities that look like credentials, in place of their hashes.
	ShowSecrets bool
}

// Run replays logs, merged by time.
func Run(ctx context.Context, logs []accesslog.Log, options Options) (*Report, error) {
	options.MemoryBytes = cmp.Or(options.MemoryBytes, DefaultMemoryBytes)
	var traces spool
	defer traces.close()

	r := run{options: &options}
	var err error
	if r.trial, err = newTrial(options.Policies, &options, &traces); err != nil {
		return nil, err
	}
	if options.Baseline != nil {
		if r.baseline, err = newTrial(options.Baseline, &options, nil); err != nil {
			return nil, fmt.Errorf("baseline: %w", err)
		}
	}
	r.survey = newSurvey(options.ClientIPHeader, r.trial, r.baseline)

	if err := r.replay(ctx, logs); err != nil {
		return nil, err
	}
	if first := r.omissions.Unreadable.First; r.trial.requests == 0 && len(first) > 0 {
		return nil, fmt.Errorf("found no request: line %d of %s %s; the formats are nginx's and Apache's combined, Envoy's default, and Caddy's and Traefik's JSON",
			first[0].Line, terminal.Printable(first[0].File), first[0].Cause)
	}
	if traces.err != nil {
		return nil, fmt.Errorf("keeping the charges in a temporary file: %w", traces.err)
	}
	return r.report(ctx)
}

type run struct {
	options         *Options
	trial, baseline *trial
	survey          *survey
	omissions       accesslog.Omissions

	newlyDenied, newlyAllowed int64
}

// batch is some requests on their way through a replay.
type batch struct {
	entries []*accesslog.Entry
	// trial and baseline have an outcome for each entry.
	trial, baseline outcomes
	// bytes is the size of the entries.
	bytes int
}

func (b *batch) reset() {
	clear(b.entries)
	b.entries, b.bytes = b.entries[:0], 0
	b.trial.reset()
	b.baseline.reset()
}

const (
	batchSize = 256
	// The stream yields in bursts, and there are batches enough for one.
	batches = accesslog.DefaultReorder / batchSize
	// These bound a batch, and all those under way, when lines are long.
	maxBatchBytes, maxPendingBytes = 1 << 20, 10 << 20
)

// replay reads, decides and counts side by side. The batches go round from one stage to the next.
func (r *run) replay(ctx context.Context, logs []accesslog.Log) error {
	empty, read, decided := make(chan *batch, batches), make(chan *batch, batches), make(chan *batch, batches)
	for range batches {
		empty <- new(batch)
	}
	defer close(empty)

	var stream *accesslog.Stream
	go func() {
		defer close(read)
		stream = accesslog.NewStream(ctx, logs, r.survey.wanted, cmp.Or(r.options.Reorder, accesslog.DefaultReorder))
		r.readAll(stream, empty, read)
	}()
	go func() {
		defer close(decided)
		for b := range read {
			r.decide(b)
			decided <- b
		}
	}()

	for {
		select {
		case <-ctx.Done():
			// The reader may be stuck on a pipe, so it is not waited for.
			return errInterrupted
		case b, open := <-decided:
			if ctx.Err() != nil {
				return errInterrupted
			}
			if !open {
				r.omissions = stream.Omissions
				return stream.Err()
			}
			r.record(b)
			empty <- b
		}
	}
}

var errInterrupted = errors.New("interrupted")

// readAll fills the batches that come back empty, and passes them on.
func (r *run) readAll(stream *accesslog.Stream, empty <-chan *batch, read chan<- *batch) {
	var spare []*batch
	pending := 0
	for returned := range empty {
		pending -= returned.bytes
		returned.reset()
		spare = append(spare, returned)
		for len(spare) > 0 && pending < maxPendingBytes {
			b := spare[len(spare)-1]
			spare = spare[:len(spare)-1]
			more := r.read(b, stream)
			pending += b.bytes
			read <- b
			if !more {
				return
			}
		}
	}
}

// read fills a batch, and reports whether the stream may have more.
func (r *run) read(b *batch, stream *accesslog.Stream) bool {
	for len(b.entries) < batchSize && b.bytes < maxBatchBytes {
		e := stream.Next()
		if e == nil {
			return false
		}
		e.Host = cmp.Or(e.Host, r.options.Host)
		r.survey.note(e)
		b.entries, b.bytes = append(b.entries, e), b.bytes+e.Bytes
	}
	return true
}

func (r *run) decide(b *batch) {
	var request enforcer.Request
	for _, e := range b.entries {
		request.Method, request.Host, request.Path, request.IP, request.Headers = e.Method, e.Host, e.Target, e.Peer, e.Headers
		r.trial.decide(&request, e, &b.trial)
		if r.baseline != nil {
			r.baseline.decide(&request, e, &b.baseline)
		}
	}
}

func (r *run) record(b *batch) {
	for i, e := range b.entries {
		after := &b.trial.list[i]
		r.trial.record(after, e)
		if r.baseline == nil {
			continue
		}
		before := &b.baseline.list[i]
		r.baseline.record(before, e)
		if before.reason.Allows() && !after.reason.Allows() {
			r.newlyDenied++
		} else if !before.reason.Allows() && after.reason.Allows() {
			r.newlyAllowed++
		}
	}
}
