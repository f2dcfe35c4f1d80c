package enforcer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir-dev/weir/enforcer/internal/meter"
	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/store"
)

// BanCause says what made a ban.
type BanCause string

// The causes.
const (
	BannedByHand    BanCause = "Manual"
	BannedByPenalty BanCause = "Penalty"
)

// Ban is one that is in force. It holds no secret.
type Ban struct {
	Who
	// Policy is the one whose routes the ban covers, or is empty for the whole namespace.
	Policy string   `json:"policy,omitempty"`
	Cause  BanCause `json:"cause"`
	// Limit is the one whose penalty made the ban. By and Reason are those of a ban by hand, if they are known.
	Limit  string    `json:"limit,omitempty"`
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
	End    time.Time `json:"end"`
	LeftMs int64     `json:"leftMs"`
	// Dormant means that the ban's policy is gone, or that none counts by its source any more, so that it meets no request.
	Dormant bool `json:"dormant,omitempty"`
}

// BanList is some of a namespace's bans.
type BanList struct {
	Namespace string `json:"namespace"`
	Bans      []Ban  `json:"bans"`
	// Partial means that penalties' bans are missing. Notes are sentences about that and the like.
	Partial bool     `json:"partial,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Next is the Cursor of the next page, or is empty after the last.
	Next string `json:"next,omitempty"`
}

// BanQuery asks for a page of a namespace's bans.
type BanQuery struct {
	Namespace string `json:"namespace,omitempty"`
	// Policy, if set, leaves out the bans that are on other policies' routes.
	Policy string `json:"policy,omitempty"`
	Cursor string `json:"cursor,omitempty"`
}

// sharedCursor begins the cursors among the keys that namespaces share, which come after the namespace's own.
const sharedCursor = "shared:"

// Bans lists a page of the bans in force. The first has those by hand, which are listed while the store is down too.
func (e *Enforcer) Bans(ctx context.Context, query BanQuery) (*BanList, error) {
	rules, err := e.served(query.Namespace)
	if err != nil {
		return nil, err
	}
	list := &BanList{Namespace: rules.Namespace, Bans: []Ban{}}
	if _, err := rules.Named(query.Policy); err != nil && query.Policy != "" {
		return nil, err
	}
	if query.Cursor == "" {
		// A ban that another enforcer has just made belongs in the list. If the store is down, the copy is what is in force.
		_ = e.SyncBans(ctx)
		list.Notes = noPolicyNotes(rules)
		now := e.now()
		for _, ban := range e.bans.Bans(rules.Namespace) {
			if ban.End > now && (query.Policy == "" || ban.Policy == "" || ban.Policy == query.Policy) {
				list.Bans = append(list.Bans, manualBan(rules, &ban, now))
			}
		}
	}
	if err := e.addPenalties(ctx, rules, query, list); err != nil {
		list.Partial, list.Next = true, ""
		list.Notes = append(list.Notes, "The bans of penalties are missing: "+err.Error()+".")
	}
	return list, nil
}

func (e *Enforcer) addPenalties(ctx context.Context, rules *plan.Rules, query BanQuery, list *BanList) error {
	cursor, shared := strings.CutPrefix(query.Cursor, sharedCursor)
	head, limits := rules.Penalties(query.Policy, shared)
	var found []store.Found
	if len(limits) > 0 && (!shared || ActorOf(ctx).Namespace == "") {
		var err error
		if found, list.Next, err = e.meter.Scan(ctx, store.Scan{Head: head, Counters: slices.Collect(maps.Keys(limits)), Cursor: cursor}); err != nil {
			return e.storeError(err)
		}
	}
	switch _, next := rules.Penalties(query.Policy, true); {
	case list.Next != "" && shared:
		list.Next = sharedCursor + list.Next
	case list.Next != "" || shared || len(next) == 0:
	case ActorOf(ctx).Namespace == "":
		list.Next = sharedCursor
	default:
		list.Notes = append(list.Notes, "Only an administrator sees the penalties of cluster policies with shared counters, which ban other namespaces' clients too.")
	}

	now := e.now()
	counters := make([]plan.Counter, len(found))
	for i := range found {
		counters[i] = limits[found[i].Counter].PenaltyCounter(found[i].Hash, now)
	}
	banning, err := e.banning(ctx, counters)
	hashes := make([]Hash, len(banning))
	for i := range banning {
		hashes[i] = banning[i].Planned.Hash
	}
	// An enforcer that does not answer only leaves an identity to its hash.
	names, _ := e.names(ctx, rules.Namespace, query.Policy, hashes)
	for i := range banning {
		ban := penaltyBan(&banning[i], now)
		ban.Who = cmp.Or(names[ban.Hash], ban.Who)
		list.Bans = append(list.Bans, ban)
	}
	return err
}

// banning reads some counters, and returns one for each penalty's ban among them that the actor may see.
func (e *Enforcer) banning(ctx context.Context, counters []plan.Counter) (banning []meter.Check, err error) {
	// A transaction this small does not keep requests waiting.
	const atOnce = 32
	seen := map[string]bool{}
	counters = slices.DeleteFunc(slices.Clone(counters), func(c plan.Counter) bool {
		repeated := seen[c.BanKey]
		seen[c.BanKey] = true
		return repeated || c.BanKey == "" || c.Limit.Policy.Shadow || mayRead(ctx, c.Limit.Policy, true) != nil
	})
	for some := range slices.Chunk(counters, atOnce) {
		checks, err := e.meter.Read(ctx, some, e.now())
		if err != nil {
			return banning, e.storeError(err)
		}
		banning = append(banning, slices.DeleteFunc(checks, func(c meter.Check) bool { return c.BannedUntil == 0 })...)
	}
	return banning, nil
}

// BansOn returns the bans that would refuse a request in the namespace that it names: the longest by hand, or else penalties'. It charges nothing.
func (e *Enforcer) BansOn(ctx context.Context, request *Request) (*BanList, error) {
	rules, err := e.served(request.Namespace)
	if err != nil {
		return nil, err
	}
	var view plan.View
	var p plan.Plan
	view.Reset(ctx, request, &e.config)
	// This finds the request's route, for the policies with targets.
	e.resolve(&view)
	p.Make(rules, &view, plan.Decide, e.now())
	list := &BanList{Namespace: rules.Namespace, Bans: []Ban{}}
	if p.Refusal != nil && p.Refusal.Ban != nil {
		list.Bans = append(list.Bans, manualBan(rules, p.Refusal.Ban, p.Now))
	}
	var counters []plan.Counter
	for i := range p.Matches {
		counters = append(counters, p.Matches[i].Counters...)
	}
	banning, err := e.banning(ctx, counters)
	for i := range banning {
		list.Bans = append(list.Bans, penaltyBan(&banning[i], p.Now))
	}
	return list, err
}

// showBans adds to a target's standing the bans by hand that it meets.
func (e *Enforcer) showBans(s *Standing, p *plan.Plan, target *Target) *Standing {
	bans := e.bans.Bans(p.Rules.Namespace)
	if len(bans) == 0 {
		return s
	}
	named := *target
	if _, isHash := target.Hash(); !isHash {
		named.Source = s.Source
	}
	// A target that is no single identity's has no ban.
	suspect, err := plan.ReadSuspect(p.Rules, named, p.Now)
	for i := 0; i < len(bans) && err == nil && len(s.Bans) < 10; i++ {
		ban := &bans[i]
		if ban.End <= p.Now || !suspect.Meets(ban) {
			continue
		}
		s.Bans = append(s.Bans, manualBan(p.Rules, ban, p.Now))
		s.Notes = append(s.Notes, "Whatever the counters hold, "+ban.Describe(p.Now)+". Only an unban lifts that.")
		for j := range s.Counters {
			s.Counters[j].Remaining, s.Counters[j].BannedMs = 0, max(s.Counters[j].BannedMs, millisecondsUp(ban.End-p.Now))
		}
	}
	return s
}

func manualBan(rules *plan.Rules, ban *plan.Ban, now chrono.Micros) Ban {
	return Ban{
		Who: ban.Who, Policy: ban.Policy, Cause: BannedByHand, By: ban.By, Reason: ban.Reason,
		End: time.UnixMicro(int64(ban.End)).UTC(), LeftMs: millisecondsUp(ban.End - now), Dormant: !rules.Binds(ban),
	}
}

func penaltyBan(c *meter.Check, now chrono.Micros) Ban {
	l, who := c.Planned.Limit, c.Planned.Who()
	if c.Planned.Value == "" {
		who.Source = strings.Join(l.Sources(), " or ")
	}
	return Ban{
		Who: who, Policy: l.Policy.Name, Cause: BannedByPenalty, Limit: l.Name,
		End: time.UnixMicro(int64(c.BannedUntil)).UTC(), LeftMs: millisecondsUp(c.BannedUntil - now),
	}
}
