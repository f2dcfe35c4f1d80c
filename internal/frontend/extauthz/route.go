package extauthz

import (
	"github.com/weir-dev/weir/api/v1alpha1"
	"github.com/weir-dev/weir/enforcer"
	"github.com/weir-dev/weir/internal/frontend/wire"
)

// The fields of Envoy's Metadata, and of the Structs in it.
const (
	mapEntry   = wire.Bytes | 1<<3
	entryValue = wire.Bytes | 2<<3

	valueString = wire.Bytes | 3<<3
	valueStruct = wire.Bytes | 5<<3
	valueList   = wire.Bytes | 6<<3
	listItem    = wire.Bytes | 1<<3
)

// nameGateway reads the context extension "weir.gateway".
func nameGateway(r *enforcer.Request) (err error) {
	for _, extension := range r.Attributes {
		if extension.Name == "weir.gateway" {
			r.Gateway, err = enforcer.ParseGateway(extension.Value)
		}
	}
	return err
}

// decodeRoute reads the route that Envoy Gateway names in its metadata, which a SecurityPolicy sends with includeRouteMetadata.
func decodeRoute(d *wire.Decoder, metadata wire.Field) (route enforcer.RouteRef) {
	resources := lookUp(d, lookUp(d, metadata, "envoy-gateway"), "resources")
	for resource := range d.At(resources, valueList, listItem, valueStruct) {
		// A tenant's annotations are a Struct of their own, and so cannot stand for any of these.
		for entry := range d.At(resource, mapEntry) {
			key, _ := d.Pair(entry)
			for value := range d.At(entry, entryValue, valueString) {
				switch key {
				case "kind":
					route.Kind = v1alpha1.TargetKind(d.String(value))
				case "namespace":
					route.Namespace = d.String(value)
				case "name":
					route.Name = d.String(value)
				case "sectionName":
					route.RuleName = d.String(value)
				}
			}
		}
		break
	}
	if route.Kind != v1alpha1.KindHTTPRoute && route.Kind != v1alpha1.KindGRPCRoute {
		return enforcer.RouteRef{}
	}
	return route
}

// lookUp returns the value of a key in a message whose first field is a map, or an empty message.
func lookUp(d *wire.Decoder, message wire.Field, want string) (value wire.Field) {
	for entry := range d.At(message, mapEntry) {
		if key, _ := d.Pair(entry); key == want {
			for f := range d.At(entry, entryValue) {
				value = f
			}
		}
	}
	return value
}
