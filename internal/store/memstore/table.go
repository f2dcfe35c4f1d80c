package memstore

import (
	"hash/maphash"
	"slices"

	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/store"
)

const (
	// shardCount is large so that sweeping one shard, which holds the lock, is quick.
	shardCount = 256
	// sweepSlack puts off sweeping a small shard, where there is little to free.
	sweepSlack = 16
	// entryBytes is the cost of an entry and its place in a map, as measured by a test.
	entryBytes = 128
)

// entry is the value of a key.
type entry struct {
	algorithm.State
	// list holds a log's entries, a ban's strikes, a bucket's deferred grants, a filter's bits, a set's members or a record's fields.
	list    []int64
	expires chrono.Micros
	use     *limitUse
}

func (e *entry) size() int64 { return entryBytes + 8*int64(cap(e.list)) }

// digest is a key's hash, which the table stores in its place. Comparing string keys
// would follow a pointer, and in a large table that is most of the cost of a lookup.
// The tag is kept so that a scan can tell whose the key is. It also leaves sum to tell apart only one identity's keys.
type digest struct {
	tag [16]byte
	sum uint64
}

func (t *table) digestOf(key string) digest {
	d := digest{sum: maphash.String(t.seed, key)}
	copy(d.tag[:], keyspace.Tag(key))
	return d
}

type table struct {
	Stats
	maxBytes   int64
	seed       maphash.Seed
	shards     [shardCount]shard
	namespaces map[string]*namespaceUse
	// overflowUntil is when the last overflow counter expires.
	overflowUntil chrono.Micros
}

type shard struct {
	entries map[digest]entry
	// kept is how many entries the last sweep left. The shard is swept again when
	// it has twice as many, or once a second while memory is short.
	kept    int
	sweptAt chrono.Micros
}

func newTable(maxBytes int64) table {
	return table{maxBytes: maxBytes, seed: maphash.MakeSeed(), namespaces: map[string]*namespaceUse{}}
}

// slot is a working copy of a key's entry. An absent key reads as the zero entry.
type slot struct {
	entry
	table  *table
	shard  *shard
	name   string
	key    digest
	exists bool
	// overflow marks a counter that several identities share.
	overflow bool
	// noRoom means that saving the slot could take memory which its namespace may not have.
	noRoom bool
}

// lookUp returns a key's slot as it is.
func (t *table) lookUp(key string) slot {
	s := slot{table: t, name: key, key: t.digestOf(key)}
	s.shard = &t.shards[s.key.sum%shardCount]
	s.entry, s.exists = s.shard.entries[s.key]
	return s
}

// findOwn returns a key's slot, and never an overflow counter's.
func (t *table) findOwn(key string) slot {
	s := t.lookUp(key)
	if !s.exists {
		_, s.noRoom = t.crowding(key)
	}
	return s
}

// find returns a key's slot, or an overflow counter's if the key is new and its namespace is past its share.
// grows says that a charge makes even an existing entry larger.
func (t *table) find(key string, now chrono.Micros, grows bool) slot {
	s := t.lookUp(key)
	if s.exists {
		if grows {
			_, s.noRoom = t.crowding(key)
		}
		return s
	}
	if len(s.shard.entries) >= 2*s.shard.kept+sweepSlack || t.short() && now >= s.shard.sweptAt+chrono.Second {
		t.sweep(s.shard, now)
	}
	crowding, noRoom := t.crowding(key)
	if crowding == store.Roomy && now >= t.overflowUntil {
		return s
	}

	// The newcomers to a Crowded limit share 4,096 counters, and those to a Full namespace share one for each limit.
	for degree, tagLength := range [...]int{store.Crowded: keyspace.OverflowTag, store.Full: 0} {
		if degree == int(store.Roomy) {
			continue
		}
		shared := t.lookUp(keyspace.Overflow(key, tagLength))
		if degree <= int(crowding) {
			s = shared
			s.overflow = true
		} else {
			// This identity may have been charged to that counter, so the new one starts as a copy of it.
			s.State, s.list = shared.State, slices.Clone(shared.list)
		}
		if shared.exists {
			break
		}
	}
	if s.overflow {
		t.Overflows++
	}
	s.noRoom = noRoom && (!s.exists || grows)
	return s
}

func (t *table) sweep(s *shard, now chrono.Micros) {
	for key, e := range s.entries {
		if e.expires <= now || e.use.removed {
			t.drop(s, key, &e)
		}
	}
	if len(s.entries) == 0 {
		// A map never shrinks, so only dropping it frees its memory.
		s.entries = nil
	}
	s.kept, s.sweptAt = len(s.entries), now
}

func (t *table) drop(s *shard, key digest, e *entry) {
	delete(s.entries, key)
	t.Counters--
	t.account(e.use, -e.size())
}

// save writes the slot back, to last until a time.
func (s *slot) save(until chrono.Micros) {
	t := s.table
	s.expires = until + store.Grace
	if s.overflow {
		t.overflowUntil = max(t.overflowUntil, s.expires)
	}
	// The entry is looked up again, because another charge of this transaction may have made or swept it.
	added := s.size()
	if old, ok := s.shard.entries[s.key]; ok {
		s.use, added = old.use, added-old.size()
	} else {
		if s.shard.entries == nil {
			s.shard.entries = map[digest]entry{}
		}
		s.use = t.useOf(s.name)
		t.Counters++
	}
	s.shard.entries[s.key] = s.entry
	t.account(s.use, added)
}

// refresh picks up what an earlier charge of this transaction saved under the same key.
func (s *slot) refresh() {
	if stored, ok := s.shard.entries[s.key]; ok {
		s.entry = stored
	}
}

func (s *slot) forget() {
	if old, ok := s.shard.entries[s.key]; ok {
		s.table.drop(s.shard, s.key, &old)
	}
	s.entry = entry{}
}
