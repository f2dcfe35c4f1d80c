// Package enforcer decides requests against rate limit policies.
//
// A feed gives an Enforcer one rule set for each namespace. A front end hands it
// a Request, and gets back a Decision. In between, the Enforcer chooses the
// request's namespace and takes three steps, each in a package of its own. It
// plans which counters the request must pass. It reserves room in all of them or
// in none, against Redis or its own memory. Then it reports the outcome to the
// metrics and the log.
//
// Some limits depend on how a request ends. They charge first, and the Decision
// has a receipt with which Settle later frees a slot or corrects the charge.
//
// Enforcers that share a Store and an IdentityKey share their counts exactly.
package enforcer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/net/http/httpguts"

	"github.com/weir-dev/weir/enforcer/internal/ledger"
	"github.com/weir-dev/weir/enforcer/internal/meter"
	"github.com/weir-dev/weir/enforcer/internal/observe"
	"github.com/weir-dev/weir/enforcer/internal/peers"
	"github.com/weir-dev/weir/enforcer/internal/plan"
	"github.com/weir-dev/weir/enforcer/internal/receipt"
	"github.com/weir-dev/weir/enforcer/internal/sketch"
	"github.com/weir-dev/weir/internal/chrono"
	"github.com/weir-dev/weir/internal/keyspace"
	"github.com/weir-dev/weir/internal/store"
)

// Options configures an Enforcer. The zero value counts in memory.
type Options struct {
	// Store keeps the counters. If nil, they are in this process's memory.
	Store Store
	// Prefix begins every key. It is "weir" if empty.
	Prefix string
	// IdentityKey keys the hashes in keys, so that a reader of the store cannot
	// guess identities, and signs receipts. Enforcers that share counters must share it.
	IdentityKey []byte
	// Namespace, if set, judges every request.
	Namespace string
	// DefaultNamespace judges a request that no other claims. It is "default" if empty.
	DefaultNamespace string
	// TrustedProxies are the peers whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// ClientIPHeader, if set, is a header in which trusted proxies name the client, such as
	// CF-Connecting-IP. X-Forwarded-For is then read only for requests that have no address in it.
	ClientIPHeader string
	// Tokens verifies bearer tokens. If nil, every jwtClaim is absent.
	Tokens TokenVerifier
	// AllowRefunds admits adjustments with a negative cost.
	AllowRefunds bool
	// LogIdentities logs raw identities in place of their hashes.
	LogIdentities bool
	// MemoryBytes bounds the counters in memory: all of them without a Store,
	// or else those of the Local fail mode. It is 64 MiB if 0.
	MemoryBytes int64
	// Logger is slog's default if nil.
	Logger *slog.Logger
	// Observer, if set, is told of the decisions in place of the metrics, the log and Top.
	Observer Observer
	// Clock replaces the store's clock, and Sleep the wait of a delayed request.
	Clock func() time.Time
	Sleep func(context.Context, time.Duration) error
}

type (
	// Request is what a front end knows about one call.
	Request = plan.Request
	// Field is a header or an attribute.
	Field = plan.Field
	// GatewayRef names the Gateway that a request came through.
	GatewayRef = plan.GatewayRef
	// RouteRef names the HTTPRoute or GRPCRoute that a gateway chose, and its rule.
	RouteRef = plan.RouteRef
	// TokenVerifier reads the claims of bearer tokens. jwks.New returns one.
	TokenVerifier = plan.TokenVerifier
	// Store keeps counters. redisstore.Open returns one.
	Store = store.Store
	// Observer is told of each decision, as an Event.
	Observer = observe.Observer
	// Event is one decision: what was planned, what was charged, and what the answer was.
	Event = observe.Event
)

// ParseGateway reads NAMESPACE/NAME, which /LISTENER or :PORT may follow. An empty text names no Gateway.
func ParseGateway(text string) (GatewayRef, error) { return plan.ParseGateway(text) }

// MaxValues bounds the distinct identities that one request may have under one limit, and its bearer tokens.
const MaxValues = plan.MaxValues

// Enforcer decides requests. It is safe for concurrent use, and is a prometheus.Collector.
type Enforcer struct {
	options Options
	config  plan.Config
	meter   *meter.Meter
	bans    *ledger.Ledger
	signer  *receipt.Signer
	metrics *observe.Metrics
	log     *observe.Log
	sketch  sketch.Sketch
	// peers is nil unless the store is one that enforcers share.
	peers *peers.Member
	// fingerprint is slow to compute, so it waits for its first use.
	fingerprint func() string

	// applying serialises the changes to namespaces and claims.
	applying   sync.Mutex
	namespaces sync.Map
	claims     claims
	routes     plan.RouteTable
	// hasTargets means that some policy has had targetRefs.
	hasTargets atomic.Bool
	// removed has the last namespaces that were removed, whose counters may be deleted.
	removed []string
	// emptyDefault stands in for a default namespace that has no rule set.
	emptyDefault *namespace
}

