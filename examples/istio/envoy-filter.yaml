# Sends every request at Istio's classic ingress gateway to the enforcer, by ext_proc.
# A Gateway of Gateway API needs only a label: see docs/connect.md.
# The filter names no namespace, so each Namespace claims its hosts:
#   kubectl annotate namespace forum weir.dev/hosts=forum.example
#   kubectl label namespace istio-system weir.dev/client=true
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: weir
  namespace: istio-system
  annotations:
    # Keeps the enforcer's cluster if istiod sends a gateway only those of its routes.
    envoyfilter.istio.io/referenced-services: weir-enforcer.weir-system.svc.cluster.local
spec:
  workloadSelector:
    labels:
      istio: ingressgateway
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.router}
      patch:
        operation: INSERT_BEFORE
        value:
          name: weir
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
            grpc_service:
              envoy_grpc:
                cluster_name: outbound|8081||weir-enforcer.weir-system.svc.cluster.local
                authority: weir-enforcer.weir-system.svc.cluster.local
            # Traffic also flows when Weir's Service, and so that cluster, is gone.
            failure_mode_allow: true
            message_timeout: 2s
            allow_mode_override: true
            processing_mode: {request_header_mode: SEND, response_header_mode: SKIP}
            # What an authentication filter leaves here becomes the attributes of the request.
            metadata_options:
              forwarding_namespaces: {untyped: [weir.dev, envoy.filters.http.jwt_authn, envoy.filters.http.ext_authz]}
            # Do not add xds.route_name. Whoever writes a VirtualService chooses it, and could name another's route.
            request_attributes: [source.address]
            response_attributes: [response.code_details]
