// Package store is the contract between the enforcer and the place where its counters live.
//
// A store does one thing: it moves the counters of a transaction to their next
// state, all of them or none, and returns those states. It knows nothing of
// policies or requests. Package algorithm says what a state means to a client,
// such as how much remains and when to retry, once for every store.
//
// A charge may leave a Record beside its counter. That is what lets a store charge a
// repeated call once, and settle a charge once and by no more than it took.
package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
)

// Store keeps counters.
type Store interface {
	// Apply runs each transaction atomically, and independently of the others.
	// It sets the transaction's Err, or else the Result of each of its charges.
	// It returns by ctx's deadline.
	Apply(ctx context.Context, txns []Txn)
	// Now is the time that all users of the store agree on.
	Now() chrono.Micros
	// Sharded reports whether the keys of a transaction must all have the same Tag. The answer can change.
	Sharded() bool
	Memory
	Scanner
	Documents
}

// The errors of a transaction wrap one of these.
var (
	// ErrUnavailable means that the store is not answering. The transaction may have run.
	ErrUnavailable = errors.New("the store is not answering")
	// ErrOverloaded means that the store is answering, but could not take this transaction in time.
	ErrOverloaded = errors.New("the store is overloaded")
	// ErrRefused means that the store is answering, but will not do this work until somebody changes its set-up.
	ErrRefused = errors.New("the store refuses the work")
	// ErrSharded means that the store has just turned out to be Sharded. Nothing was done, so the caller can split the transaction and try again.
	ErrSharded = fmt.Errorf("%w: the keys are in different slots", ErrRefused)
	// ErrFull means that the store has no memory left. No counter of the transaction is spent.
	ErrFull = errors.New("the store is full")
)

// Bounds that both stores keep.
const (
	// FarAhead is the lead at which a stored time is taken for a clock's error, and rebased.
	FarAhead = 60 * chrono.Second
	// Grace keeps a key past its last use, for a charge that is already on its way.
	Grace = chrono.Second
	// LapsedRecords is how long a record outlasts its hold, so that its issuer can see that nobody settled it.
	LapsedRecords = 60 * chrono.Second
	// LapsedAtOnce is the most lapsed slots that one charge removes. They do not count meanwhile.
	LapsedAtOnce = 4
)

// Op is what a transaction does to its counters.
type Op uint8

// The operations. Those after Refuse deny nothing.
const (
	// Take charges every counter if all have room and none is banned. Otherwise it charges none.
	Take Op = iota
	// Peek judges as Take does, and changes nothing.
	Peek
	// Strike is Refuse, and also records a strike for each counter that has no room and no ban. It follows
	// a denial that the caller has received, so that a transaction that is answered late bans nobody.
	Strike
	// Refuse is Take for a request that is denied elsewhere: it never charges.
	Refuse
	// Adjust adds a signed cost without judging. It may overdraw, but refunds no more than is used.
	Adjust
	// Grant subtracts the cost, even below zero.
	Grant
	// Undo reverses a Take or an Adjust, as far as that still counts. Each Charge is the Reversal of one that ran.
	Undo
	// Reset forgets the counters and their bans.
	Reset
	// Settle closes each Record that is open, and corrects what it charged to the Cost, unless that is KeepCost.
	// It need not give the State.
	Settle
	// Renew begins the hold of each Record that is open again, with its slot if it has one.
	Renew
)

// KeepCost is the Cost of a Settle that leaves the charge as it is.
const KeepCost = -1

// Txn is a set of charges that stand or fall together.
type Txn struct {
	Op      Op
	Now     chrono.Micros
	Charges []Charge
	// Namespace is the one whose share of the store's time the transaction uses.
	Namespace string
	// FailsOpen says that the request proceeds if the store does not answer,
	// so a charge that lands late is still a true one.
	FailsOpen bool

	Err error
	// Pending is set beside Err if the store stopped waiting for a transaction that may yet run.
	Pending Pending
}

// Pending is a transaction whose answer is overdue.
type Pending interface {
	// Undo has the store reverse the transaction's charges if its answer comes. It does not wait, and may be called again.
	Undo()
}

