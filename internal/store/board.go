package store

import (
	"context"
	"time"
)

// Board is a store through which the enforcers that share it can pass messages. The keys of one call have the same Tag.
type Board interface {
	// Append adds to a key's text, cuts that to its last keep bytes, and has it expire after ttl. It works on a full store too.
	Append(ctx context.Context, key string, text []byte, keep int, ttl time.Duration) error
	// Texts returns that of each key, which is "" if the key is absent.
	Texts(ctx context.Context, keys ...string) ([]string, error)
	Delete(ctx context.Context, keys ...string) error
}
