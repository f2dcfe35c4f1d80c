package manifest

import (
	"fmt"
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
