package extauthz

import (
	"strings"

	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/translate"
	"github.com/weir-dev/weir/internal/frontend/wire"
)

// The fields of CheckRequest and its parts.
const (
	checkAttributes = wire.Bytes | 1<<3

	attributesSource    = wire.Bytes | 1<<3
	attributesRequest   = wire.Bytes | 4<<3
	attributesExtension = wire.Bytes | 10<<3
	attributesMetadata  = wire.Bytes | 11<<3
	attributesRoute     = wire.Bytes | 13<<3

	peerAddress   = wire.Bytes | 1<<3
	addressSocket = wire.Bytes | 1<<3
	socketAddress = wire.Bytes | 2<<3

	requestHTTP = wire.Bytes | 2<<3

	httpMethod       = wire.Bytes | 2<<3
	httpJoinedHeader = wire.Bytes | 3<<3
	httpPath         = wire.Bytes | 4<<3
	httpHost         = wire.Bytes | 5<<3
	httpHeaderMap    = wire.Bytes | 13<<3

	headerMapHeader = wire.Bytes | 1<<3
)

func decode(message []byte, r *enforcer.Request) error {
	d, root := wire.NewDecoder(message)
	for attributes := range d.At(root, checkAttributes) {
		for f := range d.Fields(attributes) {
			switch f.Tag {
			case attributesSource:
				for address := range d.At(f, peerAddress, addressSocket, socketAddress) {
					r.IP = translate.Peer(d.String(address))
				}
			case attributesRequest:
				for http := range d.At(f, requestHTTP) {
					decodeHTTP(&d, http, r)
				}
			case attributesExtension:
				key, value := d.Pair(f)
				addExtension(r, key, value)
			case attributesMetadata:
				r.Attributes = d.AppendAttributes(r.Attributes, f)
			case attributesRoute:
				r.GatewayRoute = decodeRoute(&d, f)
			}
		}
	}
	return d.Err()
}

// addExtension reads what Envoy's configuration, not the client, says of a route.
func addExtension(r *enforcer.Request, key, value string) {
	switch key {
	case "namespace":
		r.Namespace = value
	case "route":
		r.Route = value
	default:
		r.Attributes = append(r.Attributes, enforcer.Field{Name: key, Value: value})
	}
}

func decodeHTTP(d *wire.Decoder, http wire.Field, r *enforcer.Request) {
	for f := range d.Fields(http) {
		switch f.Tag {
		case httpMethod:
			r.Method = d.String(f)
		case httpPath:
			r.Path = d.String(f)
		case httpHost:
			r.Host = d.String(f)
		case httpJoinedHeader:
			name, values := d.Pair(f)
			addJoinedHeader(r, name, values)
		case httpHeaderMap:
			for header := range d.At(f, headerMapHeader) {
				name, value := d.Pair(header)
				translate.AddEnvoyHeader(r, name, value)
			}
		}
	}
}

// addJoinedHeader undoes Envoy's default encoding, which joins a repeated
// header with commas. Read whole, "key,junk" would be a fresh identity for
// every junk, and "Bearer token,junk" no token at all.
func addJoinedHeader(r *enforcer.Request, name, values string) {
	// Browsers put commas in this one, and its pieces would be shared by most of them.
	if name == "user-agent" {
		translate.AddEnvoyHeader(r, name, values)
		return
	}
	for value := range strings.SplitSeq(values, ",") {
		translate.AddEnvoyHeader(r, name, strings.Trim(value, " \t"))
	}
}
