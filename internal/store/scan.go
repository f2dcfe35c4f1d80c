package store

import (
	"context"
	"errors"

	"github.com/weir-dev/weir/internal/keyspace"
)

// Scanner lists the keys that a store holds, a page at a time and without holding up its transactions.
type Scanner interface {
	// Scan returns a page, which may be empty, and the Cursor of the next, which is "" after the last.
	// A key that exists throughout is found. Redis may repeat one on the same page or the next, if its table shrinks just then.
	Scan(ctx context.Context, scan Scan) (found []Found, next string, err error)
}

// ScanPage is the number of keys at which a page ends. It can have up to twice as many.
const ScanPage = 2000

// ErrCursor means that a Cursor is not one that this store gave, or is no longer of use.
var ErrCursor = errors.New("the listing cannot go on from that cursor, as happens when a Redis cluster's primaries change: begin again")

// Scan asks for the keys of some counters.
type Scan struct {
	// Head is the beginning of a namespace's keys, and Counters are the names that limits have in them.
	Head     string
	Counters []string
	// Cursor is empty for the first page.
	Cursor string
}

// Found is one key of a single identity: a counter for some route and window, a ban, or the record of a charge.
type Found struct {
	Hash    keyspace.Hash
	Counter string
	// Is reports whether this is the key. The store in memory keeps no key's text, and can only recognize it.
	Is func(key string) bool
}
