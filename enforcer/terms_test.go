package enforcer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/testenv"
)

// withQuota is a request of the user ann.
func withQuota(counts ...string) request {
	req := asUser("ann")
	for _, count := range counts {
		req.Attributes = append(req.Attributes, fields("quota", count)...)
	}
	return req
}

const byQuota = "countFrom: {attribute: quota}"

func userLimit(limit string) string {
	return "p: identity: [{attribute: user}], limits: [{name: l, " + limit + "}]"
}

func TestARequestBringsItsOwnCount(t *testing.T) {
	forEveryAlgorithm(t, func(t *testing.T, r *rig, algorithm string) {
		r.apply(userLimit(algorithm+", rate: 1/d")).expect(withQuota("3"), 200, 429)
		// The edit and each change of count keep the usage. The clock stands still, so the denials are remembered.
		r.apply(userLimit(algorithm+", rate: 1/d, "+byQuota)).expect(withQuota(), 429)
		same(t, "the limit", r.expect(withQuota("3"), 200, 200, 429, 429).Limits[0].Limit, 3)
		r.expect(withQuota("9", "3"), 429)
		r.expect(withQuota("4"), 200, 429)
		r.expect(withQuota("2"), 429)
		same(t, "a count of 0", r.expect(withQuota("0"), 429).Reason, enforcer.NeverFits)
		r.expect(withQuota("5"), 200, 429)
	})
}

func TestOwnCountsOfSlotsAndDistinctValues(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.apply(userLimit("algorithm: Concurrency, capacity: 1, " + byQuota))
		first := r.expect(withQuota(), 200)
		r.expect(withQuota("3"), 200, 200, 429)
		r.Settle(t.Context(), first.Receipt, enforcer.Outcome{})
		r.expect(withQuota("3"), 200, 429)
		r.expect(withQuota("100001"), 400)

		r.apply(userLimit("algorithm: FixedWindow, rate: 1/d, counts: Distinct, distinct: {requestPart: Path}, " + byQuota))
		for i, step := range []struct {
			path, count string
			status      int
		}{{"/a", "2", 200}, {"/b", "2", 200}, {"/c", "2", 429}, {"/c", "3", 200}, {"/A", "3", 200}, {"/d", "10001", 400}} {
			req := withQuota(step.count)
			req.Path = step.path
			same(t, fmt.Sprint("step ", i), r.decide(req).StatusCode(), step.status)
		}
	})
}

func TestABucketRefillsAtTheOwnCountAndKeepsAWrittenCapacity(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.apply(userLimit("algorithm: TokenBucket, rate: 0/h, capacity: 2, " + byQuota))
		r.expect(withQuota(), 429)
		same(t, "the wait", r.expect(withQuota("60"), 200, 200, 429).RetryAfter, time.Minute)
		r.pass(time.Minute)

		standing, err := r.Grant(t.Context(), enforcer.Target{Policy: "p", Identity: "ann"}, 3)
		testenv.Must(t, err)
		same(t, "the source", standing.Counters[0].CountFrom, "attribute:quota")
		same(t, "the note is there", slices.ContainsFunc(standing.Notes, func(n string) bool { return strings.Contains(n, "attribute:quota") }), true)
		// The grant comes on top of the token that the minute has earned.
		r.expect(withQuota("60"), 200, 200, 200, 200, 429)
	})
}

func TestUsageAtAnOwnCount(t *testing.T) {
	onEveryStore(t, enforcer.Options{}, func(t *testing.T, r *rig) {
		r.apply(userLimit("algorithm: TokenBucket, rate: 1000/h, "+byQuota)).expect(withQuota("2"), 200, 200, 429)
		r.pass(time.Minute)
		ann := target{Policy: "p", Identity: "ann"}
		mentions(t, r.usage(ann).Notes, "may have used more than is shown")

		ann.Count = new(int64(2))
		standing := r.usage(ann)
		same(t, "by value", figures(standing), "l 2/2+0=0")
		same(t, "by hash", figures(r.usage(target{Policy: "p", Identity: standing.Hash.String(), Count: ann.Count})), "l 2/2+0=0")
		var used int64
		for query := (enforcer.UsageQuery{Policy: "p", Count: ann.Count}); ; {
			page, err := r.AllUsage(t.Context(), query)
			testenv.Must(t, err)
			for _, row := range page.Rows {
				used += row.Used
			}
			if query.Cursor = page.Next; page.Next == "" {
				break
			}
		}
		same(t, "what is listed", used, 2)

		_, err := r.Grant(t.Context(), ann, 1)
		mentions(t, withFlags(t, err), "a grant takes no --count")
		r.expect(withQuota("2"), 429)
	})
}

func TestABadCountOrIdentityOfATargetIsNamed(t *testing.T) {
	r := newRig(t, enforcer.Options{}).apply(userLimit("algorithm: SlidingLog, rate: 1/h, "+byQuota),
		"parts: identity: [{requestPart: Path}, {all: [{query: a}, {query: b}]}, {clientIP: {}}], limits: [{name: l, algorithm: FixedWindow, rate: 1/h}]")
	for want, bad := range map[string]target{
		"takes a --count from 0 to 10000":      {Policy: "p", Identity: "ann", Count: new(int64(10001))},
		"limit l takes a --count":              {Policy: "p", Identity: "ann", Count: new(int64(-1))},
		"--count is for a rate with countFrom": {Policy: "parts", Identity: "/a", Count: new(int64(1))},
		"takes a path that begins with /":      {Policy: "parts", Identity: "a", Source: "Path"},
		"clientIP takes an address":            {Policy: "parts", Identity: "a"},
		"a value for each of its 2 parts":      {Policy: "parts", Identity: "a", Source: "a+b"},
	} {
		_, err := r.Usage(t.Context(), bad)
		mentions(t, withFlags(t, err), want)
	}
}

