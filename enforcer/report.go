package enforcer

import (
	"strconv"

	"github.com/weir-dev/weir/enforcer/internal/meter"
	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/chrono"
)

var refusalReasons = [...]Reason{
	plan.UnreadableRules: Unavailable, plan.InvalidRequest: BadRequest, plan.MissingIdentity: NoIdentity, plan.Forbidden: Forbidden,
	plan.BodyTooLarge: BodyTooLarge, plan.UnsupportedEncoding: UnsupportedEncoding, plan.NoMemory: Unavailable,
	plan.Busy: Unavailable, plan.Banned: Banned,
}

// report words an empty decision, from the request's plan and what the meter made of that.
func (d *Decision) report(p *plan.Plan, r *meter.Reservation) {
	d.Namespace, d.Reason = p.Rules.Namespace, WithinLimits
	if n := len(r.Enforced.Checks); n > 0 {
		d.Limits = appendStatuses(make([]LimitStatus, 0, n), &r.Enforced, p.Now)
	}
	for i := range r.Shadow {
		d.Shadow = appendStatuses(d.Shadow, &r.Shadow[i], p.Now)
	}

	switch {
	case p.Refusal != nil && p.Refusal.Ban != nil:
		d.bar(p.Refusal, p.Now)
	case p.Refusal != nil:
		d.refuse(refusalReasons[p.Refusal.Cause], p.Refusal.Message)
	case r.Enforced.Denied():
		d.deny(r.Enforced.Checks, p.Now)
	case r.Enforced.Unavailable && p.Purpose == plan.Adjust:
		d.refuse(Unavailable, "The adjustment was not recorded, because the counters are out of reach. It may be sent again.")
	case r.Enforced.Unavailable:
		d.refuse(Unavailable, "The rate limit cannot be checked just now.")
	case p.Purpose == plan.Adjust && p.Size() == 0:
		d.Reason, d.Message = NoCostLimit, "No limit with counts: Cost applies to the request, so nothing was adjusted."
	case r.Enforced.FailedOpen:
		d.Reason, d.Delay = FailedOpen, r.Enforced.Delay()
	default:
		d.Delay = r.Enforced.Delay()
	}
}

// join adds a further namespace's decision to one that allows the request.
func (d *Decision) join(p *plan.Plan, r *meter.Reservation) {
	var next Decision
	next.report(p, r)
	if !next.Allowed() {
		*d = next
		return
	}
	d.Limits, d.Shadow, d.Delay = append(d.Limits, next.Limits...), append(d.Shadow, next.Shadow...), max(d.Delay, next.Delay)
	if d.Reason == NoCostLimit || next.Reason == FailedOpen {
		d.Reason, d.Message = next.Reason, next.Message
	}
}

func (d *Decision) refuse(reason Reason, message string) {
	d.Reason, d.Message = reason, message
}

func appendStatuses(statuses []LimitStatus, g *meter.Group, now chrono.Micros) []LimitStatus {
	for i := range g.Checks {
		c := &g.Checks[i]
		if !c.Known() && !c.Blocks() {
			continue
		}
		l := c.Planned.Limit
		s := LimitStatus{
			Policy: l.Policy.Name, Name: l.Name, Identity: c.Planned.Value, Limit: c.Size(), Period: c.Period.Duration(),
			Exceeded: c.Blocks(), RetryAfter: c.RetryAfter(now), Banned: c.BannedUntil != 0, Hidden: l.Policy.Response.HideHeaders,
		}
		s.Remaining, s.Reset = c.Standing(now)
		statuses = append(statuses, s)
	}
	return statuses
}

// deny words a denial after the counter that stands longest in the request's way.
func (d *Decision) deny(checks []meter.Check, now chrono.Micros) {
	var worst *meter.Check
	for i := range checks {
		c := &checks[i]
		if c.Planned.NeverFits() {
			worst, d.RetryAfter = c, 0
			break
		}
		if wait := c.RetryAfter(now); wait > d.RetryAfter {
			worst, d.RetryAfter = c, wait
		}
	}

	l := worst.Planned.Limit
	d.response = &l.Policy.Response
	switch {
	case worst.Planned.NeverFits():
		d.refuse(NeverFits, whyNeverFits(worst.Planned))
	case worst.BannedUntil != 0:
		d.refuse(Banned, "Banned for exceeding limit "+l.Name+" of policy "+l.Policy.Name+" too often.")
	case l.Traits().Slots:
		d.refuse(OverLimit, "Limit "+l.Name+" of policy "+l.Policy.Name+" has too many requests in flight.")
	default:
		d.refuse(OverLimit, "Limit "+l.Name+" of policy "+l.Policy.Name+" is exceeded.")
	}
}

func whyNeverFits(c *plan.Counter) string {
	l := c.Limit
	if c.Rate.Count == 0 {
		return "Limit " + l.Name + " of policy " + l.Policy.Name + " allows no requests."
	}
	fits := " can never fit limit " + l.Name + " of policy " + l.Policy.Name + ", which holds " + strconv.FormatInt(c.Rate.Size(), 10) + "."
	if l.Settling != nil && l.Settling.Tokens != "" {
		return "The " + strconv.FormatInt(c.Cost, 10) + " tokens that this request may use" + fits + " Shorten it, or lower its maximum of output tokens."
	}
	return "The cost" + fits
}
