package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"sync"

	"golang.org/x/time/rate"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/ruleset"
	"github.com/weir-dev/weir/internal/satoken"
)

const (
	// A namespace's calls start at this rate, and this many run at once. Up to tenantQueue wait for that.
	tenantRate    = 20
	tenantRunning = 2
	tenantQueue   = 16
)

var errNoToken = errors.New("the call has no token in " + satoken.AdminHeader)

// Authenticator says whose token a peer has sent, as satoken.Verifier's Tenant does.
type Authenticator func(ctx context.Context, token string, peer netip.Addr) (satoken.Tenant, error)

// TenantHandler serves each namespace's counters to the holders of that namespace's tokens.
// published returns a namespace's rule set, which a tenant has no right to read in the cluster.
func TenantHandler(e *enforcer.Enforcer, authenticate Authenticator, published func(ctx context.Context, namespace string) (*ruleset.Set, error)) http.Handler {
	gate := &tenantGate{authenticate: authenticate, turns: map[string]*turns{}}
	s := &server{admit: gate.admit}
	s.routes(e)
	rulesCall.serve(s, func(ctx context.Context, in scope) (*ruleset.Set, error) {
		set, err := published(ctx, in.Namespace)
		if err != nil {
			return nil, err
		}
		for i := range set.Policies {
			// A selector may name other namespaces.
			set.Policies[i].NamespaceSelector = nil
		}
		return set, nil
	})
	return s
}

var rulesCall = Endpoint[scope, *ruleset.Set]{Path: "/v1/rules", Namespace: scopeNamespace}

// Rules returns a namespace's rule set. Only the tenants' listener serves it.
func (c Client) Rules(ctx context.Context, namespace string) (*ruleset.Set, error) {
	set, err := rulesCall.call(ctx, c, scope{namespace})
	if err == nil && (set == nil || set.Namespace != namespace) {
		return nil, errStranger
	}
	return set, err
}

type tenantGate struct {
	authenticate Authenticator
	mu           sync.Mutex
	turns        map[string]*turns
}

// turns paces one namespace's calls, which can be costly, so that they leave the enforcer and Redis to the others.
type turns struct {
	starts  *rate.Limiter
	running chan struct{}
	// calls counts those that run or wait.
	calls int
}

func (g *tenantGate) admit(r *http.Request) (enforcer.Actor, func(), *refusal) {
	tenant, err := satoken.Tenant{}, errNoToken
	if token := r.Header.Get(satoken.AdminHeader); token != "" {
		peer, _ := netip.ParseAddrPort(r.RemoteAddr)
		tenant, err = g.authenticate(r.Context(), token, peer.Addr())
	}
	if errors.Is(err, satoken.ErrUnavailable) {
		return enforcer.Actor{}, nil, &refusal{http.StatusServiceUnavailable, err}
	} else if err != nil {
		// A 401 would have the caller's client drop its credentials for the API server.
		return enforcer.Actor{}, nil, &refusal{http.StatusForbidden, err}
	}
	done, err := g.await(r.Context(), tenant.Namespace)
	if err != nil {
		return enforcer.Actor{}, nil, &refusal{http.StatusTooManyRequests, err}
	}
	return enforcer.Actor{Name: tenant.User, TokenID: tenant.TokenID, Namespace: tenant.Namespace}, done, nil
}

// await returns when it is the namespace's turn.
func (g *tenantGate) await(ctx context.Context, namespace string) (done func(), err error) {
	t := g.join(namespace)
	if t == nil {
		return nil, fmt.Errorf("namespace %s has too many commands under way: try again", namespace)
	}
	leave := func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		t.calls--
	}
	if err = t.starts.Wait(ctx); err == nil {
		select {
		case t.running <- struct{}{}:
			return func() { <-t.running; leave() }, nil
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	leave()
	return nil, err
}

// join returns nil if the namespace's queue is full.
func (g *tenantGate) join(namespace string) *turns {
	g.mu.Lock()
	defer g.mu.Unlock()
	t := g.turns[namespace]
	if t == nil {
		for name, other := range g.turns {
			if other.calls == 0 && other.starts.Tokens() >= tenantRate {
				delete(g.turns, name)
			}
		}
		t = &turns{starts: rate.NewLimiter(tenantRate, tenantRate), running: make(chan struct{}, tenantRunning)}
		g.turns[namespace] = t
	}
	if t.calls == tenantRunning+tenantQueue {
		return nil
	}
	t.calls++
	return t
}
