// Package sketch finds the identities that send the most requests, in bounded memory.
//
// Each policy has a Tally, which is a hash table of small sets. An identity that has a slot in its set
// is counted exactly, in steps of ten seconds. The others share a few cells of the set, and one
// takes the lightest slot when its cell outweighs that slot. This is Filtered Space-Saving
// (Homem and Carvalho, 2010). So a count is never too high, and the cells bound what it has missed.
//
// Counting takes no lock and allocates nothing, but for an identity's first request of a step, and
// when a table grows. Tables grow on demand from one budget. When that is spent, they take their room
// from idle tables, and then from the namespace that holds the most.
package sketch

import (
	"cmp"
	"slices"
	"sync"

	"github.com/weir-dev/weir/internal/chrono"
)

const (
	// StepLength is the resolution of the counts.
	StepLength = 10 * chrono.Second
	// Steps is how many whole steps are kept besides the current one.
	Steps = 30
	ring  = Steps + 1

	// setBytes is about that of a set with all of its slots, and a table's own fields.
	setBytes = 4096
	// budget is the number of sets in all tables, and maxSets the number in one.
	budget  = 14 << 20 / setBytes
	maxSets = 1024
)

// Step is a time, in units of StepLength.
type Step = int32

// StepAt returns the step that a time falls in.
func StepAt(now chrono.Micros) Step { return Step(now / StepLength) }

// Sketch shares one budget between tallies. The zero value is ready, and it is safe for concurrent use.
type Sketch struct {
	// mu guards the fields below, and is held while a table is replaced or read.
	mu sync.Mutex
	// holders are the tallies that have a table.
	holders []*Tally
	// held is the number of sets of each namespace, and used is their sum.
	held map[string]*int
	used int
	// fullIn is the last step in which even a namespace with nothing could get no set.
	fullIn Step
}

// NewTally returns the counts of one policy. They take no part of the budget until there are any.
func (s *Sketch) NewTally(namespace string) *Tally { return &Tally{sketch: s, namespace: namespace} }

// grow doubles a tally's table, or gives it its first. It reports whether old is no longer its table.
func (s *Sketch) grow(t *Tally, old *table, now Step) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.table.Load() != old {
		return true
	}
	need := max(old.size(), 1)
	for s.used+need > budget {
		donor := s.donorFor(t, need, now)
		if donor == nil {
			t.refusedIn.Store(now)
			return false
		}
		if donor.idle(now) {
			s.resize(donor, 0)
		} else if s.resize(donor, donor.table.Load().size()/2); donor.table.Load() == nil {
			donor.blindIn.Store(now)
		}
	}
	s.resize(t, old.size()+need)
	return true
}

// donorFor picks the tally that gives up room: an idle one, or else the largest of the largest
// namespace. It returns nil if the donor would be left with less than the taker.
func (s *Sketch) donorFor(taker *Tally, need int, now Step) (donor *Tally) {
	if s.fullIn == now {
		return nil
	}
	share := 0
	if held := s.held[taker.namespace]; held != nil {
		share = *held
	}
	for _, t := range s.holders {
		size := t.table.Load().size()
		fair := *t.held-(size+1)/2 >= share+need
		if t.namespace == taker.namespace {
			fair = size/2 >= taker.table.Load().size()+need
		}
		switch {
		case t == taker:
		case t.idle(now):
			return t
		case fair && (donor == nil || cmp.Or(*t.held-*donor.held, size-donor.table.Load().size()) > 0):
			donor = t
		}
	}
	if donor == nil && share == 0 {
		s.fullIn = now
	}
	return donor
}

// resize gives a tally a table of so many sets, or none, and keeps the books.
func (s *Sketch) resize(t *Tally, size int) {
	old := t.table.Load()
	if old == nil {
		if s.held == nil {
			s.held = map[string]*int{}
		}
		t.held = cmp.Or(s.held[t.namespace], new(int))
		s.held[t.namespace], s.holders = t.held, append(s.holders, t)
	}
	*t.held += size - old.size()
	s.used += size - old.size()
	t.table.Store(old.resized(size, t.last.Load()))
	if size == 0 {
		s.holders = slices.DeleteFunc(s.holders, func(other *Tally) bool { return other == t })
	}
	if *t.held == 0 {
		delete(s.held, t.namespace)
	}
}
