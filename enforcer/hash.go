package enforcer

import (
	"context"
	"slices"

	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/ruleset"
)

type (
	// Who is an identity as the tools may show it: by its value, or by its hash if the value may be a secret.
	Who = plan.Who
	// Hash names an identity without its value. Its text can be the Identity of a Target.
	Hash = keyspace.Hash
)

// attribute finds out which source a target's hash is of, by the counters that hold something under it, or by who remembers it.
// Without that, a mistyped hash would pass for an identity that has used nothing.
func (e *Enforcer) attribute(ctx context.Context, rules *plan.Rules, target *Target, hash Hash) error {
	whole := Target{Policy: target.Policy, Identity: target.Identity, Source: target.Source}
	if target.Count != nil {
		// At this count no bucket refills, so none that the target's count would show is missed.
		whole.Count = new(int64(0))
	}
	p, err := plan.ForTarget(rules, &whole, e.now())
	if err != nil {
		return err
	}
	checks, err := e.meter.Read(ctx, p.Matches[0].Counters, p.Now)
	if err != nil {
		return e.storeError(err)
	}
	var sources []string
	for i := range checks {
		switch c := &checks[i]; {
		case c.Counter().Usage() == 0 && c.BannedUntil == 0:
		case sources == nil:
			sources = c.Planned.Limit.Sources()
		default:
			sources = slices.DeleteFunc(sources, func(source string) bool { return !slices.Contains(c.Planned.Limit.Sources(), source) })
		}
	}
	// A short window may have ended since the log or Top gave the hash.
	if len(sources) != 1 || sources[0] == string(ruleset.ClientIP) {
		names, _ := e.names(ctx, rules.Namespace, target.Policy, []Hash{hash})
		if who, known := names[hash]; known {
			sources = []string{who.Source}
			// A limit that counts the address by its network has another hash for it.
			if who.Source == string(ruleset.ClientIP) {
				target.Identity = who.String()
			}
		}
	}
	if len(sources) == 0 {
		return plan.TargetErrorf("no counter of policy %s in namespace %s holds anything under %s: the hash is mistyped or another namespace's, or its usage has expired",
			target.Policy, rules.Namespace, hash)
	}
	target.Attribute(sources)
	return nil
}