func TestAnOverrideHasOnlyItsOwnCountFrom(t *testing.T) {
	r := newRig(t, enforcer.Options{}).apply(userLimit("algorithm: FixedWindow, rate: 1/d, " + byQuota + `, overrides: [
		{when: [{attribute: plan, in: [frozen]}], rate: 2/d},
		{when: [{attribute: plan, in: [custom]}], rate: 3/d, countFrom: {attribute: deal}}]`))
	for want, attributes := range map[int64][]string{
		50: {}, 2: {"plan", "frozen"}, 3: {"plan", "custom"}, 70: {"plan", "custom", "deal", "70"}, 20: {"plan", "custom", "plan", "x", "deal", "20"},
	} {
		req := withQuota("50")
		req.Attributes, req.DryRun = append(req.Attributes, fields(attributes...)...), true
		same(t, fmt.Sprint(attributes), r.decide(req).Limits[0].Limit, want)
	}
}

func TestWhatIsNoCountOrDayIsRefusedByName(t *testing.T) {
	const monthly = "algorithm: FixedWindow, rate: 5/month, resetDayFrom: {attribute: day}, " + byQuota
	r := newRig(t, enforcer.Options{}).apply(userLimit(monthly))
	for _, count := range []string{"lots", "-1", "+1", "1.5", "1e3", " 1", "0x10", "1_000", "1000000000000000", strings.Repeat("9", 30)} {
		same(t, count, r.expect(withQuota("1", count), 400).Message,
			"Limit l of policy p takes its count from attribute:quota, which must be a whole number from 0 to 999999999999999.")
	}
	for _, days := range [][]string{{"day", "32"}, {"day", "0"}, {"day", "2027-01-17"}, {"day", "1", "day", "2"}} {
		same(t, fmt.Sprint(days), r.expect(request{Attributes: fields(days...)}, 400).Message,
			"Limit l of policy p takes its reset day from attribute:day, which must be one day of the month, from 1 to 31.")
	}
	same(t, "what is left", r.expect(withQuota(), 200).Limits[0].Remaining, 4)

	r.apply(userLimit(monthly)+", mode: Shadow").expect(withQuota("lots"), 200)
}

func TestRevealKeepsTheCounters(t *testing.T) {
	const limits = ", limits: [{name: l, algorithm: FixedWindow, rate: 1/d}]"
	req := request{Headers: fields("X-Team", "a")}
	r := newRig(t, enforcer.Options{})
	r.apply("p: identity: [{header: X-Team}]"+limits).expect(req, 200)
	r.apply("p: identity: [{header: X-Team, reveal: true}]"+limits).expect(req, 429)
}

func TestRequestParts(t *testing.T) {
	const limits = ", limits: [{name: l, algorithm: FixedWindow, rate: 1/d}]"
	for part, c := range map[string]struct {
		first, other request
		written      string
		alike        []request
	}{
		"Host": {request{Host: "a.example"}, request{Host: "b.example"}, "A.example:443", []request{{Host: "A.Example.:8443"}}},
		"Path": {request{Method: "POST", Path: "/u/john"}, request{Method: "POST", Path: "/u/john.doe"}, "/U/John/", []request{
			{Path: "//U/%6aohn/?x"}, {Path: "/u/john;v=1"}, {Path: "/a/../u/john"}, {Method: "POST", Path: "/u/john.json"},
		}},
		"Method": {request{Method: "PUT"}, request{Method: "GET"}, "put", []request{{Method: "put"}, {Method: "POST", Path: "/?_method=put"}}},
	} {
		for _, spec := range []string{"identity: [{requestPart: " + part + "}]", "routes: [{when: [{requestPart: " + part + `, in: ["` + c.written + `"]}]}]`} {
			r := newRig(t, enforcer.Options{}).apply("p: " + spec + limits)
			r.expect(c.first, 200)
			r.expect(c.other, 200)
			for _, req := range c.alike {
				r.expect(req, 429)
			}
			if strings.HasPrefix(spec, "identity") {
				standing, err := r.Usage(t.Context(), enforcer.Target{Policy: "p", Identity: c.written})
				testenv.Must(t, err)
				same(t, "the usage of "+c.written, standing.Counters[0].Used, 1)
			}
		}
	}
}

// BenchmarkPlans decides one request in memory, under a plain limit and under each way to vary it.
func BenchmarkPlans(b *testing.B) {
	const monthly = "algorithm: FixedWindow, rate: 999999999999999/month"
	plain := userLimit(monthly)
	negotiated := []string{plain}
	for i := range 800 {
		negotiated = append(negotiated, fmt.Sprintf("deal%d: replaces: [p], routes: [{when: [{attribute: user, in: [u%d]}]}], %s", i, i, strings.TrimPrefix(plain, "p: ")))
	}
	for _, c := range []struct {
		name     string
		policies []string
	}{
		{"plain", []string{plain}},
		{"countFrom", []string{userLimit(monthly + ", " + byQuota)}},
		{"resetDayFrom", []string{userLimit(monthly + ", resetDayFrom: {attribute: day}")}},
		{"replaces", negotiated[:2]},
		{"replaces800", negotiated},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := newRig(b, enforcer.Options{}).apply(c.policies...)
			req := request{Attributes: fields("user", "u0", "quota", "999999999999", "day", "17")}
			b.ReportAllocs()
			for b.Loop() {
				if d := r.Decide(b.Context(), &req); len(d.Limits) != 1 || !d.Allowed() {
					b.Fatalf("got %+v", d)
				}
			}
		})
	}
}
