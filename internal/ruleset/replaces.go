package ruleset

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/weir-dev/weir/api/v1alpha1"
)

// Assemble refuses a policy that names a ceiling or makes a cycle. But a refused policy keeps its last version,
// so a set can hold either: a default may stop being replaceable after a tenant has named it. That is why
// Set.Replacements judges again, and why an enforcer goes by that alone. In doubt both policies apply.

// Replacements lists, by name, the policies that each of the set's policies may take the place of.
func (s *Set) Replacements() map[string][]string {
	graph := newReplacementGraph(s.Policies)
	replacements := map[string][]string{}
	for i := range s.Policies {
		from := &s.Policies[i]
		if from.Spec.Mode == v1alpha1.ModeShadow {
			continue
		}
		for _, name := range from.Spec.Replaces {
			if to, ok := graph.positions[name]; ok && from.mayReplace(&s.Policies[to]) && !graph.onCycle(i, to) {
				replacements[from.policyName()] = append(replacements[from.policyName()], string(name))
			}
		}
	}
	return replacements
}

// maxListedClusterPolicies is the bound that the schema has.
const maxListedClusterPolicies = 64

// ClusterPoliciesBeside is the status.clusterPolicies of the namespace's policy of this name.
// It holds nothing that an edit of a cluster policy's routes or limits would change.
func (s *Set) ClusterPoliciesBeside(name string) []v1alpha1.ClusterPolicyStatus {
	var own *Entry
	if at := slices.IndexFunc(s.Policies, func(e Entry) bool { return !e.Cluster && e.Name == name }); at >= 0 {
		own = &s.Policies[at]
	}
	var list []v1alpha1.ClusterPolicyStatus
	for i := range s.Policies {
		e := &s.Policies[i]
		if !e.Cluster || len(list) == maxListedClusterPolicies {
			break
		}
		// A cluster policy names none of a namespace's, so the two are on no cycle.
		replaced := own != nil && own.Spec.Mode != v1alpha1.ModeShadow && own.mayReplace(e) &&
			slices.Contains(own.Spec.Replaces, v1alpha1.PolicyName(e.policyName()))
		if replaced {
			continue
		}
		list = append(list, v1alpha1.ClusterPolicyStatus{
			Name: e.policyName(), Replaceable: e.Replaceable, Shadow: e.Spec.Mode == v1alpha1.ModeShadow,
		})
	}
	return list
}

func (e *Entry) policyName() string { return PolicyName(e.Name, e.Cluster) }

func (e *Entry) mayReplace(other *Entry) bool {
	if other.Cluster {
		return other.Replaceable
	}
	return !e.Cluster
}

// replacementErrors says what is wrong with the replaces of each policy, by its name.
//
// A name that fits no policy is no error, or deleting a default would stall every tenant's policy. A cycle is
// blamed on the versions that are not in force yet.
func replacementErrors(in *Input, inForce func(*Entry) bool) map[string]field.ErrorList {
	var entries []Entry
	for i := range in.ClusterPolicies {
		p := &in.ClusterPolicies[i]
		entries = append(entries, Entry{
			Name: p.Name, Cluster: true, UID: p.UID, Generation: p.Generation, Replaceable: p.Spec.Replaceable, Spec: p.Spec.RateLimitPolicySpec,
		})
	}
	for i := range in.Policies {
		// A policy that names no other is on no cycle.
		if p := &in.Policies[i]; len(p.Spec.Replaces) > 0 {
			entries = append(entries, Entry{Name: p.Name, UID: p.UID, Generation: p.Generation, Spec: p.Spec})
		}
	}

	graph, errs := newReplacementGraph(entries), map[string]field.ErrorList{}
	for i := range entries {
		from := &entries[i]
		for j, name := range from.Spec.Replaces {
			var why string
			switch to, ok := graph.positions[name]; {
			case !ok:
			case to == i:
				why = "is this policy itself: remove it"
			case entries[to].Cluster && !entries[to].Replaceable:
				why = "is not replaceable: remove it, or ask the cluster's administrator to give it replaceable: true"
			case graph.onCycle(i, to) && !inForce(from):
				why = "replaces this policy, directly or through others, which makes a cycle: remove one of those names"
			}
			if why != "" {
				errs[from.policyName()] = append(errs[from.policyName()], field.Invalid(field.NewPath("spec", "replaces").Index(j), string(name), why))
			}
		}
	}
	return errs
}

// replacementGraph has an edge from each policy to those that it names.
type replacementGraph struct {
	positions map[v1alpha1.PolicyName]int
	// component is the same for the policies that each lead to the other.
	component []int
}

// onCycle reports whether an edge lies on a cycle.
func (g *replacementGraph) onCycle(from, to int) bool { return g.component[from] == g.component[to] }

// newReplacementGraph finds the strongly connected components by Tarjan's algorithm, in linear time.
func newReplacementGraph(entries []Entry) *replacementGraph {
	g := &replacementGraph{positions: make(map[v1alpha1.PolicyName]int, len(entries)), component: make([]int, len(entries))}
	for i := range entries {
		g.positions[v1alpha1.PolicyName(entries[i].policyName())] = i
	}
	// Visits and components count from 1, so that 0 stands for none.
	var open []int
	visited, visits := make([]int, len(entries)), 0
	var visit func(int) int
	visit = func(i int) (earliest int) {
		visits++
		visited[i], earliest = visits, visits
		first := len(open)
		open = append(open, i)
		for _, name := range entries[i].Spec.Replaces {
			switch next, ok := g.positions[name]; {
			case !ok:
			case visited[next] == 0:
				earliest = min(earliest, visit(next))
			case g.component[next] == 0:
				earliest = min(earliest, visited[next])
			}
		}
		if earliest == visited[i] {
			for _, member := range open[first:] {
				g.component[member] = earliest
			}
			open = open[:first]
		}
		return earliest
	}
	for i := range entries {
		if visited[i] == 0 {
			visit(i)
		}
	}
	return g
}
