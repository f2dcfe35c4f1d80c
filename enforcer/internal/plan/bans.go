package plan

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/ruleset"
)

// Ban is one that a person made. Its JSON is a stored format, and holds no secret.
type Ban struct {
	// Policy is the one whose routes the ban covers, or is empty for the whole namespace. With the Hash, it names the ban.
	Policy string `json:"policy,omitempty"`
	Who
	// A ban is of a Network of clients, or else of the Hash of a value of one of the Sources.
	Network netip.Prefix  `json:"network,omitzero"`
	Sources []string      `json:"sources,omitempty"`
	End     chrono.Micros `json:"end"`
	By      string        `json:"by,omitempty"`
	Reason  string        `json:"reason,omitempty"`
}

// bans is a namespace's bans, bound to its rules. A request's cost depends on the kinds of ban, and not on their number.
type bans struct {
	byNetwork map[netip.Prefix][]*Refusal
	// ipv4Bits and ipv6Bits are the lengths of those networks.
	ipv4Bits, ipv6Bits []int
	byHash             map[keyspace.Hash][]*Refusal
	// probes are read from every request. Those that need a route's parameters or the
	// body are routeProbes, which are read only where the policy at that position applies.
	probes      []banProbe
	routeProbes map[int][]banProbe
}

// banProbe is an identity of which some value is banned.
type banProbe struct {
	identity ruleset.Identity
	salt     keyspace.Salt
	// everywhere means that some value is banned from the whole namespace.
	everywhere bool
}

// SetBans replaces the bans that requests are checked against. It is safe while requests are being planned.
func (r *Rules) SetBans(list []Ban) {
	b := &bans{byNetwork: map[netip.Prefix][]*Refusal{}, byHash: map[keyspace.Hash][]*Refusal{}, routeProbes: map[int][]banProbe{}}
	type scope struct{ policy, source string }
	banned := map[scope]bool{}
	for i := range list {
		ban := &list[i]
		refusal := &Refusal{Cause: Banned, Message: "Banned by an administrator.", Ban: ban, Policy: r.Policy(ban.Policy)}
		switch network := ban.Network; {
		case ban.Policy != "" && refusal.Policy == nil:
		case !network.IsValid():
			b.byHash[ban.Hash] = append(b.byHash[ban.Hash], refusal)
			for _, source := range ban.Sources {
				banned[scope{ban.Policy, source}] = true
			}
		default:
			b.byNetwork[network] = append(b.byNetwork[network], refusal)
			if bits := b.bitsOf(network.Addr()); !slices.Contains(*bits, network.Bits()) {
				*bits = append(*bits, network.Bits())
			}
		}
	}
	if len(b.byNetwork)+len(b.byHash) == 0 {
		r.bans.Store(nil)
		return
	}
	seen := map[string]bool{}
	for l, i := range r.identities {
		identity, position := l.Identities[i], -1
		p := banProbe{identity, l.salts[i], banned[scope{"", identity.String()}]}
		if !p.everywhere && !banned[scope{l.Policy.Name, identity.String()}] {
			continue
		}
		if slices.ContainsFunc(identity, needsRoute) {
			position = l.Policy.Position
		}
		switch name := fmt.Sprintf("%d %x %#v", position, p.salt, identity); {
		case seen[name]:
		case position < 0:
			seen[name], b.probes = true, append(b.probes, p)
		default:
			seen[name], b.routeProbes[position] = true, append(b.routeProbes[position], p)
		}
	}
	r.bans.Store(b)
}

func needsRoute(s ruleset.Source) bool {
	return s.Kind == ruleset.PathParam || s.Kind == ruleset.BodyField
}

func (b *bans) bitsOf(addr netip.Addr) *[]int {
	if addr.Is4() {
		return &b.ipv4Bits
	}
	return &b.ipv6Bits
}

// identities yields each limit with the position of each identity that it counts one by one.
func (r *Rules) identities(yield func(*Limit, int) bool) {
	for _, p := range r.Policies {
		for i := range p.Limits {
			for j, identity := range p.Limits[i].Identities {
				if len(identity) > 0 && !yield(&p.Limits[i], j) {
					return
				}
			}
		}
	}
}

