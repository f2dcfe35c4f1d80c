// Package plan works out which counters a request must pass.
//
// A plan is a function of a namespace's Rules, a Request and the time. Making
// one reads no counter and records nothing, so deciding, explaining and
// administering can all share this code and cannot disagree.
//
// For each policy the planner finds the first route that matches, and checks the
// exemptions. For each limit of the policy it then chooses a rate and an identity,
// and derives the key of a counter for each value that the identity has.
//
// Where a request can be read in several ways, the planner leans toward limiting.
// Otherwise a client could choose the reading that suits it.
//
// A rule set can multiply the work that a long request takes. So all such work draws
// on the View's budget, and a request that exceeds the budget is refused.
package plan

import (
	"fmt"
	"slices"

	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/ruleset"
)

// Purpose is what a plan is made for.
type Purpose uint8

// The purposes.
const (
	// Decide plans every limit that applies, and stops at the first policy that refuses the request.
	Decide Purpose = iota
	// Adjust plans only the limits that count Cost.
	Adjust
	// Explain is Decide that goes through every policy, and notes why a route or an override does not apply.
	Explain
)

// Plan is the counters that a request must pass. The zero value is ready for Make, and can be used again.
type Plan struct {
	Rules   *Rules
	Purpose Purpose
	Now     chrono.Micros
	// Cost and DryRun are the request's.
	Cost   int64
	DryRun bool
	// Settles means that a counter depends on how the request ends.
	Settles bool
	// Refusal is set if the request is refused whatever the counters hold. Then no counter is to be charged.
	Refusal *Refusal
	// Matches has the policies that apply to the request or refuse it, in order. To Explain, it has the others too.
	Matches []Match

	// The Matches' slices are parts of these.
	choices  []Choice
	counters []Counter
	// The rest is scratch space.
	candidates []int
	replacers  []*Policy
	values     []string
	rates      []rate
	hashes     lastHash
}

// Match is what one policy makes of a request.
type Match struct {
	Policy *Policy
	// Route and Exempt are the positions of the first that match, or -1.
	Route, Exempt int
	// ReplacedBy is the policy that takes the place of this one for the request, or nil.
	ReplacedBy *Policy
	// Replaces has what the policy names in replaces, if it matches. Only Explain fills it in.
	Replaces []Replacement
	Choices  []Choice
	Counters []Counter
	// Refusal is set if the policy refuses the request outright. That binds the request unless the policy is in Shadow mode.
	Refusal *Refusal
	// Mismatches are those of the routes if none matches, and otherwise those of the exemptions. Only Explain fills them in.
	Mismatches []Mismatch
}

// Applies reports whether a route matches the request, no exemption does, and no other policy replaces this one.
func (m *Match) Applies() bool { return m.Route >= 0 && m.Exempt < 0 && m.ReplacedBy == nil }

// Choice is how one limit counts a request. A limit has two if the request must fit rates of different periods.
type Choice struct {
	Limit *Limit
	// Identity is a position in the limit's Identities, or -1 if the request has none of them.
	Identity int
	// Preflight means that the request has none because it is a browser's preflight, and that the limit skips it.
	Preflight bool
	// Allowance is a position in the limit's Allowances.
	Allowance int
	// Count is that of the rate. OwnCount means that the request gave it, and BadCount that what it gave is no count.
	Count              int64
	OwnCount, BadCount bool
	// ResetDay is the day on which the request's month begins. It is 0 if the rate has no billing months, or the day is refused.
	ResetDay int
	Cost     int64
	// Distinct has the values that the request adds to a limit that counts distinct ones.
	Distinct []string
	// Mismatches say why the overrides before the chosen one do not apply. Only Explain fills them in.
	Mismatches []Mismatch
}

// Refusal is a reason to refuse a request that no state of the counters would change.
type Refusal struct {
	Cause Cause
	// Message is a sentence that is safe to show the client.
	Message string
	// Limit is the one that needs an identity, if that is the cause.
	Limit *Limit
	// Ban is the one by hand, if that is the cause, and Policy is the one whose routes it covers, or nil.
	Ban    *Ban
	Policy *Policy
}

// Cause is a kind of Refusal.
type Cause uint8

