package plan

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"

	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/ruleset"
)

// Suspect is every way in which a namespace's limits can read an identity that a person has typed.
type Suspect struct {
	// Network is valid if the text is an address or a CIDR, and no other source was named.
	Network netip.Prefix
	// Hash is that of the Network, or the one that the text gives.
	Hash keyspace.Hash
	// Counters has one for each identity of each limit that can count the text.
	Counters []Counter

	rules  *Rules
	target Target
}

// NewSuspect reads a target's Identity and Source under all of a namespace's policies. Its Policy may be empty.
func NewSuspect(rules *Rules, t Target, now chrono.Micros) (*Suspect, error) {
	if _, err := rules.Named(t.Policy); err != nil && t.Policy != "" {
		return nil, err
	}
	return ReadSuspect(rules, t, now)
}

// ReadSuspect is NewSuspect for a policy that may be gone.
func ReadSuspect(rules *Rules, t Target, now chrono.Micros) (_ *Suspect, err error) {
	s := &Suspect{rules: rules, target: t}
	if t.Identity == "" {
		return nil, TargetErrorf("give an identity, an address or a CIDR")
	}
	if s.Hash, err = keyspace.ParseHash(t.Identity); err != nil && !errors.Is(err, keyspace.ErrNotHash) {
		return nil, TargetErrorf("%v", err)
	}
	if t.Source == "" || t.Source == string(ruleset.ClientIP) {
		if s.Network, err = parseNetwork(t.Identity); err != nil {
			return nil, err
		}
	}
	if s.Network.IsValid() {
		s.Hash = s.networkWho().Hash
	}
	p := &Plan{Rules: rules, Now: now}
	for l, i := range rules.identities {
		if r := (reading{limit: l, Identity: i, source: l.Source(i)}); t.fits(&r) {
			p.addCounter(l, r.Subject, l.Allowances[0].Limit, 0, "")
			p.deriveKey(&p.counters[len(p.counters)-1])
		}
	}
	s.Counters = p.counters
	return s, nil
}

// addressLike matches what is surely meant for an address or a CIDR. To ban it as some header's value would ban nobody.
var addressLike = regexp.MustCompile(`^(\d+(\.\d+){3,}|\d+(\.\d+)+/.*|[[:xdigit:].:]*::[[:xdigit:].:]*(/.*)?|([[:xdigit:]]*:){7}[[:xdigit:]]*/.*)$`)

// The widest networks that can be banned. A wider one is more likely a slip than a wish.
const (
	widestIPv4 = 8
	widestIPv6 = 16
	// subscriberBits is what an IPv6 address stands for, since its holder can choose the rest.
	subscriberBits = 64
)

// parseNetwork returns the zero Prefix for a text that is some other identity.
func parseNetwork(text string) (netip.Prefix, error) {
	if addr := ruleset.PlainAddress(ruleset.ParseAddress(text)); addr.IsValid() {
		addr = ruleset.HostAddress(addr)
		return addr.Prefix(min(addr.BitLen(), subscriberBits))
	}
	network, err := netip.ParsePrefix(text)
	switch {
	case err != nil && !addressLike.MatchString(text):
		return netip.Prefix{}, nil
	case err != nil || network.Addr().Is4In6():
		return netip.Prefix{}, TargetErrorf("the identity is no valid address or CIDR, such as 203.0.113.5, 203.0.113.0/24 or 2001:db8::/32: if it is some other value, give its %s", SourceField)
	case network.Bits() < widestIPv4 || network.Addr().Is6() && network.Bits() < widestIPv6:
		return netip.Prefix{}, TargetErrorf("network %s is too wide: the widest is a /%d, or in IPv6 a /%d", network, widestIPv4, widestIPv6)
	}
	return network.Masked(), nil
}

// networkWho gives a network the hash that a limit would count it under.
func (s *Suspect) networkWho() Who {
	source := ruleset.Source{Kind: ruleset.ClientIP, IPv4Prefix: s.Network.Bits(), IPv6Prefix: s.Network.Bits()}
	value, salt := source.Address(s.Network.Addr()), s.rules.keys.Salt(source.String())
	id := salt.Hash(value)
	return NewWho(ruleset.Identity{source}, id.Short(), value)
}

// InScope returns the counters of the target's policy, or all if it names none.
func (s *Suspect) InScope() []Counter {
	return slices.DeleteFunc(slices.Clone(s.Counters), func(c Counter) bool {
		return s.target.Policy != "" && c.Limit.Policy.Name != s.target.Policy
	})
}

