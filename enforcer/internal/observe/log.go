package observe

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir-dev/weir/enforcer/internal/meter"
	"github.com/weir-dev/weir/enforcer/internal/plan"
)

// Log writes at a bounded rate. Each kind of event has its own budget, so that a flood of denials
// hides no ban. Each policy also has a small share of its own, which another's flood cannot use up.
type Log struct {
	logger        *slog.Logger
	rawIdentities bool
	common        [lineKinds]*rate.Limiter
	failures      *rate.Limiter
}

type lineKind int

const (
	denialLine lineKind = iota
	banLine
	lineKinds
)

// A policy's share of each kind of line.
const (
	shareInterval = 10 * time.Second
	shareBurst    = 10
)

// logShare is one policy's part of the log.
type logShare struct {
	own [lineKinds]*rate.Limiter
	// refusedIn is the last millisecond in which a line found no room. The rest of a flood's lines in it take no lock.
	refusedIn [lineKinds]atomic.Int64
	// dropped counts the lines that were not written, and reported is the part of that which a line has told of.
	dropped, reported atomic.Uint64
}

func newLogShare() *logShare {
	share := new(logShare)
	for kind := range share.own {
		share.own[kind] = rate.NewLimiter(rate.Every(shareInterval), shareBurst)
	}
	return share
}

// allow takes a line from the common budget, or else from the share.
func (s *logShare) allow(kind lineKind, common *rate.Limiter, now time.Time) bool {
	if s.refusedIn[kind].Load() == now.UnixMilli() {
		return false
	}
	if common.AllowN(now, 1) || s.own[kind].AllowN(now, 1) {
		return true
	}
	s.refusedIn[kind].Store(now.UnixMilli())
	return false
}

// NewLog returns a Log that names identities by their hashes, unless rawIdentities is set.
func NewLog(logger *slog.Logger, rawIdentities bool) *Log {
	return &Log{
		logger: logger, rawIdentities: rawIdentities,
		common: [...]*rate.Limiter{rate.NewLimiter(5, 50), rate.NewLimiter(5, 50)}, failures: rate.NewLimiter(1, 5),
	}
}

// Namespace returns the Observer that logs the decisions of the revision that metrics counts.
func (l *Log) Namespace(metrics *NamespaceMetrics) Observer { return namespaceLog{l, metrics} }

type namespaceLog struct {
	*Log
	metrics *NamespaceMetrics
}

func (l namespaceLog) Observe(ctx context.Context, event *Event) {
	for _, err := range event.Reservation.StoreErrors {
		if l.failures.Allow() {
			l.logger.Error("the store failed a decision", "error", err)
		}
	}
	p := event.Plan
	for i := range p.Matches {
		if r := p.Matches[i].Refusal; r != nil && r.Cause == plan.MissingIdentity && !p.DryRun {
			if dropped, ok := l.admit(ctx, denialLine, p, r.Limit); ok {
				l.write(ctx, slog.LevelInfo, "denied for want of an identity", p, r.Limit, dropped)
			}
		}
	}
	for c, result := range event.outcomes {
		switch {
		case result == allowed:
		case c.NewBan:
			l.ban(ctx, p, c)
		default:
			l.denial(ctx, p, c)
		}
	}
}

func (l namespaceLog) denial(ctx context.Context, p *plan.Plan, c *meter.Check) {
	if dropped, ok := l.admit(ctx, denialLine, p, c.Planned.Limit); ok {
		l.Counter(ctx, slog.LevelInfo, "denied", p, c.Planned,
			slog.Bool("banned", c.BannedUntil != 0), slog.Duration("retryAfter", c.RetryAfter(p.Now)), dropped)
	}
}

func (l namespaceLog) ban(ctx context.Context, p *plan.Plan, c *meter.Check) {
	if dropped, ok := l.admit(ctx, banLine, p, c.Planned.Limit); ok {
		l.Counter(ctx, slog.LevelWarn, "banned", p, c.Planned, slog.Duration("for", (c.BannedUntil-p.Now).Duration()), dropped)
	}
}

// admit reports whether a line about a limit may be written. If the policy has lost lines since its last one, dropped says how many.
func (l namespaceLog) admit(ctx context.Context, kind lineKind, p *plan.Plan, limit *plan.Limit) (dropped slog.Attr, ok bool) {
	if kind == denialLine && !l.logger.Enabled(ctx, slog.LevelInfo) {
		return dropped, false
	}
	share := l.metrics.policies[limit.Policy.Position].log
	if !share.allow(kind, l.common[kind], time.UnixMicro(int64(p.Now))) {
		share.dropped.Add(1)
		return dropped, false
	}
	if total := share.dropped.Load(); total > 0 {
		if before := share.reported.Swap(total); total > before {
			dropped = slog.Uint64("dropped", total-before)
		}
	}
	return dropped, true
}

// Counter writes a line about one of a plan's counters. No budget applies.
func (l *Log) Counter(ctx context.Context, level slog.Level, message string, p *plan.Plan, c *plan.Counter, more ...slog.Attr) {
	identity := slog.String("identityHash", c.Hash.String())
	// A command that names an identity by its hash gives no value.
	if l.rawIdentities && c.Value != "" {
		identity = slog.String("identity", c.Value[:min(len(c.Value), 256)])
	}
	l.write(ctx, level, message, p, c.Limit, append([]slog.Attr{identity}, more...)...)
}

// Policy writes a line about a whole policy. No budget applies.
func (l *Log) Policy(ctx context.Context, level slog.Level, message, namespace, policy string, more ...slog.Attr) {
	l.logger.LogAttrs(ctx, level, message, append([]slog.Attr{slog.String("namespace", namespace), slog.String("policy", policy)}, more...)...)
}

func (l *Log) write(ctx context.Context, level slog.Level, message string, p *plan.Plan, limit *plan.Limit, more ...slog.Attr) {
	l.logger.LogAttrs(ctx, level, message, append([]slog.Attr{
		slog.String("namespace", p.Rules.Namespace), slog.String("policy", limit.Policy.Name),
		slog.String("limit", limit.Name), slog.Bool("shadow", limit.Policy.Shadow),
	}, more...)...)
}
