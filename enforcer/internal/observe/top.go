package observe

import (
	"context"
	"slices"

	"github.com/weir-dev/weir/enforcer/internal/meter"
	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/enforcer/internal/sketch"
	"github.com/weir-dev/weir/internal/keyspace"
)

// A slot must keep more of a value than is shown, or one that was cut could not be told from a whole one.
const _ = uint(sketch.ValueBytes - plan.MaxShown - 1)

// NamespaceTop is the Observer that counts the requests of each identity, under one revision of a namespace's rules.
type NamespaceTop struct {
	rules *plan.Rules
	// tallies has one for each of the rules' policies.
	tallies []*sketch.Tally
}

// NewNamespaceTop carries on the counts of the previous revision, which may be nil.
func NewNamespaceTop(s *sketch.Sketch, rules *plan.Rules, previous *NamespaceTop) *NamespaceTop {
	n := &NamespaceTop{rules: rules}
	for _, p := range rules.Policies {
		if previous != nil && previous.rules.Policy(p.Name) != nil {
			n.tallies = append(n.tallies, previous.tallies[previous.rules.Policy(p.Name).Position])
		} else {
			n.tallies = append(n.tallies, s.NewTally(rules.Namespace))
		}
	}
	return n
}

// Observe implements Observer. A request counts once for each identity that each policy found in it.
func (n *NamespaceTop) Observe(_ context.Context, event *Event) {
	if event.Plan.Purpose == plan.Adjust || event.Plan.DryRun {
		return
	}
	now := sketch.StepAt(event.Plan.Now)
	for g := range event.Reservation.Groups {
		for rest := g.Checks; len(rest) > 0; {
			policy, denied, end := rest[0].Planned.Limit.Policy, false, 0
			for ; end < len(rest) && rest[end].Planned.Limit.Policy == policy; end++ {
				denied = denied || rest[end].Blocks()
			}
			count(n.tallies[policy.Position], rest[:end], denied, now)
			rest = rest[end:]
		}
	}
}

func count(tally *sketch.Tally, checks []meter.Check, denied bool, now sketch.Step) {
next:
	for i := range checks {
		c := checks[i].Planned
		for j := range i {
			if checks[j].Planned.Hash == c.Hash {
				continue next
			}
		}
		r := sketch.Request{Hash: c.Hash, Source: c.Limit.SourceID(c.Identity), Denied: denied}
		if c.Identity >= 0 && c.Limit.Identities[c.Identity].Shown() {
			r.Value = c.Value
		}
		tally.Add(&r, now)
	}
}

// policies returns the one of this name, or all for "".
func (n *NamespaceTop) policies(name string) []*plan.Policy {
	if name == "" {
		return n.rules.Policies
	}
	return slices.DeleteFunc([]*plan.Policy{n.rules.Policy(name)}, func(p *plan.Policy) bool { return p == nil })
}

// Names describes those of the hashes that a policy has counted, or with "" that any policy has.
func (n *NamespaceTop) Names(policy string, hashes []keyspace.Hash) (names []plan.Who) {
	policies := slices.DeleteFunc(slices.Clone(n.policies(policy)), func(p *plan.Policy) bool { return n.tallies[p.Position].Empty() })
	for _, hash := range hashes {
		var best plan.Who
		for i := 0; i < len(policies) && best.Value == ""; i++ {
			if r, found := n.tallies[policies[i].Position].Find(hash); found {
				if who, ok := policies[i].Who(r.Source, hash, r.Value); ok {
					best = who
				}
			}
		}
		if best.Source != "" {
			names = append(names, best)
		}
	}
	return names
}
