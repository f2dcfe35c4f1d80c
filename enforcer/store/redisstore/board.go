package redisstore

import (
	"context"
	_ "embed" // For the script.
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir-dev/weir/internal/store"
)

var _ store.Board = (*Store)(nil)

//go:embed append.lua
var appendSource string

var appendScript = redis.NewScript(appendSource)

// Append implements store.Board.
func (s *Store) Append(ctx context.Context, key string, text []byte, keep int, ttl time.Duration) error {
	return s.whenReady(func(client redis.UniversalClient) error {
		return appendScript.Run(ctx, client, []string{key}, text, keep, ttl.Milliseconds()).Err()
	})
}

// Texts implements store.Board.
func (s *Store) Texts(ctx context.Context, keys ...string) ([]string, error) {
	texts := make([]string, len(keys))
	return texts, s.whenReady(func(client redis.UniversalClient) error {
		values, err := client.MGet(ctx, keys...).Result()
		for i := range min(len(values), len(texts)) {
			texts[i], _ = values[i].(string)
		}
		return err
	})
}

// Delete implements store.Board.
func (s *Store) Delete(ctx context.Context, keys ...string) error {
	return s.whenReady(func(client redis.UniversalClient) error { return client.Del(ctx, keys...).Err() })
}

// whenReady sends a command that is no transaction, once the layout is known.
func (s *Store) whenReady(send func(redis.UniversalClient) error) error {
	if err := s.notReady.Load(); err != nil {
		return *err
	}
	if err := send(s.client()); err != nil {
		return failure(err)
	}
	return nil
}
