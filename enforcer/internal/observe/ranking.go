package observe

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/enforcer/internal/sketch"
	"github.com/weir-dev/weir/internal/keyspace"
)

// Row is the requests of one identity under one policy.
type Row struct {
	Policy string `json:"policy"`
	// Shadow means that the policy denied nothing, and that Denied is what it would have.
	Shadow bool `json:"shadow"`
	plan.Who
	// Requests includes those that were Denied. Neither is too high, and each is too low by at most Error.
	Requests int64 `json:"requests"`
	Denied   int64 `json:"denied"`
	Error    int64 `json:"error"`
	// The rates are per second, over the last ten.
	RequestRate float64 `json:"requestRate"`
	DeniedRate  float64 `json:"deniedRate"`
	// The series have the counts of each step, with the oldest first. The last step is still running.
	RequestSeries []int64 `json:"requestSeries"`
	DeniedSeries  []int64 `json:"deniedSeries"`
}

// Ranking is one enforcer's heaviest identities, by requests and by denials.
type Ranking struct {
	Rows []Row `json:"rows"`
	// Unseen has, for each policy, the most requests of an identity that is not in Rows.
	Unseen map[string]int64 `json:"unseen"`
	// Blind names the policies whose requests went uncounted for a time, for want of room.
	Blind []string `json:"blind"`
}

// Rank lists so many of the heaviest identities of a policy, or with "" of all policies.
func (n *NamespaceTop) Rank(policy string, span sketch.Span, rows int) Ranking {
	ranking := Ranking{Unseen: map[string]int64{}}
	asking, denied := heaviest{keep: rows, by: requestsOf}, heaviest{keep: rows, by: deniedOf}
	for _, p := range n.policies(policy) {
		unseen, blind := n.tallies[p.Position].Read(span, func(e *sketch.Entry) {
			if e.Requests <= asking.floor && e.Denied <= denied.floor {
				return
			}
			r := e.Identity()
			if who, ok := p.Who(r.Source, r.Hash, r.Value); ok {
				row := Row{Policy: p.Name, Shadow: p.Shadow, Who: who, Requests: e.Requests, Denied: e.Denied, Error: e.Error}
				row.RequestSeries, row.DeniedSeries = e.Series()
				asking.offer(&row)
				denied.offer(&row)
			}
		})
		ranking.Unseen[p.Name] = unseen
		if blind {
			ranking.Blind = append(ranking.Blind, p.Name)
		}
	}
	listed := map[rowKey]bool{}
	for _, row := range append(asking.cut(), denied.cut()...) {
		if !listed[keyOf(&row)] {
			listed[keyOf(&row)], ranking.Rows = true, append(ranking.Rows, row)
		}
	}
	for name := range ranking.Unseen {
		ranking.Unseen[name] += asking.floor
	}
	return ranking
}

type rowKey struct {
	policy string
	hash   keyspace.Hash
}

func keyOf(r *Row) rowKey { return rowKey{r.Policy, r.Hash} }

func requestsOf(r *Row) int64 { return r.Requests }
func deniedOf(r *Row) int64   { return r.Denied }

// heaviest keeps the rows that have the most of something, and none that has none.
type heaviest struct {
	keep int
	by   func(*Row) int64
	rows []Row
	// floor is the most that a dropped row had.
	floor int64
}

func (h *heaviest) offer(r *Row) {
	if h.by(r) <= h.floor {
		return
	}
	if h.rows = append(h.rows, *r); len(h.rows) > 2*h.keep {
		h.cut()
	}
}

// cut returns the rows that are kept, in order.
func (h *heaviest) cut() []Row {
	slices.SortFunc(h.rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(h.by(&b), h.by(&a)), strings.Compare(a.Policy, b.Policy), bytes.Compare(a.Hash[:], b.Hash[:]))
	})
	if len(h.rows) > h.keep {
		h.floor, h.rows = h.by(&h.rows[h.keep]), h.rows[:h.keep]
	}
	return h.rows
}

// Merge adds up the rankings of several enforcers, and returns so many rows by requests and by denials.
func Merge(rankings []Ranking, span sketch.Span, rows int) (mostRequests, mostDenied []Row) {
	steps := int(span.Last - span.First + 1)
	sums, unseen := map[rowKey]*Row{}, map[string]int64{}
	for _, ranking := range rankings {
		for policy, n := range ranking.Unseen {
			unseen[policy] += n
		}
		for _, r := range ranking.Rows {
			sum := sums[keyOf(&r)]
			if sum == nil {
				sum = &Row{Policy: r.Policy, Shadow: r.Shadow, Who: r.Who, RequestSeries: make([]int64, steps), DeniedSeries: make([]int64, steps)}
				sums[keyOf(&r)] = sum
			}
			sum.Requests += r.Requests
			sum.Denied += r.Denied
			// Every enforcer's Unseen is added below, and this one has its own Error in place of that.
			sum.Error += r.Error - ranking.Unseen[r.Policy]
			for i := range min(steps, len(r.RequestSeries), len(r.DeniedSeries)) {
				sum.RequestSeries[i] += r.RequestSeries[i]
				sum.DeniedSeries[i] += r.DeniedSeries[i]
			}
		}
	}
	asking, denied := heaviest{keep: rows, by: requestsOf, rows: []Row{}}, heaviest{keep: rows, by: deniedOf, rows: []Row{}}
	for _, sum := range sums {
		sum.Error += unseen[sum.Policy]
		// All are sorted at once, so that ties come out in the same order every time.
		asking.rows = append(asking.rows, *sum)
		if sum.Denied > 0 {
			denied.rows = append(denied.rows, *sum)
		}
	}
	return asking.cut(), denied.cut()
}
