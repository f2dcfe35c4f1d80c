// Package warning finds what is valid in a policy and yet unlikely to do what its author meant.
//
// Each warning says how to mend the policy, and how to write it if it was meant as it stands.
package warning

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
)

// Warning is one likely slip.
type Warning struct {
	// Field is a path such as spec.routes[0].path.
	Field   string
	Message string
}

// Check returns the warnings for a spec that has passed the CRD's schema. One that does not compile has none.
func Check(spec *v1alpha1.RateLimitPolicySpec) []Warning {
	policy, errs := ruleset.Compile(spec)
	if len(errs) > 0 {
		return nil
	}
	c, at := checker{spec: spec, policy: policy, budget: 20 * ruleset.MaxSteps}, field.NewPath("spec")
	for i := range spec.Routes {
		c.route(at.Child("routes").Index(i), &spec.Routes[i])
		c.warn(at.Child("routes").Index(i).Child("pathRegex"), escapeSlip(spec.Routes[i].PathRegex))
		c.hiddenRoute(at.Child("routes").Index(i), i)
		c.cost(at.Child("routes").Index(i).Child("cost"), i)
	}
	for i := range spec.Exempt {
		c.route(at.Child("exempt").Index(i), &spec.Exempt[i])
		c.warn(at.Child("exempt").Index(i).Child("pathRegex"), exemptRegexSlip(&spec.Exempt[i]))
	}
	c.exemptsAll(at.Child("exempt"))
	if policy.Shadow && len(spec.Replaces) > 0 {
		c.warn(at.Child("replaces"), "has no effect in Shadow mode, so the policies that it names still apply: add it when you set mode: Enforce")
	}
	c.identities(at.Child("identity"), spec.Identity)
	for i, limit := range spec.Limits {
		at := at.Child("limits").Index(i)
		c.identities(at.Child("identity"), limit.Identity)
		c.reserve(at.Child("reserve"), i)
		c.distinct(at.Child("distinct"), i)
		c.optionalSource(at.Child("countFrom"), limit.CountFrom)
		c.optionalSource(at.Child("resetDayFrom"), limit.ResetDayFrom)
		for j, override := range limit.Overrides {
			c.optionalSource(at.Child("overrides").Index(j).Child("countFrom"), override.CountFrom)
			c.conditions(at.Child("overrides").Index(j).Child("when"), override.When)
			c.hiddenOverride(at.Child("overrides").Index(j), i, j)
		}
	}
	return c.warnings
}

// checker holds a policy as it was written and as it was compiled. Their lists are in the same order.
type checker struct {
	// budget bounds the matching that proves a route or an override hidden.
	budget   ruleset.Budget
	spec     *v1alpha1.RateLimitPolicySpec
	policy   *ruleset.Policy
	warnings []Warning
}

// warn records a message, unless it is empty.
func (c *checker) warn(at *field.Path, message string) {
	if message != "" {
		c.warnings = append(c.warnings, Warning{at.String(), message})
	}
}

func (c *checker) route(at *field.Path, route *v1alpha1.Route) {
	for i, method := range route.Methods {
		c.warn(at.Child("methods").Index(i), methodSlip(string(method)))
	}
	c.warn(at.Child("path"), pathSlip(route.Path))
	c.warn(at.Child("pathPrefix"), pathSlip(route.PathPrefix))
	c.warn(at.Child("pathRegex"), pathRegexSlip(route.PathRegex))
	c.conditions(at.Child("when"), route.When)
}

func (c *checker) conditions(at *field.Path, conditions []v1alpha1.Condition) {
	for i := range conditions {
		c.source(at.Index(i), &conditions[i].Source)
		c.warn(at.Index(i).Child("regex"), valueRegexSlip(conditions[i].Regex))
	}
}

func (c *checker) identities(at *field.Path, identities []v1alpha1.Identity) {
	for i := range identities {
		c.identitySource(at.Index(i), &identities[i].Source)
		c.accountCase(at.Index(i), &identities[i].Source)
		for j := range identities[i].All {
			c.identitySource(at.Index(i).Child("all").Index(j), &identities[i].All[j])
			// An all of one source is the way to say that its case matters.
			if len(identities[i].All) > 1 {
				c.accountCase(at.Index(i).Child("all").Index(j), &identities[i].All[j])
			}
		}
		// A shared identity must come last, so after clientIP it is the fallback for requests without an address.
		if i > 0 && identities[i-1].ClientIP != nil && identities[i].Shared == nil {
			c.warn(at.Index(i), "comes after clientIP, so it is used only for a request that has no address: "+
				"move it before clientIP, or put both in all to count each pair")
		}
	}
}

func (c *checker) identitySource(at *field.Path, source *v1alpha1.Source) {
	c.source(at, source)
	if strings.EqualFold(string(source.Header), "X-Forwarded-For") {
		c.warn(at.Child("header"), "X-Forwarded-For begins with whatever the client sends, so a client can get a fresh counter at will: "+
			"write clientIP: {}, and name your proxies in --trusted-proxies")
	}
}

func (c *checker) optionalSource(at *field.Path, source *v1alpha1.Source) {
	if source != nil {
		c.source(at, source)
	}
}

func (c *checker) source(at *field.Path, source *v1alpha1.Source) {
	c.bodyField(at.Child("bodyField"), string(source.BodyField))
	if source.JWTClaim != nil && source.JWTClaim.Audience == "" {
		c.warn(at.Child("jwtClaim"), "has no audience, so a token that the issuer made for another app counts too: "+
			"add audience, with the aud of your API's tokens")
	}
}

// cost warns of a route's cost that no limit charges, or that a limit can never admit.
func (c *checker) cost(at *field.Path, route int) {
	cost, charged := int64(c.spec.Routes[route].Cost), false
	if cost == 0 {
		return
	}
	for i := range c.policy.Limits {
		limit := &c.policy.Limits[i]
		if limit.CountsCost || !limit.Traits().Adds() {
			continue
		}
		charged = true
		for _, j := range c.reachableAllowances(route, i) {
			// A COUNT of 0 is meant to deny every request.
			size := limit.Allowances[j].MaxSize()
			if size == 0 || cost <= size {
				continue
			}
			name, amount := allowanceWords(limit, j)
			c.warn(at, fmt.Sprintf("is above the %s of %s, which therefore refuses every such request: write a cost of at most %d, or a %s of at least %d",
				amount, name, size, amount, cost))
			break
		}
	}
	if !charged {
		c.warn(at, "has no effect, since a limit with counts: Cost charges what the caller sends or its reserve, "+
			"and Concurrency, BloomFilter and counts: Distinct always charge 1: remove cost, or add a window or a bucket that counts Requests")
	}
}

// allowanceWords names one of a limit's Allowances, and the figure that is its size.
func allowanceWords(limit *ruleset.Limit, j int) (name, amount string) {
	name, amount = "limit "+limit.Name, "COUNT"
	if j > 0 {
		name = fmt.Sprintf("overrides[%d] of %s", j-1, name)
	}
	if limit.Traits().Bucket {
		amount = "capacity"
	}
	return name, amount
}

// reachableAllowances lists the positions in a limit's Allowances that a route's requests can get.
// An override that the route's own conditions satisfy leaves out the later ones and the limit's own rate.
func (c *checker) reachableAllowances(route, limit int) []int {
	reachable, onRoute := []int{0}, c.routeAt(route).conditions
	for j := range c.spec.Limits[limit].Overrides {
		reachable = append(reachable, j+1)
		override := c.overrideConditions(limit, j)
		override.path = onRoute.path
		if onRoute.imply(override) {
			return reachable[1:]
		}
	}
	return reachable
}
