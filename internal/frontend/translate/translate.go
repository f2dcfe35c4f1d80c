// Package translate holds what the front ends share in turning a call into a Request.
//
// A front end takes a Request from a pool, fills it, asks the enforcer, and
// releases it. The pool lets calls reuse the slices of headers and attributes,
// so nothing may keep a Request or those slices after its release.
package translate

import (
	"net/netip"
	"strings"
	"sync"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/ruleset"
)

// maxPooledFields keeps one outsize request from pinning its memory in the pool.
const maxPooledFields = 256

var requests = sync.Pool{New: func() any { return new(enforcer.Request) }}

// NewRequest returns an empty Request whose slices may have room to spare.
func NewRequest() *enforcer.Request {
	return requests.Get().(*enforcer.Request) //nolint:forcetypeassert // The pool holds nothing else.
}

// Release ends the use of a Request from NewRequest.
func Release(r *enforcer.Request) {
	if cap(r.Headers)+cap(r.Attributes) > maxPooledFields {
		return
	}
	clear(r.Headers)
	clear(r.Attributes)
	*r = enforcer.Request{Headers: r.Headers[:0], Attributes: r.Attributes[:0]}
	requests.Put(r)
}

// Peer parses the address that a gateway reports, with or without a port.
// Anything else, such as a Unix socket, is an absent address.
func Peer(text string) netip.Addr { return ruleset.ParseAddress(text) }

// AddEnvoyHeader adds a line of Envoy's header map to r's headers. Of the pseudo-headers it keeps the host alone.
func AddEnvoyHeader(r *enforcer.Request, name, value string) {
	switch {
	case name == ":authority":
		name = "host"
	case name == "authorization" && strings.Contains(value, ",") && strings.Contains(strings.ToLower(value), "bearer"):
		// Envoy always joins this header's lines, and "Bearer token,junk" would be no token. Other schemes have commas of their own.
		for line := range strings.SplitSeq(value, ",") {
			r.Headers = append(r.Headers, enforcer.Field{Name: name, Value: strings.Trim(line, " \t")})
		}
		return
	}
	if value != "" && !strings.HasPrefix(name, ":") {
		r.Headers = append(r.Headers, enforcer.Field{Name: name, Value: value})
	}
}

// BadRequest is the refusal of a call that could not be translated.
func BadRequest(err error) enforcer.Decision {
	return enforcer.Decision{Reason: enforcer.BadRequest, Message: err.Error()}
}
