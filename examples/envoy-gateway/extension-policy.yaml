# Connects the Gateway infra/edge by hand, as the label weir.dev/enforce=envoy-gateway would.
# If the Gateway has an EnvoyExtensionPolicy already, add this extProc to that one.
#   kubectl -n infra label gateway edge weir.dev/enforce=manual
#   kubectl label namespace envoy-gateway-system weir.dev/client=true
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata:
  name: weir
  namespace: infra
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: edge}
  extProc:
    - backendRefs:
        - {name: weir-enforcer, namespace: weir-system, port: 8081}
      backendSettings:
        # Past its default of 1,024 calls in flight Envoy would fail open.
        circuitBreaker: {maxParallelRequests: 65536, maxPendingRequests: 65536}
      # With false, every route also answers 500 once Weir's Service or the grant below is gone.
      failOpen: true
      messageTimeout: 2s
      # What an authentication filter leaves here becomes the attributes of the request.
      metadata:
        accessibleNamespaces: [weir.dev, envoy.filters.http.jwt_authn, envoy.filters.http.ext_authz]
      processingMode:
        allowModeOverride: true
        request: {attributes: [source.address, xds.route_name]}
        response: {attributes: [response.code_details]}
---
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata:
  name: infra
  namespace: weir-system
spec:
  from:
    - {group: gateway.envoyproxy.io, kind: EnvoyExtensionPolicy, namespace: infra}
  to:
    - {group: "", kind: Service, name: weir-enforcer}
