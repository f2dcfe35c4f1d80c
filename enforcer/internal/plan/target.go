package plan

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/ruleset"
)

// Target names counters as a person knows them, with no request at hand.
type Target struct {
	// Namespace is the enforcer's default one if empty.
	Namespace string `json:"namespace,omitempty"`
	// Policy is a policy's name, or "cluster/NAME".
	Policy string `json:"policy"`

	// Identity is a source's value, such as an address or a claim. A composite's
	// parts are joined by commas, with a backslash before a comma or backslash in one.
	// It may also be the value's hash, as the log prints it.
	Identity string `json:"identity,omitempty"`
	// Source says which of the policy's identities that is: a kind, a name, or
	// KIND:NAME, joined by "+" for a composite. Without it an address is a
	// clientIP if the policy has one, and any other value must fit just one.
	Source string `json:"source,omitempty"`
	// Shared stands for the counters that everyone shares, and Anonymous for those of requests with no identity.
	Shared    bool `json:"shared,omitempty"`
	Anonymous bool `json:"anonymous,omitempty"`

	// The rest narrows the target. Override and Route are positions in the spec, and Override may be OwnRate.
	Limit    string `json:"limit,omitempty"`
	Override *int   `json:"override,omitempty"`
	Route    *int   `json:"route,omitempty"`

	// Count is the identity's own, which no store holds. Rates with a countFrom are read at it. Only a reading takes one.
	Count *int64 `json:"count,omitempty"`

	// sources are those that a hash may be of, once that is known.
	sources []string
}

// OwnRate is the Override that stands for a limit's own rate.
const OwnRate = -1

// The names of the sources that read nothing from a request.
const (
	SourceShared    = "shared"
	SourceAnonymous = "anonymous"
)

// TargetField is a field of Target, by its name in JSON.
type TargetField string

// TargetError says why a Target fits no counter, or more than one.
type TargetError struct {
	format string
	args   []any
}

// TargetErrorf returns a *TargetError. Its arguments of the type TargetField are left for Reword to spell.
func TargetErrorf(format string, args ...any) error { return &TargetError{format, args} }

func (e *TargetError) Error() string {
	return e.Reword(func(field TargetField) string { return strconv.Quote(string(field)) })
}

// Reword returns the message with the fields of Target as the caller's user knows them, such as flags.
func (e *TargetError) Reword(spell func(TargetField) string) string {
	args := slices.Clone(e.args)
	for i, arg := range args {
		if field, ok := arg.(TargetField); ok {
			args[i] = spell(field)
		}
	}
	return fmt.Sprintf(e.format, args...)
}

// The fields that errors name.
const (
	SourceField    TargetField = "source"
	SharedField    TargetField = "shared"
	AnonymousField TargetField = "anonymous"
	LimitField     TargetField = "limit"
	OverrideField  TargetField = "override"
	RouteField     TargetField = "route"
	CountField     TargetField = "count"
)

var errNoSuchPosition = TargetErrorf("no counter has that %s or %s: they count from 0, and %s needs a limit with perRoute", RouteField, OverrideField, RouteField)

// Named returns the policy that a person names, or an error that lists those there are.
func (r *Rules) Named(name string) (*Policy, error) {
	if policy := r.Policy(name); policy != nil {
		return policy, nil
	}
	return nil, TargetErrorf("namespace %s has no policy %.300q in force; it has %s", r.Namespace, name, Listed(r.PolicyNames()))
}

// ForTarget plans a counter, with no cost, for each rate and route of each limit that counts a target.
// The plan has one Match, and all of its counters are by the same source.
func ForTarget(rules *Rules, t *Target, now chrono.Micros) (*Plan, error) {
	policy, err := rules.Named(t.Policy)
	if err != nil {
		return nil, err
	}
	readings, err := t.read(policy)
	if err != nil {
		return nil, err
	}

	p := &Plan{Rules: rules, Now: now}
	for _, r := range readings {
		l, s := r.limit, r.Subject
		routes := 1
		if l.PerRoute {
			routes = len(policy.Routes)
		}
		for s.Route = range routes {
			for s.Allowance = range l.Allowances {
				if (t.Route == nil || l.PerRoute && *t.Route == s.Route) && (t.Override == nil || *t.Override == s.Allowance-1) {
					p.addCounter(l, s, t.rateOf(l, s.Allowance), 0, "")
				}
			}
		}
	}
	if len(p.counters) == 0 {
		return nil, errNoSuchPosition
	}
	if err := t.checkCount(p.counters); err != nil {
		return nil, err
	}
	p.Matches = []Match{{Policy: policy, Exempt: -1, Counters: p.counters}}
	p.deriveKeys()
	return p, nil
}

