package replay

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/accesslog"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/terminal"
)

const forwardedFor = "x-forwarded-for"

// survey notes what the log holds, to say where a replay cannot show what a live enforcer would do.
type survey struct {
	// wanted is what the enforcer or any policy reads.
	wanted accesslog.Wanted

	hasHeader                  map[string]bool
	hasHost, hasIP, hasSubsecs bool
	// proxied counts the requests that a private address passed on for another.
	proxied int64
}

func newSurvey(clientIPHeader string, trials ...*trial) *survey {
	w := accesslog.Wanted{Headers: slices.Concat(ruleset.MethodOverrideHeaders, ruleset.PreflightHeaders)}
	if clientIPHeader != "" {
		w.Headers = append(w.Headers, strings.ToLower(clientIPHeader))
	}
	for _, t := range trials {
		if t == nil {
			continue
		}
		for _, name := range t.routeHeaders {
			if !slices.Contains(w.Headers, name) {
				w.Headers = append(w.Headers, name)
			}
		}
		for _, p := range t.policies {
			for _, source := range p.sources() {
				if name := headerOf(source); name != "" && !slices.Contains(w.Headers, name) {
					w.Headers = append(w.Headers, name)
				}
			}
			for i := range p.Limits {
				settling := p.Limits[i].Settling
				w.Outcome = w.Outcome || settling != nil
				if settling != nil && settling.Header != "" {
					w.ResponseHeaders = append(w.ResponseHeaders, settling.Header)
				}
			}
		}
	}
	return &survey{wanted: w, hasHeader: map[string]bool{}}
}

// headerOf names the header that a source reads, if any. Tokens are not read: yesterday's have expired.
func headerOf(source ruleset.Source) string {
	switch source.Kind {
	case ruleset.Header:
		return source.Name
	case ruleset.Cookie:
		return "cookie"
	case ruleset.ClientIP:
		return forwardedFor
	default:
		return ""
	}
}

// sources lists all that a policy reads, with repeats.
func (p *policy) sources() []ruleset.Source {
	sources := p.routeSources()
	for i := range p.Limits {
		sources = append(sources, limitSources(&p.Limits[i])...)
	}
	return sources
}

func (p *policy) routeSources() (sources []ruleset.Source) {
	for _, route := range slices.Concat(p.Routes, p.Exempt) {
		sources = appendSources(sources, route.When)
	}
	return sources
}

func limitSources(l *ruleset.Limit) []ruleset.Source {
	sources := slices.Concat(l.Identities...)
	optional := []*ruleset.Source{l.Distinct, l.ResetDayFrom}
	for i := range l.Allowances {
		sources, optional = appendSources(sources, l.Allowances[i].When), append(optional, l.Allowances[i].CountFrom)
	}
	for _, source := range optional {
		if source != nil {
			sources = append(sources, *source)
		}
	}
	return sources
}

func appendSources(sources []ruleset.Source, conditions []ruleset.Condition) []ruleset.Source {
	for i := range conditions {
		sources = append(sources, conditions[i].Source)
	}
	return sources
}

func (s *survey) note(e *accesslog.Entry) {
	s.hasHost, s.hasIP = s.hasHost || e.Host != "", s.hasIP || e.Peer.IsValid()
	s.hasSubsecs = s.hasSubsecs || e.Time%chrono.Second != 0
	for _, header := range e.Headers {
		s.hasHeader[header.Name] = true
		if header.Name == forwardedFor && (e.Peer.IsPrivate() || e.Peer.IsLoopback()) {
			if client, _ := netip.ParseAddr(header.Value); client != e.Peer {
				s.proxied++
			}
		}
	}
}

// has reports whether the lines could give a source's value.
func (s *survey) has(source ruleset.Source) bool {
	switch source.Kind {
	case ruleset.Query, ruleset.PathParam:
		return true
	case ruleset.RequestPart:
		return s.hasHost || source.Name != string(v1alpha1.PartHost)
	case ruleset.ClientIP:
		return s.hasIP
	default:
		return s.hasHeader[headerOf(source)]
	}
}

