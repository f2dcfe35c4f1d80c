package meter

import (
	"context"

	"github.com/weir-dev/weir/internal/store"
)

// Scan lists a page of the store's keys.
func (m *Meter) Scan(ctx context.Context, scan store.Scan) (found []store.Found, next string, err error) {
	return m.store.Scan(ctx, scan)
}

// Documents returns the store's.
func (m *Meter) Documents() store.Documents { return m.store }
