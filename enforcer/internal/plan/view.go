package plan

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/weir-dev/weir/internal/ruleset"
)

// MaxValues bounds the distinct identities that one request may have under one limit, and its bearer tokens.
const MaxValues = 8

// Config says how to read requests.
type Config struct {
	// TrustedProxies are the peers whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// ClientIPHeader, if set, takes the place of X-Forwarded-For in the requests that have it.
	ClientIPHeader string
	// Tokens verifies bearer tokens. If nil, every jwtClaim is absent.
	Tokens TokenVerifier
	// AllowRefunds admits adjustments with a negative cost.
	AllowRefunds bool
}

// TokenVerifier reads the claims of bearer tokens.
type TokenVerifier interface {
	// Claim returns a claim's values, or nil unless the token is the issuer's and is valid now.
	// For a source with an audience, the enforcer first asks for the claim "aud".
	Claim(ctx context.Context, token, issuer, name string) []string
}

// View reads a Request. It works out each part when a policy first asks for it, and remembers it for the next.
type View struct {
	*Request
	// Placements are the ways that the request may take through a gateway. A RouteTable fills them in.
	Placements []Placement
	// TargetsOnly lists the namespaces that judge the request only by their policies with targets.
	TargetsOnly []string
	search      search

	ctx    context.Context
	config *Config

	normalHost  string
	hasHost     bool
	sentPath    string
	sentQuery   string
	hasTarget   bool
	readings    ruleset.Readings
	hasReadings bool
	// unplaceable means that the readings which were not worked out may belong to another namespace.
	unplaceable bool
	methodList  []string
	client      netip.Addr
	hasClient   bool
	// addressText is the client's address, cut to addressBits of IPv4 and IPv6.
	addressText string
	addressBits [2]int
	body        bodyView

	// budget is the matching work that the request has left.
	budget ruleset.Budget
	// raw and scratch hold a source's values, as they were sent and as they count.
	raw, scratch []string
	// known has the first sources that were read. Their values are parts of knownValues.
	known       []knownSource
	knownValues []string
	// sawSeveral is set by a condition whose source has more than one value.
	sawSeveral bool
	// excess is set by reading a part of the request that is past a bound. It is the message of the refusal.
	excess string
}

func tooManyValues(of string) string {
	return fmt.Sprintf("The request has more than %d values of %s.", MaxValues, of)
}

// Reset points the view at a request, and keeps its memory for that.
func (v *View) Reset(ctx context.Context, request *Request, config *Config) {
	v.Request, v.ctx, v.config = request, ctx, config
	v.hasHost, v.hasTarget, v.hasReadings, v.hasClient, v.unplaceable = false, false, false, false, false
	v.methodList, v.addressBits, v.excess = v.methodList[:0], [2]int{}, ""
	v.Placements, v.TargetsOnly = v.Placements[:0], v.TargetsOnly[:0]
	if v.body.everAsked {
		v.body = bodyView{}
	}
	v.budget, v.known, v.knownValues = ruleset.MaxSteps, v.known[:0], v.knownValues[:0]
}

// Release lets go of the request.
func (v *View) Release() { v.Request, v.ctx = nil, nil }

// NormalHost is the host in the form that routes match.
func (v *View) NormalHost() string {
	if !v.hasHost {
		v.normalHost, v.hasHost = ruleset.NormalHost(v.Host), true
	}
	return v.normalHost
}
