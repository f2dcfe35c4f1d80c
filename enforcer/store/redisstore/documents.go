package redisstore

import (
	"context"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/store"
)

// A document is two keys in one slot, so that polling its version does not copy its data.
// These calls use only the commands that every ACL for Weir allows.

const versionSuffix = ".v"

var swapScript = redis.NewScript(`#!lua flags=allow-oom
if (redis.call('MGET', KEYS[1])[1] or '0') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[2], ARGV[3], 'PX', ARGV[4])
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[4])
return 1`)

// Version implements store.Documents.
func (s *Store) Version(ctx context.Context, key string) (int64, error) {
	document, err := s.readDocument(ctx, key+versionSuffix)
	return document.Version, err
}

// Load implements store.Documents.
func (s *Store) Load(ctx context.Context, key string) (store.Document, error) {
	return s.readDocument(ctx, key+versionSuffix, key)
}

func (s *Store) readDocument(ctx context.Context, keys ...string) (document store.Document, err error) {
	if err := s.notReady.Load(); err != nil {
		return document, *err
	}
	ctx, cancel := context.WithTimeout(ctx, s.options.probeTimeout())
	defer cancel()
	values, err := s.client().MGet(ctx, keys...).Result()
	if err != nil {
		return document, failure(err)
	}
	if data, ok := values[len(values)-1].(string); ok && len(values) > 1 {
		document.Data = []byte(data)
	}
	if version, ok := values[0].(string); ok {
		document.Version, err = strconv.ParseInt(version, 10, 64)
	}
	return document, err
}

// Swap implements store.Documents.
func (s *Store) Swap(ctx context.Context, key string, old int64, next store.Document, lifetime chrono.Micros) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, s.options.probeTimeout())
	defer cancel()
	keys := []string{key + versionSuffix, key}
	swapped, err := swapScript.Eval(ctx, s.client(), keys, old, next.Version, next.Data, max(lifetime.Duration().Milliseconds(), 1)).Bool()
	if err != nil {
		return false, failure(err)
	}
	return swapped, nil
}
