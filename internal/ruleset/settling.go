package ruleset

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/chrono"
)

// defaultOutputTokens is reserved for an LLM's answer if neither the request nor the limit names a number.
const defaultOutputTokens = 1024

// Settling is how the outcome of a request changes what a limit charged it.
type Settling struct {
	// Statuses are those that keep the charge, with 1 to 5 for the classes. If there are none, every status does.
	Statuses []int
	// Reserve is the cost of a request that names none, or 0 if the limit does not count costs.
	Reserve int64
	// Tokens or Header, if set, says where the real cost is read.
	Tokens v1alpha1.LLMTokens
	Header string
}

// Counts reports whether a request that ended with an HTTP status keeps its charge.
func (s *Settling) Counts(status int) bool {
	return len(s.Statuses) == 0 || slices.Contains(s.Statuses, status) || slices.Contains(s.Statuses, status/100)
}

// Settlement says in a phrase what settling does to the limit's charge. It is empty if the limit needs none.
func (l *Limit) Settlement() string {
	s := l.Settling
	if s == nil {
		return ""
	}
	if l.Traits().Slots {
		return "frees the slot"
	}
	var effects, statuses []string
	switch {
	case s.Tokens != "":
		effects = append(effects, "corrects the charge to the LLM's "+strings.ToLower(string(s.Tokens))+" tokens")
	case s.Header != "":
		effects = append(effects, "corrects the charge to the response's "+s.Header)
	case s.Reserve > 0:
		effects = append(effects, "corrects the charge to the real cost")
	}
	for _, status := range s.Statuses {
		text := strconv.Itoa(status)
		if status < 100 {
			text += "xx"
		}
		statuses = append(statuses, text)
	}
	if len(statuses) > 0 {
		effects = append(effects, "returns the charge unless the status is "+strings.Join(statuses, " or "))
	}
	return strings.Join(effects, ", and ")
}

func (c *compiler) settling(at *field.Path, spec *v1alpha1.Limit, l *Limit) *Settling {
	if !l.Traits().Slots && len(spec.CountStatuses) == 0 && spec.Reserve == 0 && spec.CostFrom == nil {
		return nil
	}
	s := new(Settling)
	for i, text := range spec.CountStatuses {
		status, err := strconv.Atoi(strings.TrimSuffix(string(text), "xx"))
		if err != nil {
			c.refuse(at.Child("countStatuses").Index(i), text, `is not a status: write one such as "401" or "5xx"`)
		}
		s.Statuses = append(s.Statuses, status)
	}
	if !l.CountsCost {
		return s
	}

	var smallest, largest int64
	for i := range l.Allowances {
		if size := l.Allowances[i].Size(); size > 0 {
			smallest = min(cmp.Or(smallest, size), size)
		}
		largest = max(largest, l.Allowances[i].MaxSize())
	}
	if largest > 0 && int64(spec.Reserve) > largest {
		c.refuse(at.Child("reserve"), int64(spec.Reserve), "is more than the limit holds, so no request would fit: write at most %d", largest)
	}
	s.Reserve = int64(spec.Reserve)
	if spec.CostFrom != nil {
		s.Tokens, s.Header = spec.CostFrom.LLMTokens, string(spec.CostFrom.ResponseHeader)
	}
	if s.Reserve == 0 && s.Tokens != "" {
		// If only countFrom admits anybody, no count is known.
		s.Reserve = min(defaultOutputTokens, cmp.Or(smallest, largest)/10)
	}
	// With a reservation of nothing, any number of parallel requests would fit.
	s.Reserve = max(s.Reserve, 1)
	return s
}

func (c *compiler) maxHold(at *field.Path, text v1alpha1.Duration) chrono.Micros {
	hold := c.duration(at, cmp.Or(text, "1m"))
	if hold != 0 && (hold < chrono.Second || hold > chrono.Day) {
		c.refuse(at, text, "must be from 1s to 1d: a request that runs for longer renews its receipt")
	}
	return hold
}
