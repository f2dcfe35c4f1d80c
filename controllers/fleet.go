package controllers

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/weir-dev/weir/internal/handoff"
)

const (
	// allNamespaces is the scope of an enforcer that serves every namespace.
	allNamespaces = ""

	// The duration that a Lease states is clamped to these bounds.
	minLeaseDuration = 5 * time.Second
	maxLeaseDuration = 2 * time.Minute
)

// fleet tracks the live enforcers. An enforcer is live while the controller sees its
// Lease change. The times in a Lease are never read, since they come from another node's clock.
type fleet struct {
	systemNamespace string

	mu      sync.RWMutex
	members map[types.NamespacedName]*member
	// scopes indexes members by the namespace that they serve.
	scopes map[string]map[*member]bool
	// lastDeparture is when a scope last lost a member.
	lastDeparture map[string]time.Time
	// graceEnded is true once this controller is stopping, and cannot wait for an enforcer to come back.
	graceEnded bool
}

// member is an enforcer, as its Lease last described it. A member is replaced, never modified.
type member struct {
	key             types.NamespacedName
	resourceVersion string
	scope           string
	report          handoff.Report
	// confirmed is false for a Lease that was there when the controller
	// started, until it changes. Its enforcer may have died long ago.
	confirmed bool
	seen      time.Time
	duration  time.Duration
}

// fleetChange says which statuses may be out of date after an enforcer came, went or made progress:
// those of the namespaces in scope whose rule set was written after the given version.
type fleetChange struct {
	scope string
	after handoff.Version
}

func newFleet(systemNamespace string, now time.Time) *fleet {
	return &fleet{
		systemNamespace: systemNamespace,
		members:         map[types.NamespacedName]*member{},
		scopes:          map[string]map[*member]bool{},
		// A new controller cannot know when the last enforcer left, so it assumes that one just did.
		lastDeparture: map[string]time.Time{allNamespaces: now},
	}
}

// observe notes a new or changed Lease. It returns nil for a renewal that reports nothing new.
func (f *fleet) observe(lease *coordinationv1.Lease, confirmed bool, now time.Time) *fleetChange {
	key := types.NamespacedName{Namespace: lease.Namespace, Name: lease.Name}
	report, err := handoff.ReadReport(lease)
	if err != nil {
		// An enforcer with an unreadable report counts as live, and as having applied nothing.
		report = handoff.Report{}
	}
	scope := report.Namespace
	if lease.Namespace != f.systemNamespace {
		// Tenants can write Leases, so one in a tenant's namespace counts only for that namespace.
		if scope != allNamespaces && scope != lease.Namespace {
			return f.remove(key, now)
		}
		scope = lease.Namespace
	}
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	next := &member{
		key: key, resourceVersion: lease.ResourceVersion, scope: scope, report: report,
		confirmed: confirmed, seen: now, duration: min(max(duration, minLeaseDuration), maxLeaseDuration),
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	last := f.members[key]
	f.replace(last, next)
	switch {
	case last != nil && last.scope != scope:
		return &fleetChange{scope: allNamespaces}
	case last == nil || last.confirmed != confirmed || last.report.Fingerprint != report.Fingerprint ||
		!maps.Equal(last.report.Refused, report.Refused):
		return &fleetChange{scope: scope}
	case last.report.Applied != report.Applied:
		return &fleetChange{scope: scope, after: min(last.report.Applied, report.Applied)}
	}
	return nil
}

// remove drops the enforcer whose Lease was deleted.
func (f *fleet) remove(key types.NamespacedName, now time.Time) *fleetChange {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.drop(f.members[key], now)
}

// expire drops an overdue member, unless it has been heard from since.
func (f *fleet) expire(m *member) *fleetChange {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.members[m.key] != m {
		return nil
	}
	return f.drop(m, m.seen)
}

// extend gives an overdue member its whole duration again.
func (f *fleet) extend(m *member, now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.members[m.key] == m {
		next := *m
		next.seen = now
		f.replace(m, &next)
	}
}

func (f *fleet) drop(m *member, left time.Time) *fleetChange {
	if m == nil {
		return nil
	}
	f.replace(m, nil)
	maps.DeleteFunc(f.lastDeparture, func(_ string, at time.Time) bool { return left.Sub(at) > restartGrace })
	f.lastDeparture[m.scope] = latest(f.lastDeparture[m.scope], left)
	return &fleetChange{scope: m.scope}
}

func (f *fleet) replace(last, next *member) {
	if last != nil {
		delete(f.members, last.key)
		delete(f.scopes[last.scope], last)
		if len(f.scopes[last.scope]) == 0 {
			delete(f.scopes, last.scope)
		}
	}
	if next != nil {
		f.members[next.key] = next
		if f.scopes[next.scope] == nil {
			f.scopes[next.scope] = map[*member]bool{}
		}
		f.scopes[next.scope][next] = true
	}
}

// overdue lists the members whose Lease has not been seen to change for its whole duration.
func (f *fleet) overdue(now time.Time) []*member {
	f.mu.RLock()
	defer f.mu.RUnlock()
	var overdue []*member
	for _, m := range f.members {
		if now.Sub(m.seen) > m.duration {
			overdue = append(overdue, m)
		}
	}
	return overdue
}

func (f *fleet) endGrace() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.graceEnded = true
}

func (f *fleet) size() int {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return len(f.members)
}

// coverage sums up the enforcers that serve one namespace.
type coverage struct {
	namespace string
	// slowest is the confirmed member that has applied least, or nil if there
	// is none. slowestUnconfirmed is the same among the others.
	slowest, slowestUnconfirmed *member
	lastDeparture               time.Time
	mismatch                    mismatch
}

func (f *fleet) coverage(namespace string) coverage {
	f.mu.RLock()
	defer f.mu.RUnlock()
	c := coverage{namespace: namespace}
	var members []*member
	for _, scope := range []string{allNamespaces, namespace} {
		c.lastDeparture = latest(c.lastDeparture, f.lastDeparture[scope])
		for m := range f.scopes[scope] {
			members = append(members, m)
			if m.confirmed {
				c.slowest = c.slower(c.slowest, m)
			} else {
				c.slowestUnconfirmed = c.slower(c.slowestUnconfirmed, m)
			}
		}
	}
	if f.graceEnded && !slices.ContainsFunc(members, func(m *member) bool { return !m.report.Stopping }) {
		return coverage{namespace: namespace}
	}
	c.mismatch = findMismatch(members)
	return c
}

// slower breaks ties by name, so that a message naming the result does not change with map order.
func (c coverage) slower(a, b *member) *member {
	if a == nil || cmp.Or(cmp.Compare(b.report.AppliedIn(c.namespace), a.report.AppliedIn(c.namespace)),
		cmp.Compare(b.key.Namespace, a.key.Namespace), cmp.Compare(b.key.Name, a.key.Name)) < 0 {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
