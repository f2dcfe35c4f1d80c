package enforcer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir-dev/weir/enforcer/internal/meter"
	"github.com/weir-dev/weir/enforcer/internal/receipt"
)

type (
	// Outcome is how a request ended. What it leaves out leaves the charges that depend on that as they are.
	Outcome = receipt.Outcome
	// Tokens is what a call to an LLM has used.
	Tokens = receipt.Tokens
)

// The reasons of a Settlement, beside BadRequest and Unavailable.
const (
	// Settled means that the outcome has taken effect.
	Settled Reason = "Settled"
	// AlreadySettled means that an earlier outcome has, and that this one changed nothing.
	AlreadySettled Reason = "AlreadySettled"
	// Queued means that the store did not answer, and that the enforcer will send the outcome until it does.
	Queued Reason = "Queued"
	// Renewed means that the receipt's time has begun again.
	Renewed Reason = "Renewed"
	// ForgedReceipt means that the text is not a receipt as Weir issued it.
	ForgedReceipt Reason = "ForgedReceipt"
	// ForeignReceipt means that the receipt is another namespace's, or is for counters that this enforcer does not share.
	ForeignReceipt Reason = "ForeignReceipt"
	// ExpiredReceipt means that the receipt has lapsed, or for a renewal that it has been settled.
	ExpiredReceipt Reason = "ExpiredReceipt"
)

var settlementReasons = []string{
	string(Settled), string(AlreadySettled), string(Queued), string(Renewed),
	string(ForgedReceipt), string(ForeignReceipt), string(ExpiredReceipt), string(BadRequest), string(Unavailable),
}

// Settlement is the answer to Settle or Renew.
type Settlement struct {
	Reason Reason
	// Message explains any reason but Settled and Renewed, in a sentence.
	Message string
}

// StatusCode is the HTTP status that goes with the reason.
func (s Settlement) StatusCode() int { return s.Reason.statusCode() }

// OK reports whether the caller has nothing more to do.
func (s Settlement) OK() bool { return s.StatusCode()/100 == 2 }

// Settle frees a receipt's slots, gives back the charges whose limits do not count the outcome's status, and corrects
// reservations to the real cost. It acts once, however often it is called, and on the counters that were charged.
// It goes on even if ctx has ended, and waits for the store no longer than that one's timeout.
func (e *Enforcer) Settle(ctx context.Context, receipt string, outcome Outcome) Settlement {
	return Tenant{enforcer: e}.Settle(ctx, receipt, outcome)
}

// Renew begins a receipt's time again, so that its slots are held for another maxHold.
func (e *Enforcer) Renew(ctx context.Context, receipt string) Settlement {
	return Tenant{enforcer: e}.Renew(ctx, receipt)
}

// KeepAlive renews a decision's receipt, if it has one, until stop is called.
func (e *Enforcer) KeepAlive(d *Decision) (stop func()) {
	text, every := d.Receipt, d.RenewEvery
	if text == "" {
		return func() {}
	}
	var mu sync.Mutex
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(every, func() {
		// Even after a slot has lapsed, the receipt's other charges need renewing.
		next := every
		if e.Renew(context.Background(), text).Reason == Unavailable {
			next = every / 4
		}
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			timer.Reset(next)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			timer.Stop()
			timer = nil
		}
	}
}

// Tenant settles and renews for a caller that is trusted with one namespace alone.
type Tenant struct {
	enforcer *Enforcer
	// namespace is empty for a caller that is trusted with all.
	namespace string
}

// Tenant returns the enforcer as a namespace's own apps may use it.
func (e *Enforcer) Tenant(namespace string) Tenant { return Tenant{e, namespace} }

// Settle is the Enforcer's, for this namespace's receipts alone.
func (t Tenant) Settle(ctx context.Context, text string, outcome Outcome) Settlement {
	return t.present(text, func(r *receipt.Receipt) Settlement {
		if problem := outcome.Problem(); problem != "" {
			return Settlement{BadRequest, problem}
		}
		e, costs := t.enforcer, t.costs(r, &outcome)
		now := e.now()
		switch found := e.meter.Settle(context.WithoutCancel(ctx), r, costs, now); {
		case found.Err != nil:
			e.metrics.CountStoreError(found.Err)
			if !e.meter.SettleLater(r, costs, e.now) {
				return Settlement{Unavailable, "The counters are out of reach, and too many settlements are waiting for them. It may be sent again."}
			}
			if found.Elsewhere > 0 {
				return countedElsewhere
			}
			return Settlement{Queued, "The counters are out of reach. The receipt will be settled when they are back."}
		case found.Open > 0:
			return Settlement{Reason: Settled}
		case found.Settled > 0:
			return Settlement{AlreadySettled, "The receipt has been settled before, or Redis has lost its charges. Nothing was changed."}
		case found.Elsewhere > 0:
			return countedElsewhere
		case found.Lapsed > 0 || now > r.Issued+receipt.Hold:
			return Settlement{ExpiredReceipt, "The receipt has expired: it was not settled or renewed in time, or was settled long ago. Its slots are free, and its charges stand."}
		default:
			return Settlement{Reason: Settled}
		}
	})
}

