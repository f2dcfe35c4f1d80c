package memstore

import (
	"context"
	"slices"
	"strconv"

	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/store"
)

// Scan implements store.Scanner. The cursor is a shard's number, and the lock is held for one shard at a time.
func (s *Store) Scan(_ context.Context, scan store.Scan) (found []store.Found, next string, err error) {
	at := 0
	if scan.Cursor != "" {
		if at, err = strconv.Atoi(scan.Cursor); err != nil || at < 0 || at >= shardCount {
			return nil, "", store.ErrCursor
		}
	}
	for ; at < shardCount; at++ {
		if len(found) >= store.ScanPage {
			return found, strconv.Itoa(at), nil
		}
		found = s.scanShard(found, &s.table.shards[at], &scan)
	}
	return found, "", nil
}

func (s *Store) scanShard(found []store.Found, shard *shard, scan *store.Scan) []store.Found {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, e := range shard.entries {
		if e.use.namespace.head != scan.Head || !slices.Contains(scan.Counters, e.use.counter) {
			continue
		}
		if hash, ok := keyspace.ParseTag(string(key.tag[:])); ok {
			found = append(found, store.Found{Hash: hash, Counter: e.use.counter, Is: func(name string) bool { return s.table.digestOf(name) == key }})
		}
	}
	return found
}
