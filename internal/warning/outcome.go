package warning

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
)

// reserve warns of a reservation that one of a limit's rates can never admit. Compile refuses one that none can.
func (c *checker) reserve(at *field.Path, i int) {
	limit, reserve := &c.policy.Limits[i], int64(c.spec.Limits[i].Reserve)
	if reserve == 0 {
		return
	}
	fault, requests, prompt := "is above", "that comes with no cost", int64(0)
	switch limit.Settling.Tokens {
	case v1alpha1.TokensTotal:
		fault, requests, prompt = "leaves no room for a prompt in", "that names no maximum of output tokens", 1
	case v1alpha1.TokensOutput:
		requests = "that names no maximum of output tokens"
	case v1alpha1.TokensInput:
		requests = "whose prompt Weir cannot read"
	}
	for j := range limit.Allowances {
		// A COUNT of 0 is meant to deny every request.
		if size := limit.Allowances[j].MaxSize(); size > 0 && reserve+prompt > size {
			name, amount := allowanceWords(limit, j)
			c.warn(at, fmt.Sprintf("%s the %s of %s, which therefore refuses every request %s: lower reserve, or raise that %s from %d",
				fault, amount, name, requests, amount, size))
			return
		}
	}
}

// distinct warns if an identity settles the value that is counted, so that each counter only ever holds one.
func (c *checker) distinct(at *field.Path, i int) {
	limit := &c.policy.Limits[i]
	if limit.Distinct == nil {
		return
	}
	c.source(at, c.spec.Limits[i].Distinct)
	for _, identity := range limit.Identities {
		// The addresses in a wider network do differ. Other sources have prefixes of 0.
		if slices.ContainsFunc(identity, func(s ruleset.Source) bool {
			return s.String() == limit.Distinct.String() && s.IPv4Prefix >= limit.Distinct.IPv4Prefix && s.IPv6Prefix >= limit.Distinct.IPv6Prefix
		}) {
			c.warn(at, fmt.Sprintf("is in the limit's identity, %s, so each value has a counter of its own and none is denied: "+
				"give the limit an identity without it, such as clientIP: {} or shared: {}", identity))
			return
		}
	}
}
