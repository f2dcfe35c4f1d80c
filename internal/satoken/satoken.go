// Package satoken tells which namespace a Kubernetes ServiceAccount token belongs to.
//
// It checks tokens against the public keys that the API server publishes, so no
// call waits for the API server, and apps are served while it is down. The price is
// that a token outlives its pod and its ServiceAccount, until it expires.
package satoken

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"

	"github.com/weir-dev/weir/enforcer/jwks"
	"github.com/weir-dev/weir/internal/hold"
)

// Audience is what a token must have been issued for, so that Weir takes no token that is good elsewhere.
const Audience = "weir"

const (
	// legacyIssuer is the issuer of the tokens in Secrets, which have no audience and never expire.
	legacyIssuer = "kubernetes/serviceaccount"
	// maxAge keeps a tenant from minting a token that outlives its access by years. The kubelet renews each token within a day.
	maxAge = 48 * time.Hour
	// checksPerSecond bounds the CPU time spent on tokens that have not been seen before.
	checksPerSecond = 1000
	// queueLength is the number of calls from one group of addresses that may wait for a check.
	queueLength = 8
)

// ErrUnavailable means that a token was not judged, whether or not it is good.
var ErrUnavailable = errors.New("the token cannot be verified just now")

var (
	errNoKeys     = fmt.Errorf("%w: the enforcer has not been able to load the cluster's keys", ErrUnavailable)
	errBusy       = fmt.Errorf("%w: too many new tokens are waiting to be checked", ErrUnavailable)
	errLegacy     = errors.New("the token is a legacy one from a Secret: send a projected token with the audience " + Audience)
	errNotAccount = errors.New("the token is not a ServiceAccount's projected token")
	errTooOld     = fmt.Errorf("the token was issued over %.0f hours ago: read the token's file again", maxAge.Hours())
)

// Options are all optional.
type Options struct {
	Logger *slog.Logger
	// Clock is what a token's times are compared with. Default: time.Now.
	Clock func() time.Time
}

// Verifier judges the tokens of one cluster. It is safe for concurrent use.
type Verifier struct {
	options   Options
	client    *http.Client
	apiServer string
	// trusted is nil until the issuer has been discovered.
	trusted atomic.Pointer[trust]

	checks *rate.Limiter
	// queues hold the calls that wait for a check, by their address, so that a flood of junk leaves room for other callers.
	queues [64]chan struct{}
	seed   maphash.Seed
}

// New returns a Verifier that gives ErrUnavailable until it has been started.
func New(config *rest.Config, options Options) (*Verifier, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	apiServer, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.Default())
	if options.Clock == nil {
		options.Clock = time.Now
	}
	v := &Verifier{
		options: options, client: client, apiServer: apiServer.JoinPath("/").String(),
		checks: rate.NewLimiter(checksPerSecond, checksPerSecond/10), seed: maphash.MakeSeed(),
	}
	for i := range v.queues {
		v.queues[i] = make(chan struct{}, queueLength)
	}
	return v, nil
}

// Namespace returns the namespace of an app's token that peer sent. An error says why
// there is none, in words that are meant for the caller.
func (v *Verifier) Namespace(ctx context.Context, token string, peer netip.Addr) (string, error) {
	claims, err := v.verify(ctx, token, peer)
	if err != nil {
		return "", explain(err)
	}
	if audiences := claims["aud"]; !slices.Contains(audiences, Audience) {
		return "", fmt.Errorf("the token's audience is %.100q: send a projected token with the audience %s", audiences, Audience)
	}
	namespace, age, err := v.account(claims)
	if age > maxAge {
		return "", errTooOld
	}
	return namespace, err
}

// verify returns the claims of a token that the cluster has signed.
func (v *Verifier) verify(ctx context.Context, token string, peer netip.Addr) (map[string][]string, error) {
	trusted := v.trusted.Load()
	if trusted == nil {
		return nil, errNoKeys
	}
	if !trusted.keys.Remembers(token) && !v.awaitTurn(ctx, peer) {
		return nil, errBusy
	}
	return trusted.keys.Verify(ctx, token)
}

// account returns the namespace of a token's ServiceAccount, and the token's age.
func (v *Verifier) account(claims map[string][]string) (string, time.Duration, error) {
	namespace, issued := claims["kubernetes.io.namespace"], claims["iat"]
	if len(namespace) != 1 || namespace[0] == "" || len(issued) != 1 {
		return "", 0, errNotAccount
	}
	seconds, err := strconv.ParseInt(issued[0], 10, 64)
	if err != nil {
		return "", 0, errNotAccount
	}
	return namespace[0], v.options.Clock().Sub(time.Unix(seconds, 0)), nil
}

// awaitTurn returns true when a signature may be checked. A call that waits keeps memory that
// the listeners share, although its sender is unknown, so only a few small calls may wait.
func (v *Verifier) awaitTurn(ctx context.Context, peer netip.Addr) bool {
	if v.checks.Allow() {
		return true
	}
	if caller := hold.CallerOf(ctx); caller != nil && caller.Large() {
		return false
	}
	queue := v.queue(peer)
	select {
	case queue <- struct{}{}:
		// With every queue full, this takes half a second.
		time.Sleep(v.checks.Reserve().Delay())
		<-queue
		return true
	default:
		return false
	}
}

func (v *Verifier) queue(peer netip.Addr) chan struct{} {
	return v.queues[maphash.Comparable(v.seed, peer)%uint64(len(v.queues))]
}

func explain(err error) error {
	unknown, isUnknown := errors.AsType[*jwks.UnknownIssuerError](err)
	switch {
	case isUnknown && unknown.Issuer == legacyIssuer:
		return errLegacy
	case errors.Is(err, jwks.ErrNoKeys):
		return errNoKeys
	case errors.Is(err, jwks.ErrExpired):
		return fmt.Errorf("%w: read the token's file again, since the kubelet renews it", err)
	}
	return err
}
