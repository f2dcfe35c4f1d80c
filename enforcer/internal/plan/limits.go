package plan

import (
	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/ruleset"
)

// addLimits plans the counters of a policy that applies to the request.
func (p *Plan) addLimits(m *Match, v *View) {
	firstChoice, firstCounter := len(p.choices), len(p.counters)
	route := &m.Policy.Routes[m.Route]
	for i := range m.Policy.Limits {
		l := &m.Policy.Limits[i]
		if p.Purpose == Adjust && !l.CountsCost || m.Refusal != nil && p.Purpose != Explain {
			continue
		}
		choice := Choice{Limit: l, Cost: p.cost(l, route, v)}
		v.body.malformed = false
		choice.Identity, p.values = v.identify(p.values, l.Limit, route.Path)
		// The app may find an identity in a malformed body, so such a request also counts among those that have none.
		hidden := v.body.malformed
		switch {
		case choice.Identity >= 0:
		case v.IsPreflight():
			choice.Preflight = true
		case l.WhenNoIdentity == v1alpha1.WhenNoIdentityShare:
			p.values, hidden = append(p.values, ""), false
		case l.WhenNoIdentity == v1alpha1.WhenNoIdentityDeny && m.Refusal == nil:
			message := "Limit " + l.Name + " of policy " + l.Policy.Name + " needs an identity that the request does not have."
			m.Refusal = &Refusal{Cause: MissingIdentity, Message: message, Limit: l}
		}
		members := v.members(&choice, route.Path)
		p.rates = v.appendRates(p.rates[:0], l, route.Path)
		v.budget.Spend(16 + p.keySteps(l, choice.Identity))
		for _, rate := range p.rates {
			choice.Allowance, choice.Count, choice.OwnCount, choice.BadCount = rate.allowance, rate.Count, rate.ownCount, rate.badCount
			choice.ResetDay = v.resetDay(l, rate.Algorithm)
			p.choices = append(p.choices, choice)
			for _, value := range p.values {
				subject := Subject{Identity: choice.Identity, Value: value, Route: m.Route, Allowance: rate.allowance, ResetDay: choice.ResetDay}
				p.addCounter(l, subject, rate.Limit, choice.Cost, members)
			}
			if hidden {
				p.addCounter(l, Subject{Identity: -1, Route: m.Route, Allowance: rate.allowance, ResetDay: choice.ResetDay}, rate.Limit, choice.Cost, members)
			}
		}
	}
	m.Choices, m.Counters = p.choices[firstChoice:], p.counters[firstCounter:]
}

// keySteps is the cost of the keys for p.values and p.rates. One value is not hashed again for the next counter.
func (p *Plan) keySteps(l *Limit, identity int) (steps int) {
	const perCounter = 32
	for _, value := range p.values {
		steps += len(p.rates) * (perCounter + len(value)/2)
	}
	if len(p.values) == 1 && len(p.counters) > 0 && identity >= 0 {
		last := &p.counters[len(p.counters)-1]
		if last.Identity >= 0 && last.Limit.salts[last.Identity] == l.salts[identity] && last.Value == p.values[0] {
			return len(p.rates) * perCounter
		}
	}
	return steps
}

// cost is what a limit charges for the request on a route.
func (p *Plan) cost(l *Limit, route *ruleset.Route, v *View) int64 {
	switch {
	case l.CountsCost:
		cost := v.Cost
		if cost == 0 && l.Settling != nil && p.Purpose != Adjust {
			cost = v.reservation(l.Settling)
		}
		// A larger cost can never fit either, and this much stays exact in the store.
		return min(cost, ruleset.MaxAmount+1)
	case l.Traits().Adds():
		return route.Cost
	default:
		return 1
	}
}

// members reads the values for a limit that counts distinct ones, and returns them as the members of a set.
func (v *View) members(choice *Choice, pattern *ruleset.PathPattern) string {
	l := choice.Limit
	if l.Distinct == nil {
		return ""
	}
	choice.Distinct = v.distinctValues(l.Distinct, pattern)
	var members []byte
	for _, value := range choice.Distinct {
		v.budget.Spend(32 + len(value)/2)
		hash := l.members.Hash(value)
		members = append(members, hash[:algorithm.MemberBytes]...)
	}
	return string(members)
}
