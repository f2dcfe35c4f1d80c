package plan

import (
	"slices"
	"strings"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
)

// values returns what a condition tests: each of a source's values, in both its normal and its literal
// form if those differ. The result lasts until the next call, and has no empty value.
// pattern is that of the route that matched, for its parameters.
func (v *View) values(source *ruleset.Source, pattern *ruleset.PathPattern) []string {
	return v.read(source, pattern, true)
}

// normalValues is values for an identity, which is counted in its normal form alone.
func (v *View) normalValues(source *ruleset.Source, pattern *ruleset.PathPattern) []string {
	return v.read(source, pattern, false)
}

// knownSource is what reading a source gave.
type knownSource struct {
	source  *ruleset.Source
	literal bool
	values  []string
	excess  string
	// steps is the cost of going through the values once.
	steps int
}

// maxKnownSources keeps the search for a known source short.
const maxKnownSources = 16

// read returns no values once the budget is exceeded, which ends the loops over them.
func (v *View) read(source *ruleset.Source, pattern *ruleset.PathPattern, literal bool) []string {
	if source.Kind == ruleset.ClientIP {
		v.budget.Spend(32)
		v.scratch = v.appendAddress(v.scratch[:0], source, literal)
		return v.scratch
	}
	if !v.budget.Spend(8 + 2*len(v.known)) {
		return nil
	}
	read := v.recall(source, pattern, literal && source.IgnoreCase)
	if read.excess != "" {
		v.excess = read.excess
	}
	if !v.budget.Spend(read.steps) {
		return nil
	}
	return read.values
}

// recall reads a source, or returns what it gave before. Many conditions on one long query then read it once.
func (v *View) recall(source *ruleset.Source, pattern *ruleset.PathPattern, literal bool) knownSource {
	for i := range v.known {
		if k := &v.known[i]; k.literal == literal && k.source.Name == source.Name && *k.source == *source {
			return *k
		}
	}
	earlier := v.excess
	v.excess = ""
	v.raw, v.scratch = v.appendRaw(v.raw[:0], source, pattern), v.scratch[:0]
	read := knownSource{source: source, literal: literal, excess: v.excess}
	v.excess = earlier

	for _, value := range v.raw {
		if !v.budget.Spend(source.NormalSteps(value)) {
			return read
		}
		normal := source.Normal(value)
		if normal != "" {
			v.scratch = append(v.scratch, normal)
		}
		if literal && source.Literal(value) != normal {
			v.scratch = append(v.scratch, source.Literal(value))
		}
	}
	read.values = v.scratch
	for _, value := range read.values {
		read.steps += 6 + ruleset.ScanSteps(value)/2
	}
	// A parameter's values depend on the route. The body remembers its own fields.
	if source.Kind != ruleset.PathParam && source.Kind != ruleset.BodyField && len(v.known) < maxKnownSources {
		first := len(v.knownValues)
		v.knownValues = append(v.knownValues, read.values...)
		read.values = v.knownValues[first:]
		v.known = append(v.known, read)
	}
	return read
}

func (v *View) appendRaw(values []string, source *ruleset.Source, pattern *ruleset.PathPattern) []string {
	switch source.Kind {
	case ruleset.Attribute:
		v.budget.Spend(len(v.Attributes) * ruleset.ScanSteps(source.Name))
		for _, attribute := range v.Attributes {
			if attribute.Name == source.Name {
				values = append(values, attribute.Value)
			}
		}
	case ruleset.Header:
		return v.appendHeader(values, source.Name)
	case ruleset.Cookie:
		return v.appendCookie(values, source.Name)
	case ruleset.Query:
		return v.appendQuery(values, source.Name)
	case ruleset.PathParam:
		return v.appendParam(values, source.Name, pattern)
	case ruleset.JWTClaim:
		return v.appendClaim(values, source)
	case ruleset.BodyField:
		return v.appendBodyField(values, source.Name)
	case ruleset.RequestPart:
		return v.appendPart(values, v1alpha1.RequestPart(source.Name))
	}
	return values
}

// dataFormats are the suffixes that a path or its parameter is also counted without. To cut off any suffix, as
// routes do, would put john.doe and john.smith on one counter.
var dataFormats = []string{"json", "xml", "html", "js", "csv", "yaml", "text", "turbo_stream"}

// isCutShort reports whether a reading lacks a suffix that is none of the dataFormats.
func isCutShort(p *ruleset.Path) bool {
	return p.Format != "" && !slices.Contains(dataFormats, strings.ToLower(p.Format))
}

