package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/internal/ruleset"
)

// unknownReplacements warns of the names in replaces that fit no policy. A cluster accepts them, since the policy may come later.
// A tenant's files seldom hold the cluster policies, so those are missed only where there are some.
func (r *Result) unknownReplacements() (warnings Problems) {
	type key struct{ namespace, name string }
	known, hasCluster := map[key]bool{}, false
	for _, o := range r.objects {
		if cluster := o.kind == v1alpha1.ClusterRateLimitPolicyKind; cluster {
			known[key{name: ruleset.PolicyName(o.meta.Name, true)}], hasCluster = true, true
		} else if o.kind == v1alpha1.RateLimitPolicyKind {
			known[key{o.meta.Namespace, o.meta.Name}] = true
		}
	}
	for _, o := range r.objects {
		if o.spec == nil || len(o.problems) > 0 {
			continue
		}
		for i, written := range o.spec.Replaces {
			var message string
			switch name := string(written); {
			case !strings.HasPrefix(name, "cluster/") && !known[key{o.meta.Namespace, name}]:
				message = fmt.Sprintf("is no policy of namespace %s in these files: for a cluster policy, write cluster/%s", o.meta.Namespace, name)
			case strings.HasPrefix(name, "cluster/") && hasCluster && !known[key{name: name}]:
				message = "is none of the cluster policies in these files: check its spelling, or add the file that has it"
			default:
				continue
			}
			warnings = append(warnings, o.problem(fmt.Sprintf("spec.replaces[%d]", i), message))
		}
	}
	return warnings
}

// raisableCeilings warns of a ceiling that takes its count from an attribute, which a tenant's app may send.
// A cluster policy is taken for a ceiling if it is not replaceable, and the files have another that is.
func (r *Result) raisableCeilings() (warnings Problems) {
	if !slices.ContainsFunc(r.objects, func(o *object) bool { return o.spec != nil && o.spec.Replaceable }) {
		return nil
	}
	for _, o := range r.objects {
		if o.kind != v1alpha1.ClusterRateLimitPolicyKind || o.spec == nil || o.spec.Replaceable || len(o.problems) > 0 {
			continue
		}
		check := func(at string, source *v1alpha1.Source) {
			if source != nil && source.Attribute != "" {
				warnings = append(warnings, o.problem(at+".countFrom", "is an attribute, which a tenant's app or gateway may send, "+
					"so tenants can raise this ceiling: remove countFrom, or take it from a jwtClaim"))
			}
		}
		for i, limit := range o.spec.Limits {
			at := fmt.Sprintf("spec.limits[%d]", i)
			check(at, limit.CountFrom)
			for j, override := range limit.Overrides {
				check(fmt.Sprintf("%s.overrides[%d]", at, j), override.CountFrom)
			}
		}
	}
	return warnings
}