// Binds reports whether a ban can meet any request: its policy is in force, and one counts by its source.
func (r *Rules) Binds(ban *Ban) bool {
	if ban.Policy != "" && r.Policy(ban.Policy) == nil {
		return false
	}
	if ban.Network.IsValid() {
		return true
	}
	for l, i := range r.identities {
		if (ban.Policy == "" || ban.Policy == l.Policy.Name) && slices.Contains(ban.Sources, l.Source(i)) {
			return true
		}
	}
	return false
}

// bar returns the refusal of a request that a ban covers, or nil. What is cheap to read comes first, and the body last.
func (p *Plan) bar(b *bans, v *View) (refusal *Refusal) {
	if addr := v.ClientIP(); len(b.byNetwork) > 0 && addr.IsValid() {
		refusal = p.barAddress(nil, b, v, addr)
		if host := ruleset.HostAddress(addr); host != addr {
			refusal = p.barAddress(refusal, b, v, host)
		}
	}
	for i := range b.probes {
		v.excess = ""
		refusal = p.barValues(refusal, b, v, &b.probes[i], nil)
		// The banned value may be among those that were not read, and on this route no policy need object to that.
		if refusal == nil && v.excess != "" && b.probes[i].everywhere && p.owns(v) {
			return &Refusal{Cause: InvalidRequest, Message: v.excess}
		}
	}
	if refusal == nil && len(b.routeProbes) > 0 {
		p.candidates = p.Rules.enforced.candidates(p.candidates[:0], v)
		if refusal = p.barOnRoutes(b, v); refusal == nil {
			p.candidates = p.Rules.shadow.candidates(p.candidates[:0], v)
			refusal = p.barOnRoutes(b, v)
		}
	}
	if v.budget.Exceeded() {
		return nil
	}
	return refusal
}

func (p *Plan) barAddress(longest *Refusal, b *bans, v *View, addr netip.Addr) *Refusal {
	for _, bits := range *b.bitsOf(addr) {
		network, _ := addr.Prefix(bits) // The lengths are those of the address's family.
		longest = p.longest(longest, b.byNetwork[network], v)
	}
	return longest
}

func (p *Plan) barValues(longest *Refusal, b *bans, v *View, probe *banProbe, pattern *ruleset.PathPattern) *Refusal {
	p.values = v.identityValues(p.values[:0], probe.identity, pattern)
	for _, value := range p.values {
		v.budget.Spend(32 + len(value)/2)
		id := p.hashes.of(&probe.salt, value)
		longest = p.longest(longest, b.byHash[id.Short()], v)
	}
	return longest
}

func (p *Plan) barOnRoutes(b *bans, v *View) (refusal *Refusal) {
	for _, position := range p.candidates {
		probes, policy := b.routeProbes[position], p.Rules.Policies[position]
		if len(probes) == 0 {
			continue
		}
		if route := v.coveredBy(policy); route >= 0 {
			for i := range probes {
				refusal = p.barValues(refusal, b, v, &probes[i], policy.Routes[route].Path)
			}
		}
	}
	return refusal
}

// longest returns whichever ban ends last, of one that covers the request and those of the candidates that do.
func (p *Plan) longest(longest *Refusal, candidates []*Refusal, v *View) *Refusal {
	for _, r := range candidates {
		if r.Ban.End > p.Now && (longest == nil || r.Ban.End > longest.Ban.End) && p.covers(r, v) {
			longest = r
		}
	}
	return longest
}

func (p *Plan) covers(r *Refusal, v *View) bool {
	if r.Policy == nil {
		return p.owns(v)
	}
	return v.coveredBy(r.Policy) >= 0
}

// owns reports whether a request is the namespace's own, and not another's that only passes its Gateway.
func (p *Plan) owns(v *View) bool { return !slices.Contains(v.TargetsOnly, p.Rules.Namespace) }

// coveredBy returns the position of the route on which a policy applies to the request, or -1.
// The policy need not be enforced: a ban holds on the routes of one that is in Shadow mode, or is replaced.
func (v *View) coveredBy(policy *Policy) int {
	if !v.consults(policy, Decide) {
		return -1
	}
	route := v.routeOf(policy)
	if route >= 0 && v.firstExemption(policy.Exempt) >= 0 {
		return -1
	}
	return route
}