// appendParam appends the parameter's value in each reading that the pattern matches.
func (v *View) appendParam(values []string, name string, pattern *ruleset.PathPattern) []string {
	at := pattern.Param(name)
	if at < 0 {
		return values
	}
	paths := v.Readings().Paths
	v.budget.Spend(at + len(paths)*(len(paths)+ruleset.ScanSteps(v.Path)))
	for i := range paths {
		p := &paths[i]
		cutShort := at == len(p.Cased)-1 && isCutShort(p)
		if !cutShort && pattern.Matches(p, &v.budget) && !slices.Contains(values, p.Cased[at]) {
			values = append(values, p.Cased[at])
		}
	}
	return values
}

func (h *Field) is(name string) bool {
	return len(h.Name) == len(name) && strings.EqualFold(h.Name, name)
}

func trimSpace(text string) string { return strings.Trim(text, " \t") }

// spendOnHeaders pays for comparing every header's name with one.
func (v *View) spendOnHeaders(name string) { v.budget.Spend(len(v.Headers) * (1 + len(name)/3)) }

func (v *View) appendHeader(values []string, name string) []string {
	v.spendOnHeaders(name)
	for i := range v.Headers {
		if v.Headers[i].is(name) {
			value := trimSpace(v.Headers[i].Value)
			v.budget.Spend(4 + len(v.Headers[i].Value) - len(value))
			values = append(values, value)
		}
	}
	return values
}

// Cookies and queries are read leniently. The standard library drops what is
// malformed, and a value that the backend accepts would then go uncounted.

func (v *View) appendCookie(values []string, name string) []string {
	v.spendOnHeaders("cookie")
	for i := range v.Headers {
		if !v.Headers[i].is("cookie") {
			continue
		}
		for cookie := range strings.SplitSeq(v.Headers[i].Value, ";") {
			key, value, _ := strings.Cut(cookie, "=")
			v.budget.Spend(6 + len(key)/2 + ruleset.ScanSteps(value))
			if trimSpace(key) == name {
				v.budget.Spend(8 + len(value))
				values = append(values, ruleset.Unescape(strings.Trim(value, " \t\"")))
			}
		}
	}
	return values
}

func (v *View) appendQuery(values []string, name string) []string {
	v.budget.Spend(ruleset.ScanSteps(v.Path))
	_, query := v.target()
	// Some servers end the query at a "#", and others take that for data.
	if beforeFragment, _, found := strings.Cut(query, "#"); found {
		values = v.appendParameter(values, beforeFragment, name)
	}
	return v.appendParameter(values, query, name)
}

func (v *View) appendParameter(values []string, query, name string) []string {
	for pair := range strings.SplitSeq(query, "&") {
		key, value, _ := strings.Cut(pair, "=")
		v.budget.Spend(8 + 4*len(key))
		if key = unescapeQuery(key); key == name || isPHPSpelling(key, name) {
			v.budget.Spend(8 + 2*len(value))
			values = append(values, unescapeQuery(value))
		}
	}
	return values
}

func unescapeQuery(text string) string { return ruleset.Unescape(strings.ReplaceAll(text, "+", " ")) }

var phpUnderscores = strings.NewReplacer(".", "_", " ", "_", "[", "_")

// isPHPSpelling reports whether PHP takes a parameter's key for a name, as it takes api.key for api_key.
func isPHPSpelling(key, name string) bool {
	return len(key) == len(name) && strings.ContainsAny(key, ". [") && phpUnderscores.Replace(key) == name
}

func (v *View) appendClaim(values []string, source *ruleset.Source) []string {
	if v.config.Tokens == nil {
		return values
	}
	v.spendOnHeaders("authorization")
	tokens := 0
	for i := range v.Headers {
		if !v.Headers[i].is("authorization") {
			continue
		}
		scheme, token, _ := ruleset.CutScheme(trimSpace(v.Headers[i].Value))
		v.budget.Spend(8 + len(v.Headers[i].Value) - len(token))
		if !strings.EqualFold(scheme, "bearer") {
			continue
		}
		if tokens++; tokens > MaxValues {
			v.excess = tooManyValues(source.String())
			break
		}
		// The verifier checks a token's signature once, and then only looks the token up.
		if !v.budget.Spend(100 + len(token)/4) {
			break
		}
		if source.Audience == "" || slices.Contains(v.config.Tokens.Claim(v.ctx, token, source.Issuer, "aud"), source.Audience) {
			values = append(values, v.config.Tokens.Claim(v.ctx, token, source.Issuer, source.Name)...)
		}
	}
	return values
}
