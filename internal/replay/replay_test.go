package replay_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/weir-dev/weir/internal/accesslog"
	"github.com/weir-dev/weir/internal/replay"
	"github.com/weir-dev/weir/internal/testenv"
)

const onePerMinute = `limits: [{name: l, algorithm: FixedWindow, rate: 1/m}]`

var thrice = slices.Repeat([]request{get(0, "192.0.2.1", "/")}, 3)

func TestWhatALimitCounts(t *testing.T) {
	log := write(envoy, get(0, "192.0.2.1", "/?u=a&u=b"), get(0, "192.0.2.1", "/?u=a&u=b"), get(0, "192.0.2.1", "/"), get(0, "192.0.2.1", "/"))
	for spec, want := range map[string]string{
		`whenNoIdentity: Share`: "denied 2, shadow 0; limit: 2 of 4, 2 without identity",
		`whenNoIdentity: Skip`:  "denied 1, shadow 0; limit: 1 of 4, 2 without identity",
		`whenNoIdentity: Deny`:  "denied 3, shadow 0; limit: 3 of 4, 2 without identity",
		`mode: Shadow`:          "denied 0, shadow 2; limit: 2 of 4, 2 without identity",
	} {
		r := run(t, policy("p", spec+`, identity: [{query: u}], `+onePerMinute), log, replay.Options{})
		l := r.Limits[0]
		if got := fmt.Sprintf("denied %d, shadow %d; limit: %d of %d, %d without identity",
			r.Denied, r.ShadowDenied, l.Denied, l.Requests, l.WithoutIdentity); got != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}

func TestDelaysTakeNoTime(t *testing.T) {
	r := run(t, policy("p", `limits: [{name: l, algorithm: LeakyBucket, rate: 1/h, capacity: 3}]`), write(envoy, thrice...), replay.Options{})
	if r.Denied != 0 || r.Delayed != 2 || r.LongestDelayMs != (2*time.Hour).Milliseconds() {
		t.Errorf("denied %d, and delayed %d by up to %d ms", r.Denied, r.Delayed, r.LongestDelayMs)
	}
}

func TestNamespacesAndWarnings(t *testing.T) {
	in := func(namespace string) string {
		return object("RateLimitPolicy", "name: p, namespace: "+namespace, onePerMinute)
	}
	const claim = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {weir.dev/hosts: a.example}}}\n"
	behind := func(r request) string {
		return strings.Replace(combined(get(0, "10.0.0.1", "/")), "\n", fmt.Sprintf(" %q\n", r.ip), 1)
	}
	perIP := policy("p", `identity: [{clientIP: {}}], `+onePerMinute)
	for name, c := range map[string]struct {
		manifests string
		format    func(request) string
		options   replay.Options
		denied    int64
		warning   string
	}{
		"one namespace":           {in("a"), envoy, replay.Options{}, 2, ""},
		"two namespaces":          {in("a") + in("b"), envoy, replay.Options{}, 0, "No request belongs to namespace a, b:"},
		"two, and one chosen":     {in("a") + in("b"), envoy, replay.Options{Namespace: "b"}, 2, ""},
		"a claim, and no hosts":   {in("a") + claim, combined, replay.Options{}, 2, ""},
		"a claim of another host": {in("a") + claim, envoy, replay.Options{}, 0, "No request belongs to namespace a:"},
		"a claim, and --host":     {in("a") + in("b") + claim, combined, replay.Options{Host: "a.example"}, 2, "namespace b:"},
		"an empty namespace":      {in("a"), envoy, replay.Options{Namespace: "c"}, 0, "Namespace c has no policies"},
		"a proxy":                 {perIP, behind, replay.Options{}, 2, "--trusted-proxies"},
		"a trusted proxy":         {perIP, behind, replay.Options{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}, 2, ""},
		"whole seconds":           {policy("p", `limits: [{name: l, algorithm: TokenBucket, rate: 2/s}]`), combined, replay.Options{}, 1, "whole seconds"},
		"a header that is logged": {policy("p", `identity: [{header: User-Agent}], `+onePerMinute), caddy, replay.Options{}, 2, ""},
		"a redacted cookie":       {policy("p", `identity: [{cookie: id}], `+onePerMinute), caddy, replay.Options{}, 2, "logs lack: cookie:id."},
		"much that is not logged": {
			policy("p", `routes: [{hosts: [a.example]}, {routeName: r}], exempt: [{when: [{header: X-Staff}]}],
  identity: [{jwtClaim: {name: sub, issuer: i}}, {attribute: user}], limits: [{name: l, algorithm: FixedWindow, rate: 1/m, counts: Cost}]`),
			combined, replay.Options{}, 0, "lack: attribute:user, header:x-staff, jwtClaim:sub@i, routeName, the cost, the host",
		},
	} {
		r := run(t, c.manifests, write(c.format, thrice...), c.options)
		if warnings := strings.Join(r.Warnings, "\n"); r.Denied != c.denied || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%s: denied %d, with the warnings %q", name, r.Denied, warnings)
		}
	}
}

