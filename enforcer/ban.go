package enforcer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/weir-dev/weir/enforcer/internal/ledger"
	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/store"
)

const (
	// MaxBans bounds a namespace's bans by hand, and maxBanBytes their text. Those under
	// cluster policies have the same again, so that a tenant cannot leave an administrator no room.
	MaxBans     = 1000
	maxBanBytes = 512 << 10
	// maxReason bounds a ban's reason, and the name of who made it.
	maxReason = 200

	// banInterval is how often an enforcer looks for other enforcers' bans.
	banInterval = 250 * time.Millisecond
	// banSyncTime bounds one look, so that a node that is down holds up nothing for long.
	banSyncTime = 2 * time.Second
)

// BanOrder names whom to ban or to free, and where.
type BanOrder struct {
	// Namespace is the enforcer's default one if empty.
	Namespace string `json:"namespace,omitempty"`
	// Policy is the one whose routes are meant. If it is empty, the whole namespace is.
	Policy string `json:"policy,omitempty"`
	// Identity and Source are as in a Target, and the Identity may also be a CIDR. An IPv6 address stands for its /64.
	Identity string `json:"identity"`
	Source   string `json:"source,omitempty"`
	// For and Reason are for a ban alone.
	For    time.Duration `json:"forNs,omitempty"`
	Reason string        `json:"reason,omitempty"`
}

func (o *BanOrder) target() Target {
	return Target{Namespace: o.Namespace, Policy: o.Policy, Identity: o.Identity, Source: o.Source}
}

// Ban refuses an identity's requests for a time, in place of any ban by hand that it has in the same scope. It
// returns that ban. Enforcers on the same store follow within a second, if they Run, and keep it while the store is down.
func (e *Enforcer) Ban(ctx context.Context, order BanOrder) (*BanList, error) {
	rules, err := e.served(order.Namespace)
	switch err = cmp.Or(mayChange(ctx, order.Policy), err); {
	case err != nil:
		return nil, err
	case order.For < time.Second || order.For > ledger.MaxLength.Duration():
		return nil, errors.New("a ban must last from a second to 366 days")
	case len(order.Reason) > maxReason:
		return nil, fmt.Errorf("the reason is longer than %d bytes", maxReason)
	}
	ban, err := e.banOf(ctx, rules, order.target())
	if err != nil {
		return nil, err
	}
	now, by := e.now(), ActorOf(ctx).Name
	ban.End, ban.Reason, ban.By = now+chrono.Span(order.For), order.Reason, by[:min(len(by), maxReason)]

	var replaced []plan.Ban
	notes, err := e.changeBans(ctx, rules, func(bans []plan.Ban) ([]plan.Ban, error) {
		bans, replaced = without(bans, func(other *plan.Ban) bool { return other.Policy == ban.Policy && other.Hash == ban.Hash })
		return append(bans, ban), roomFor(&ban, bans)
	})
	e.auditBan(ctx, "ban", rules, &ban, err, slog.Duration("for", order.For))
	if err != nil {
		return nil, err
	}
	for i := range replaced {
		notes = append(notes, "It replaces an earlier ban, by which "+replaced[i].Describe(now)+".")
	}
	return &BanList{Namespace: rules.Namespace, Bans: []Ban{manualBan(rules, &ban, now)}, Notes: append(notes, e.banNotes(rules, &ban, &order)...)}, nil
}

// banOf returns the ban of a target, with no end.
func (e *Enforcer) banOf(ctx context.Context, rules *plan.Rules, target Target) (plan.Ban, error) {
	suspect, err := plan.NewSuspect(rules, target, e.now())
	if err != nil {
		return plan.Ban{}, err
	}
	hash, isHash := target.Hash()
	if !isHash {
		return suspect.Ban()
	}
	// A hash does not say what it is of. An earlier ban may, or an enforcer that remembers it, or else the counters that hold something under it.
	for _, ban := range e.bans.Bans(rules.Namespace) {
		if ban.Policy = target.Policy; ban.Hash == hash && rules.Binds(&ban) {
			return ban, nil
		}
	}
	names, _ := e.names(ctx, rules.Namespace, target.Policy, []Hash{hash})
	if who, known := names[hash]; who.Everyone() {
		return plan.Ban{}, plan.TargetErrorf("%s stands for everyone on a %s counter, and not for one identity", hash, who.Source)
	} else if known {
		return plan.Ban{Policy: target.Policy, Who: who, Sources: []string{who.Source}}, nil
	}
	var asked *plan.Policy
	for _, c := range suspect.InScope() {
		if c.Limit.Policy == asked || mayRead(ctx, c.Limit.Policy, true) != nil {
			continue
		}
		asked = c.Limit.Policy
		under := Target{Policy: asked.Name, Identity: target.Identity, Source: target.Source}
		if err := e.attribute(ctx, rules, &under, hash); errors.Is(err, ErrStore) {
			return plan.Ban{}, fmt.Errorf("%w; nothing was changed", err)
		} else if err == nil {
			return plan.Ban{Policy: target.Policy, Source: strings.Join(under.Sources(), " or "), Hash: hash, Sources: under.Sources()}, nil
		}
	}
	scope := "namespace " + rules.Namespace
	if target.Policy != "" {
		scope = "policy " + target.Policy + " in " + scope
	}
	return plan.Ban{}, plan.TargetErrorf("no counter of %s holds anything under %s: the hash is mistyped or another namespace's, or its usage has expired", scope, hash)
}

