package ruleset

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/algorithm"
	"github.com/weir-dev/weir/internal/chrono"
)

// Limit is one compiled limit.
type Limit struct {
	Name string
	// Identities are in order of preference. There is at least one.
	Identities     []Identity
	WhenNoIdentity v1alpha1.WhenNoIdentity
	CountsCost     bool
	PerRoute       bool
	// Allowances has the limit's own first, and then one for each override.
	Allowances []Allowance
	Penalty    *algorithm.Penalty
	// Distinct is the source whose values the limit counts, or nil.
	Distinct *Source
	// Settling is nil unless the limit depends on how a request ends.
	Settling *Settling
	// ResetDayFrom is the source of the day on which a request's month begins, or nil.
	ResetDayFrom *Source
}

// Traits are those of the limit's algorithm.
func (l *Limit) Traits() *algorithm.Traits { return l.Allowances[0].Algorithm.Traits() }

// Allowance is a rate, and the conditions under which it applies.
type Allowance struct {
	algorithm.Limit
	When []Condition
	// Filter is zero unless the algorithm is Filtered.
	Filter algorithm.Filter
	// Shape is all that a stored state depends on. It is part of the key, and so a stored format.
	Shape string
	// CountFrom is the source of a request's own count, or nil.
	CountFrom *Source

	// capacity is a bucket's as it was written, or 0.
	capacity int64
	calendar *calendar
	billing  *billing
}

// MaxCount is the largest count that the algorithm takes.
func (a *Allowance) MaxCount() int64 { return cmp.Or(a.Algorithm.Traits().MaxCount, MaxAmount) }

// WithCount is the rate as it would be if the policy had another count.
func (a *Allowance) WithCount(count int64) algorithm.Limit {
	l := a.Limit
	if l.Count = count; l.Algorithm.Traits().Bucket {
		if l.Capacity = 0; count > 0 {
			l.Capacity = cmp.Or(a.capacity, count)
		}
	}
	return l
}

// MaxSize is the largest cost that the rate can admit, with any count that a request may bring.
func (a *Allowance) MaxSize() int64 {
	if a.CountFrom == nil {
		return a.Size()
	}
	l := a.WithCount(a.MaxCount())
	return l.Size()
}

// Window returns the bounds of the window at a time, for the algorithms that have a key per window, or else zeros.
func (a *Allowance) Window(now chrono.Micros) (start, end chrono.Micros) {
	switch {
	case a.calendar != nil:
		return a.calendar.window(now)
	case a.Algorithm.Traits().KeyPerWindow:
		start = now - now%a.Period
		return start, start + a.Period
	default:
		return 0, 0
	}
}

func (c *compiler) limit(at *field.Path, spec *v1alpha1.Limit, identities []Identity, whenNone v1alpha1.WhenNoIdentity) Limit {
	if len(spec.Identity) > 0 {
		identities = c.identities(at.Child("identity"), spec.Identity)
	}
	l := Limit{
		Name: spec.Name, Identities: identities, WhenNoIdentity: cmp.Or(spec.WhenNoIdentity, whenNone, v1alpha1.WhenNoIdentityShare),
		CountsCost: spec.Counts == v1alpha1.CountsCost, PerRoute: spec.PerRoute,
		Penalty: c.penalty(at.Child("penalty"), spec.Penalty),
	}

	base := Allowance{Algorithm: algorithm.Of(spec)}
	switch traits := base.Algorithm.Traits(); {
	case base.Algorithm == 0:
		c.refuse(at.Child("algorithm"), spec.Algorithm, "is not an algorithm that this version of Weir knows")
	case traits.Paced:
		// Its capacity is what bounds the delay.
		base.MaxDelay = algorithm.MaxLifetime
	case traits.Filtered:
		base.Filter = c.filter(at, spec)
	case traits.Slots:
		base.Period = c.maxHold(at.Child("maxHold"), spec.MaxHold)
	case spec.Distinct != nil:
		l.Distinct = new(c.source(at.Child("distinct"), spec.Distinct, subscriberPrefix))
	case spec.MaxDelay != "":
		base.MaxDelay = c.duration(at.Child("maxDelay"), spec.MaxDelay)
	}
	zone := c.zone(at.Child("timeZone"), spec.TimeZone)
	l.ResetDayFrom = c.vouchedSource(at.Child("resetDayFrom"), spec.ResetDayFrom)
	billed := l.ResetDayFrom != nil && base.Algorithm == algorithm.ClockWindow

	base.CountFrom = c.vouchedSource(at.Child("countFrom"), spec.CountFrom)
	l.Allowances = append(l.Allowances, c.allowance(at, base, spec.Rate, spec.Capacity, zone, billed))
	for i, override := range spec.Overrides {
		at := at.Child("overrides").Index(i)
		base.When = c.conditions(at.Child("when"), override.When)
		base.CountFrom = c.vouchedSource(at.Child("countFrom"), override.CountFrom)
		l.Allowances = append(l.Allowances, c.allowance(at, base, override.Rate, override.Capacity, zone, billed))
	}
	l.Settling = c.settling(at, spec, &l)
	return l
}

