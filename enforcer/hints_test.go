package enforcer_test

import (
	"strings"
	"testing"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/testenv"
)

func TestANamespaceWithNoPolicyIsPointedOut(t *testing.T) {
	r := newRig(t, enforcer.Options{})
	for want, policies := range map[string][]string{
		"No policy is in force in namespace default. Is this the right namespace?": nil,
		"": {"p: " + roomy},
	} {
		r.apply(policies...)
		bans, err := r.Bans(t.Context(), enforcer.BanQuery{})
		testenv.Must(t, err)
		top, err := r.Top(t.Context(), enforcer.TopQuery{})
		testenv.Must(t, err)
		same(t, "the notes of bans", strings.Join(bans.Notes, " "), want)
		same(t, "the notes of top", strings.Join(top.Notes, " "), want)
		same(t, "partial", top.Partial, false)
	}
}

func TestUsageNamesTheCompositesThatItLeavesOut(t *testing.T) {
	r := newRig(t, enforcer.Options{}).apply(`p: limits: [ {name: address, algorithm: FixedWindow, rate: 9/h, identity: [{clientIP: {}}]}, {name: pair, algorithm: FixedWindow, rate: 1/h, identity: [{all: [{header: user}, {clientIP: {}}]}]}, {name: other, algorithm: FixedWindow, rate: 1/h, identity: [{all: [{header: a}, {header: b}, {header: c}]}]}]`)
	for _, c := range []struct{ identity, limit, want string }{
		{"192.0.2.1", "", "The counters of limit pair by header:user+clientIP are left out. To reach one, give all of its parts, joined by commas."},
		{"192.0.2.1", "address", ""},
		{"ann,192.0.2.1", "", ""},
	} {
		standing, err := r.Usage(t.Context(), enforcer.Target{Policy: "p", Identity: c.identity, Limit: c.limit})
		testenv.Must(t, err)
		same(t, "the notes", strings.Join(standing.Notes, " "), c.want)
	}
}
