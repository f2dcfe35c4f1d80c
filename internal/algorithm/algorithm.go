// Package algorithm is the home of the ways to count: TokenBucket, SlidingLog and the others.
//
// A counter is a Limit, which comes from a policy, and a State, which a store
// keeps. This package says what each algorithm's State means: how much is used,
// when all of the limit is back, and when a denied request can retry. It also
// gives each algorithm the ID under which it is stored, and the Traits that the
// rest of Weir asks about in place of its name.
//
// Moving a State forward is the stores' job, since Redis must do that atomically.
// So a new algorithm needs a row in the table below, a transition in package
// memstore, the same transition in redisstore's Lua, and a name in the API.
package algorithm

import (
	"iter"

	"github.com/weir-dev/weir/api/v1alpha1"
)

// ID names an algorithm. It is hashed into the keys of counters, so a number is never changed or reused.
type ID uint8

// The algorithms.
const (
	// ClockWindow is a fixed window that follows the clock or the calendar.
	ClockWindow ID = 1
	// RequestWindow is a fixed window that begins with its first charge.
	RequestWindow ID = 2
	SlidingWindow ID = 3
	SlidingLog    ID = 4
	TokenBucket   ID = 5
	LeakyBucket   ID = 6
	// BloomFilter is one block of a Filter.
	BloomFilter ID = 7
	// Concurrency holds a slot for each request in flight. Its Count is the number of slots, and its Period how long one is held.
	Concurrency ID = 8
	// DistinctWindow is a ClockWindow that counts different values.
	DistinctWindow ID = 9
	// BillingWindow is a fixed window of months that begin on a day which each request names.
	BillingWindow ID = 10
)

// Traits are the ways in which algorithms differ, as far as other packages need to know.
type Traits struct {
	// Label is the name of the ID's constant. Lua refers to the algorithm as ID.Label.
	Label string
	// Name is the algorithm's name in a policy, and Start or Counts selects it where several share a name.
	Name   v1alpha1.Algorithm
	Start  v1alpha1.WindowStart
	Counts v1alpha1.Counts
	// Undoable means that a charge can be taken back. Resets need that too.
	Undoable bool
	// InPlace means that the state is too large to read and write whole, so Redis changes it with several commands.
	InPlace bool
	// KeyPerWindow means that windows follow the clock, and that each has a key of its own.
	KeyPerWindow bool
	// Billed means that a charge's End and Capacity describe the request's own month. A rate asks for that, and not a limit's algorithm.
	Billed bool
	// Bucket means that the limit has a Capacity apart from its Count, and regains room continuously.
	Bucket bool
	// Paced means that requests are held and released evenly, for as long as the Capacity allows.
	Paced bool
	// Filtered means that identities share the blocks of a Filter, which records only whether each was seen.
	Filtered bool
	// Set means that the counter holds members, which each charge names, and that its usage is their number.
	Set bool
	// Slots means that a request holds its charge only until it is settled, or until a Period after its last renewal.
	Slots bool
	// MaxCount bounds the Count and a grant, if it is not 0.
	MaxCount int64
}

type definition struct {
	Traits
	model
}

var definitions = [...]definition{
	ClockWindow:   {Traits{Label: "ClockWindow", Name: v1alpha1.FixedWindow, Undoable: true, KeyPerWindow: true}, clockWindow{}},
	RequestWindow: {Traits{Label: "RequestWindow", Name: v1alpha1.FixedWindow, Start: v1alpha1.StartFirstRequest, Undoable: true}, requestWindow{}},
	SlidingWindow: {Traits{Label: "SlidingWindow", Name: v1alpha1.SlidingWindow, Undoable: true}, slidingWindow{}},
	SlidingLog:    {Traits{Label: "SlidingLog", Name: v1alpha1.SlidingLog, Undoable: true, InPlace: true, MaxCount: MaxLogEntries}, slidingLog{}},
	TokenBucket:   {Traits{Label: "TokenBucket", Name: v1alpha1.TokenBucket, Undoable: true, Bucket: true}, tokenBucket{}},
	LeakyBucket:   {Traits{Label: "LeakyBucket", Name: v1alpha1.LeakyBucket, Undoable: true, Bucket: true, Paced: true}, leakyBucket{}},
	BloomFilter:   {Traits{Label: "BloomFilter", Name: v1alpha1.BloomFilter, InPlace: true, KeyPerWindow: true, Filtered: true}, clockWindow{}},
	Concurrency:   {Traits{Label: "Concurrency", Name: v1alpha1.Concurrency, Undoable: true, InPlace: true, Set: true, Slots: true, MaxCount: MaxSlots}, concurrency{}},
	DistinctWindow: {Traits{
		Label: "DistinctWindow", Name: v1alpha1.FixedWindow, Counts: v1alpha1.CountsDistinct,
		Undoable: true, InPlace: true, KeyPerWindow: true, Set: true, MaxCount: MaxDistinct,
	}, distinctWindow{}},
	BillingWindow: {Traits{Label: "BillingWindow", Name: v1alpha1.FixedWindow, Undoable: true, Billed: true}, billingWindow{}},
}

// Adds reports whether the usage is a sum of costs, which a route's cost, an adjustment and a grant all need.
func (t *Traits) Adds() bool { return !t.Filtered && !t.Set }

// Traits returns the algorithm's traits, which the caller must not change.
func (id ID) Traits() *Traits { return &definitions[id].Traits }

// Known reports whether this version of Weir has the algorithm.
func (id ID) Known() bool { return id > 0 && int(id) < len(definitions) }

// All yields every algorithm, in the order of their IDs.
func All() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for id := ID(1); id.Known(); id++ {
			if !yield(id) {
				return
			}
		}
	}
}

// Of returns the algorithm that a limit of a policy asks for, or 0 if there is none. A variant comes after its plain form in the table.
func Of(spec *v1alpha1.Limit) ID {
	var found ID
	for id := range All() {
		t := id.Traits()
		if t.Name == spec.Algorithm && !t.Billed && (t.Start == "" || t.Start == spec.Start) && (t.Counts == "" || t.Counts == spec.Counts) {
			found = id
		}
	}
	return found
}
