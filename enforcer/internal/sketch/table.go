package sketch

import (
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir-dev/weir/internal/keyspace"
)

const (
	// ways and cells make a set four cache lines long, of which a request that has no slot reads the first two.
	ways  = 8
	cells = 20
)

type table struct {
	// sets has a power of two as its length.
	sets []set
	// missed is handed on when the table is replaced.
	missed *missed
}

type set struct {
	// tags has a part of each slot's hash, so that a request that has no slot reads no slot.
	tags [ways]atomic.Uint32
	// floor is the weight at which a cell takes a slot. It is 0 while a slot is free.
	floor atomic.Uint32
	// step is the one that the cells count.
	step atomic.Int32
	// mu guards moved, and all changes but those of the counts.
	mu    sync.Mutex
	cells [cells]atomic.Uint32
	slots [ways]atomic.Pointer[slot]
	// weights has each slot's weight when it was last read, so that finding the lightest need not read them all.
	weights [ways]uint32
	// moved means that the slots have gone to another table.
	moved bool
	_     [28]byte
}

// The hash is keyed, so that no client can aim at a set or a cell. Each of these reads other bits of it.
func (tb *table) setOf(h *keyspace.Hash) *set {
	return &tb.sets[int(binary.LittleEndian.Uint32(h[0:]))&(len(tb.sets)-1)]
}
func tagOf(h *keyspace.Hash) uint32 { return binary.LittleEndian.Uint32(h[4:]) | 1 }
func (s *set) cellOf(h *keyspace.Hash) *atomic.Uint32 {
	return &s.cells[binary.LittleEndian.Uint32(h[8:])%cells]
}

func (tb *table) size() int {
	if tb == nil {
		return 0
	}
	return len(tb.sets)
}

func (s *set) full() bool { return s.floor.Load() != 0 }

func (s *set) find(h *keyspace.Hash) *slot {
	tag := tagOf(h)
	for i := range s.tags {
		if s.tags[i].Load() == tag {
			return s.slots[i].Load()
		}
	}
	return nil
}

// countInCell counts a request that has no slot, unless it may have earned one.
func (tb *table) countInCell(s *set, r *Request, now Step) bool {
	cell := s.cellOf(&r.Hash)
	if s.step.Load() < now || cell.Load()+r.count().weight() >= s.floor.Load() {
		return false
	}
	tb.missed.cell.raise(now, cell.Add(r.count().weight()))
	return true
}

// countInSlot is the way of a request that changes the set. It fails if the set has moved.
func (tb *table) countInSlot(s *set, r *Request, now Step) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.moved {
		return false
	}
	if s.step.Load() < now {
		for i := range s.cells {
			s.cells[i].Store(0)
		}
		// A weight can only fall when a step passes.
		clear(s.weights[:])
		s.step.Store(now)
	}
	now = s.step.Load()
	// The slots have gained weight since the floor was set.
	way := s.weigh()
	if found := s.find(&r.Hash); found != nil {
		found.advance(r, now)
		found.add(r, now)
		return true
	}
	if tb.countInCell(s, r, now) {
		return true
	}
	taken := s.slots[way].Load()
	if taken == nil {
		taken = new(slot)
	} else {
		s.tags[way].Store(0)
		tb.evict(s, taken)
	}
	taken.assign(r, now, s.cellOf(&r.Hash).Load())
	taken.add(r, now)
	s.put(way, taken)
	return true
}

func (s *set) put(way int, taken *slot) {
	s.slots[way].Store(taken)
	s.tags[way].Store(tagOf(&taken.hash))
	s.weights[way] = taken.weight(s.step.Load())
	if s.slots[ways-1].Load() != nil {
		s.setFloor(slices.Min(s.weights[:]))
	}
}

// weigh sets the floor, and returns a way that is free, or else that of the lightest slot.
func (s *set) weigh() (way int) {
	if s.slots[ways-1].Load() == nil {
		for s.slots[way].Load() != nil {
			way++
		}
		return way
	}
	var read [ways]bool
	for {
		way = slices.Index(s.weights[:], slices.Min(s.weights[:]))
		if read[way] {
			s.setFloor(s.weights[way])
			return way
		}
		s.weights[way], read[way] = s.slots[way].Load().weight(s.step.Load()), true
	}
}

// setFloor leaves a margin above the lightest slot, unless that is idle. Identities of equal weight would otherwise take each other's slots all the time.
func (s *set) setFloor(lightest uint32) {
	if lightest == 0 {
		s.floor.Store(1)
	} else {
		s.floor.Store(lightest + max(lightest/2, 5))
	}
}

// evict notes what is lost with a slot's counts.
func (tb *table) evict(s *set, gone *slot) {
	now := s.step.Load()
	for step, c := range gone.since(now - Steps) {
		if step < now {
			tb.missed.slot.raise(step, uint32(c.requests()))
		} else {
			tb.missed.cell.raise(now, s.cellOf(&gone.hash).Add(c.weight()))
		}
	}
}

// slots yields each slot, under its set's lock.
func (tb *table) slots(yield func(*slot) bool) {
	more := true
	for i := 0; i < len(tb.sets) && more; i++ {
		s := &tb.sets[i]
		s.mu.Lock()
		for way := 0; way < ways && more && s.slots[way].Load() != nil; way++ {
			more = yield(s.slots[way].Load())
		}
		s.mu.Unlock()
	}
}

// resized moves the slots to a table of another size, and keeps the heaviest if they do not fit. A size of 0 gives nil.
func (tb *table) resized(size int, now Step) *table {
	if tb == nil {
		return &table{sets: make([]set, size), missed: new(missed)}
	}
	for i := range tb.sets {
		tb.sets[i].mu.Lock()
		tb.sets[i].moved = true
		tb.sets[i].mu.Unlock()
	}
	if size == 0 {
		return nil
	}
	next := &table{sets: make([]set, size), missed: tb.missed}
	// Each new cell must be at least as large as any old one whose identities it takes over.
	largest := tb.missed.cell.in(now)
	for i := range next.sets {
		s := &next.sets[i]
		s.step.Store(now)
		for j := range s.cells {
			s.cells[j].Store(largest)
		}
	}
	for moving := range tb.slots {
		s := next.setOf(&moving.hash)
		way := s.weigh()
		if there := s.slots[way].Load(); there != nil {
			if there.weight(now) >= moving.weight(now) {
				there, moving = moving, there
			}
			next.evict(s, there)
		}
		s.put(way, moving)
	}
	return next
}

// missed bounds the requests of any one identity that no slot holds.
type missed struct {
	// cell is the largest cell of each step, and slot the largest count of that step that was evicted after it.
	cell, slot maxima
}

func (m *missed) in(step Step) int64 { return int64(m.cell.in(step)) + int64(m.slot.in(step)) }

// maxima holds each step in the upper half of a word, and its largest value in the lower.
type maxima [ring]atomic.Uint64

func (m *maxima) raise(step Step, value uint32) {
	word, next := &m[step%ring], uint64(step)<<32|uint64(value)
	for old := word.Load(); old < next && !word.CompareAndSwap(old, next); {
		old = word.Load()
	}
}

func (m *maxima) in(step Step) uint32 {
	if word := m[step%ring].Load(); Step(word>>32) == step {
		return uint32(word)
	}
	return 0
}