// vouchedSource compiles a source that a client must not be able to choose. spec may be nil.
func (c *compiler) vouchedSource(at *field.Path, spec *v1alpha1.Source) *Source {
	if spec == nil {
		return nil
	}
	source := c.source(at, spec, subscriberPrefix)
	if source.Kind != Attribute && source.Kind != JWTClaim && source.Kind != "" {
		c.refuse(at, field.OmitValueType{}, "must be an attribute or a jwtClaim, which a client cannot choose")
	}
	return &source
}

// allowance compiles a rate. If billed is set, its months begin on the request's own day.
func (c *compiler) allowance(at *field.Path, a Allowance, rate v1alpha1.Rate, capacity v1alpha1.Amount, zone *time.Location, billed bool) Allowance {
	traits := a.Algorithm.Traits()
	if traits.Slots {
		// A slot is stored with the time at which it lapses, so it outlasts an edit of maxHold.
		a.Count, a.Shape = int64(capacity), strconv.Itoa(int(a.Algorithm))
		return a
	}
	count, per, err := parseRate(string(rate))
	if err != nil {
		c.refuse(at.Child("rate"), rate, "%v", err)
		return a
	}
	a.Period, a.capacity = per.length(), int64(capacity)
	a.Limit = a.WithCount(count)

	switch {
	case traits.MaxCount == 0 || count <= traits.MaxCount:
	case traits.Set:
		c.refuse(at.Child("rate"), rate, "counts: Distinct stores every value, so its COUNT is at most %d", traits.MaxCount)
	default:
		c.refuse(at.Child("rate"), rate, "a %s counts at most %d: use SlidingWindow for more", traits.Name, traits.MaxCount)
	}
	var detail string
	if traits.Filtered {
		a.Capacity = a.Filter.BlockBits
		detail = fmt.Sprintf(" %dx%dx%d", a.Filter.Blocks, a.Filter.BlockBits, a.Filter.Hashes)
	}

	switch {
	case billed && per.unit == month:
		a.Algorithm, a.billing, detail = algorithm.BillingWindow, &billing{period: per, zone: zone}, " "+zone.String()
	// Days in UTC are plain multiples of 24h.
	case traits.KeyPerWindow && (per.unit > day || per.unit == day && zone != time.UTC):
		a.calendar = &calendar{period: per, zone: zone}
		detail += fmt.Sprintf(" %dd %s", per.unit/day, zone)
	case per.unit == month:
		c.refuse(at.Child("rate"), rate, "a month has no fixed length: write 30d, or use a FixedWindow that starts on the Clock")
	}
	a.Shape = fmt.Sprintf("%d %d%s", a.Algorithm, a.Period, detail)
	return a
}

// zones holds each time zone once, since a rule set can name one thousands of times.
var zones sync.Map

func (c *compiler) zone(at *field.Path, name string) *time.Location {
	if known, ok := zones.Load(name); ok {
		return known.(*time.Location) //nolint:forcetypeassert // The map holds nothing else.
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local { // "Local" would differ between machines.
		c.refuse(at, name, "is not a known time zone: write an IANA name such as Europe/Berlin")
		return time.UTC
	}
	// A file system knows one zone by endless names, such as Europe//Berlin.
	if name == "" || name == path.Clean(name) {
		zones.Store(name, zone)
	}
	return zone
}

func (c *compiler) filter(at *field.Path, spec *v1alpha1.Limit) algorithm.Filter {
	rate, err := strconv.ParseFloat(cmp.Or(spec.FalsePositiveRate, "0.001"), 64)
	if err != nil || !(rate >= 1e-9 && rate <= 0.1) {
		c.refuse(at.Child("falsePositiveRate"), spec.FalsePositiveRate, `must be from "0.000000001" to "0.1"`)
		return algorithm.Filter{}
	}
	filter := algorithm.NewFilter(int64(spec.Capacity), rate)
	if size := filter.Bytes(); size > MaxFilterBytes {
		c.refuse(at.Child("capacity"), int64(spec.Capacity),
			"needs a filter of %d MiB, and a namespace has %d MiB: write at most %.0f, or a higher falsePositiveRate",
			size>>20, MaxFilterBytes>>20, 0.999*float64(spec.Capacity)*MaxFilterBytes/float64(size))
	}
	return filter
}

func (c *compiler) penalty(at *field.Path, spec *v1alpha1.Penalty) *algorithm.Penalty {
	if spec == nil {
		return nil
	}
	p := &algorithm.Penalty{After: int64(spec.After), Within: c.duration(at.Child("within"), spec.Within), Ban: c.duration(at.Child("ban"), spec.Ban)}
	if p.MaxBan = p.Ban; spec.MaxBan != "" {
		if p.MaxBan = c.duration(at.Child("maxBan"), spec.MaxBan); p.MaxBan != 0 && p.MaxBan < p.Ban {
			c.refuse(at.Child("maxBan"), spec.MaxBan, "is shorter than the first ban: write at least %s", spec.Ban)
		}
	}
	return p
}

func (c *compiler) duration(at *field.Path, text v1alpha1.Duration) chrono.Micros {
	p, err := parsePeriod(string(text))
	if err != nil {
		c.refuse(at, text, "%v", err)
	}
	return p.length()
}
