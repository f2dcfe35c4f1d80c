package enforcer

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/store"
)

// listedAtOnce keeps each transaction of a listing as short as a request's.
const listedAtOnce = 64

// UsageQuery asks for a page of every identity's usage. Its fields but the last are those of a Target.
type UsageQuery struct {
	Namespace string `json:"namespace,omitempty"`
	Policy    string `json:"policy"`
	Limit     string `json:"limit,omitempty"`
	Override  *int   `json:"override,omitempty"`
	Route     *int   `json:"route,omitempty"`
	Count     *int64 `json:"count,omitempty"`
	// Cursor is the Next of the last page, or is empty for the first.
	Cursor string `json:"cursor,omitempty"`
}

// UsagePage is some of a policy's counters, in no order. It may have none and still not be the last.
type UsagePage struct {
	Namespace string     `json:"namespace"`
	Policy    string     `json:"policy"`
	Rows      []UsageRow `json:"rows"`
	// Next is empty on the last page.
	Next  string   `json:"next,omitempty"`
	Notes []string `json:"notes,omitempty"`
}

// UsageRow is one counter of one identity. It has a Value only if that may be shown, and an enforcer remembers it.
type UsageRow struct {
	Who
	Counter
}

// AllUsage lists the counters of a policy that hold usage, a grant or a ban. Traffic goes on meanwhile, so the
// pages are no snapshot. If Redis shrinks its table just then, a row can come again on the same page or the next.
func (e *Enforcer) AllUsage(ctx context.Context, q UsageQuery) (*UsagePage, error) {
	rules, err := e.served(q.Namespace)
	if err != nil {
		return nil, err
	}
	now := e.now()
	listing, err := plan.NewListing(rules, &Target{Policy: q.Policy, Limit: q.Limit, Override: q.Override, Route: q.Route, Count: q.Count}, now)
	if err != nil {
		return nil, err
	}
	if err := mayRead(ctx, listing.Policy, true); err != nil {
		return nil, err
	}
	page := &UsagePage{Namespace: rules.Namespace, Policy: q.Policy}
	if q.Cursor == "" {
		page.Notes = listingNotes(listing, &q)
		e.log.Policy(ctx, slog.LevelInfo, "usage of all", rules.Namespace, q.Policy, ActorOf(ctx).logAttrs()...)
	}

	found, next, err := e.meter.Scan(ctx, store.Scan{Head: listing.Policy.Head(), Counters: listing.Names(), Cursor: q.Cursor})
	if errors.Is(err, store.ErrCursor) {
		return nil, err
	} else if err != nil {
		return nil, e.storeError(err)
	}
	var counters []plan.Counter
	for _, key := range found {
		if c, ok := listing.Counter(key.Hash, key.Counter, key.Is); ok {
			counters = append(counters, c)
		}
	}
	if page.Rows, err = e.readRows(ctx, counters, now); err != nil {
		return nil, err
	}
	page.Next = next
	e.name(ctx, page)
	return page, nil
}

func (e *Enforcer) readRows(ctx context.Context, counters []plan.Counter, now chrono.Micros) ([]UsageRow, error) {
	var rows []UsageRow
	for some := range slices.Chunk(counters, listedAtOnce) {
		began := time.Now()
		checks, err := e.meter.Read(ctx, some, now)
		if err != nil {
			return nil, e.storeError(err)
		}
		for i := range checks {
			if c := &checks[i]; c.Counter().Usage() != 0 || c.BannedUntil != 0 {
				rows = append(rows, UsageRow{c.Planned.Limit.Guess(c.Planned.Hash), newCounter(c, now)})
			}
		}
		// Resting leaves the store about half of its time. A long wait was for a distant or busy one, and not of this call's making.
		if err := e.options.Sleep(ctx, min(time.Since(began), 2*time.Millisecond)); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// name fills in what the enforcers remember of a page's hashes.
func (e *Enforcer) name(ctx context.Context, page *UsagePage) {
	hashes := make([]Hash, len(page.Rows))
	for i := range page.Rows {
		hashes[i] = page.Rows[i].Hash
	}
	names, notes := e.names(ctx, page.Namespace, page.Policy, hashes)
	for i := range page.Rows {
		if who, known := names[hashes[i]]; known {
			page.Rows[i].Who = who
		}
	}
	for _, note := range notes {
		page.Notes = append(page.Notes, note+" The figures are whole, but more identities may appear by hash.")
	}
}

func listingNotes(listing *plan.Listing, q *UsageQuery) (notes []string) {
	for _, l := range listing.Limits {
		if q.Override == nil && l.SharesCounters() {
			notes = append(notes, "Limit "+l.Name+" has overrides that share a counter, which is shown at the first of their rates.")
		}
		if note := usageNote(l); note != "" {
			notes = append(notes, note)
		}
	}
	for _, c := range listing.Counters() {
		if note := countNote(&c, q.Count); note != "" && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	for _, l := range listing.Filters {
		notes = append(notes, "Limit "+l.Name+" is left out: it is a Bloom filter, which does not know whom it has counted.")
	}
	if listing.Policy.SharedCounters {
		notes = append(notes, sharedCountersNote)
	}
	return notes
}