// The causes.
const (
	// UnreadableRules means that nobody knows which limits apply.
	UnreadableRules Cause = iota
	// InvalidRequest means that the request itself is at fault.
	InvalidRequest
	// MissingIdentity means that a limit demands an identity that the request lacks.
	MissingIdentity
	// Forbidden means that a tenant asks for something that would affect other namespaces.
	Forbidden
	// BodyTooLarge, UnsupportedEncoding and NoMemory say why a body that a policy needs could not be read.
	BodyTooLarge
	UnsupportedEncoding
	NoMemory
	// Busy means that the request is costly to plan, and did not get its turn.
	Busy
	// Banned means that a person has banned the client.
	Banned
)

func invalid(format string, args ...any) *Refusal {
	return &Refusal{Cause: InvalidRequest, Message: fmt.Sprintf(format, args...)}
}

// Make replaces p with the plan for a request. The plan holds strings of the request, but not the request.
func (p *Plan) Make(rules *Rules, v *View, purpose Purpose, now chrono.Micros) {
	p.MakeWithin(ruleset.MaxSteps, rules, v, purpose, now)
}

// MakeWithin is Make with a smaller budget. If it reports that the budget was enough, the plan is the same.
func (p *Plan) MakeWithin(steps ruleset.Budget, rules *Rules, v *View, purpose Purpose, now chrono.Micros) (enough bool) {
	p.Rules, p.Purpose, p.Now, p.Cost, p.DryRun = rules, purpose, now, v.Cost, v.DryRun
	// A request that several namespaces judge has the whole budget for each, so that one's policies cannot use up another's.
	p.hashes, v.budget, v.known, v.knownValues = lastHash{}, steps, v.known[:0], v.knownValues[:0]
	p.clear()
	p.Refusal = p.validate(v)
	if bans := rules.bans.Load(); bans != nil && p.Refusal == nil && purpose != Adjust {
		p.Refusal = p.bar(bans, v)
	}
	if p.Refusal != nil {
		return true
	}
	if rules.replacers != nil {
		p.findReplacers(v)
	}
	if purpose == Explain {
		p.explain(v)
	} else {
		p.addCandidates(v)
	}
	p.deriveKeys()
	return !v.budget.Exceeded()
}

// GiveUp settles for a plan whose smaller budget was not enough. If only Shadow policies ran out, the others still decide.
func (p *Plan) GiveUp() {
	if p.Refusal == tooMuchWork {
		p.Refusal = &Refusal{Cause: Busy, Message: "This namespace has too many requests that are costly to match against its policies."}
	}
}

func (p *Plan) clear() {
	p.Matches, p.choices, p.counters = p.Matches[:0], p.choices[:0], p.counters[:0]
	p.Settles = false
}

// addCandidates plans the policies that the index finds, within the bounds on a request.
// Shadow policies come last and get what the others leave, so they cannot change the answer.
func (p *Plan) addCandidates(v *View) {
	p.candidates = p.Rules.enforced.candidates(p.candidates[:0], v)
	passed := p.passedBound(v)
	for i := 0; i < len(p.candidates) && p.Refusal == nil && passed == nil; i++ {
		p.addPolicy(p.Rules.Policies[p.candidates[i]], v)
		passed = p.passedBound(v)
	}
	if passed != nil {
		p.clear()
		p.Refusal = passed
	}
	if p.Refusal != nil {
		return
	}

	p.candidates = p.Rules.shadow.candidates(p.candidates[:0], v)
	for _, position := range p.candidates {
		p.addShadow(p.Rules.Policies[position], v)
	}
	if len(p.candidates) > 0 {
		slices.SortFunc(p.Matches, func(a, b Match) int { return a.Policy.Position - b.Policy.Position })
	}
}

// addShadow plans a Shadow policy, or drops it if it would take the request past a bound.
func (p *Plan) addShadow(policy *Policy, v *View) {
	matches, choices, counters := len(p.Matches), len(p.choices), len(p.counters)
	if !v.budget.Exceeded() {
		p.addPolicy(policy, v)
	}
	if passed := p.passedBound(v); passed != nil {
		p.Matches = append(p.Matches[:matches], Match{Policy: policy, Route: -1, Exempt: -1, Refusal: passed})
		p.choices, p.counters = p.choices[:choices], p.counters[:counters]
	}
}