// Ban returns the ban of a network or of a value, with no end.
func (s *Suspect) Ban() (Ban, error) {
	if s.Network.IsValid() {
		return Ban{Policy: s.target.Policy, Who: s.networkWho(), Network: s.Network}, nil
	}
	if err := s.CheckNotPolicy(); err != nil {
		return Ban{}, err
	}
	counters, scope := s.InScope(), "policy "+s.target.Policy
	if s.target.Policy == "" {
		scope = "namespace " + s.rules.Namespace
	}
	var fitting, all []string
	for i := range counters {
		fitting = appendNew(fitting, counters[i].Limit.Source(counters[i].Identity))
	}
	for l, i := range s.rules.identities {
		if s.target.Policy == "" || l.Policy.Name == s.target.Policy {
			all = appendNew(all, l.Source(i))
		}
	}
	switch {
	case len(fitting) == 0:
		return Ban{}, TargetErrorf("the identity is no address or CIDR, and fits nothing that %s counts by: %s", scope, Listed(all))
	case len(fitting) > 1:
		return Ban{}, TargetErrorf("the identity is ambiguous: choose with %s from %s", SourceField, Listed(fitting))
	}
	// Where limits differ, the reading that ignores case is the one that a client cannot get round.
	c := slices.MinFunc(counters, func(a, b Counter) int { return cmp.Compare(readingRank(&a), readingRank(&b)) })
	return Ban{Policy: s.target.Policy, Who: c.Who(), Sources: fitting}, nil
}

// CheckNotPolicy returns an error if the identity is a policy's name, after which the real one was likely left out.
func (s *Suspect) CheckNotPolicy() error {
	if s.target.Policy == "" && s.target.Source == "" && s.rules.Policy(s.target.Identity) != nil {
		return TargetErrorf("%s is a policy: give an identity after it, or if that is the identity, its %s", s.target.Identity, SourceField)
	}
	return nil
}

func readingRank(c *Counter) (rank int) {
	if !slices.ContainsFunc(c.Limit.Identities[c.Identity], func(s ruleset.Source) bool { return s.IgnoreCase }) {
		rank += 2
	}
	if c.Limit.Policy.SharedCounters {
		rank++
	}
	return rank
}

// Is reports whether a ban is of just this identity, under whichever policy.
func (s *Suspect) Is(ban *Ban) bool {
	if ban.Hash == s.Hash {
		return true
	}
	// A limit may count an address under a wider network, which is not the one that was named.
	return !ban.Network.IsValid() && slices.ContainsFunc(s.Counters, func(c Counter) bool { return c.Hash == ban.Hash })
}

// Meets reports whether a ban bars this identity, or a part of this network, on routes of the target's policy.
func (s *Suspect) Meets(ban *Ban) bool {
	inScope := s.target.Policy == "" || ban.Policy == "" || ban.Policy == s.target.Policy
	return inScope && (s.Is(ban) || s.Network.Overlaps(ban.Network))
}

// Scope words where a ban holds.
func (b *Ban) Scope() string {
	if b.Policy == "" {
		return "the whole namespace"
	}
	return "the routes of policy " + b.Policy
}

// Describe words a ban for a note.
func (b *Ban) Describe(now chrono.Micros) string {
	left := (b.End - now + chrono.Second - 1) / chrono.Second * chrono.Second
	return fmt.Sprintf("%s is banned by hand from %s, for another %v", b.Who, b.Scope(), left.Duration())
}

// Penalties lists the enforced limits with a penalty, by the name of their bans' keys. shared chooses those that all namespaces share, or the others.
func (r *Rules) Penalties(policy string, shared bool) (head string, limits map[string]*Limit) {
	limits = map[string]*Limit{}
	for l := range r.identities {
		if p := l.Policy; l.Penalty != nil && !l.Traits().Filtered && !p.Shadow && p.SharedCounters == shared && (policy == "" || policy == p.Name) {
			head, limits[l.banName] = p.Head(), l
		}
	}
	return head, limits
}

// PenaltyCounter returns a counter through which a limit's ban of a hash can be read.
func (l *Limit) PenaltyCounter(hash keyspace.Hash, now chrono.Micros) Counter {
	p := &Plan{Now: now}
	p.addCounter(l, Subject{Hash: hash}, l.Allowances[0].Limit, 0, "")
	p.deriveKey(&p.counters[0])
	return p.counters[0]
}
