package sketch

import (
	"sync/atomic"

	"github.com/weir-dev/weir/internal/keyspace"
)

// Tally counts the identities of one policy.
type Tally struct {
	table atomic.Pointer[table]
	// last is the step of the newest request.
	last atomic.Int32
	// refusedIn is the last step in which the table could not grow, and blindIn the last in which counts were lost for want of any table.
	refusedIn, blindIn atomic.Int32

	sketch    *Sketch
	namespace string
	// held is the namespace's count of sets, under the sketch's lock.
	held *int
}

// Request is one request of an identity.
type Request struct {
	Hash keyspace.Hash
	// Source is kept for the caller, as are the first ValueBytes of Value.
	Source uint32
	Value  string
	Denied bool
}

// Add counts a request. One that is observed late counts in the newest step.
func (t *Tally) Add(r *Request, now Step) {
	if last := t.last.Load(); now <= last && now >= last-Steps {
		now = last
	} else {
		now = t.advance(now)
	}
	for {
		tb := t.table.Load()
		if tb == nil {
			if t.grow(nil, now) {
				continue
			}
			t.blindIn.Store(now)
			return
		}
		s := tb.setOf(&r.Hash)
		switch found := s.find(&r.Hash); {
		case found != nil && found.last.Load() >= now:
			// If the slot changes hands just now, its new owner gets this one request.
			found.add(r, now)
			return
		case found == nil && s.full() && len(tb.sets) < maxSets && t.grow(tb, now):
		case found == nil && tb.countInCell(s, r, now), tb.countInSlot(s, r, now):
			return
		default:
			t.awaitTable()
		}
	}
}

// awaitTable waits while the table is being replaced, which happens under the sketch's lock.
func (t *Tally) awaitTable() {
	t.sketch.mu.Lock()
	defer t.sketch.mu.Unlock()
}

func (t *Tally) grow(old *table, now Step) bool {
	return t.refusedIn.Load() != now && t.sketch.grow(t, old, now)
}

// advance moves the tally's time on, and returns the step to count in.
func (t *Tally) advance(now Step) Step {
	t.sketch.mu.Lock()
	defer t.sketch.mu.Unlock()
	last := t.last.Load()
	if now < last && now >= last-Steps {
		return last
	}
	if now < last && t.table.Load() != nil {
		// The clock was set back, and nothing that was counted has a place in time any more.
		t.sketch.resize(t, 0)
	}
	t.last.Store(now)
	return now
}

func (t *Tally) idle(now Step) bool { return t.last.Load() < now-Steps }

// Span is the steps from First to Last. Last also takes in any later ones, which an enforcer whose clock is ahead may have.
type Span struct{ First, Last Step }

// Entry is an identity that has a slot. It is valid only during the call that it is passed to.
type Entry struct {
	// Requests includes those that were Denied. Neither is too high, and each is too low by at most Error.
	Requests, Denied, Error int64

	slot *slot
	span Span
}

// Identity returns what the entry's Request had.
func (e *Entry) Identity() Request { return e.slot.identity() }

// Series returns the counts of each step of the span.
func (e *Entry) Series() (requests, denied []int64) {
	requests, denied = make([]int64, e.span.Last-e.span.First+1), make([]int64, e.span.Last-e.span.First+1)
	for step, c := range e.slot.since(e.span.First) {
		at := min(step, e.span.Last) - e.span.First
		requests[at] += c.requests()
		denied[at] += c.denied()
	}
	return requests, denied
}

// Read visits the identities that have requests in a span. An identity that it does not visit
// has at most unseen, unless the tally is blind: for a part of the span it had no room at all.
func (t *Tally) Read(span Span, visit func(*Entry)) (unseen int64, blind bool) {
	t.sketch.mu.Lock()
	defer t.sketch.mu.Unlock()
	tb, blind := t.table.Load(), t.blindIn.Load() >= span.First
	if tb == nil {
		return 0, blind
	}
	// missedBy has the most that an identity can have missed, by the step in which it got its slot.
	var missedBy [ring]int64
	last := t.last.Load()
	first := max(span.First, last-Steps)
	for step := first; step <= last; step++ {
		unseen += tb.missed.in(step)
		missedBy[step%ring] = unseen
	}
	var e Entry
	for s := range tb.slots {
		e = Entry{slot: s, span: span}
		for _, c := range s.since(span.First) {
			e.Requests += c.requests()
			e.Denied += c.denied()
		}
		if s.admitted >= first {
			e.Error = missedBy[s.admitted%ring]
		}
		if e.Requests > 0 {
			visit(&e)
		}
	}
	return unseen, blind
}

// Empty reports whether the tally has no identity at all.
func (t *Tally) Empty() bool { return t.table.Load() == nil }

// Find returns the source and value of a hash. A slot is kept until it is needed, so this can be long after the last request.
func (t *Tally) Find(hash keyspace.Hash) (r Request, ok bool) {
	tb := t.table.Load()
	if tb == nil {
		return r, false
	}
	s := tb.setOf(&hash)
	if s.find(&hash) == nil {
		return r, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.moved {
		return r, false
	}
	if found := s.find(&hash); found != nil && found.hash == hash {
		return found.identity(), true
	}
	return r, false
}
