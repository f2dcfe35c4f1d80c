package store

import (
	"context"

	"github.com/weir-dev/weir/internal/chrono"
)

// Documents keeps small values that enforcers share and seldom change, such as the list of a namespace's bans.
// No request waits for these calls. A key must have a tag.
type Documents interface {
	// Version returns a document's version, or 0 if there is none. It is cheap enough to poll.
	Version(ctx context.Context, key string) (int64, error)
	// Load returns a document, or the zero one.
	Load(ctx context.Context, key string) (Document, error)
	// Swap replaces a document for a lifetime, unless its version is no longer old. It works on a full store too.
	Swap(ctx context.Context, key string, old int64, next Document, lifetime chrono.Micros) (swapped bool, err error)
}

// Document is a value, and a number that changes with it.
type Document struct {
	Version int64
	Data    []byte
}