// supportsSmallest reports whether the lines say enough of a limit's requests to give it a smallest count.
func (s *survey) supportsSmallest(t *tally) bool {
	readsBody := slices.ContainsFunc(append(t.policy.routeSources(), limitSources(t.Limit)...),
		func(source ruleset.Source) bool { return source.Kind == ruleset.BodyField })
	return !readsBody && (t.Distinct == nil || s.has(*t.Distinct)) && (!t.Traits().Slots || t.gaps.duration == 0)
}

// lacks names what a policy reads and no line had.
func (s *survey) lacks(p *policy) []string {
	const theHost = "the host (give it with --host)"
	var lacking []string
	if len(p.Targets) > 0 && !s.hasHost {
		lacking = append(lacking, theHost)
	}
	for _, source := range p.sources() {
		if !s.has(source) {
			lacking = append(lacking, terminal.Printable(source.String()))
		}
	}
	for _, route := range slices.Concat(p.Routes, p.Exempt) {
		if len(route.Hosts) > 0 && !s.hasHost {
			lacking = append(lacking, theHost)
		}
		if route.Name != "" {
			lacking = append(lacking, "routeName")
		}
	}
	if slices.ContainsFunc(p.Limits, func(l ruleset.Limit) bool { return l.CountsCost && l.Settling == nil }) {
		lacking = append(lacking, "the cost")
	}
	slices.Sort(lacking)
	return slices.Compact(lacking)
}

// warnings says, a sentence each, why a trial's figures may mislead.
func (s *survey) warnings(t *trial, options *Options) []string {
	var warnings []string
	said := map[string]bool{}
	warn := func(format string, args ...any) {
		if text := fmt.Sprintf(format, args...); !said[text] {
			said[text], warnings = true, append(warnings, text)
		}
	}
	if t.requests == 0 {
		return []string{"The logs hold no requests."}
	}
	if len(t.policies) == 0 {
		warn("Namespace %s has no policies.", cmp.Or(options.Namespace, "default"))
	}
	if t.store.Stats().Overflows > 0 {
		warn("The memory store overflowed, so identities shared counters and too much may be denied: raise --memory-store-size.")
	}
	if early := t.inFlight.early; early > 0 {
		warn("Too many requests were in flight at once, so %d were settled early and too little may be denied: raise --memory-store-size.", early)
	}

	if lacking := slices.DeleteFunc(slices.Clone(t.routeHeaders), func(name string) bool { return s.hasHeader[name] }); len(lacking) > 0 {
		warn("Routes match headers that the logs lack, so requests may have gone to other rules: %s.", terminal.Printable(someOf(lacking)))
	}

	var idle []string
	for _, p := range t.policies {
		if p.namespace != "" && t.judged[p.namespace] == 0 {
			if !strings.HasPrefix(p.name, "cluster/") {
				idle = append(idle, p.namespace)
			}
			continue
		}
		if lacking := s.lacks(p); len(lacking) > 0 {
			warn("Policy %s needs what the logs lack: %s.", p.name, strings.Join(lacking, ", "))
		}
		if len(p.Targets) > 0 && !t.hasGateways {
			warn("Policy %s has targets, and the files have no Gateway: add the Gateway and its routes to them.", p.name)
		}
		byIP := slices.ContainsFunc(p.sources(), func(source ruleset.Source) bool { return source.Kind == ruleset.ClientIP })
		if byIP && len(options.TrustedProxies) == 0 && s.proxied > t.requests/2 {
			warn("Most requests came through a proxy, which counts as their client: give its address with --trusted-proxies.")
		}
		for _, tally := range p.tallies {
			for _, text := range tally.gapWarnings() {
				warn("%s", text)
			}
			if !s.hasSubsecs && tally.denied > 0 && slices.ContainsFunc(tally.Allowances, feelsSubseconds) {
				warn("The logs have whole seconds only, so limit %s of policy %s meets each second's requests all at once, and may deny too much.", tally.Name, p.name)
			}
		}
	}
	if idle = slices.Compact(idle); len(idle) > 0 {
		warn("No request belongs to namespace %s: choose one with --namespace, or by weir.dev/hosts annotations.", someOf(idle))
	}
	return warnings
}

// feelsSubseconds reports whether a limit makes room more often than once a second.
func feelsSubseconds(a ruleset.Allowance) bool {
	if a.Algorithm.Traits().Bucket {
		return a.Count > int64(a.Period/chrono.Second)
	}
	return a.Period < chrono.Second
}