// roomFor refuses a ban that would take its kind past the bounds.
func roomFor(ban *plan.Ban, others []plan.Ban) error {
	size := func(b *plan.Ban) int {
		return len(b.Policy) + 2*len(b.Source) + len(b.Value) + len(b.By) + len(b.Reason)
	}
	count, bytes := 1, size(ban)
	for i := range others {
		if isCluster(others[i].Policy) == isCluster(ban.Policy) {
			count, bytes = count+1, bytes+size(&others[i])
		}
	}
	if count > MaxBans || bytes > maxBanBytes {
		return fmt.Errorf("the namespace has no room for another ban by hand, at most %d with %d KiB of text: lift some, or ban a CIDR in place of its addresses",
			MaxBans, maxBanBytes>>10)
	}
	return nil
}

func (e *Enforcer) banNotes(rules *plan.Rules, ban *plan.Ban, order *BanOrder) (notes []string) {
	if policy := rules.Policy(ban.Policy); policy != nil {
		countsAddresses := slices.ContainsFunc(policy.Limits, func(l plan.Limit) bool { return slices.Contains(l.Sources(), string(ruleset.ClientIP)) })
		if ban.Network.IsValid() && !countsAddresses && order.Source == "" {
			notes = append(notes, "The ban is of the client's address, which the policy does not count by. If a header's value or the like was meant, name its source.")
		}
		if policy.Shadow {
			notes = append(notes, "The policy is in Shadow mode, but the ban is enforced.")
		}
		if policy.Cluster {
			notes = append(notes, "The ban holds in this namespace alone.")
		}
	}
	if e.options.Store == nil {
		notes = append(notes, "This enforcer has no Redis, so no other has the ban, and a restart forgets it.")
	}
	return notes
}

// Unban lifts an identity's bans, by hand and by penalties, under a policy or anywhere in the namespace, and returns them.
// It resets each limit whose penalty it lifts, which would otherwise ban again. If there is no ban to lift, that is an error.
func (e *Enforcer) Unban(ctx context.Context, order BanOrder) (*BanList, error) {
	rules, err := e.served(order.Namespace)
	if err = cmp.Or(mayChange(ctx, order.Policy), err); err != nil {
		return nil, err
	}
	now, read := e.now(), plan.NewSuspect
	// The bans of a policy that is gone would hold again if it came back.
	if slices.ContainsFunc(e.bans.Bans(rules.Namespace), func(ban plan.Ban) bool { return ban.Policy == order.Policy }) {
		read = plan.ReadSuspect
	}
	suspect, err := read(rules, order.target(), now)
	if err != nil {
		return nil, err
	}
	lifted, err := e.liftByHand(ctx, rules, suspect, order.Policy)
	if err != nil {
		return nil, err
	}
	staying, err := e.liftPenalties(ctx, suspect, order, lifted)
	if err != nil {
		return nil, fmt.Errorf("%w; %d bans were lifted before that, and a penalty's may stay", err, len(lifted.Bans))
	}
	for _, ban := range e.bans.Bans(rules.Namespace) {
		if (suspect.Meets(&ban) || suspect.Is(&ban)) && len(staying) < 10 {
			staying = append(staying, ban.Describe(now))
		}
	}
	if len(lifted.Bans) == 0 {
		if err := suspect.CheckNotPolicy(); err != nil {
			return nil, err
		}
		where := "in namespace " + rules.Namespace
		if order.Policy != "" {
			where = "under policy " + order.Policy + " " + where
		}
		return nil, errors.New(strings.Join(append([]string{"this identity has no ban of its own that you can lift " + where}, staying...), "; but "))
	}
	for _, text := range staying {
		lifted.Notes = append(lifted.Notes, "Another ban stays: "+text+".")
	}
	return lifted, nil
}

var errNothingToLift = errors.New("nothing to lift")

