package ruleset

import (
	"encoding/hex"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir-dev/weir/api/v1alpha1"
)

func routeWith(name string, hosts int, matches ...RouteMatch) GatewayRoute {
	r := GatewayRoute{Kind: v1alpha1.KindHTTPRoute, Name: name, Parents: []Parent{{}}, Rules: []RouteRule{{Name: "r", Matches: matches}}}
	for i := range hosts {
		r.Parents[0].Hosts = append(r.Parents[0].Hosts, HostPattern(fmt.Sprint("h", i)))
	}
	r.Check()
	return r
}

func TestTheLargestRoutesAreLeftOut(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	noise := func() string {
		text := make([]byte, 30_000)
		_, _ = random.Read(text)
		return hex.EncodeToString(text)
	}
	for name, large := range map[string]func(name string) GatewayRoute{
		"bytes":   func(name string) GatewayRoute { return routeWith(name, 1, RouteMatch{Exact: noise()}) },
		"entries": func(name string) GatewayRoute { return routeWith(name, 128, make([]RouteMatch, 64)...) },
		"regexes": func(name string) GatewayRoute {
			return routeWith(name, 1, slices.Repeat([]RouteMatch{{Regex: "(a?){1000}"}}, 4)...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var in Input
			for i := range 30 {
				in.Routes = append(in.Routes, large(fmt.Sprint("large", i)), routeWith(fmt.Sprint("small", i), 1, RouteMatch{Regex: "/a+"}))
			}
			assembly := Assemble(in)
			if size := len(assembly.Set.Encode()); size > MaxSetBytes {
				t.Errorf("the set takes %d bytes", size)
			}
			kept := 0
			for _, shard := range assembly.Set.Routes {
				routes, err := shard.Compile()
				if err != nil {
					t.Fatal(err)
				}
				kept += len(routes)
			}
			for key := range assembly.LeftOut {
				if key.Name[0] != 'l' {
					t.Errorf("route %s is left out", key.Name)
				}
			}
			if left := len(assembly.LeftOut); left == 0 || left == 30 || kept+left != 60 {
				t.Errorf("%d routes are kept, and %d left out", kept, left)
			}
		})
	}
}

func TestARouteWithTooManyCombinationsKeepsItsRulesNames(t *testing.T) {
	in := Input{Routes: []GatewayRoute{routeWith("wide", 200, make([]RouteMatch, 64)...)}}
	assembly := Assemble(in)
	routes, err := assembly.Set.Routes[0].Compile()
	if err != nil || !routes[0].Partial || routes[0].RuleNames[0] != "r" || len(routes[0].Matches[0]) > 0 || len(assembly.LeftOut) != 1 {
		t.Errorf("got %+v, %v, with %v left out", routes, err, assembly.LeftOut)
	}
	in.Previous = assembly.Set
	if Assemble(in).Set.Revision != assembly.Set.Revision || len(in.Routes[0].Rules[0].Matches) != 64 {
		t.Error("assembling again changed the set or its input")
	}
}

func TestEarlierEncodingsChangeNoSet(t *testing.T) {
	var in Input
	for i := range 3 * routesPerShard {
		in.Routes = append(in.Routes, routeWith(fmt.Sprint("route", i), 1, RouteMatch{Prefix: "/a"}))
	}
	for _, step := range []struct {
		name string
		edit func()
	}{
		{"a rule", func() { in.Routes[1] = routeWith("route1", 1, RouteMatch{Prefix: "/b"}) }},
		{"a host", func() { in.Routes[2].Parents = routeWith("route2", 2).Parents }},
		{"an age", func() { in.Routes[3].Created++ }},
		{"a removal", func() { in.Routes = in.Routes[1:] }},
		{"a route past its bounds", func() { in.Routes[4] = routeWith("route5", 200, make([]RouteMatch, 64)...) }},
		{"fewer shards", func() { in.Routes = in.Routes[:10] }},
	} {
		before := Assemble(in)
		step.edit()
		in.Encodings = Encodings{}
		want := Assemble(in)
		in.Encodings = before.Encodings
		got := Assemble(in)
		if slices.Equal(want.Set.Routes, before.Set.Routes) {
			t.Errorf("%s: the edit changed nothing", step.name)
		}
		if !slices.Equal(got.Set.Routes, want.Set.Routes) || !maps.Equal(got.LeftOut, want.LeftOut) {
			t.Errorf("%s: the set differs from one that is assembled afresh", step.name)
		}
		in.Encodings = got.Encodings
	}
}
