package rls

import (
	"math"
	"strings"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/translate"
	"github.com/weir-dev/weir/internal/frontend/wire"
)

// The fields of RateLimitRequest and its parts.
const (
	requestDomain     = wire.Bytes | 1<<3
	requestDescriptor = wire.Bytes | 2<<3
	requestHits       = wire.Varint | 3<<3

	descriptorEntry    = wire.Bytes | 1<<3
	descriptorHits     = wire.Bytes | 3<<3
	descriptorNegative = wire.Varint | 4<<3

	wrapperValue = wire.Varint | 1<<3
)

// anyDomain leaves the choice of namespace to the host.
const anyDomain = "*"

// call holds the parts of a RateLimitRequest that have no place in a Request.
type call struct {
	descriptors int
	adjust      bool
	// invalid says what is wrong with an entry.
	invalid error
}

// hits is the largest hits_addend among some descriptors.
type hits struct {
	largest uint64
	// given is false if none of them has one. A 0 that is given costs nothing.
	given bool
}

func (h *hits) merge(other hits) {
	h.largest, h.given = max(h.largest, other.largest), h.given || other.given
}

// cost is the descriptors' hits_addend, which overrides that of the whole call.
func (h *hits) cost(callHits uint64) int64 {
	if !h.given {
		return int64(callHits)
	}
	return int64(min(h.largest, math.MaxInt64))
}

func decode(message []byte, r *enforcer.Request) (call, error) {
	var (
		c              call
		callHits       uint64
		charge, refund hits
		negative       bool
	)
	d, root := wire.NewDecoder(message)
	for f := range d.Fields(root) {
		switch f.Tag {
		case requestDomain:
			r.Namespace = d.String(f)
		case requestHits:
			callHits = f.Uint & math.MaxUint32
		case requestDescriptor:
			c.descriptors++
			// A refund's size comes only from descriptors that refund, never from one that charges.
			if own, isNegative := c.decodeDescriptor(&d, f, r); isNegative {
				negative = true
				refund.merge(own)
			} else {
				charge.merge(own)
			}
		}
	}
	if r.Namespace == anyDomain {
		r.Namespace = ""
	}
	r.Cost = charge.cost(callHits)
	if negative {
		c.adjust, r.Cost = true, -refund.cost(callHits)
	}
	return c, d.Err()
}

func (c *call) decodeDescriptor(d *wire.Decoder, descriptor wire.Field, r *enforcer.Request) (own hits, negative bool) {
	for f := range d.Fields(descriptor) {
		switch f.Tag {
		case descriptorEntry:
			key, value := d.Pair(f)
			c.addEntry(r, key, value)
		case descriptorHits:
			own.given = true
			for value := range d.At(f, wrapperValue) {
				own.largest = value.Uint
			}
		case descriptorNegative:
			negative = f.Uint != 0
		}
	}
	return own, negative
}

func (c *call) addEntry(r *enforcer.Request, key, value string) {
	switch key {
	case "host":
		r.Host = value
	case "method":
		r.Method = value
	case "path":
		r.Path = value
	case "route":
		r.Route = value
	case "remote_address":
		r.IP = translate.Peer(value)
	case "weir.gateway":
		r.Gateway, c.invalid = enforcer.ParseGateway(value)
	case "weir.op":
		c.adjust = c.adjust || value == "adjust"
	default:
		if name, ok := strings.CutPrefix(key, "header."); ok {
			translate.AddEnvoyHeader(r, name, value)
		} else {
			r.Attributes = append(r.Attributes, enforcer.Field{Name: key, Value: value})
		}
	}
}
