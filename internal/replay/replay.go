// Package replay tells what policies would have done to the traffic in access logs.
//
// A trial (trial.go) runs the real enforcer on the memory store, on the log's own
// clock, and keeps a tally for each limit (tally.go). Each tally also records its
// charges (trace.go), which are run again to find the smallest count that denies
// nobody (smallest.go).
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/enforcer/store"
	"github.com/weir-dev/weir/internal/accesslog"
	"github.com/weir-dev/weir/ruleset"
)

// DefaultMemoryBytes holds about ten million live counters. The store takes only what it needs.
const DefaultMemoryBytes = 2 << 30

// Options configures a replay.
type Options struct {
	Policies []*ruleset.Set
	// Baseline, if not nil, is replayed too, and compared request by request.
	Baseline []*ruleset.Set
	// Namespace, if set, judges every request.
	Namespace string
	// Host stands in where a line has none.
	Host           string
	TrustedProxies []netip.Prefix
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
	r.survey = newSurvey(r.trial, r.baseline)

	if err := r.replay(ctx, logs); err != nil {
		return nil, err
	}
	if first := r.omissions.Unreadable.First; r.trial.requests == 0 && len(first) > 0 {
		return nil, fmt.Errorf("found no request: line %d of %s %s; the formats are nginx's and Apache's combined, Envoy's default, and Caddy's and Traefik's JSON",
			first[0].Line, printable(first[0].File), first[0].Cause)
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

// replay reads on one core while it decides on another.
func (r *run) replay(ctx context.Context, logs []accesslog.Log) error {
	reorder := cmp.Or(r.options.Reorder, accesslog.DefaultReorder)
	// The stream yields in bursts, and there is room for one.
	const batchSize = 512
	batches := make(chan []*accesslog.Entry, min(reorder, accesslog.DefaultReorder)/batchSize)
	var stream *accesslog.Stream
	go func() {
		defer close(batches)
		stream = accesslog.NewStream(ctx, logs, r.survey.headers, reorder)
		for more := true; more; {
			batch := make([]*accesslog.Entry, 0, batchSize)
			for more && len(batch) < batchSize {
				e := stream.Next()
				if more = e != nil; more {
					batch = append(batch, e)
				}
			}
			select {
			case batches <- batch:
			case <-ctx.Done():
				return
			}
		}
	}()

	var request enforcer.Request
	for {
		select {
		case <-ctx.Done():
			// The reader may be stuck on a pipe, so it is not waited for.
			return errInterrupted
		case batch, open := <-batches:
			if ctx.Err() != nil {
				return errInterrupted
			}
			if !open {
				r.omissions = stream.Omissions
				return stream.Err()
			}
			for _, e := range batch {
				request = enforcer.Request{Method: e.Method, Host: cmp.Or(e.Host, r.options.Host), Path: e.Target, IP: e.Peer, Headers: e.Headers}
				r.survey.note(&request, e.Time)
				r.decide(&request, e.Time)
			}
		}
	}
}

var errInterrupted = errors.New("interrupted")

func (r *run) decide(request *enforcer.Request, now store.Micros) {
	allowed := r.trial.decide(request, now)
	if r.baseline == nil {
		return
	}
	if before := r.baseline.decide(request, now); before && !allowed {
		r.newlyDenied++
	} else if !before && allowed {
		r.newlyAllowed++
	}
}
