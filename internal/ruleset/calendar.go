package ruleset

import (
	"sort"
	"sync/atomic"
	"time"

	"github.com/weir-dev/weir/internal/chrono"
)

// calendar cuts time into days, weeks or months of a zone. Windows of several
// are counted from 1970, so that three months are a quarter of the year.
type calendar struct {
	period
	zone *time.Location
	// last spares most requests the zone's arithmetic.
	last atomic.Pointer[[2]chrono.Micros]
}

func (c *calendar) window(now chrono.Micros) (start, end chrono.Micros) {
	if last := c.last.Load(); last != nil && last[0] <= now && now < last[1] {
		return last[0], last[1]
	}
	var first, next int64
	if t := time.UnixMicro(int64(now)).In(c.zone); c.unit == month {
		months := c.firstMonth(t)
		first, next = firstDayOf(months), firstDayOf(months+c.n)
	} else {
		days, today := int64(c.length()/day), dayOf(t)
		sinceStart := today
		if c.unit == week {
			// 1970 began three days after a Monday.
			sinceStart += 3
		}
		first = today - sinceStart%days
		next = first + days
	}
	start, end = c.midnight(first), c.midnight(next)
	c.last.Store(&[2]chrono.Micros{start, end})
	return start, end
}

// firstMonth numbers the month that begins the run of months in which t lies.
func (c *calendar) firstMonth(t time.Time) int64 {
	months := int64(t.Year()-1970)*12 + int64(t.Month()-1)
	return months - months%c.n
}

const daySeconds = int64(day / chrono.Second)

// dayOf numbers the date that t has in its zone.
func dayOf(t time.Time) int64 {
	_, offset := t.Zone()
	return (t.Unix() + int64(offset)) / daySeconds
}

func firstDayOf(months int64) int64 {
	return dayOf(time.Date(1970, time.Month(months+1), 1, 0, 0, 0, 0, time.UTC))
}

// midnight finds the first second of a date. time.Date will not do, since some
// zones skip or repeat 00:00 when their clocks change.
func (c *calendar) midnight(date int64) chrono.Micros {
	earliest := (date - 1) * daySeconds
	n := sort.Search(int(2*daySeconds), func(i int) bool {
		return dayOf(time.Unix(earliest+int64(i), 0).In(c.zone)) >= date
	})
	return chrono.Micros(earliest+int64(n)) * chrono.Second
}
