package ruleset

import (
	"sync/atomic"
	"time"

	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
)

// LastResetDay is the latest day on which a month can begin.
const LastResetDay = 31

// billing cuts time into months of a zone that begin on a given day. Runs of several months are counted from 1970, as a calendar's are.
type billing struct {
	calendar
	// lastByDay spares most requests the zone's arithmetic. It has the start and the end of a month, and the end of the next.
	lastByDay [LastResetDay]atomic.Pointer[[3]chrono.Micros]
}

// Month describes the month that holds a time, as a charge to a BillingWindow does. A day of 0 is not known.
func (a *Allowance) Month(now chrono.Micros, resetDay int) (end chrono.Micros, lengths int64) {
	bounds := a.billing.bounds(now, max(resetDay, 1))
	if resetDay > 0 {
		end = bounds[1]
	}
	return end, algorithm.MonthLengths(bounds[1]-bounds[0], bounds[2]-bounds[1])
}

func (b *billing) bounds(now chrono.Micros, resetDay int) *[3]chrono.Micros {
	last := &b.lastByDay[resetDay-1]
	if bounds := last.Load(); bounds != nil && bounds[0] <= now && now < bounds[1] {
		return bounds
	}
	start := func(months int64) chrono.Micros {
		return b.midnight(min(firstDayOf(months)+int64(resetDay-1), firstDayOf(months+1)-1))
	}
	months := b.firstMonth(time.UnixMicro(int64(now)).In(b.zone))
	if now < start(months) {
		months -= b.n
	}
	bounds := &[3]chrono.Micros{start(months), start(months + b.n), start(months + 2*b.n)}
	last.Store(bounds)
	return bounds
}
