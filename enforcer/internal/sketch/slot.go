package sketch

import (
	"iter"
	"sync/atomic"

	"github.com/weir-dev/weir/internal/keyspace"
)

const (
	// ValueBytes is how much of a value a slot keeps.
	ValueBytes = 129
	// denialWeight lets an identity that is denied keep its slot among busier ones that are not.
	denialWeight = 8
)

// count has the requests of a step in its lower half, and the denials in the upper.
type count uint64

func (c count) requests() int64 { return int64(uint32(c)) }
func (c count) denied() int64   { return int64(c >> 32) }
func (c count) weight() uint32  { return uint32(c.requests() + (denialWeight-1)*c.denied()) }

func (r *Request) count() count {
	if r.Denied {
		return 1<<32 | 1
	}
	return 1
}

// slot counts one identity. It holds no pointer, so that a long value keeps no request alive.
type slot struct {
	// last is the newest step of counts.
	last atomic.Int32
	// admitted is the step in which the identity got the slot, and bid is what its cell held then.
	admitted Step
	bid      uint32
	source   uint32
	counts   [ring]atomic.Uint64
	hash     keyspace.Hash
	length   uint8
	value    [ValueBytes]byte
}

func (s *slot) assign(r *Request, now Step, bid uint32) {
	for i := range s.counts {
		// A load is much cheaper than a store, and most counts are 0.
		if s.counts[i].Load() != 0 {
			s.counts[i].Store(0)
		}
	}
	s.hash, s.source, s.admitted, s.bid = r.Hash, r.Source, now, bid
	s.length = uint8(copy(s.value[:], r.Value))
	s.last.Store(now)
}

// advance clears the counts of the steps that have passed. It takes the value again, since its source may have been revealed.
func (s *slot) advance(r *Request, now Step) {
	for step := max(s.last.Load()+1, now-Steps); step <= now; step++ {
		s.counts[step%ring].Store(0)
	}
	s.length = uint8(copy(s.value[:], r.Value))
	s.last.Store(max(s.last.Load(), now))
}

func (s *slot) add(r *Request, now Step) { s.counts[now%ring].Add(uint64(r.count())) }

func (s *slot) identity() Request {
	return Request{Hash: s.hash, Source: s.source, Value: string(s.value[:s.length])}
}

// since yields the counts from a step on.
func (s *slot) since(first Step) iter.Seq2[Step, count] {
	return func(yield func(Step, count) bool) {
		last := s.last.Load()
		for step := max(first, last-Steps, s.admitted); step <= last; step++ {
			if !yield(step, count(s.counts[step%ring].Load())) {
				return
			}
		}
	}
}

// weight is that of the slot's heaviest step, which is what a cell's single step can be compared with.
func (s *slot) weight(now Step) (heaviest uint32) {
	for step, c := range s.since(now - Steps) {
		weight := c.weight()
		if step == s.admitted {
			weight += s.bid
		}
		heaviest = max(heaviest, weight)
	}
	return heaviest
}
