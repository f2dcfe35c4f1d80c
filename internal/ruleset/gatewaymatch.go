package ruleset

import (
	"cmp"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/weir-dev/weir/api/v1alpha1"
)

// CompiledMatch is a RouteMatch that is ready to run. Unlike a policy's route, it takes a path just as it is given.
type CompiledMatch struct {
	// Stem is the whole segments that every matching path begins with. It has no final slash.
	Stem   string
	Method string
	Tests  []ValueTest
	// TraefikPriority is the part of Traefik's priority that the match itself earns.
	TraefikPriority int

	exact, suffix string
	regex         *regex
	// rank is the match's precedence, the weightiest part first.
	rank [5]int
}

// ValueTest is a test of one header or query parameter.
type ValueTest struct {
	Key ValueKey
	// Exact is the value that it wants, unless it has a regex.
	Exact string
	regex *regex
}

// ValueKey names a header, in lower case, or a query parameter.
type ValueKey struct {
	Name    string
	InQuery bool
}

// IsRegex reports whether the test runs a regex.
func (t *ValueTest) IsRegex() bool { return t.regex != nil }

// Accepts tests a value. With anyPart, a regex need not match the whole of it.
func (t *ValueTest) Accepts(value string, anyPart bool, budget *Budget) bool {
	if t.regex != nil {
		return t.regex.matchesIn(value, anyPart, budget)
	}
	return value == t.Exact
}

// IsCostly reports whether the match takes work that must be counted. If not, AcceptsPath needs no budget.
func (m *CompiledMatch) IsCostly() bool { return m.regex != nil || len(m.Tests) > 0 }

// HasPathRegex reports whether a regex tests the path.
func (m *CompiledMatch) HasPathRegex() bool { return m.regex != nil }

// AcceptsPath tests a path whose first segments are known to be the Stem. With anyPart, a regex may match anywhere in any path.
func (m *CompiledMatch) AcceptsPath(path string, anyPart bool, budget *Budget) bool {
	switch {
	case m.exact != "":
		return path == m.exact
	case m.regex != nil:
		return m.regex.matchesIn(path, anyPart, budget)
	default:
		return strings.HasSuffix(path, m.suffix)
	}
}

// Compare is negative if Gateway API prefers m to the other, whatever their routes.
func (m *CompiledMatch) Compare(other *CompiledMatch) int {
	return slices.Compare(other.rank[:], m.rank[:])
}

// The kinds of path, from the least preferred. Gateway API leaves a regex's place open, and this is Envoy Gateway's.
const (
	prefixRank = iota
	regexRank
	exactRank
)

// routeMatch parses a match. A gateway may decode a path before it matches, so one with escapes gives a second, decoded match.
func (c *compiler) routeMatch(at *field.Path, from *RouteMatch) []CompiledMatch {
	m := CompiledMatch{Method: from.Method, exact: from.Exact, TraefikPriority: traefikPriority(from)}
	kind, length, method := prefixRank, len(cmp.Or(from.Exact, from.Regex, from.Prefix, "/")), 0
	switch {
	case from.Exact != "":
		kind, m.Stem = exactRank, strings.TrimSuffix(from.Exact, "/")
	case from.Regex != "":
		kind, m.regex = regexRank, c.regex(at, v1alpha1.Regex(from.Regex), false)
		if m.regex != nil {
			prefix, _ := casedPrefix(m.regex.tree)
			m.Stem = prefix[:max(strings.LastIndexByte(prefix, '/'), 0)]
		}
	default:
		m.Stem = strings.TrimSuffix(from.Prefix, "/")
	}
	if from.GRPCMethod != "" {
		m.suffix = "/" + from.GRPCMethod
	}
	if from.Method != "" || from.GRPCMethod != "" {
		method = 1
	}
	m.rank = [...]int{kind, length, method, len(from.Headers), len(from.Query)}
	for i, value := range slices.Concat(from.Headers, from.Query) {
		test := ValueTest{Key: ValueKey{value.Name, i >= len(from.Headers)}, Exact: value.Value}
		if value.IsRegex {
			test.regex = c.regex(at, v1alpha1.Regex(value.Value), false)
		}
		m.Tests = append(m.Tests, test)
	}
	if from.Regex != "" || !strings.Contains(m.Stem, "%") {
		return []CompiledMatch{m}
	}
	decoded := m
	decoded.Stem, decoded.exact = strings.TrimSuffix(Unescape(m.Stem), "/"), Unescape(m.exact)
	return []CompiledMatch{m, decoded}
}