// New returns an Enforcer with no rule sets, which allows everything.
func New(options Options) (*Enforcer, error) {
	options.Prefix, options.Logger = cmp.Or(options.Prefix, "weir"), cmp.Or(options.Logger, slog.Default())
	options.DefaultNamespace = cmp.Or(options.Namespace, options.DefaultNamespace, "default")
	if strings.ContainsAny(options.Prefix, "{}") {
		return nil, fmt.Errorf("the key prefix %q has a brace, which would put every key on one shard", options.Prefix)
	}
	if options.MemoryBytes < 0 {
		return nil, errors.New("the memory store's size must be positive")
	}
	if name := options.ClientIPHeader; name != "" && !httpguts.ValidHeaderFieldName(name) {
		return nil, fmt.Errorf("the client IP header %q is not the name of a header", name)
	}
	if options.ClientIPHeader != "" && len(options.TrustedProxies) == 0 {
		return nil, errors.New("a client IP header is believed only from trusted proxies, and there are none")
	}
	if options.Sleep == nil {
		options.Sleep = sleep
	}

	e := &Enforcer{
		options: options,
		config: plan.Config{
			TrustedProxies: options.TrustedProxies, ClientIPHeader: options.ClientIPHeader,
			Tokens: options.Tokens, AllowRefunds: options.AllowRefunds,
		},
		meter: meter.New(options.Store, options.MemoryBytes),
		log:   observe.NewLog(options.Logger, options.LogIdentities),
	}
	e.fingerprint = sync.OnceValue(func() string { return keyspace.Fingerprint(options.Prefix, options.IdentityKey) })
	secret := options.IdentityKey
	if len(secret) == 0 && options.Store == nil {
		// No other enforcer needs to read these receipts, so nobody need be able to forge them.
		secret = []byte(rand.Text())
	}
	e.signer = receipt.NewSigner(options.Prefix, secret)
	e.metrics = observe.NewMetrics(e.meter, reasons, settlementReasons, options.Prefix)
	e.emptyDefault = e.newNamespace(&plan.Rules{Namespace: options.DefaultNamespace}, nil)
	e.peers = e.newMember()
	e.meter.Keep(e.countersInUse)
	e.bans = ledger.New(ledger.Options{
		Store: e.meter.Documents(), Prefix: options.Prefix, Secret: options.IdentityKey, Namespace: options.Namespace, Changed: e.bindBans,
	})
	return e, nil
}

// Run returns the memory of expired counters now and then, and counts the receipts that have
// lapsed, until ctx ends. Without it memory is still bounded, but shrinks only under traffic.
// Run also follows the other enforcers' bans, and answers them for their Top.
func (e *Enforcer) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { e.followBans(ctx) })
	if e.peers != nil {
		running.Go(func() { e.peers.Serve(ctx) })
	}
	for sleep(ctx, 5*time.Second) == nil {
		e.sweep(ctx)
	}
}

func (e *Enforcer) sweep(ctx context.Context) {
	for _, lapse := range e.meter.FindLapses(ctx, e.now()) {
		if ns := e.namespace(lapse.Namespace); ns != nil {
			ns.metrics.CountLapse(lapse)
		}
	}
	e.meter.Sweep(e.now())
}

// Fingerprint stands for the Prefix and the IdentityKey, and reveals neither. Enforcers
// whose fingerprints differ share no counter. It is empty if the counters are in memory.
func (e *Enforcer) Fingerprint() string {
	if e.options.Store == nil {
		return ""
	}
	return e.fingerprint()
}

// DefaultNamespace returns the namespace that judges a request that no other claims.
func (e *Enforcer) DefaultNamespace() string { return e.options.DefaultNamespace }

// Describe implements prometheus.Collector.
func (e *Enforcer) Describe(ch chan<- *prometheus.Desc) { e.metrics.Describe(ch) }

// Collect implements prometheus.Collector.
func (e *Enforcer) Collect(ch chan<- prometheus.Metric) {
	e.metrics.Collect(ch)
	observe.CollectFingerprint(ch, e.Fingerprint())
	hasDefault := false
	for ns := range e.allNamespaces {
		hasDefault = hasDefault || ns.rules.Namespace == e.options.DefaultNamespace
		ns.metrics.CollectRuleSet(ch, ns.refused.Load())
		ns.metrics.Collect(ch)
	}
	if !hasDefault {
		e.emptyDefault.metrics.Collect(ch)
	}
}

func (e *Enforcer) now() chrono.Micros {
	if e.options.Clock != nil {
		return chrono.At(e.options.Clock())
	}
	return e.meter.Now()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
