package satoken

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// A tenant's commands carry a token that the user has just asked the API server for. Its first audience says that it is for
// administration. Its second names the user, whom the token does not otherwise show. The install's admission policy lets
// a user ask only for their own name, and only in a namespace whose policies they may update.
const (
	// AdminAudience is the first audience, and UserAudience begins the second.
	AdminAudience = "weir-admin"
	UserAudience  = AdminAudience + ":"
	// AdminHeader carries the token, since the API server's proxy keeps Authorization to itself.
	AdminHeader = "X-Weir-Token"
	// AdminLifetime is the shortest that the API server issues a token for. An older one is refused, whatever its expiry.
	AdminLifetime = 10 * time.Minute
)

var (
	errNotAdmin = errors.New("the token must have just the audiences " + AdminAudience + " and " + UserAudience + "USER")
	errBound    = errors.New("the token belongs to a pod or a node, and only a user's own may administer limits")
	errStale    = fmt.Errorf("the token was issued over %.0f minutes ago", AdminLifetime.Minutes())
)

// Tenant is the holder of a token with the AdminAudience.
type Tenant struct {
	Namespace, User string
	// TokenID is what the API server's audit log calls the credential that it issued.
	TokenID string
}

// Tenant returns the holder of a token that peer sent. An error says why there is none, in words that are meant for the caller.
func (v *Verifier) Tenant(ctx context.Context, token string, peer netip.Addr) (Tenant, error) {
	claims, err := v.verify(ctx, token, peer)
	if errors.Is(explain(err), ErrUnavailable) {
		return Tenant{}, explain(err)
	} else if err != nil {
		return Tenant{}, err
	}
	audiences := slices.Sorted(slices.Values(claims["aud"]))
	if len(audiences) != 2 || audiences[0] != AdminAudience {
		return Tenant{}, errNotAdmin
	}
	user, named := strings.CutPrefix(audiences[1], UserAudience)
	namespace, age, err := v.account(claims)
	switch {
	case !named || user == "":
		return Tenant{}, errNotAdmin
	case err != nil:
		return Tenant{}, err
	// A kubelet may ask for any audience, but only for a token that is bound to one of its pods.
	case len(claims["kubernetes.io.pod.name"])+len(claims["kubernetes.io.node.name"]) > 0:
		return Tenant{}, errBound
	case age > AdminLifetime:
		return Tenant{}, errStale
	}
	return Tenant{Namespace: namespace, User: user, TokenID: strings.Join(claims["jti"], "")}, nil
}
