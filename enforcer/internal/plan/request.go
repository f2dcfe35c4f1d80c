package plan

import (
	"net/netip"

	"github.com/weir-dev/weir/internal/body"
)

// MaxIdempotencyKey bounds the length of a Request's IdempotencyKey.
const MaxIdempotencyKey = 256

// Request is what a front end knows about one call. Every field is optional.
// The enforcer does not modify it, and keeps none of it but the strings that
// the returned Decision holds.
type Request struct {
	// Namespace is the one that the caller's configuration names. If it does
	// not exist, Host and Path choose one.
	Namespace string
	// Tenant means that the caller has proved that it belongs to Namespace, and is trusted with no other.
	// Nothing else then chooses the namespace, and the caller cannot skip or refund a cluster policy.
	Tenant bool
	// Gateway is the Gateway API Gateway that the request came through, as far as the caller's configuration says.
	Gateway GatewayRef
	// GatewayRoute is the route that the gateway chose. It is believed, so no client or tenant may be able to forge it.
	GatewayRoute RouteRef
	// ByTraefik means that the gateway is Traefik, which chooses among HTTPRoutes in an order of its own.
	ByTraefik bool
	// Route is matched against a policy's routeName.
	Route  string
	Method string
	// Host may carry a port.
	Host string
	// Path is the request target as the client sent it: undecoded, with its query.
	Path string
	// IP is the address that connected to the gateway or proxy. If it is a
	// trusted proxy, the enforcer reads the client from X-Forwarded-For in Headers.
	IP netip.Addr
	// Headers holds one Field per header line. Names match in any letter case.
	Headers []Field
	// Attributes are values that the caller vouches for, such as a user's ID.
	Attributes []Field
	// BodyFields are fields of the request's body that the caller has read.
	BodyFields []Field
	// BodyPending means that the front end can read the body, and has not. If a policy needs
	// it, the Reason is NeedsBody, nothing is charged, and the front end asks again with Body.
	BodyPending bool
	Body        *body.Body
	// Cost is charged to limits that count Cost. With 0, they charge their reserve, or if they
	// have none, deny only if their budget is spent. It may be negative in an adjustment alone.
	Cost int64
	// IdempotencyKey makes a repeat of this very request charge nothing more, for ten minutes.
	// It must be the caller's own: a client that could choose it would be charged only once.
	IdempotencyKey string
	// DryRun decides without charging.
	DryRun bool
	// Policies, if any, are the only ones consulted. A cluster policy is "cluster/NAME".
	Policies []string
}

// Field is a header or an attribute. A name may repeat.
type Field struct {
	Name, Value string
}
