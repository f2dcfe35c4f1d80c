package ruleset_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/testenv"
)

func TestOnlyTheNamesOnACycleAreDropped(t *testing.T) {
	const size = 7
	random := testenv.Random(t, 2)
	for range 300 {
		set := &ruleset.Set{Policies: make([]ruleset.Entry, size)}
		var names, reaches [size][size]bool
		for i := range size {
			set.Policies[i].Name = fmt.Sprint(i)
			for j := range size {
				if random.IntN(size) == 0 {
					names[i][j], reaches[i][j] = true, true
					set.Policies[i].Spec.Replaces = append(set.Policies[i].Spec.Replaces, v1alpha1.PolicyName(fmt.Sprint(j)))
				}
			}
		}
		for via := range size {
			for i := range size {
				for j := range size {
					reaches[i][j] = reaches[i][j] || reaches[i][via] && reaches[via][j]
				}
			}
		}
		replacements := set.Replacements()
		for i := range size {
			for j := range size {
				if got := slices.Contains(replacements[fmt.Sprint(i)], fmt.Sprint(j)); got != (names[i][j] && !reaches[j][i]) {
					t.Fatalf("%d replaces %d: %t, in %v", i, j, got, names)
				}
			}
		}
	}
}

func TestTheClusterPoliciesBesideAPolicy(t *testing.T) {
	names := []v1alpha1.PolicyName{"cluster/ceiling", "cluster/default"}
	set := &ruleset.Set{Policies: []ruleset.Entry{
		{Name: "ceiling", Cluster: true, Spec: v1alpha1.RateLimitPolicySpec{Mode: v1alpha1.ModeShadow}},
		{Name: "default", Cluster: true, Replaceable: true},
		{Name: "default", Spec: v1alpha1.RateLimitPolicySpec{Replaces: names}},
		{Name: "plain"},
		{Name: "trial", Spec: v1alpha1.RateLimitPolicySpec{Replaces: names, Mode: v1alpha1.ModeShadow}},
	}}
	for name, replaced := range map[string]bool{"default": true, "plain": false, "trial": false, "refused": false} {
		want := []v1alpha1.ClusterPolicyStatus{{Name: "cluster/ceiling", Shadow: true}, {Name: "cluster/default", Replaceable: true}}
		if replaced {
			want = want[:1]
		}
		if got := set.ClusterPoliciesBeside(name); !slices.Equal(got, want) {
			t.Errorf("beside %s: got %+v, want %+v", name, got, want)
		}
	}
	set.Policies = slices.Repeat(set.Policies[:1], 65)
	if got := len(set.ClusterPoliciesBeside("plain")); got != 64 {
		t.Errorf("%d are listed, and the schema takes 64", got)
	}
}