// Charged reports whether a transaction that ran has applied its costs.
func (t *Txn) Charged() bool { return t.Op == Adjust || t.Op == Take && !t.Denied() }

// Denied reports whether a transaction that ran found a counter spent or banned.
func (t *Txn) Denied() bool {
	for i := range t.Charges {
		if t.Charges[i].Denies() {
			return true
		}
	}
	return false
}

// Charge is one counter's part in a transaction.
type Charge struct {
	Key string
	algorithm.Limit
	// Cost is what to charge. A Take of 0 needs room for 1, and charges nothing.
	Cost int64
	// End is when the window ends, for an algorithm that has a key for each window or is Billed.
	End chrono.Micros
	// Bits are the identity's positions in a filter's block.
	Bits []uint16
	// Members are what the charge puts in a Set, each of algorithm.MemberBytes.
	Members string
	// Record is nil unless the charge is to be settled, or may be repeated.
	Record *Record
	// Penalty, if not nil, keeps its strikes and bans under BanKey.
	Penalty *algorithm.Penalty
	BanKey  string
	// MixedRates says that requests refill this bucket at different rates. A Grant cannot know
	// which of them is due, so it is stored with its time, and each reader applies it at its own rate.
	MixedRates bool

	Result
}

// Record has a store remember a charge under a key of its own: its cost, and the state that it left behind.
//
// While the record is open, another Take or Adjust with the same key is a repeat. So is one with a Keep, while the record
// is kept. A repeat is never denied by this counter, charges nothing, and gets the recorded state. The first charge can
// then no longer be undone.
type Record struct {
	Key string
	// Hold is how long the record is open, unless it is settled or renewed. Keep is how long it is kept in any case.
	Hold, Keep chrono.Micros
	// ResetKey, if set, is the Key of the Record that a Reset of this counter has, which then notes its time for a Hold.
	// A Settle gives nothing back of an earlier charge, since the reset has, and what is left belongs to later ones.
	ResetKey string
}

// Result is what a store says of a charge.
type Result struct {
	// State is the counter after the transaction.
	algorithm.State
	// Exceeded means that the counter had no room for the cost.
	Exceeded bool
	// NewBan means that this transaction began the ban.
	NewBan bool
	// Recorded means that the charge's Record was open or kept before the transaction.
	Recorded bool
	// OpenUntil is when that Record was to lapse, or did lapse. It is 0 if there is none, or it has been settled.
	OpenUntil chrono.Micros
	// BannedUntil is the end of the ban in force, or 0.
	BannedUntil chrono.Micros
	// Refunded is how much an Adjust with a negative cost gave back.
	Refunded int64
}

// Denies reports whether this charge stands in its request's way.
func (r *Result) Denies() bool { return r.Exceeded || r.BannedUntil != 0 }

// Reversible reports whether an Undo would change anything, given that the charge was applied.
func (c *Charge) Reversible() bool {
	return c.Algorithm.Traits().Undoable && !c.Recorded && (c.Cost > 0 || c.Refunded > 0)
}

// Reversal is the charge that an Undo needs to reverse this one.
func (c *Charge) Reversal() Charge {
	reversal := *c
	if c.Cost < 0 {
		reversal.Cost = -c.Refunded
	}
	return reversal
}

// Counter is the charge's limit in the state that the store gave.
func (c *Charge) Counter() algorithm.Counter {
	return algorithm.Counter{Limit: c.Limit, State: c.State, End: c.End}
}

// Remaining is the largest cost that the counter would admit next, without a delay for a token.
func (c *Charge) Remaining() int64 {
	if c.BannedUntil != 0 {
		return 0
	}
	return max(c.Size()-c.Counter().Usage(), 0)
}

// ResetAt is when the whole limit will be available and any ban over, if nothing more is charged.
func (c *Charge) ResetAt() chrono.Micros { return max(c.Counter().ResetAt(), c.BannedUntil) }

// ReadyAt is the first moment at which the counter has room for the cost, bans aside, or 0 if it has room already.
func (c *Charge) ReadyAt() chrono.Micros { return c.Counter().ReadyAt(c.Cost) }

// Delay is how long to hold a request that this charge has just admitted.
func (c *Charge) Delay() chrono.Micros { return c.Counter().Delay(c.Cost) }
