package memstore

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/store"
)

// documents implements store.Documents.
type documents struct {
	mu    sync.Mutex
	byKey map[string]document
}

type document struct {
	store.Document
	expires time.Time
}

// Version implements store.Documents.
func (d *documents) Version(ctx context.Context, key string) (int64, error) {
	found, err := d.Load(ctx, key)
	return found.Version, err
}

// Load implements store.Documents.
func (d *documents) Load(_ context.Context, key string) (store.Document, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if found := d.byKey[key]; time.Now().Before(found.expires) {
		return found.Document, nil
	}
	return store.Document{}, nil
}

// Swap implements store.Documents.
func (d *documents) Swap(_ context.Context, key string, old int64, next store.Document, lifetime chrono.Micros) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(d.byKey, func(_ string, found document) bool { return !now.Before(found.expires) })
	if d.byKey[key].Version != old {
		return false, nil
	}
	if d.byKey == nil {
		d.byKey = map[string]document{}
	}
	d.byKey[key] = document{next, now.Add(lifetime.Duration())}
	return true, nil
}
