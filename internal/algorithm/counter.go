package algorithm

import "github.com/weir-dev/weir/internal/chrono"

// Bounds that every store keeps.
const (
	// MaxUsed caps overdrafts and grants, so that sums stay exact in a float64.
	MaxUsed = 4_000_000_000_000_000
	// MaxLogEntries caps the units of cost that a SlidingLog holds, and so its length.
	MaxLogEntries = 10_000
	// MaxDistinct and MaxSlots cap the members of a DistinctWindow and of a Concurrency limit.
	MaxDistinct = 10_000
	MaxSlots    = 100_000
	// MaxLifetime caps the life of an overdrawn bucket.
	MaxLifetime = 3_660 * chrono.Day
)

// Limit holds the parameters of a counter. Count, Capacity and MaxDelay may
// differ between two charges to one key; the others may not.
type Limit struct {
	Algorithm ID
	Count     int64
	Period    chrono.Micros
	// Capacity is the size of a bucket, the bits in a filter's block, or a BillingWindow's MonthLengths.
	Capacity int64
	// MaxDelay is the longest that a bucket may hold a request.
	MaxDelay chrono.Micros
}

// Size is the largest cost that the limit can admit.
func (l *Limit) Size() int64 {
	if l.Count > 0 && l.Algorithm.Traits().Bucket {
		return l.Capacity
	}
	return l.Count
}

// Penalty bans an identity that has been denied After times, 1 to 255, Within a span.
// If the identity's last ban ended less than MaxBan ago, the new one is twice as long as that, up to MaxBan.
type Penalty struct {
	After               int64
	Within, Ban, MaxBan chrono.Micros
}

// State is what a store holds for a counter at one moment.
//
//	Algorithm      Time              Used                       Extra
//	ClockWindow    now               count                      0
//	RequestWindow  the latest seen   count                      the window's start
//	SlidingWindow  the latest seen   this window's count        the previous window's count
//	SlidingLog     the newest entry  live units                 the entry that must expire to make room
//	buckets        the latest seen   tokens missing, rounded up progress to the next token, of Period
//	BloomFilter    now               1 if the identity is in    0
//	Concurrency    now               slots held                 0
//	DistinctWindow now               values seen                how many of the charge's values are new
//	BillingWindow  the latest seen   count                      the month's end
//
// Used is negative while a grant lasts. A bucket's Extra is then the time at which the grant lapses.
type State struct {
	Time  chrono.Micros
	Used  int64
	Extra int64
}

// Counter is a limit and its state, from which everything that a client is told follows.
type Counter struct {
	Limit
	State
	// End is when the window ends, for an algorithm with KeyPerWindow.
	End chrono.Micros
}

// A model reads one algorithm's states.
//
// The product of a count and a period can pass 2^63, so models work in float64,
// as the transitions do. That is exact below 2^53. A float64 conversion around a
// product stops the compiler from fusing it into a sum, which Lua cannot do.
type model interface {
	usage(c Counter) int64
	resetAt(c Counter) chrono.Micros
	// readyAt is when the usage will have fallen to room, or 0 if it has.
	readyAt(c Counter, room int64) chrono.Micros
	delay(c Counter, cost int64) chrono.Micros
}

// plain is the part of a model that most algorithms share: Used is the usage, and no request is held.
type plain struct{}

func (plain) usage(c Counter) int64              { return c.Used }
func (plain) delay(Counter, int64) chrono.Micros { return 0 }

// Usage is how much of the limit is taken. It is negative while a grant lasts, and above the Size if overdrawn.
func (c Counter) Usage() int64 { return definitions[c.Algorithm].usage(c) }

// ResetAt is when the whole limit will be available, if nothing more is charged.
func (c Counter) ResetAt() chrono.Micros { return definitions[c.Algorithm].resetAt(c) }

// ReadyAt is the first moment at which the counter has room for a cost, or 0 if
// it has room already. The cost must not exceed the limit's Size.
func (c Counter) ReadyAt(cost int64) chrono.Micros {
	return definitions[c.Algorithm].readyAt(c, c.Size()-max(cost, 1))
}

// Delay is how long to hold a request whose cost the counter has just admitted.
func (c Counter) Delay(cost int64) chrono.Micros {
	if cost == 0 {
		return 0
	}
	return definitions[c.Algorithm].delay(c, cost)
}

// after turns a wait into a moment, or into 0 if there is no wait.
func (c Counter) after(wait chrono.Micros) chrono.Micros {
	if wait <= 0 {
		return 0
	}
	return c.Time + wait
}

// readyIfRoom is 0 if the counter has room, and otherwise the moment given.
func (c Counter) readyIfRoom(room int64, otherwise chrono.Micros) chrono.Micros {
	if c.Used <= room {
		return 0
	}
	return otherwise
}
