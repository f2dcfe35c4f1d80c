// Package admin is the listeners behind weir usage, ban and the other commands that ask an enforcer, and their client.
//
// Two listeners serve the same endpoints. The administrators' asks for no credentials: it listens on
// loopback, and in a cluster the right to port-forward guards it. What it must keep out by itself is a web
// page, whose browser can reach the loopback of whoever runs an enforcer or a port-forward. The tenants'
// is reached through the API server's proxy, and confines each call to the namespace of its token.
package admin

import (
	"context"
	"errors"
	"net/http"
	"net/netip"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/ruleset"
)

// DefaultPort is that of the administrators' listener, on 127.0.0.1.
const DefaultPort = 9091

type grant struct {
	enforcer.Target
	Amount int64 `json:"amount"`
}

type scope struct {
	Namespace string `json:"namespace"`
}

func targetNamespace(t *enforcer.Target) *string { return &t.Namespace }

func scopeNamespace(s *scope) *string { return &s.Namespace }

const checkUsage = "check the usage before you repeat it"

var (
	usageCall    = Endpoint[enforcer.Target, *enforcer.Standing]{Path: "/v1/usage", Namespace: targetNamespace}
	resetCall    = Endpoint[enforcer.Target, *enforcer.Standing]{Path: "/v1/reset", Namespace: targetNamespace, IfLost: checkUsage}
	grantCall    = Endpoint[grant, *enforcer.Standing]{Path: "/v1/grant", Namespace: func(g *grant) *string { return &g.Namespace }, IfLost: checkUsage}
	policiesCall = Endpoint[scope, []string]{Path: "/v1/policies", Namespace: scopeNamespace}
)

// server is the endpoints, behind one listener's gate.
type server struct {
	http.ServeMux
	// admit says who calls, or why the call is refused. done ends an admitted call.
	admit func(*http.Request) (actor enforcer.Actor, done func(), refused *refusal)
}

func (s *server) routes(e *enforcer.Enforcer) {
	usageCall.serve(s, e.Usage)
	resetCall.serve(s, e.Reset)
	s.banRoutes(e)
	grantCall.serve(s, func(ctx context.Context, g grant) (*enforcer.Standing, error) {
		return e.Grant(ctx, g.Target, g.Amount)
	})
	topCall.serve(s, e.Top)
	allUsageCall.serve(s, e.AllUsage)
	policiesCall.serve(s, func(_ context.Context, in scope) ([]string, error) { return e.Policies(in.Namespace) })
}

// Handler serves an enforcer's counters to administrators.
func Handler(e *enforcer.Enforcer) http.Handler {
	s := &server{admit: admitLocal}
	s.routes(e)
	return s
}

func admitLocal(r *http.Request) (enforcer.Actor, func(), *refusal) {
	// A page can give its own name a loopback address, and so become the listener's origin. It cannot hide that name.
	host := ruleset.NormalHost(r.Host)
	if _, err := netip.ParseAddr(host); err != nil && host != "localhost" || r.Header.Get("Origin") != "" {
		return enforcer.Actor{}, nil, &refusal{http.StatusForbidden,
			errors.New("the admin listener serves no web page: the Host must be localhost or an address, with no Origin")}
	}
	return enforcer.Actor{}, func() {}, nil
}