// Source names one of the limit's identities by its position, or is SourceAnonymous for -1.
func (l *Limit) Source(identity int) string {
	if identity < 0 {
		return SourceAnonymous
	}
	return l.Identities[identity].String()
}

// reading is a way in which a limit counts the target.
type reading struct {
	limit *Limit
	Subject
	source string
}

func (r reading) isAddress() bool { return r.source == string(ruleset.ClientIP) }

// read finds the limits that count the target, all by the same source.
func (t *Target) read(p *Policy) ([]reading, error) {
	named := t.Identity != "" || t.Source != ""
	if t.Shared && t.Anonymous || named && (t.Shared || t.Anonymous) {
		return nil, TargetErrorf("give only one of an identity, %s and %s", SharedField, AnonymousField)
	}
	_, err := keyspace.ParseHash(t.Identity)
	if err != nil && !errors.Is(err, keyspace.ErrNotHash) {
		return nil, TargetErrorf("%v", err)
	}
	byHash := err == nil
	var readings []reading
	var limits, sources, forms []string
	for i := range p.Limits {
		l := &p.Limits[i]
		if limits = append(limits, l.Name); t.Limit != "" && t.Limit != l.Name {
			continue
		}
		for _, r := range l.readings() {
			if sources = appendNew(sources, r.source); t.fits(&r) {
				readings = append(readings, r)
			} else if form := t.wantedForm(&r); form != "" {
				forms = appendNew(forms, form)
			}
		}
	}
	if !byHash && slices.ContainsFunc(readings, reading.isAddress) {
		readings = slices.DeleteFunc(readings, func(r reading) bool { return !r.isAddress() })
	}
	var fitting []string
	for _, r := range readings {
		fitting = appendNew(fitting, r.source)
	}

	counter := "policy " + p.Name
	if t.Limit != "" {
		counter = "limit " + t.Limit + " of " + counter
	}
	switch {
	case len(sources) == 0:
		return nil, TargetErrorf("policy %s has no limit %.63q; it has %s", p.Name, t.Limit, Listed(limits))
	// An identity that a script left out by mistake must not become everyone's counter.
	case t.Identity == "" && !t.Shared && !t.Anonymous && (t.Source != "" || !slices.Equal(sources, []string{SourceShared})):
		return nil, TargetErrorf("give an identity, %s or %s: %s counts by %s", SharedField, AnonymousField, counter, Listed(sources))
	case len(fitting) == 0 && byHash:
		return nil, TargetErrorf("%s has no counter under that hash: it counts by %s, and a Bloom filter can be read only by value", counter, Listed(sources))
	case len(fitting) == 0 && len(forms) > 0:
		return nil, TargetErrorf("%s has no such counter: it counts by %s; %s", counter, Listed(sources), strings.Join(forms, "; "))
	case len(fitting) == 0:
		return nil, TargetErrorf("%s has no such counter: it counts by %s", counter, Listed(sources))
	case len(fitting) > 1 && !byHash:
		return nil, TargetErrorf("the identity is ambiguous: choose with %s from %s", SourceField, Listed(fitting))
	}
	// A request takes the first of a limit's identities that it has.
	return slices.CompactFunc(readings, func(a, b reading) bool { return a.limit == b.limit }), nil
}

