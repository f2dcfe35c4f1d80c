package enforcer_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/testenv"
)

func billedOn(day int) request {
	return request{Attributes: fields("user", "ann", "day", strconv.Itoa(day))}
}

func billedLimit(more string) string {
	return userLimit("algorithm: FixedWindow, resetDayFrom: {attribute: day}, " + more)
}

// midnights has the first moment of every date in some zones. It comes from watching a clock, and from none of Weir's arithmetic.
// Santiago and Havana change their clocks at midnight, and Lord Howe by half an hour.
var midnights = sync.OnceValue(func() map[string][]time.Time {
	zones := map[string][]time.Time{}
	for _, name := range []string{"UTC", "Europe/Berlin", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Pacific/Kiritimati"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			panic(err)
		}
		at := time.Date(2026, time.July, 1, 12, 0, 0, 0, time.UTC).In(zone)
		for day := at.Day(); at.Year() < 2031; at = at.Add(30 * time.Minute) {
			if at.Day() != day {
				zones[name], day = append(zones[name], at), at.Day()
			}
		}
	}
	return zones
})

// monthStarts lists the moments at which a customer's runs of some months begin.
func monthStarts(zone string, months, day int) (starts []time.Time) {
	dates := midnights()[zone]
	for i, date := range dates[:len(dates)-1] {
		if lastDay := dates[i+1].Day() == 1; (date.Day() == day || lastDay && date.Day() < day) && int(date.Month()-1)%months == 0 {
			starts = append(starts, date)
		}
	}
	return starts
}

// Each request must add exactly 1 to the month that is running, which ends when it first said that it would. The next
// month must end with the first whole month, by the request's day, that is not over and overlaps no earlier one.
func TestBillingMonthsCountEachRequestOnce(t *testing.T) {
	const count = 1000
	zones := slices.Sorted(maps.Keys(midnights()))
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		random := testenv.Random(t, 0)
		anyDay := func() int { return []int{1 + random.IntN(31), 28 + random.IntN(4)}[random.IntN(2)] }
		for round := range 24 {
			zone, months, day, changes := zones[round%len(zones)], []int{1, 1, 1, 3}[random.IntN(4)], anyDay(), round/len(zones)%2 == 1
			r.apply(fmt.Sprintf("p%d: limits: [{name: l, algorithm: FixedWindow, rate: %d/%dmonth, timeZone: %s, resetDayFrom: {attribute: day}}]", round, count, months, zone))

			var end time.Time
			var used int64
			for now := noon.AddDate(0, 0, random.IntN(400)); now.Before(noon.AddDate(2, 6, 0)); {
				if changes && random.IntN(3) == 0 {
					day = anyDay()
				}
				if !now.Before(end) {
					starts := monthStarts(zone, months, day)
					i := 0
					for starts[i].Before(end) || !starts[i+1].After(now) {
						i++
					}
					end, used = starts[i+1], 0
				}
				used++
				r.set(now)
				if got := r.expect(billedOn(day), 200).Limits[0]; got.Remaining != count-used || !now.Add(got.Reset).Equal(end) {
					t.Fatalf("%d months from day %d in %s, at %v: %d used until %v, want %d until %v",
						months, day, zone, now, count-got.Remaining, now.Add(got.Reset), used, end.UTC())
				}
				now = []time.Time{
					end.Add(-time.Microsecond), end, now.Add(time.Duration(random.Int64N(int64(20 * 24 * time.Hour))).Truncate(time.Microsecond)),
					now.AddDate(0, 0, random.IntN(70)),
				}[random.IntN(4)].UTC()
			}
		}
	})
}

// A customer who names tomorrow or today as the billing day, on every day, would otherwise get a fresh count each time.
func TestChangingTheDayGivesNoFreeMonth(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.apply(billedLimit("rate: 1/month"))
		admitted := 0
		for i := range 365 {
			now := noon.AddDate(0, 0, i)
			r.set(now)
			for _, day := range []int{now.AddDate(0, 0, 1).Day(), now.Day()} {
				if r.decide(billedOn(day)).Allowed() {
					admitted++
				}
			}
		}
		// The first month is nearly over when the year begins.
		if admitted < 7 || admitted > 13 {
			t.Errorf("a year admitted %d at 1/month", admitted)
		}
	})
}

func TestAdministeringABillingMonthNeedsNoDay(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		const day = 24 * time.Hour
		target := enforcer.Target{Policy: "p", Identity: "ann"}
		usage := func(used int64, reset time.Duration) {
			t.Helper()
			standing, err := r.Usage(t.Context(), target)
			testenv.Must(t, err)
			same(t, "used", standing.Counters[0].Used, used)
			same(t, "the reset", standing.Counters[0].ResetMs, reset.Milliseconds())
		}
		grant := func() {
			_, err := r.Grant(t.Context(), target, 1)
			testenv.Must(t, err)
		}
		r.apply(billedLimit("rate: 2/month"))

		// A grant before the first request waits for it, and leaves the day to it.
		grant()
		r.expect(billedOn(10), 200, 200, 200, 429)
		usage(2, 3*day+day/2)
		r.pass(3*day + day/2)
		usage(0, 0)
		grant()
		r.pass(day)
		r.expect(billedOn(10), 200)
		grant()
		r.expect(billedOn(10), 200, 200, 200, 429)

		// What is left of a grant ends with its month.
		grant()
		grant()
		grant()
		r.pass(30 * day)
		same(t, "the wait", r.expect(billedOn(10), 200, 200, 429).RetryAfter, 28*day)
		_, err := r.Reset(t.Context(), target)
		testenv.Must(t, err)
		same(t, "the wait after a reset", r.expect(billedOn(12), 200, 200, 429).RetryAfter, 2*day)
	})
}

func TestASettlementStaysInItsBillingMonth(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.apply(billedLimit("rate: 100/month, counts: Cost, reserve: 10"))
		r.set(time.Date(2027, time.January, 16, 23, 59, 59, 0, time.UTC))
		early, late := r.expect(billedOn(17), 200), r.expect(billedOn(17), 200)
		r.Settle(t.Context(), early.Receipt, enforcer.Outcome{Cost: new(int64(25))})
		same(t, "left in the old month", r.expect(billedOn(17), 200).Limits[0].Remaining, 55)
		r.pass(2 * time.Second)
		r.expect(billedOn(17), 200)
		r.Settle(t.Context(), late.Receipt, enforcer.Outcome{Cost: new(int64)})
		same(t, "left in the new month", r.expect(billedOn(17), 200).Limits[0].Remaining, 80)
	})
}

func TestOnlyMonthlyRatesFollowTheDay(t *testing.T) {
	r := newRig(t, enforcer.Options{}).apply(billedLimit("rate: 1/d, overrides: [{when: [{attribute: day, notIn: ['9']}], rate: 1/month}]"))
	same(t, "a daily rate's wait", r.expect(billedOn(9), 200, 429).RetryAfter, 12*time.Hour)
	same(t, "a monthly rate's wait", r.expect(billedOn(8), 200, 429).RetryAfter, 36*time.Hour)
	r.apply(billedLimit("rate: 1/month"))
	same(t, "the wait with no day", r.expect(asUser("bob"), 200, 429).RetryAfter, 25*24*time.Hour+12*time.Hour)
}
