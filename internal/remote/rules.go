package remote

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/weir-dev/weir/internal/handoff"
	"github.com/weir-dev/weir/internal/ruleset"
)

// Rules is what the user's rights let one see of some rule sets.
type Rules struct {
	Sets []*ruleset.Set
	// Gaps are sentences about where Sets may differ from what the enforcers run.
	Gaps []string
}

func (r *Rules) gap(format string, args ...any) {
	r.Gaps = append(r.Gaps, fmt.Sprintf(format, args...))
}

// Candidates returns a set with no policies for each namespace that a request could
// belong to: the named one if it exists, or else all, with their host claims.
func (c *Cluster) Candidates(ctx context.Context, named string) (Rules, error) {
	var rules Rules
	if named != "" {
		_, err := c.core.Namespaces().Get(ctx, named, metav1.GetOptions{})
		if err == nil || apierrors.IsForbidden(err) {
			return Rules{Sets: []*ruleset.Set{{Namespace: named}}}, nil
		}
		if !apierrors.IsNotFound(err) {
			return rules, err
		}
	}
	namespaces, err := c.namespaces(ctx)
	if apierrors.IsForbidden(err) {
		rules.gap("You may not list namespaces, so none was chosen by its hosts. Name one with --namespace.")
		return rules, nil
	}
	for i := range namespaces {
		rules.Sets = append(rules.Sets, ruleset.Assemble(ruleset.Input{Namespace: namespaces[i].ObjectMeta}).Set)
	}
	return rules, err
}

// RulesOf returns a namespace's one set: the published one, which is what the
// enforcers run, or failing that one assembled from the policies that the user may read.
func (c *Cluster) RulesOf(ctx context.Context, namespace string) (Rules, error) {
	name := handoff.ConfigMapName(namespace)
	configMap, err := c.core.ConfigMaps(c.system).Get(ctx, name, metav1.GetOptions{})
	var why string
	switch {
	case apierrors.IsForbidden(err):
		if set, err := c.rulesAsTenant(ctx, namespace); err == nil {
			return Rules{Sets: []*ruleset.Set{set}}, nil
		}
		why = "you may not read it, and no enforcer gave it to you as an editor of the namespace"
	case apierrors.IsNotFound(err):
		why = "it does not exist"
	case err != nil:
		return Rules{}, err
	default:
		set, err := handoff.ReadSet(configMap)
		if err == nil {
			return Rules{Sets: []*ruleset.Set{set}}, nil
		}
		why = err.Error()
	}
	var rules Rules
	rules.gap("These are the policies as written, which may not be in force yet. The published ones are in ConfigMap %s/%s, but %s.", c.system, name, why)
	err = c.assemble(ctx, &rules, namespace)
	return rules, err
}

func (c *Cluster) assemble(ctx context.Context, rules *Rules, name string) (err error) {
	in := ruleset.Input{Namespace: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}}}
	if in.Policies, err = c.policies(ctx, name); apierrors.IsNotFound(err) {
		return fmt.Errorf("Weir's CRDs are not installed in this cluster: %w", err) //nolint:staticcheck // A proper noun.
	} else if err != nil {
		return err
	}
	if in.ClusterPolicies, err = c.clusterPolicies(ctx); apierrors.IsForbidden(err) {
		rules.gap("You may not list ClusterRateLimitPolicies. Any that select this namespace apply as well.")
	} else if err != nil {
		return err
	}
	switch namespace, err := c.core.Namespaces().Get(ctx, name, metav1.GetOptions{}); {
	case err == nil:
		in.Namespace = namespace.ObjectMeta
	case apierrors.IsNotFound(err):
		in.ClusterPolicies = nil
	case !apierrors.IsForbidden(err):
		return err
	case len(in.ClusterPolicies) > 0:
		rules.gap("You may not read Namespace %s, so cluster policies were selected as if it had no labels.", name)
	}

	assembly := ruleset.Assemble(in)
	for _, outcome := range assembly.Outcomes {
		if outcome.Refusal != nil && outcome.Selected {
			rules.gap("Policy %s is left out, and an earlier version of it may be in force: %v.",
				ruleset.PolicyName(outcome.Name, outcome.Cluster), outcome.Refusal.Errors.ToAggregate())
		}
	}
	rules.Sets = []*ruleset.Set{assembly.Set}
	return nil
}
