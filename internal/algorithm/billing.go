package algorithm

import "github.com/weir-dev/weir/internal/chrono"

// A BillingWindow has one key for all of an identity's months, since a key for each would
// give a fresh count to whoever changes their day. Its state holds the end of the running month.
//
// Each charge describes the month that holds its time, by the request's own day: End is that
// month's end, and Capacity has its length and the next one's. They matter only once the running
// month is over. If the charge's month overlaps that one, the day has changed, and the new count lasts
// until the end of the next. So no month is shorter than a whole one.
//
// An End of 0 means that the day is not known, as in a grant. Such a charge begins no month, and
// what it leaves waits a month for a request that does.

// LengthBase separates the two lengths in a Capacity, which are in seconds. It is more than a year.
const LengthBase = 1 << 26

// MonthLengths is the Capacity of a BillingWindow.
func MonthLengths(this, next chrono.Micros) int64 {
	return int64(this/chrono.Second)*LengthBase + int64(next/chrono.Second)
}

// MonthLengths undoes the function of that name.
func (l *Limit) MonthLengths() (this, next chrono.Micros) {
	return chrono.Micros(l.Capacity/LengthBase) * chrono.Second, chrono.Micros(l.Capacity%LengthBase) * chrono.Second
}

type billingWindow struct{ plain }

func (billingWindow) resetAt(c Counter) chrono.Micros { return chrono.Micros(c.Extra) }

func (w billingWindow) readyAt(c Counter, room int64) chrono.Micros {
	return c.readyIfRoom(room, w.resetAt(c))
}