var countedElsewhere = Settlement{ForeignReceipt, "The request was counted in another enforcer's memory while the store was out of reach, so only that one can take its receipt."}

func (t Tenant) costs(r *receipt.Receipt, outcome *Outcome) []int64 {
	costs := make([]int64, len(r.Charges))
	for i := range r.Charges {
		c := &r.Charges[i]
		costs[i] = c.Cost(outcome)
		if t.namespace != "" && c.Flags&receipt.Shared != 0 {
			// No limit denies a settlement, so one could otherwise leave every namespace in debt for years.
			costs[i] = min(costs[i], c.Size())
		}
	}
	return costs
}

// Renew is the Enforcer's, for this namespace's receipts alone.
func (t Tenant) Renew(ctx context.Context, text string) Settlement {
	return t.present(text, func(r *receipt.Receipt) Settlement {
		e := t.enforcer
		switch found := e.meter.Renew(ctx, r, e.now()); {
		case found.Err != nil:
			e.metrics.CountStoreError(found.Err)
			return Settlement{Unavailable, "The receipt was not renewed, because the counters are out of reach. It may be sent again."}
		case found.Lapsed > 0:
			return Settlement{ExpiredReceipt, "The receipt has expired: it was not renewed in time, so its slots are free."}
		case found.Settled > 0:
			return Settlement{ExpiredReceipt, "The receipt has expired: it has been settled."}
		case found.Elsewhere > 0:
			return countedElsewhere
		default:
			return Settlement{Reason: Renewed}
		}
	})
}

// present acts on a receipt if it is the caller's, and counts the answer.
func (t Tenant) present(text string, act func(*receipt.Receipt) Settlement) (s Settlement) {
	switch r, err := t.enforcer.signer.Open(text); {
	case errors.Is(err, receipt.ErrForeign):
		s = Settlement{ForeignReceipt, "The receipt was not issued by this installation: its identity key or key prefix differs."}
	case err != nil:
		s = Settlement{ForgedReceipt, fmt.Sprintf("The receipt is forged or damaged: %v.", err)}
	case t.namespace != "" && r.Namespace != t.namespace:
		s = Settlement{ForeignReceipt, "The receipt belongs to another namespace than " + t.namespace + "."}
	default:
		s = act(r)
	}
	t.enforcer.metrics.CountSettlement(string(s.Reason))
	return s
}

// issue says in a decision what the outcome must tell, and gives it a receipt if it has charged the request.
func (e *Enforcer) issue(d *Decision, verdicts []*verdict) {
	r := receipt.Receipt{Namespace: d.Namespace}
	for _, v := range verdicts {
		for g := range v.reservation.Groups {
			// A Shadow policy must not change how a refusal looks.
			if d.Allowed() || g == &v.reservation.Enforced {
				d.noteCostSources(g)
			}
		}
		if d.Allowed() && !v.plan.DryRun {
			e.meter.Issue(&r, &v.reservation)
		}
	}
	if len(r.Charges) > 0 {
		// Two renewals in a row may then be lost.
		d.Receipt, d.RenewEvery = e.signer.Sign(&r), r.ShortestHold().Duration()*3/10
	}
}

func (d *Decision) noteCostSources(g *meter.Group) {
	for i := range g.Checks {
		s := g.Checks[i].Planned.Limit.Settling
		if s == nil {
			continue
		}
		d.HoldsSlots = d.HoldsSlots || g.Checks[i].Planned.Limit.Traits().Slots
		d.CountsTokens = d.CountsTokens || s.Tokens != ""
		d.EnforcesTokens = d.EnforcesTokens || s.Tokens != "" && !g.Checks[i].Planned.Limit.Policy.Shadow
		if s.Header != "" && !slices.Contains(d.CostHeaders, s.Header) {
			d.CostHeaders = append(d.CostHeaders, s.Header)
		}
	}
}
