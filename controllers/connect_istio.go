package controllers

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

var envoyFilterKind = foreignKind{schema.GroupVersionKind{Group: "networking.istio.io", Version: "v1alpha3", Kind: "EnvoyFilter"}, "envoyfilters"}

// istio connects a Gateway with an EnvoyFilter. Those add up, so none of a user's is displaced. An
// AuthorizationPolicy would not do: Istio denies every request when its provider's Service is gone.
type istio struct {
	objectWriter
	filters *optionalKind[*cachedObject]
	// host is the full name of the enforcers' Service.
	host string
}

func newIstio(mgr manager.Manager, w objectWriter, systemNamespace, clusterDomain string) (*istio, error) {
	filters, err := watchOptional(mgr, envoyFilterKind.resource(), managedSelector, readCachedObject)
	return &istio{objectWriter: w, filters: filters, host: enforcerService + "." + systemNamespace + ".svc." + clusterDomain}, err
}

func (i *istio) watch(b *builder.TypedBuilder[string], everyNamespace func(context.Context) []string) {
	namespaceOf := func(_ context.Context, filter *cachedObject) []string { return []string{filter.Namespace} }
	b.WatchesRawSource(i.filters.events(handler.TypedEnqueueRequestsFromMapFunc(namespaceOf))).
		WatchesRawSource(i.filters.availability(everyNamespace))
}

func (i *istio) connect(ctx context.Context, namespace string, gateways []*labelledGateway) (map[string]connection, error) {
	connections := map[string]connection{}
	var errs error
	for _, gateway := range gateways {
		var problem string
		if err := i.filters.unavailable(); err != nil {
			problem = envoyFilterKind.problem(enforceIstio, err)
		} else if err := i.write(ctx, gateway, envoyFilterKind, namespace, gateway.Name, i.spec(gateway)); err != nil {
			problem, errs = err.Error(), errors.Join(errs, err)
		}
		connections[gateway.Name] = connection{problem: problem}
	}
	for _, filter := range i.filters.list(namespace) {
		if _, wanted := connections[filter.connects]; !wanted {
			errs = errors.Join(errs, i.remove(ctx, envoyFilterKind, filter))
		}
	}
	return connections, errs
}

// spec puts the filter last before the router, and so after authentication, on every listener. It then tells the
// filter of each port which port that is. Where a pod listens on other ports than its Gateway, the first filter stays.
func (i *istio) spec(gateway *labelledGateway) string {
	var spec strings.Builder
	fmt.Fprintf(&spec, "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: %q}]\nconfigPatches:", gateway.Name)
	patch := func(operation, port, subFilter, caller string) {
		fmt.Fprintf(&spec, envoyFilterPatch, operation, port, subFilter, caller, i.host, enforcerGRPCPort)
	}
	patch("INSERT_BEFORE", "", "envoy.filters.http.router", gateway.key().String())
	for _, port := range gateway.ports {
		patch("REPLACE", fmt.Sprint("portNumber: ", port), "weir", fmt.Sprintf("%s:%d", gateway.key(), port))
	}
	return spec.String()
}

// The filter names its Gateway and not the route, because Istio passes on whatever name a tenant gives a rule.
const envoyFilterPatch = `
- applyTo: HTTP_FILTER
  match:
    context: GATEWAY
    listener:
      %[2]s
      filterChain:
        filter:
          name: envoy.filters.network.http_connection_manager
          subFilter: {name: %[3]s}
  patch:
    operation: %[1]s
    value:
      name: weir
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
        grpc_service:
          envoy_grpc: {cluster_name: "outbound|%[6]d||%[5]s", authority: %[5]q}
          initial_metadata: [{key: weir-gateway, value: %[4]q}]
        failure_mode_allow: true
        message_timeout: 2s
        allow_mode_override: true
        processing_mode: {request_header_mode: SEND, response_header_mode: SKIP}
        metadata_options:
          forwarding_namespaces: {untyped: [weir.dev, envoy.filters.http.jwt_authn, envoy.filters.http.ext_authz]}
        request_attributes: [source.address]
        response_attributes: [response.code_details]`
