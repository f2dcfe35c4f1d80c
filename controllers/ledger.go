package controllers

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/gatewayapi"
	"github.com/weir-dev/weir/internal/handoff"
	"github.com/weir-dev/weir/internal/ruleset"
)

// ledger remembers what was published. A refused policy's last good version
// comes from here, because someone may have edited the ConfigMap.
type ledger struct {
	mu         sync.RWMutex
	namespaces map[string]publication
	// cluster has the newest published version of each cluster policy, by name.
	cluster map[string]ruleset.Entry
}

// publication is the state of one namespace's ConfigMap. The data that it points to is never modified.
type publication struct {
	// set is nil if nothing is known to have been published.
	set     *ruleset.Set
	version handoff.Version
	// encodings are those of the set's routes.
	encodings ruleset.Encodings
	// records is empty until this process has seen the ConfigMap hold what it assembled.
	records map[types.UID]policyRecord
	// gateways has the namespace's labelled Gateways, by name.
	gateways map[string]gatewayRecord
	// gatewayHomes are the other namespaces that hold Gateways to which the policies' targets lead.
	gatewayHomes []string
	// hostErrors is what the Namespace's last Event said.
	hostErrors string
	// failure is why the last attempt to publish failed, if it did.
	failure string
}

// policyRecord says whether a policy's generation was published or refused, and since when.
type policyRecord struct {
	ruleset.Outcome
	// Edits to other policies do not raise the milestone, so they leave this policy's status alone.
	// Nor does an edit to a route, unless it changes where a target leads.
	milestone
	targets []target
}

// gatewayRecord says since when the rule set has held a Gateway as it is.
type gatewayRecord struct {
	milestone
	gateway *gatewayapi.Gateway
	// leftOut says why the rule set lacks it, if it does.
	leftOut string
}

// milestone is the ConfigMap version that an enforcer must reach to apply a change, and when that was published.
type milestone struct {
	version handoff.Version
	at      time.Time
}

// draft is a rule set that has yet to be published, with what status needs to know of its route table.
type draft struct {
	ruleset.Assembly
	gateways []*gatewayapi.Gateway
	targets  map[types.UID][]target
}

func newLedger() *ledger {
	return &ledger{namespaces: map[string]publication{}, cluster: map[string]ruleset.Entry{}}
}

// newPublication describes a draft that the ConfigMap holds at version.
// It keeps those of the earlier milestones that are still true.
func newPublication(d draft, version handoff.Version, earlier publication, now time.Time) publication {
	p := publication{
		set: d.Set, version: version, encodings: d.Encodings, hostErrors: describe(d.HostErrors),
		records: make(map[types.UID]policyRecord, len(d.Outcomes)), gateways: map[string]gatewayRecord{},
	}
	for _, outcome := range d.Outcomes {
		r, ok := earlier.records[outcome.UID]
		targets := d.targets[outcome.UID]
		if !ok || r.Generation != outcome.Generation || r.Selected != outcome.Selected || r.Refusal != nil ||
			!slices.EqualFunc(r.targets, targets, target.leadsAsFar) {
			r.milestone = milestone{version, now}
		}
		r.Outcome, r.targets = outcome, targets
		p.records[outcome.UID] = r
		for _, t := range targets {
			for _, g := range t.Gateways {
				if g.Namespace != d.Set.Namespace && !slices.Contains(p.gatewayHomes, g.Namespace) {
					p.gatewayHomes = append(p.gatewayHomes, g.Namespace)
				}
			}
		}
	}
	for _, g := range d.gateways {
		if !g.Connected() {
			continue
		}
		r, ok := earlier.gateways[g.Name]
		if leftOut := d.LeftOut[ruleset.ObjectKey{Kind: v1alpha1.KindGateway, Name: g.Name}]; !ok || !r.gateway.Same(g) || r.leftOut != leftOut {
			r = gatewayRecord{milestone{version, now}, g, leftOut}
		}
		p.gateways[g.Name] = r
	}
	return p
}

// hasGatewayAfter reports whether one of the namespace's Gateways was published after a version.
func (p *publication) hasGatewayAfter(version handoff.Version) bool {
	for _, r := range p.gateways {
		if r.version > version {
			return true
		}
	}
	return false
}

func (l *ledger) get(namespace string) publication {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.namespaces[namespace]
}

func (l *ledger) put(namespace string, p publication) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.namespaces[namespace] = p
	if p.set == nil {
		return
	}
	for _, entry := range p.set.Policies {
		if known := l.cluster[entry.Name]; entry.Cluster && (known.UID != entry.UID || known.Generation < entry.Generation) {
			l.cluster[entry.Name] = entry
		}
	}
}

func (l *ledger) forgetNamespace(namespace string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.namespaces, namespace)
}

func (l *ledger) forgetClusterPolicy(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.cluster, name)
}

func (l *ledger) clusterEntries() []ruleset.Entry {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Collect(maps.Values(l.cluster))
}

// each calls visit, which must not use the ledger, for every namespace.
func (l *ledger) each(visit func(namespace string, p publication)) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for namespace, p := range l.namespaces {
		visit(namespace, p)
	}
}