func TestOverflowIsReported(t *testing.T) {
	var requests []request
	for i := range 12_000 {
		requests = append(requests, get(0, fmt.Sprintf("198.18.%d.%d", i/256, i%256), "/"))
	}
	manifests, log := policy("p", `identity: [{clientIP: {}}], `+onePerMinute), write(combined, requests...)
	if r := run(t, manifests, log, replay.Options{}); r.Denied > 0 || len(r.Warnings) > 0 {
		t.Errorf("with room, denied %d, with the warnings %q", r.Denied, r.Warnings)
	}
	if r := run(t, manifests, log, replay.Options{MemoryBytes: 1 << 20}); !strings.Contains(fmt.Sprint(r.Warnings), "overflowed") {
		t.Errorf("without room, the warnings are %q", r.Warnings)
	}
}

func TestChartKeepsEveryRequestInItsColumn(t *testing.T) {
	for _, gap := range []time.Duration{time.Second, 17 * time.Second, 41 * time.Minute, 100 * time.Hour} {
		var requests []request
		for i := range 200 {
			requests = append(requests, get(time.Duration(i/2+3)*gap, "192.0.2.1", "/"))
		}
		r := run(t, policy("p", `limits: [{name: l, algorithm: FixedWindow, rate: 1/s}]`), write(envoy, requests...), replay.Options{})
		denied := make([]int64, len(r.Chart.Requests))
		for i := 1; i < len(requests); i += 2 {
			denied[midnight.Add(requests[i].at).Sub(r.Chart.Start)/(time.Duration(r.Chart.StepSeconds)*time.Second)]++
		}
		if len(denied) < 12 || len(denied) > 64 || !slices.Equal(r.Chart.Denied, denied) || !slices.Equal(r.Limits[0].DeniedOverTime, denied) {
			t.Errorf("every %s: got %v, want %v", gap, r.Chart, denied)
		}
	}
}

func TestIdentitiesStayTextAndSecretsStaySecret(t *testing.T) {
	r := get(0, "192.0.2.1", "/?u=%1b[2J%0a%09%c2%9b%e2%80%ae%ff&api_key=hunter2")
	manifests := policy("u", `identity: [{query: u}], `+onePerMinute) + policy("k", `identity: [{query: api_key}], `+onePerMinute)
	for _, show := range []bool{false, true} {
		report := run(t, manifests, write(combined, r, r), replay.Options{Top: 1, ShowSecrets: show})
		var out strings.Builder
		report.WriteText(&out)
		testenv.Must(t, json.NewEncoder(&out).Encode(report))
		unprintable := strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
		if unprintable || !strings.Contains(out.String(), `"\x1b[2J\n\t\u009b\u202e\xff"`) || strings.Contains(out.String(), "hunter2") != show {
			t.Errorf("with ShowSecrets %t, the output is %q", show, &out)
		}
	}
}

func TestAnInterruptEndsAReplayOfAnIdlePipe(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	pipe, writer := io.Pipe()
	defer writer.Close()
	go func() {
		_, _ = io.WriteString(writer, write(combined, thrice...))
		cancel()
	}()
	_, err := replay.Run(ctx, []accesslog.Log{{Reader: pipe}}, replay.Options{Policies: load(t, policy("p", onePerMinute))})
	if fmt.Sprint(err) != "interrupted" {
		t.Errorf("got %v", err)
	}
}
