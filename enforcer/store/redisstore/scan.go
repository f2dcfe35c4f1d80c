package redisstore

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/store"
)

const (
	// scanPageTime ends a page among keys that are mostly others'.
	scanPageTime = 500 * time.Millisecond
	// scanRest follows each SCAN, which takes Redis about half a millisecond.
	scanRest = time.Millisecond
)

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// scanCursor is a place among the keys of all primaries, which are scanned in the order of their addresses.
type scanCursor struct {
	// nodes is a checksum of those addresses, since a place means nothing once they have changed.
	nodes, node uint32
	place       uint64
}

const scanCursorFormat = "%d-%d-%d"

// Scan implements store.Scanner.
func (s *Store) Scan(ctx context.Context, scan store.Scan) (found []store.Found, next string, err error) {
	if err := s.notReady.Load(); err != nil {
		return nil, "", *err
	}
	nodes, err := s.primaries()
	if err != nil {
		return nil, "", failure(err)
	}
	addrs := slices.Sorted(maps.Keys(nodes))
	checksum := crc32.ChecksumIEEE([]byte(strings.Join(addrs, " ")))
	at := scanCursor{nodes: checksum}
	if scan.Cursor != "" {
		_, err := fmt.Sscanf(scan.Cursor, scanCursorFormat, &at.nodes, &at.node, &at.place)
		if err != nil || at.nodes != checksum || int(at.node) >= len(addrs) {
			return nil, "", store.ErrCursor
		}
	}

	for end := s.uptime() + scanPageTime; int(at.node) < len(addrs); {
		if len(found) >= store.ScanPage || s.uptime() > end {
			return found, fmt.Sprintf(scanCursorFormat, at.nodes, at.node, at.place), nil
		}
		var keys []string
		if keys, at.place, err = s.scanOnce(ctx, nodes[addrs[at.node]], at.place, globEscaper.Replace(scan.Head)+"{*"); err != nil {
			return nil, "", err
		}
		for _, key := range keys {
			owner, _ := keyspace.OwnerOf(key)
			if hash, ok := keyspace.ParseTag(keyspace.Tag(key)); ok && slices.Contains(scan.Counters, owner.Counter) {
				found = append(found, store.Found{Hash: hash, Counter: owner.Counter, Is: func(name string) bool { return name == key }})
			}
		}
		if at.place == 0 {
			at.node++
		}
	}
	return found, "", nil
}

// scanOnce takes turns with the other scans, so that together they use one connection and a part of Redis's time.
func (s *Store) scanOnce(ctx context.Context, node redis.Cmdable, place uint64, pattern string) (keys []string, next uint64, err error) {
	s.scanning.Lock()
	defer s.scanning.Unlock()
	keys, next, err = node.Scan(ctx, place, pattern, sampleKeys).Result()
	switch {
	case isUnsupported(err):
		return nil, 0, fmt.Errorf("%w: listing keys needs +scan in the Redis user's ACL: %w", store.ErrRefused, err)
	case err != nil:
		return nil, 0, failure(err)
	}
	s.sleep(scanRest)
	return keys, next, nil
}
