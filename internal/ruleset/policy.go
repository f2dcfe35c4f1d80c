// Package ruleset holds a namespace's policies as they are published.
//
// Assemble selects, orders and fits them into a Set. Compile parses and defaults
// one spec, for the controller to judge and for the enforcer to run. The package
// has no client and no clock.
package ruleset

import (
	"cmp"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/weir-dev/weir/api/v1alpha1"
)

const (
	// MaxSpecBytes bounds a spec, as compact JSON.
	MaxSpecBytes = 64 << 10
	// MaxFilterBytes bounds the Bloom filters of one namespace.
	MaxFilterBytes = 256 << 20
)

// Policy is a spec with everything parsed, and every default filled in.
type Policy struct {
	// Targets, if any, confine the policy to the requests that a gateway sends to one of them.
	Targets []v1alpha1.TargetRef
	// Routes is never empty: a policy without routes has one that matches everything.
	Routes    []Route
	HasRoutes bool
	Exempt    []Route
	Limits    []Limit
	FailMode  v1alpha1.FailMode
	Shadow    bool
	Response  Response
}

// Compile parses a spec that has passed the CRD's schema. It refuses what a
// schema cannot see, and whatever else the enforcer could not run.
func Compile(spec *v1alpha1.RateLimitPolicySpec) (*Policy, field.ErrorList) {
	c := compiler{regexRoom: MaxNamespaceRegexSize}
	p := c.policy(spec)
	if len(c.errs) > 0 {
		return nil, c.errs
	}
	c.build()
	return p, nil
}

// policy parses a spec. The result is fit to run only if there are no errors, and after build.
func (c *compiler) policy(spec *v1alpha1.RateLimitPolicySpec) *Policy {
	at := field.NewPath("spec")
	if text, _ := json.Marshal(spec); len(text) > MaxSpecBytes {
		c.refuse(at, field.OmitValueType{}, "is %d bytes as JSON, and may be %d: split it into several policies", len(text), MaxSpecBytes)
		return nil
	}

	p := &Policy{FailMode: cmp.Or(spec.FailMode, v1alpha1.FailOpen), Shadow: spec.Mode == v1alpha1.ModeShadow}
	p.Targets = spec.TargetRefs
	p.Response = c.response(at.Child("response"), spec.Response)
	p.Routes, p.HasRoutes = c.routes(at.Child("routes"), spec.Routes, false), len(spec.Routes) > 0
	if !p.HasRoutes {
		p.Routes = []Route{{Cost: 1}}
	}
	p.Exempt = c.routes(at.Child("exempt"), spec.Exempt, true)

	c.inScope = p.Routes
	identity := c.identities(at.Child("identity"), spec.Identity)
	for i := range spec.Limits {
		p.Limits = append(p.Limits, c.limit(at.Child("limits").Index(i), &spec.Limits[i], identity, spec.WhenNoIdentity))
	}
	if c.regexSize > c.regexRoom && len(c.errs) == 0 {
		c.errs = append(c.errs, regexesDoNotFit(c.regexSize))
	}
	return p
}

func (c *compiler) build() {
	for _, re := range c.regexes {
		re.build()
	}
}

// FilterBytes is the memory that the policy's Bloom filters can take in one window.
func (p *Policy) FilterBytes() int64 {
	var total int64
	for i := range p.Limits {
		size := p.Limits[i].Allowances[0].Filter.Bytes()
		if p.Limits[i].PerRoute {
			size *= int64(len(p.Routes))
		}
		total += size
	}
	return total
}

// compiler gathers errors, so that a user sees them all at once.
type compiler struct {
	errs field.ErrorList
	// inScope holds the routes whose path parameters a source may name.
	inScope []Route

	// regexes are parsed, and wait to be built. regexSize is their size, which may be regexRoom at most.
	regexes              []*regex
	regexSize, regexRoom int64
	// parsedSize is the part of regexSize that parsing alone has cost.
	parsedSize int64
}

// forbid refuses what is well formed, but too large.
func (c *compiler) forbid(at *field.Path, format string, args ...any) {
	c.errs = append(c.errs, field.Forbidden(at, fmt.Sprintf(format, args...)))
}

func (c *compiler) refuse(at *field.Path, value any, format string, args ...any) {
	c.errs = append(c.errs, field.Invalid(at, value, fmt.Sprintf(format, args...)))
}
