package store

import "math"

// Products of a count and a period can pass 2^63, so these work in float64, as
// the transitions do. They are exact below 2^53. The float64 conversions around
// products stop the compiler from fusing them into a sum, which Lua cannot do.

// Remaining is the largest cost that the counter would admit next, without a delay for a token.
func (c *Charge) Remaining() int64 {
	if c.BannedUntil != 0 {
		return 0
	}
	used := c.Used
	if c.Algorithm == SlidingWindow {
		left := c.Period - c.Time%c.Period
		used += int64(math.Ceil(float64(c.Extra) * float64(left) / float64(c.Period)))
	}
	return max(c.Size()-used, 0)
}

// ResetAt is when the whole limit will be available, if nothing more is charged.
func (c *Charge) ResetAt() Micros {
	var at Micros
	switch c.Algorithm {
	case ClockWindow, BloomFilter:
		at = c.End
	case RequestWindow:
		at = Micros(c.Extra) + c.Period
	case SlidingWindow:
		if start := c.Time - c.Time%c.Period; c.Used > 0 {
			at = start + 2*c.Period
		} else if c.Extra > 0 {
			at = start + c.Period
		}
	case SlidingLog:
		if c.Used > 0 {
			at = c.Time + c.Period
		}
	case TokenBucket, LeakyBucket:
		at = c.Time + c.drainTo(0)
	}
	return max(at, c.BannedUntil)
}

// ReadyAt is the first moment at which the counter has room for the cost, bans
// aside, or 0 if it has room already. The cost must not exceed the limit's Size.
func (c *Charge) ReadyAt() Micros {
	need := max(c.Cost, 1)
	room := c.Size() - need
	switch c.Algorithm {
	case SlidingWindow:
		return c.slidingReadyAt(room)
	case TokenBucket:
		return c.after(c.drainTo(room) - c.MaxDelay)
	case LeakyBucket:
		return c.after(max(c.drainTo(room), c.drainTo(0)-c.MaxDelay))
	}
	switch {
	case c.Used <= room:
		return 0
	case c.Algorithm == RequestWindow, c.Algorithm == SlidingLog:
		return Micros(c.Extra) + c.Period
	default:
		return c.End
	}
}

// Delay is how long to hold a request that this charge has just admitted.
func (c *Charge) Delay() Micros {
	switch {
	case c.Cost == 0:
		return 0
	case c.Algorithm == TokenBucket:
		return c.drainTo(c.Capacity)
	case c.Algorithm == LeakyBucket:
		return c.drainTo(c.Cost)
	default:
		return 0
	}
}

// drainTo is the time that a bucket needs until at most level tokens are missing.
func (c *Charge) drainTo(level int64) Micros {
	if c.Used <= level {
		return 0
	}
	debt := float64(float64(c.Used-level)*float64(c.Period)) - float64(c.Extra)
	return Micros(min(math.Ceil(debt/float64(max(c.Count, 1))), float64(MaxLifetime)))
}

func (c *Charge) slidingReadyAt(room int64) Micros {
	// The previous window's weight falls evenly, to nothing at this window's end.
	end := c.Time - c.Time%c.Period + c.Period
	fading, spare := c.Extra, room-c.Used
	if spare < 0 {
		end, fading, spare = end+c.Period, c.Used, room
	}
	if fading <= spare {
		return 0
	}
	lead := Micros(float64(spare) * float64(c.Period) / float64(fading))
	return c.after(end - lead - c.Time)
}

func (c *Charge) after(wait Micros) Micros {
	if wait <= 0 {
		return 0
	}
	return c.Time + wait
}