func (e *Enforcer) liftByHand(ctx context.Context, rules *plan.Rules, suspect *plan.Suspect, policy string) (*BanList, error) {
	var lifted []plan.Ban
	notes, err := e.changeBans(ctx, rules, func(bans []plan.Ban) ([]plan.Ban, error) {
		bans, lifted = without(bans, func(ban *plan.Ban) bool {
			return (policy == "" || ban.Policy == policy) && mayChange(ctx, ban.Policy) == nil && suspect.Is(ban)
		})
		if len(lifted) == 0 {
			return nil, errNothingToLift
		}
		return bans, nil
	})
	list := &BanList{Namespace: rules.Namespace, Notes: notes}
	for i := range lifted {
		e.auditBan(ctx, "unban", rules, &lifted[i], err)
		list.Bans = append(list.Bans, manualBan(rules, &lifted[i], e.now()))
	}
	if errors.Is(err, errNothingToLift) {
		err = nil
	}
	return list, err
}

// liftPenalties adds what it lifts to a list, and words the bans that are not the actor's to lift.
func (e *Enforcer) liftPenalties(ctx context.Context, suspect *plan.Suspect, order BanOrder, lifted *BanList) (staying []string, err error) {
	banning, err := e.banning(ctx, suspect.InScope())
	if err != nil {
		return nil, err
	}
	for _, check := range banning {
		c := check.Planned
		ban := penaltyBan(&check, e.now())
		if mayChange(ctx, ban.Policy) != nil {
			staying = append(staying, "the penalty of policy "+ban.Policy+" bans it, which only an administrator can lift")
			continue
		}
		target := order.target()
		target.Policy, target.Limit, target.Source = ban.Policy, ban.Limit, c.Limit.Source(c.Identity)
		if _, err := e.Reset(ctx, target); err != nil {
			return nil, err
		}
		lifted.Bans = append(lifted.Bans, ban)
		lifted.Notes = append(lifted.Notes, "Limit "+ban.Limit+" of policy "+ban.Policy+" is reset too, so that it does not ban again at once.")
	}
	return staying, nil
}

// without takes some bans out of a list.
func without(bans []plan.Ban, take func(*plan.Ban) bool) (kept, taken []plan.Ban) {
	for i := range bans {
		if take(&bans[i]) {
			taken = append(taken, bans[i])
		} else {
			kept = append(kept, bans[i])
		}
	}
	return kept, taken
}

func (e *Enforcer) changeBans(ctx context.Context, rules *plan.Rules, edit ledger.Edit) (notes []string, err error) {
	switch err := e.bans.Change(ctx, rules.Namespace, e.now(), edit); {
	case errors.Is(err, ledger.ErrUnannounced):
		return []string{"The change is stored, but " + err.Error() + "."}, nil
	case errors.Is(err, ledger.ErrUnsure):
		return nil, e.storeError(err)
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, store.ErrRefused), errors.Is(err, store.ErrOverloaded):
		return nil, fmt.Errorf("%w; nothing was changed", e.storeError(err))
	default:
		return nil, err
	}
}

func (e *Enforcer) auditBan(ctx context.Context, action string, rules *plan.Rules, ban *plan.Ban, err error, more ...slog.Attr) {
	identity := slog.String("identityHash", ban.Hash.String())
	if e.options.LogIdentities && ban.Value != "" {
		identity = slog.String("identity", ban.Value)
	}
	if err != nil {
		more = append(more, slog.Any("error", err))
	}
	e.options.Logger.LogAttrs(ctx, slog.LevelWarn, action, slices.Concat([]slog.Attr{
		slog.String("namespace", rules.Namespace), slog.String("policy", ban.Policy), identity, slog.String("source", ban.Source),
	}, more, ActorOf(ctx).logAttrs())...)
}

// SyncBans takes over the bans that other enforcers have made or lifted, and restores any that the store has lost.
// Run does this four times a second. Call it before the first request, so that no ban has a gap when a process starts.
func (e *Enforcer) SyncBans(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, banSyncTime)
	defer cancel()
	return e.bans.Sync(ctx, e.now())
}

func (e *Enforcer) followBans(ctx context.Context) {
	for refused := false; ; {
		// The store reports an outage by itself.
		err := e.SyncBans(ctx)
		if errors.Is(err, store.ErrRefused) && !refused {
			e.options.Logger.Warn("bans by hand cannot be read, so this enforcer keeps those that it has", "error", err)
		}
		if refused = errors.Is(err, store.ErrRefused); sleep(ctx, banInterval) != nil {
			return
		}
	}
}

// bar words the refusal of a request that is banned by hand.
func (d *Decision) bar(refusal *plan.Refusal, now chrono.Micros) {
	d.refuse(Banned, refusal.Message)
	d.RetryAfter = (refusal.Ban.End - now).Duration()
	if refusal.Policy != nil {
		d.response = &refusal.Policy.Response
	}
}

// bindBans puts a namespace's bans in force.
func (e *Enforcer) bindBans(namespace string) {
	e.applying.Lock()
	defer e.applying.Unlock()
	if ns := e.namespace(namespace); ns != nil {
		ns.rules.SetBans(e.bans.Bans(namespace))
	}
}
