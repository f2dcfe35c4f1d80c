package enforcer

import (
	"slices"

	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/ruleset"
)

// noPolicyNotes keeps an empty answer about the wrong namespace from passing for good news.
func noPolicyNotes(rules *plan.Rules) []string {
	if len(rules.PolicyNames()) > 0 {
		return nil
	}
	return []string{"No policy is in force in namespace " + rules.Namespace + ". Is this the right namespace?"}
}

// compositeNotes names the limits that count a target's source only as a part of their identity.
// They may be what denies the client, although the target's own counters have room.
func compositeNotes(policy *plan.Policy, source string) (notes []string) {
	for i := range policy.Limits {
		l := &policy.Limits[i]
		at := slices.IndexFunc(l.Identities, func(identity ruleset.Identity) bool {
			return len(identity) > 1 && slices.ContainsFunc(identity, func(part ruleset.Source) bool { return part.String() == source })
		})
		if at >= 0 {
			notes = append(notes, "The counters of limit "+l.Name+" by "+l.Source(at)+" are left out. To reach one, give all of its parts, joined by commas.")
		}
	}
	return notes
}