// MaxCounters bounds the counters of one request.
const MaxCounters = 256

// The refusals of a request that is past a bound.
var (
	tooManyCounters = invalid("The request would be charged to more than %d counters: too many limits apply to it, or it repeats their identities.", MaxCounters)
	tooMuchWork     = invalid("Matching the request against the policies takes more than %d steps: its path, query or headers are too long for their routes and conditions.", ruleset.MaxSteps)
)

// passedBound returns the refusal for a bound that the plan so far is past, or nil.
func (p *Plan) passedBound(v *View) *Refusal {
	switch {
	case v.budget.Exceeded():
		return tooMuchWork
	case len(p.counters) > MaxCounters:
		return tooManyCounters
	default:
		return nil
	}
}

// Size is the number of counters in all the Matches.
func (p *Plan) Size() int { return len(p.counters) }

// validate refuses a request that no policy can judge.
func (p *Plan) validate(v *View) *Refusal {
	switch {
	case v.Tenant && v.Namespace != p.Rules.Namespace:
		return forbidden("This enforcer serves only namespace %s.", p.Rules.Namespace)
	case p.Rules.Unreadable:
		return &Refusal{Cause: UnreadableRules, Message: "The rate limits of this namespace cannot be read."}
	case v.unplaceable:
		return &Refusal{Cause: InvalidRequest, Message: tooManyReadings}
	case v.Cost < 0 && p.Purpose != Adjust:
		return invalid("The cost is negative. Only an adjustment can give a cost back.")
	case v.Cost < 0 && !v.config.AllowRefunds:
		return invalid("The cost is negative, and this enforcer does not allow refunds.")
	case p.Purpose == Adjust && (v.Cost > ruleset.MaxAmount || v.Cost < -ruleset.MaxAmount):
		return invalid("The cost has more than 15 digits.")
	case len(v.IdempotencyKey) > MaxIdempotencyKey:
		return invalid("The idempotency key is longer than %d bytes.", MaxIdempotencyKey)
	}
	for _, name := range v.Policies {
		if p.Rules.byName[name] == nil {
			return invalid("Namespace %s has no policy %.253q.", p.Rules.Namespace, name)
		}
	}
	return nil
}

func (p *Plan) addPolicy(policy *Policy, v *View) {
	if !v.consults(policy, p.Purpose) {
		return
	}
	v.excess, v.body.asked = "", false
	m := Match{Policy: policy, Route: v.routeOf(policy), Exempt: -1}
	if m.Route >= 0 {
		m.Exempt = v.firstExemption(policy.Exempt)
	}
	if policy.named && m.Applies() {
		m.ReplacedBy = p.replacerOf(policy, v)
	}
	if m.Applies() {
		p.addLimits(&m, v)
	}
	if v.Tenant && policy.Cluster {
		p.confine(&m)
	}
	if refusal := v.bodyRefusal(); refusal != nil {
		m.Refusal = refusal
	}
	if m.Refusal == nil && v.excess != "" {
		m.Refusal = &Refusal{Cause: InvalidRequest, Message: v.excess}
	}
	if p.Refusal == nil && !policy.Shadow {
		p.Refusal = m.Refusal
	}

	if p.Purpose == Explain {
		v.explain(&m)
		if m.Route >= 0 && m.Exempt < 0 {
			m.Replaces = p.explainReplaces(policy, v)
		}
	} else if !m.Applies() && m.Refusal == nil {
		return
	}
	p.Matches = append(p.Matches, m)
}

// Omit drops the counters that an earlier plan for the same request has too. Only those that namespaces share can be in both.
func (p *Plan) Omit(earlier *Plan) {
	for i := range p.Matches {
		m := &p.Matches[i]
		for j := range earlier.Matches {
			if other := &earlier.Matches[j]; m.Policy.SharedCounters && other.Policy.SharedCounters && other.Policy.Name == m.Policy.Name {
				m.Counters = slices.DeleteFunc(m.Counters, func(c Counter) bool {
					return slices.ContainsFunc(other.Counters, func(o Counter) bool { return o.Key == c.Key })
				})
			}
		}
	}
}
