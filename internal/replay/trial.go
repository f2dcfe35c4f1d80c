package replay

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/accesslog"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/store/memstore"
)

// trial is one set of policies at work on the log.
type trial struct {
	enforcer *enforcer.Enforcer
	store    *memstore.Store
	clock    chrono.Micros
	inFlight inFlight
	// observed receives the outcome of the request that is being decided.
	observed *outcomes
	// only is the namespace that holds all the policies, if one does. claimed means that some namespace claims hosts or has routes.
	only        string
	claimed     bool
	gateway     enforcer.GatewayRef
	hasGateways bool
	// routeHeaders are those that Gateway API's routes match.
	routeHeaders []string

	policies []*policy
	tallies  map[LimitName]*tally
	// judged counts the requests of each namespace.
	judged map[string]int64

	first, last                             chrono.Micros
	requests, denied, shadowDenied, delayed int64
	longestDelay                            time.Duration
	reasons                                 map[enforcer.Reason]int64
	allSeries, deniedSeries                 series
}

type policy struct {
	*ruleset.Policy
	// namespace is empty for a cluster policy whose counters are shared.
	namespace, name string
	tallies         []*tally
}

// newTrial records each limit's charges in traces, unless that is nil.
func newTrial(sets []*ruleset.Set, options *Options, traces *spool) (*trial, error) {
	t := &trial{
		store: memstore.New(options.MemoryBytes), inFlight: inFlight{room: options.MemoryBytes / inFlightShare},
		gateway: options.Gateway,
		tallies: map[LimitName]*tally{}, judged: map[string]int64{}, reasons: map[enforcer.Reason]int64{},
	}
	var err error
	t.enforcer, err = enforcer.New(enforcer.Options{
		Store: t.store, Namespace: options.Namespace, TrustedProxies: options.TrustedProxies, ClientIPHeader: options.ClientIPHeader,
		Observer: t,
		Clock:    func() time.Time { return time.UnixMicro(int64(t.clock)) },
		// One client's wait holds up no other's request.
		Sleep: func(context.Context, time.Duration) error { return nil },
	})
	if err != nil {
		return nil, err
	}

	shared := map[string]*policy{}
	var tenants []string
	for _, set := range sets {
		if options.Namespace != "" && set.Namespace != options.Namespace {
			// Other namespaces' routes still decide which requests reach this one's targets.
			set = &ruleset.Set{Namespace: set.Namespace, Gateways: set.Gateways, Routes: set.Routes}
		}
		if err := t.enforcer.Apply(set); err != nil {
			return nil, err
		}
		t.claimed = t.claimed || len(set.Hosts)+len(set.Routes) > 0
		t.hasGateways, t.routeHeaders = t.hasGateways || len(set.Gateways) > 0, appendRouteHeaders(t.routeHeaders, set)
		if slices.ContainsFunc(set.Policies, func(entry ruleset.Entry) bool { return !entry.Cluster }) {
			tenants = append(tenants, set.Namespace)
		}
		for i := range set.Policies {
			entry := &set.Policies[i]
			p := shared[entry.Name]
			if p == nil || !entry.SharedCounters {
				p = newPolicy(set.Namespace, entry, traces)
				t.policies = append(t.policies, p)
			}
			if entry.SharedCounters {
				shared[entry.Name] = p
			}
			for _, tally := range p.tallies {
				t.tallies[LimitName{set.Namespace, p.name, tally.Name}] = tally
			}
		}
	}
	if len(tenants) == 1 {
		t.only = tenants[0]
	}
	return t, nil
}

// appendRouteHeaders takes a set that the enforcer has accepted.
func appendRouteHeaders(names []string, set *ruleset.Set) []string {
	for _, shard := range set.Routes {
		routes, _ := shard.Compile()
		for i := range routes {
			for _, match := range slices.Concat(routes[i].Matches...) {
				for _, test := range match.Tests {
					if !test.Key.InQuery && test.Key.Name != "host" {
						names = append(names, test.Key.Name)
					}
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// newPolicy takes an entry that the enforcer has accepted, and which therefore compiles.
func newPolicy(namespace string, entry *ruleset.Entry, traces *spool) *policy {
	p := &policy{namespace: namespace, name: ruleset.PolicyName(entry.Name, entry.Cluster)}
	p.Policy, _ = ruleset.Compile(&entry.Spec)
	if entry.SharedCounters {
		p.namespace = ""
	}
	for i := range p.Limits {
		p.tallies = append(p.tallies, newTally(p, &p.Limits[i], &entry.Spec.Limits[i], traces))
	}
	return p
}

// decide judges a request, and adds the outcome to a list. It shares no state with record, so the two may run side by side.
func (t *trial) decide(request *enforcer.Request, e *accesslog.Entry, into *outcomes) {
	// A gateway's configuration would name the namespace. A log cannot, so where no host decides, the obvious one does.
	request.Namespace, request.Gateway = "", t.gateway
	if !t.claimed || request.Host == "" {
		request.Namespace = t.only
	}
	t.advance(e.Time)
	t.observed = into
	// With a deadline, the enforcer would deny the delays that outlast it.
	if d := t.enforcer.Decide(context.Background(), request); d.Receipt != "" {
		t.begin(&d, e.Outcome)
	}
}

// Observe implements enforcer.Observer.
func (t *trial) Observe(_ context.Context, event *enforcer.Event) { t.observed.add(event) }

// record counts a decision.
func (t *trial) record(o *outcome, e *accesslog.Entry) {
	now := e.Time
	t.requests++
	t.first, t.last = cmp.Or(t.first, now), now
	for _, namespace := range o.namespaces {
		t.judged[namespace]++
	}
	t.allSeries.add(now, 1)
	shadowDenied := false
	for i := range o.charges {
		c := &o.charges[i]
		tally := t.tallies[c.LimitName]
		if c.unidentified {
			tally.countUnidentified()
			continue
		}
		tally.count(c, t.requests, e)
		shadowDenied = shadowDenied || c.denied && tally.policy.Shadow
	}
	if shadowDenied {
		t.shadowDenied++
	}
	if o.delay > 0 {
		t.delayed++
		t.longestDelay = max(t.longestDelay, o.delay)
	}
	if !o.reason.Allows() {
		t.denied++
		t.reasons[o.reason]++
		t.deniedSeries.add(now, 1)
	}
}
