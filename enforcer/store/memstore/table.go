package memstore

import (
	"hash/maphash"
	"slices"

	"github.com/weir-dev/weir/enforcer/store"
)

const (
	// shardCount keeps each sweep, which holds the lock, short.
	shardCount = 256
	// entryBytes is the cost of an entry and its place in a map, as measured by a test.
	entryBytes = 128
	// overflowTag is how much of a tag an overflow counter keeps: 4,096 for each limit.
	overflowTag = 2
)

// entry is the value of a key.
type entry struct {
	store.State
	// words is a log's entries, a ban's strikes or a filter's bits.
	words []int64
	// expires is 0 once the entry has been dropped.
	expires store.Micros
}

func sizeOf(key string, words []int64) int64 {
	return entryBytes + int64(len(key)+8*cap(words))
}

type table struct {
	Stats
	maxBytes int64
	seed     maphash.Seed
	shards   [shardCount]shard
	// sharedUntil is when the last overflow counter expires.
	sharedUntil store.Micros
}

type shard struct {
	entries map[string]*entry
	// A shard is swept when it has doubled, or each second while the table is full.
	sweepSize int
	sweptAt   store.Micros
}

func newTable(maxBytes int64) table {
	return table{maxBytes: maxBytes, seed: maphash.MakeSeed()}
}

// slot is a working copy of a key's entry. An absent key reads as the zero entry.
type slot struct {
	entry
	table  *table
	shard  *shard
	key    string
	stored *entry
	// shared marks an overflow counter.
	shared bool
	// homeless means that there is no room to save the slot.
	homeless bool
}

// findOwn returns a key's slot, however full the table is.
func (t *table) findOwn(key string) slot {
	s := slot{table: t, key: key, shard: &t.shards[maphash.String(t.seed, key)%shardCount]}
	if s.stored = s.shard.entries[key]; s.stored != nil {
		s.entry = *s.stored
	} else {
		s.homeless = t.Bytes >= t.maxBytes
	}
	return s
}

// find returns a key's slot, or its overflow counter's if it is new and the table is nearly full.
func (t *table) find(key string, now store.Micros) slot {
	own := t.findOwn(key)
	if own.stored != nil {
		return own
	}
	if len(own.shard.entries) >= own.shard.sweepSize || t.crowded() && now >= own.shard.sweptAt+store.Second {
		t.sweep(own.shard, now)
		own.homeless = t.Bytes >= t.maxBytes
	}
	if !t.crowded() && now >= t.sharedUntil {
		return own
	}

	head, tag, tail := store.SplitKey(key)
	shared := t.findOwn(head + "{" + tag[:min(len(tag), overflowTag)] + "}" + tail)
	if t.crowded() {
		t.Overflows++
		shared.shared = true
		return shared
	}
	// This identity may have been counted in the overflow, so it starts from there.
	own.State, own.words = shared.State, slices.Clone(shared.words)
	return own
}

// crowded reports whether only the eighth that is kept for overflow counters and bans is left.
func (t *table) crowded() bool { return t.Bytes >= t.maxBytes-t.maxBytes/8 }

func (t *table) sweep(s *shard, now store.Micros) {
	for key, e := range s.entries {
		if e.expires <= now {
			t.drop(s, key, e)
		}
	}
	if len(s.entries) == 0 {
		// A map never shrinks.
		s.entries = nil
	}
	s.sweepSize, s.sweptAt = 2*len(s.entries)+16, now
}

func (t *table) drop(s *shard, key string, e *entry) {
	delete(s.entries, key)
	e.expires = 0
	t.Counters--
	t.Bytes -= sizeOf(key, e.words)
}

// save writes the slot back, to last until a time.
func (s *slot) save(until store.Micros) {
	t := s.table
	s.expires = until + store.Grace
	if s.shared {
		t.sharedUntil = max(t.sharedUntil, s.expires)
	}
	// Another charge of this transaction may have made the entry, or swept it.
	if s.stored == nil || s.stored.expires == 0 {
		s.stored = s.shard.entries[s.key]
	}
	if s.stored != nil {
		t.Bytes -= sizeOf(s.key, s.stored.words)
	} else {
		if s.shard.entries == nil {
			s.shard.entries = map[string]*entry{}
		}
		s.stored = new(entry)
		s.shard.entries[s.key] = s.stored
		t.Counters++
	}
	*s.stored = s.entry
	t.Bytes += sizeOf(s.key, s.words)
}

// refresh picks up what an earlier charge of this transaction saved under the same key.
func (s *slot) refresh() {
	if stored := s.shard.entries[s.key]; stored != nil {
		s.entry = *stored
	}
}

func (s *slot) forget() {
	if s.stored != nil && s.stored.expires != 0 {
		s.table.drop(s.shard, s.key, s.stored)
	}
	s.entry, s.stored = entry{}, nil
}