// readings lists the ways in which a limit can count a request, with no value.
func (l *Limit) readings() []reading {
	var readings []reading
	shares, readsBody := l.WhenNoIdentity == v1alpha1.WhenNoIdentityShare, false
	for i, identity := range l.Identities {
		readings = append(readings, reading{l, Subject{Identity: i}, identity.String()})
		// Every request has the shared identity, which comes last.
		shares = shares && len(identity) > 0
		readsBody = readsBody || slices.ContainsFunc(identity, func(s ruleset.Source) bool { return s.Kind == ruleset.BodyField })
	}
	// A malformed body is charged to the anonymous counter, whatever whenNoIdentity says.
	if shares || readsBody {
		readings = append(readings, reading{l, Subject{Identity: -1}, SourceAnonymous})
	}
	return readings
}

// fits reports whether a reading can be the target's, and gives it the value that a request would.
func (t *Target) fits(r *reading) bool {
	if r.Identity < 0 || t.Anonymous {
		return r.Identity < 0 && t.Anonymous
	}
	identity := r.limit.Identities[r.Identity]
	if len(identity) == 0 || t.Identity == "" {
		return len(identity) == 0 && t.Identity == ""
	}
	if t.Source != "" && !goesBy(identity, t.Source) {
		return false
	}
	if hash, ok := t.Hash(); ok {
		r.Hash = hash
		return t.fitsHash(r)
	}
	if len(identity) == 1 {
		r.Value = normalValue(&identity[0], t.Identity)
		return r.Value != ""
	}
	parts := splitParts(t.Identity)
	if len(parts) != len(identity) {
		return false
	}
	for i, part := range parts {
		if part = normalValue(&identity[i], part); part == "" {
			return false
		}
		r.Value = joinPart(r.Value, part)
	}
	return true
}

// wantedForm says how to write a value of a reading that the target may have meant, and does not fit.
func (t *Target) wantedForm(r *reading) string {
	if r.Identity < 0 || t.Identity == "" {
		return ""
	}
	switch identity := r.limit.Identities[r.Identity]; {
	case len(identity) == 0 || t.Source != "" && !goesBy(identity, t.Source):
		return ""
	case len(identity) > 1:
		return fmt.Sprintf("%s takes a value for each of its %d parts, joined by commas", r.source, len(identity))
	case r.isAddress():
		return r.source + " takes an address, or a network that lies within one counter"
	case identity[0].Kind == ruleset.RequestPart && identity[0].Name == string(v1alpha1.PartPath):
		return r.source + " takes a path that begins with /"
	default:
		return ""
	}
}

func goesBy(identity ruleset.Identity, name string) bool {
	parts := strings.Split(name, "+")
	return name == identity.String() || slices.EqualFunc(identity, parts, func(s ruleset.Source, part string) bool {
		names := []string{s.String(), string(s.Kind), s.Name, string(s.Kind) + ":" + s.Name}
		return slices.Contains(names, part) || s.Kind == ruleset.Header && slices.Contains(names, strings.ToLower(part))
	})
}

// normalValue is what a source would make of a text, or is empty if it could not be the source's.
func normalValue(source *ruleset.Source, text string) string {
	if source.Kind != ruleset.ClientIP {
		return source.Written(text)
	}
	if addr := ruleset.PlainAddress(ruleset.ParseAddress(text)); addr.IsValid() {
		return source.Address(ruleset.HostAddress(addr))
	}
	// A network will do if it lies within one counter.
	network, err := netip.ParsePrefix(text)
	if err != nil || network.Addr().Is4In6() ||
		network.Addr().Is4() && network.Bits() < source.IPv4Prefix || network.Addr().Is6() && network.Bits() < source.IPv6Prefix {
		return ""
	}
	return source.Address(network.Addr())
}

// splitParts undoes joinPart.
func splitParts(text string) []string {
	var parts []string
	var part []byte
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == ',':
			parts, part = append(parts, string(part)), part[:0]
			continue
		case strings.HasPrefix(text[i:], `\,`), strings.HasPrefix(text[i:], `\\`):
			i++
		}
		part = append(part, text[i])
	}
	return append(parts, string(part))
}

func appendNew(list []string, text string) []string {
	if slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}

// Listed names some choices in an error.
func Listed(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}
