package plan

import (
	"strconv"

	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/keyspace"
)

// Subject is whom a limit counts, on which route, and at which rate.
type Subject struct {
	// Identity is a position in the limit's Identities, or -1 for a request that has none.
	Identity int
	// Value is the identity's raw value, which may be a secret. It is empty for a shared counter.
	Value string
	// Route and Allowance are positions in the policy's Routes and the limit's Allowances.
	Route, Allowance int
	// ResetDay is the day on which a billing month begins, or 0 if that is not known.
	ResetDay int
	// Hash is that of the Value. Where there is no Value, it may be given in its place.
	Hash keyspace.Hash
}

// Counter is one count that a request must fit.
type Counter struct {
	Limit *Limit
	Subject
	Key  string
	Rate algorithm.Limit
	Cost int64
	// End is when the window ends, for an algorithm that has a key for each window or is Billed.
	End chrono.Micros
	// Bits are the identity's positions in a filter's block.
	Bits []uint16
	// Members are the hashes of the values that the request adds to a count of distinct ones.
	Members string
	// BanKey is where the limit's penalty keeps the subject's strikes. It is empty if the subject cannot be banned.
	BanKey string
}

// NeverFits reports whether the cost exceeds the whole limit, so that the counter denies it whatever it holds.
func (c *Counter) NeverFits() bool { return max(c.Cost, 1) > c.Rate.Size() }

// Window returns the bounds of the counter's window at a time, if it has a key for each window.
func (c *Counter) Window(at chrono.Micros) (start, end chrono.Micros) {
	return c.Limit.Allowances[c.Allowance].Window(at)
}

// addCounter adds a counter that has no key yet.
func (p *Plan) addCounter(l *Limit, s Subject, rate algorithm.Limit, cost int64, members string) {
	p.counters = append(p.counters, Counter{Limit: l, Subject: s, Rate: rate, Cost: cost, Members: members})
	p.Settles = p.Settles || l.Settling != nil && p.Purpose != Adjust
}

// deriveKeys completes the counters of all the Matches.
func (p *Plan) deriveKeys() {
	for i := range p.Matches {
		for j := range p.Matches[i].Counters {
			p.deriveKey(&p.Matches[i].Counters[j])
		}
	}
}

func (p *Plan) deriveKey(c *Counter) {
	l, s := c.Limit, &c.Subject
	id, allowance, keys := l.anonymous, &l.Allowances[s.Allowance], l.Policy.keys
	given := s.Value == "" && s.Hash != keyspace.Hash{}
	if given {
		id = s.Hash.Identity()
	} else if s.Identity >= 0 {
		id = p.hashes.of(&l.salts[s.Identity], s.Value)
	}
	s.Hash = id.Short()
	var start chrono.Micros
	if l.ResetDayFrom != nil && allowance.Algorithm.Traits().Billed {
		c.End, c.Rate.Capacity = allowance.Month(p.Now, s.ResetDay)
	} else {
		start, c.End = c.Window(p.Now)
	}

	if l.Traits().Filtered {
		var block int64
		block, c.Bits = allowance.Filter.Locate(id[:], start)
		id = l.blocks.Hash(strconv.FormatInt(block, 10))
	} else if l.Penalty != nil && (s.Value != "" || given) {
		// A shared counter never bans, since one client could then lock out all the others.
		c.BanKey = keys.Key(&id, l.banName, "", 0)
	}
	var route string
	if l.PerRoute {
		route = l.Policy.routeNames[s.Route]
	}
	c.Key = keys.Key(&id, l.counterNames[s.Allowance], route, start)
}

// lastHash spares the limits that count one identity from hashing it again.
type lastHash struct {
	salt  keyspace.Salt
	value string
	hash  keyspace.Identity
}

func (h *lastHash) of(salt *keyspace.Salt, value string) keyspace.Identity {
	if *salt != h.salt || value != h.value {
		*h = lastHash{*salt, value, salt.Hash(value)}
	}
	return h.hash
}
