// Package ledger keeps the bans that people make, the same on every enforcer.
//
// Each namespace's bans are one sealed document in the store, and every enforcer has a copy
// in memory, which is all that a request reads. An index names each document's version, so an
// enforcer follows all namespaces by polling one number. Changes are compare-and-swap.
//
// The copies also repair the store. An enforcer that finds a document missing or older than
// its own, as after a restart or a failover of Redis, writes its copy back. So a ban is lost
// only if the store and every enforcer forget it at once.
package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/store"
)

const (
	// indexNamespace takes a namespace's place in the index's key.
	indexNamespace = "_bans"
	// attempts bounds how often a swap is lost to another enforcer's.
	attempts = 16
)

var (
	// ErrUnsure marks the error of a change that the store may have taken.
	ErrUnsure = errors.New("the change was sent once and may have been applied, so check the bans before you repeat it")
	// ErrUnannounced marks the error of a change that is stored, but is not in the index yet.
	ErrUnannounced = errors.New("the enforcers that serve every namespace have not been told of the change")

	errContended = fmt.Errorf("%w: other enforcers keep changing the bans", store.ErrOverloaded)
)

// Options configures a Ledger.
type Options struct {
	Store store.Documents
	// Prefix and Secret are those of the counters' keys.
	Prefix string
	Secret []byte
	// Namespace, if set, is the only one that is followed. Its enforcer may have no right to the index.
	Namespace string
	// Changed is told when Bans has a new answer for a namespace.
	Changed func(namespace string)
}

// Ledger is safe for concurrent use.
type Ledger struct {
	options Options
	sealer  keyspace.Sealer

	// turn is held while the store is being read or written. It guards index and unannounced.
	turn  chan struct{}
	index index
	// unannounced means that the only namespace's list has been written back, and that the index may not name it.
	unannounced bool

	mu    sync.Mutex
	lists map[string]list
}

// index is the version of each namespace's list, as last read or written.
type index struct {
	version int64
	lists   map[string]int64
}

// New returns a Ledger that has no bans until it syncs.
func New(options Options) *Ledger {
	return &Ledger{options: options, sealer: keyspace.NewSealer(options.Secret, "bans"), turn: make(chan struct{}, 1), lists: map[string]list{}}
}

// Bans returns this enforcer's copy of a namespace's bans, which must not be changed. Some may have just ended.
func (l *Ledger) Bans(namespace string) []plan.Ban { return l.copyOf(namespace).Bans }

func (l *Ledger) copyOf(namespace string) list {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lists[namespace]
}

func (l *Ledger) copies() map[string]list {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.lists)
}

func (l *Ledger) adopt(namespace string, next list) {
	l.mu.Lock()
	last := l.lists[namespace]
	if l.lists[namespace] = next; next.Version == 0 {
		delete(l.lists, namespace)
	}
	l.mu.Unlock()
	if last.Version != next.Version || len(last.Bans) != len(next.Bans) {
		l.options.Changed(namespace)
	}
}