// TraefikPathPriority is the least priority that Traefik gives a match on any path but the prefix "/".
const TraefikPathPriority = 10_000

// traefikPriority scores a match of an HTTPRoute as Traefik 3.7 does. A regex ranks by its length, among the prefixes.
func traefikPriority(m *RouteMatch) int {
	priority := 100*len(m.Headers) + 10*len(m.Query)
	if m.Method != "" {
		priority += 1000
	}
	switch {
	case m.Exact != "":
		return priority + 10*TraefikPathPriority
	case m.Regex == "" && len(m.Prefix) <= 1:
		return priority + 1
	default:
		return priority + TraefikPathPriority + 100*len(cmp.Or(m.Regex, m.Prefix))
	}
}

// casedPrefix is literalPrefix for an expression in which letter case counts.
func casedPrefix(re *syntax.Regexp) (prefix string, whole bool) {
	return prefixOf(re, func(part *syntax.Regexp) string {
		if lowerLiteral(part) == "" || part.Flags&syntax.FoldCase != 0 {
			return ""
		}
		return string(part.Rune)
	})
}

// maxRouteRegexSize bounds the regexes of one route, so that it cannot use up its namespace's.
const maxRouteRegexSize = MaxNamespaceRegexSize / 10

// Check removes the matches of each rule that an enforcer could not run, and returns the reasons by the rule's position.
// It builds no regex. A route must have been checked before Assemble gets it.
func (r *GatewayRoute) Check() map[int]string {
	var problems map[int]string
	tooLarge := len(marshal(r.Rules, "", "")) > maxRouteBytes
	c := compiler{regexRoom: maxRouteRegexSize}
	for i := range r.Rules {
		before := c.regexSize
		for j := 0; j < len(r.Rules[i].Matches) && !tooLarge; j++ {
			c.routeMatch(field.NewPath("matches").Index(j), &r.Rules[i].Matches[j])
		}
		var problem string
		switch {
		case tooLarge:
			problem = fmt.Sprintf("the route's matches take more than %d KiB: split the route", maxRouteBytes>>10)
		case len(c.errs) > 0:
			problem = fmt.Sprintf("a regex of %s %.300s", c.errs[0].Field, c.errs[0].Detail)
		case c.regexSize > c.regexRoom && c.regexSize > before:
			problem = fmt.Sprintf("the route's regexes are past a size of %d: write * or + in place of a count such as {1000}", maxRouteRegexSize)
		default:
			r.regexSize += c.regexSize - before
			continue
		}
		if problems == nil {
			problems = map[int]string{}
		}
		problems[i], r.Rules[i].Matches, r.Partial = problem, nil, true
		c.errs, c.regexSize = nil, before
	}
	return problems
}

// CompiledRoute is a route with its matches ready to run.
type CompiledRoute struct {
	Kind      v1alpha1.TargetKind
	Name      string
	Created   int64
	Parents   []Parent
	Partial   bool
	RuleNames []string
	// Matches has those of each rule.
	Matches [][]CompiledMatch
}

func (c *compiler) gatewayRoute(from *GatewayRoute) CompiledRoute {
	r := CompiledRoute{Kind: from.Kind, Name: from.Name, Created: from.Created, Parents: from.Parents, Partial: from.Partial}
	at := field.NewPath(from.Name)
	for _, rule := range from.Rules {
		var matches []CompiledMatch
		for i := range rule.Matches {
			matches = append(matches, c.routeMatch(at, &rule.Matches[i])...)
		}
		r.RuleNames, r.Matches = append(r.RuleNames, rule.Name), append(r.Matches, matches)
	}
	return r
}
