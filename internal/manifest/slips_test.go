package manifest_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestNoPolicyThatUsersAreShownHasAWarning(t *testing.T) {
	shown := 0
	for file, docs := range policiesInRepository(t) {
		if strings.Contains(file, "testdata") {
			continue
		}
		for _, doc := range docs {
			shown++
			result, _ := load(doc)
			if warnings := result.Warnings(); len(warnings) > 0 {
				t.Errorf("%s:\n%v", file, warnings)
			}
		}
	}
	if shown == 0 {
		t.Error("the policies were not found")
	}
}

func TestAMisshapenValueIsToldWhatToWrite(t *testing.T) {
	const head = "apiVersion: weir.dev/v1alpha1\nkind: RateLimitPolicy\nmetadata: {name: p}\nspec:\n"
	const limits = "\n  limits: [{name: l, algorithm: FixedWindow, rate: 1/s}]"
	limit := func(fields string) string {
		return "limits: [{name: l, algorithm: FixedWindow, rate: 1/s, " + fields + "}]"
	}
	for text, want := range map[string]string{
		"identity: [clientIP]" + limits:                                       "write {clientIP: {}}",
		"identity: clientip" + limits:                                         "write a list, such as [{clientIP: {}}]",
		"identity: {header: X}" + limits:                                      "write a list, such as [{header: X}]",
		"identity:\n    header: X # Why." + limits:                            "write a list, such as [{header: X}]",
		"identity: ['header:X-Key']" + limits:                                 "write {header: X-Key}",
		"identity: [jwtClaim]" + limits:                                       "write {jwtClaim: {issuer: ..., name: ...}}",
		"identity: [ip]" + limits:                                             "where FIELD is one of all, attribute, bodyField, clientIP, cookie, header, ignoreCase, jwtClaim, pathParam, query, requestPart, reveal, shared",
		"identity: [{jwtClaim: sub}]" + limits:                                "write {issuer: ..., name: ...}",
		"identity: [{clientIP: true}]" + limits:                               "write {} for the defaults",
		"identity: [{shared: true}]" + limits:                                 "write {}",
		"identity: [{header: {name: X}}]" + limits:                            "text that begins with { or [ needs quotes",
		"routes: [{cost: '5'}]" + limits:                                      "write it without quotes",
		"identity: [{attribute: n}]" + limits:                                 `put it in quotes, as "n"`,
		"routes: [{when: [{query: q, in: [true]}]}]" + limits:                 `put it in quotes, as "true"`,
		"response: {headers: {X-A: true}}" + limits:                           `put it in quotes, as "true"`,
		"response: {headers: {X-A: 5}}" + limits:                              `put it in quotes, as "5"`,
		"response: {headers: {Access-Control-Allow-Origin: [a, b]}}" + limits: "commas between the values, and no square brackets or dashes",
		"response: {headers: {X-A: a, Date: b, Host: c}}" + limits:            "remove the header; at fault: Date, Host",
		"response: {headers: {X-A: a, x-a: b, X-B: c}}" + limits:              "with a comma; at fault: X-A, x-a",
		"routes: [/login]" + limits:                                           "write {path: /login}",
		"routes: [{methods: POST}]" + limits:                                  "write a list, such as [POST]",
		"routes:\n  - methods: GET, POST" + limits:                            "write a list, such as [GET, POST]",
		"response: [{statusCode: 503}]" + limits:                              "no square brackets around them",
		limit("countStatuses: [401]"):                                         `put it in quotes, as "401"`,
		limit("countStatuses: 401"):                                           `write a list, such as ["401"]`,
		limit("countStatuses: 5xx"):                                           `write a list, such as [5xx]`,
		limit("counts: Cost, costFrom: llmTokens"):                            "write {llmTokens: ...}",
		limit("counts: Distinct, distinct: bodyField=user"):                   "write {bodyField: user}",
		limit("overrides: [2/s]"):                                             "write {rate: ..., when: [...]}",
		"limits: [100/m]":                                                     "write {algorithm: ..., name: ..., rate: ...}",
		"limits: {name: l, algorithm: FixedWindow, rate: 1/s}":                "such as [{name: l, algorithm: FixedWindow, rate: 1/s}]",
	} {
		if got := verdict(head + "  " + text); !strings.HasSuffix(strings.Join(got, "\n"), want) || strings.Contains(fmt.Sprint(got), "unknown field") {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
}

func TestATabInTheIndentationIsNamed(t *testing.T) {
	for text, line := range map[string]int{
		"\tkind: A\n":                             1,
		"spec:\n\tlimits: []\n":                   2,
		"spec:\n  mode: Shadow\n\tlimits: []\n":   3,
		"a: b\n---\nspec:\n  - a: b\n\n \tc: d\n": 6,
		"spec:\n  routes:\n  -\tpath: /a\n":       3,
		"a: |\n  text\n  \tmore\nb:\n\tc: d\n":    5,
		"a: |\n  text\n  \tmore\nb: @\n":          0,
	} {
		_, problems := load(text)
		if len(problems) != 1 || strings.Contains(problems[0].Message, "indent with spaces") != (line > 0) || line > 0 && problems[0].Line != line {
			t.Errorf("%q: got %v, want a tab at line %d", text, problems, line)
		}
	}
}

func TestWhatPastingLeavesIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"apiVersion:\u00a0v1\nkind: A\n": "<stdin>:1: not valid YAML or JSON: the line has a no-break space",
		"```yaml\nkind: A\n":             "<stdin>:1: not valid YAML or JSON: the line is a Markdown code fence",
		"kind: A\nspec:\n  a: b\n```\n":  "<stdin>:4: not valid YAML or JSON: the line is a Markdown code fence",
		"kind: A\r---\rkind: B\r":        "carriage return alone",
	} {
		if _, problems := load(text); !strings.Contains(problems.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, problems, want)
		}
	}
}

func TestASlipIsReportedOnceAtItsLine(t *testing.T) {
	for text, want := range map[string]struct {
		line    int
		message string
	}{
		strings.Replace(policy, "2/s", "10", 1):                             {9, "COUNT/PERIOD"},
		policy + policy:                                                     {11, "put --- between documents"},
		policy + "  routes:\n  - hosts: [*.a.test]\n":                       {11, "begins with * or & needs quotes"},
		policy + "  response:\n    headers:\n      X-A: a\n      Date: b\n": {13, "at fault: Date"},
	} {
		if _, got := load(text); len(got) != 1 || got[0].Line != want.line || !strings.Contains(got[0].Message, want.message) {
			t.Errorf("%s\ngot %v, want %v", text, got, want)
		}
	}
}
