package enforcer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/internal/ruleset"
)

// Actor is who calls Usage, Reset, Grant or another of the administrative methods. The zero value is an administrator with no name.
type Actor struct {
	// Name is the user's, and TokenID finds the token that they used in the cluster's audit log.
	Name, TokenID string
	// Namespace, if set, makes the actor a tenant, who is confined to that namespace and changes nothing of a cluster policy.
	Namespace string
}

type actorKey struct{}

// WithActor returns a context for an actor's calls.
func WithActor(ctx context.Context, actor Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// ActorOf undoes WithActor.
func ActorOf(ctx context.Context) Actor {
	actor, _ := ctx.Value(actorKey{}).(Actor)
	return actor
}

// ErrForbidden marks the errors of calls that are beyond a tenant's rights.
var ErrForbidden = errors.New("forbidden")

// mayRead keeps a tenant from the identities of a policy that counts other namespaces' clients too.
func mayRead(ctx context.Context, policy *plan.Policy, identities bool) error {
	if ActorOf(ctx).Namespace != "" && policy.SharedCounters && identities {
		return fmt.Errorf("%w: policy %s counts each identity across namespaces, so only an administrator may read one's usage", ErrForbidden, policy.Name)
	}
	return nil
}

// mayChange keeps a tenant from the counters and bans of cluster policies, which are how administrators limit it.
func mayChange(ctx context.Context, policy string) error {
	if ActorOf(ctx).Namespace != "" && isCluster(policy) {
		return fmt.Errorf("%w: %s is a cluster policy, whose counters and bans only an administrator may change", ErrForbidden, policy)
	}
	return nil
}

func isCluster(policy string) bool { return strings.HasPrefix(policy, ruleset.PolicyName("", true)) }

// logAttrs names the actor in the log. An administrator's port-forward carries no name.
func (a Actor) logAttrs() []slog.Attr {
	if a.Name == "" {
		return nil
	}
	return []slog.Attr{slog.String("user", a.Name), slog.String("tokenID", a.TokenID)}
}
