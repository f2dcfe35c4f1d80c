package memstore

import (
	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
)

func init() { transitions[algorithm.BillingWindow] = billingWindow{} }

type billingWindow struct{}

func (billingWindow) read(c *counter) bool {
	c.State, c.skew = c.slot.load(c.now)
	this, next := c.MonthLengths()
	ends := chrono.Micros(c.Extra)
	// What was written between two months is a grant that waits for the next.
	waiting := c.Time+c.skew >= ends && c.now < c.Time+this
	c.Time = max(c.Time, c.now)
	if c.skew > 0 && c.End > 0 && ends > c.End+next {
		ends = c.End
	}
	if c.Time >= ends {
		if !waiting {
			c.Used = 0
		}
		switch {
		case c.End == 0:
		case c.End-this < ends:
			ends = c.End + next
		default:
			ends = c.End
		}
	}
	c.Extra = int64(ends)
	return c.Used+c.need() <= c.Count
}

// add keeps the counter past its month, for as long as a month with another day could overlap that.
// No month is a seventh longer than another.
func (billingWindow) add(c *counter, amount int64) {
	_, next := c.MonthLengths()
	c.addUsed(amount)
	c.save(max(c.Time, chrono.Micros(c.Extra)) + next*8/7)
}

func (w billingWindow) undo(c *counter, n int64) { w.topUp(c, -c.refundable(n)) }

func (w billingWindow) topUp(c *counter, amount int64) {
	if c.Extra == c.charged.Extra {
		w.add(c, amount)
	}
}