func (l *Ledger) take(ctx context.Context) (release func(), err error) {
	select {
	case l.turn <- struct{}{}:
		return func() { <-l.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Sync drops the bans that have ended, and brings the copies and the store into line. While nothing changes, it reads one number.
func (l *Ledger) Sync(ctx context.Context, now chrono.Micros) error {
	release, err := l.take(ctx)
	if err != nil {
		return err
	}
	defer release()
	for namespace, own := range l.copies() {
		l.adopt(namespace, own.at(now))
	}
	if only := l.options.Namespace; only != "" {
		return l.syncOnly(ctx, only, now)
	}

	if err := l.readIndex(ctx); err != nil {
		return err
	}
	all := l.copies()
	for namespace := range l.index.lists {
		all[namespace] = l.copyOf(namespace)
	}
	var read []string
	var failed error
	for namespace, own := range all {
		if own.Version == l.index.lists[namespace] {
			continue
		}
		// One namespace's node may be down, and the others must not wait for it.
		if err := l.reconcile(ctx, namespace, now, nil); err != nil {
			failed = err
		} else {
			read = append(read, namespace)
		}
	}
	_, err = l.writeIndex(ctx, read)
	return errors.Join(failed, err)
}

// syncOnly follows one namespace. It touches the index only after repairing the list, which the other enforcers would not find otherwise.
func (l *Ledger) syncOnly(ctx context.Context, namespace string, now chrono.Micros) error {
	version, err := l.options.Store.Version(ctx, l.key(namespace))
	if err != nil {
		return err
	}
	if version != l.copyOf(namespace).Version {
		if err := l.reconcile(ctx, namespace, now, nil); err != nil {
			return err
		}
		l.unannounced = l.unannounced || l.copyOf(namespace).Version > version
	}
	if !l.unannounced {
		return nil
	}
	// An enforcer that is fenced into its namespace has no right to the index.
	if err := l.announce(ctx, namespace); err != nil && !errors.Is(err, store.ErrRefused) {
		return err
	}
	l.unannounced = false
	return nil
}

// Edit returns a namespace's next bans, or an error. It may be called again with newer bans, and may change their slice.
type Edit func(bans []plan.Ban) ([]plan.Ban, error)

// Change edits a namespace's bans in the store, and then in this enforcer. The others follow when they next sync.
func (l *Ledger) Change(ctx context.Context, namespace string, now chrono.Micros, edit Edit) error {
	release, err := l.take(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := l.reconcile(ctx, namespace, now, edit); err != nil {
		return err
	}
	return l.announce(ctx, namespace)
}

// announce puts the version of a namespace's copy in the index.
func (l *Ledger) announce(ctx context.Context, namespace string) (err error) {
	for range attempts {
		var written bool
		if err = l.readIndex(ctx); err == nil {
			written, err = l.writeIndex(ctx, []string{namespace})
		}
		if written {
			return nil
		} else if err != nil {
			return fmt.Errorf("%w: %w", ErrUnannounced, err)
		}
	}
	return fmt.Errorf("%w: %w", ErrUnannounced, errContended)
}

// reconcile merges a namespace's document with the copy, applies an edit if there is one, and leaves the result in both.
func (l *Ledger) reconcile(ctx context.Context, namespace string, now chrono.Micros, edit Edit) error {
	key := l.key(namespace)
	for range attempts {
		stored, version, err := load[list](ctx, l, key)
		if err != nil {
			return err
		}
		next := merge(l.copyOf(namespace).at(now), stored.at(now), now)
		if edit != nil {
			bans, err := edit(slices.Clone(next.Bans))
			if err != nil {
				return err
			}
			next = next.with(bans, now)
		}
		if next.Until > now && (next.Version != stored.Version || next.Version != version) {
			if swapped, err := swap(ctx, l, key, version, next.Version, next, next.Until-now); err != nil {
				return fmt.Errorf("%w; %w", err, ErrUnsure)
			} else if !swapped {
				continue
			}
		}
		l.adopt(namespace, next.at(now))
		return nil
	}
	return errContended
}

func (l *Ledger) readIndex(ctx context.Context) error {
	version, err := l.options.Store.Version(ctx, l.key(indexNamespace))
	if err != nil || version == l.index.version {
		return err
	}
	lists, version, err := load[map[string]int64](ctx, l, l.key(indexNamespace))
	if err == nil {
		l.index = index{version, lists}
	}
	return err
}

// writeIndex gives some namespaces the versions of their copies. It reports false if another enforcer wrote first.
// If that leaves an old version in the index, an enforcer that has a newer one corrects it.
func (l *Ledger) writeIndex(ctx context.Context, namespaces []string) (written bool, err error) {
	if !slices.ContainsFunc(namespaces, func(namespace string) bool { return l.index.lists[namespace] != l.copyOf(namespace).Version }) {
		return true, nil
	}
	// The index's version need only differ from all before it, whatever the store has forgotten.
	next := index{randomID(), map[string]int64{}}
	maps.Copy(next.lists, l.index.lists)
	for _, namespace := range namespaces {
		next.lists[namespace] = l.copyOf(namespace).Version
	}
	maps.DeleteFunc(next.lists, func(_ string, version int64) bool { return version == 0 })
	lifetime := MaxLength
	if len(next.lists) == 0 {
		lifetime = chrono.Second
	}
	if written, err = swap(ctx, l, l.key(indexNamespace), l.index.version, next.version, next.lists, lifetime); written {
		l.index = next
	}
	return written, err
}

// MaxLength is that of the longest ban.
const MaxLength = 366 * chrono.Day

// key depends on the secret, so that enforcers which share no counter share no list.
func (l *Ledger) key(namespace string) string {
	return keyspace.New(l.options.Prefix, namespace, l.options.Secret).Bans()
}

// load returns the zero value for a document that is missing, or that no enforcer sealed.
func load[T any](ctx context.Context, l *Ledger, key string) (value T, version int64, err error) {
	document, err := l.options.Store.Load(ctx, key)
	if err != nil {
		return value, 0, err
	}
	if data, unsealed := l.sealer.Open(key, document.Data); unsealed == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, document.Version, err
}

func swap[T any](ctx context.Context, l *Ledger, key string, old, version int64, value T, lifetime chrono.Micros) (bool, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return false, err
	}
	return l.options.Store.Swap(ctx, key, old, store.Document{Version: version, Data: l.sealer.Seal(key, data)}, lifetime)
}
