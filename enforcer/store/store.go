// Package store is the contract between the enforcer and the place where its counters live.
//
// A store does one thing: it moves the counters of a transaction to their next
// state, all of them or none, and returns those states. What a state means to a
// client, such as how much remains and when to retry, is derived from it here,
// once for every store.
package store

import (
	"context"
	"errors"
	"time"
)

// Store keeps counters.
type Store interface {
	// Apply runs each transaction atomically, and independently of the others.
	// It sets the transaction's Err, or else the Result of each of its charges.
	// It returns by ctx's deadline.
	Apply(ctx context.Context, txns []Txn)
	// Now is the time that all users of the store agree on.
	Now() Micros
	// Sharded reports whether the keys of a transaction must all have the same Tag.
	Sharded() bool
}

// The errors of a transaction wrap one of these.
var (
	// ErrUnavailable means that the store is not answering. The transaction may have run.
	ErrUnavailable = errors.New("the store is not answering")
	// ErrOverloaded means that the store is answering, but could not take this transaction in time.
	ErrOverloaded = errors.New("the store is overloaded")
	// ErrFull means that the store has no memory left. No counter of the transaction is spent.
	ErrFull = errors.New("the store is full")
)

// Micros is a span of time, or a time since the Unix epoch, in microseconds:
// the finest unit in which Lua's numbers hold today's date exactly.
type Micros int64

// Second is one second.
const Second Micros = 1_000_000

// At converts a time.
func At(t time.Time) Micros { return Micros(t.UnixMicro()) }

// Span converts a duration, rounding toward zero.
func Span(d time.Duration) Micros { return Micros(d / time.Microsecond) }

// Duration converts a span.
func (m Micros) Duration() time.Duration { return time.Duration(m) * time.Microsecond }

// Bounds that both stores keep.
const (
	// MaxUsed caps overdrafts and grants, so that sums stay exact in a float64.
	MaxUsed = 4_000_000_000_000_000
	// MaxLogEntries caps the length of a SlidingLog.
	MaxLogEntries = 10_000
	// FarAhead is the lead at which a stored time is taken for a clock's error, and rebased.
	FarAhead = 60 * Second
	// Grace keeps a key past its last use, for a charge that is already on its way.
	Grace = Second
	// Day is the least time for which a bucket keeps a grant.
	Day = 86_400 * Second
	// MaxLifetime caps the life of an overdrawn bucket.
	MaxLifetime = 3_660 * Day
)

// Op is what a transaction does to its counters.
type Op uint8

// The operations. Those after Refuse deny nothing.
const (
	// Take charges every counter if all have room and none is banned.
	// Otherwise it charges none, and records a strike for each that has no room.
	Take Op = iota
	// Peek judges as Take does, and changes nothing.
	Peek
	// Refuse is Take for a request that is denied elsewhere: it strikes, but never charges.
	Refuse
	// Adjust adds a signed cost without judging. It may overdraw, but refunds no more than is used.
	Adjust
	// Grant subtracts the cost, even below zero.
	Grant
	// Undo returns what a Take charged, if that still counts. Each Charge carries that Take's Result.
	Undo
	// Reset forgets the counters and their bans.
	Reset
)

// Txn is a set of charges that stand or fall together.
type Txn struct {
	Op      Op
	Now     Micros
	Charges []Charge
	// FailsOpen says that the request proceeds if the store does not answer,
	// so a charge that lands late is still a true one.
	FailsOpen bool

	Err error
}

// Denied reports whether a transaction that ran found a counter spent or banned.
func (t *Txn) Denied() bool {
	for i := range t.Charges {
		if t.Charges[i].Denies() {
			return true
		}
	}
	return false
}

// Algorithm is the way in which a counter counts.
type Algorithm uint8

// The algorithms. Each is a bit of one byte in a script call.
const (
	// ClockWindow is a fixed window that ends at Charge.End. Each window has its own key.
	ClockWindow Algorithm = iota + 1
	// RequestWindow is a fixed window that begins with its first charge.
	RequestWindow
	SlidingWindow
	SlidingLog
	TokenBucket
	LeakyBucket
	// BloomFilter is one block of a filter that ends at Charge.End. It supports Take, Peek and Refuse alone.
	BloomFilter
)

// Limit holds the parameters of a counter. Count, Capacity and MaxDelay may
// differ between two charges to one key; the others may not.
type Limit struct {
	Algorithm Algorithm
	Count     int64
	Period    Micros
	// Capacity is the size of a bucket, or the bits in a filter's block.
	Capacity int64
	// MaxDelay is the longest that a bucket may hold a request.
	MaxDelay Micros
}

// Size is the largest cost that the limit can admit.
func (l *Limit) Size() int64 {
	if l.Count > 0 && (l.Algorithm == TokenBucket || l.Algorithm == LeakyBucket) {
		return l.Capacity
	}
	return l.Count
}

// Penalty bans an identity that has been denied After times, 1 to 255, Within a span. A
// ban that follows another by less than MaxBan is twice as long, up to MaxBan.
type Penalty struct {
	After               int64
	Within, Ban, MaxBan Micros
}

// Charge is one counter's part in a transaction.
type Charge struct {
	Key string
	Limit
	// Cost is what to charge. A Take of 0 needs room for 1, and charges nothing.
	Cost int64
	// End is when the window of a ClockWindow or BloomFilter ends.
	End Micros
	// Bits are the identity's positions in a BloomFilter's block.
	Bits []uint16
	// Penalty, if not nil, keeps its strikes and bans under BanKey.
	Penalty *Penalty
	BanKey  string

	Result
}

// Result is what a store says of a charge.
type Result struct {
	// State is the counter after the transaction.
	State
	// Exceeded means that the counter had no room for the cost.
	Exceeded bool
	// NewBan means that this transaction began the ban.
	NewBan bool
	// BannedUntil is the end of the ban in force, or 0.
	BannedUntil Micros
}

// Denies reports whether this charge stands in its request's way.
func (r *Result) Denies() bool { return r.Exceeded || r.BannedUntil != 0 }

// State is a counter at one moment.
//
//	Algorithm      Time              Used                       Extra
//	ClockWindow    now               count                      0
//	RequestWindow  the latest seen   count                      the window's start
//	SlidingWindow  the latest seen   this window's count        the previous window's count
//	SlidingLog     the newest entry  live entries               the entry that must expire to make room
//	buckets        the latest seen   tokens missing, rounded up progress to the next token, of Period
//	BloomFilter    now               1 if the identity is in    0
//
// Used is negative while a grant lasts. A bucket's Extra is then the time at which that lapses.
type State struct {
	Time  Micros
	Used  int64
	Extra int64
}
