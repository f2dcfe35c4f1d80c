# Sends the requests of one rule to the enforcer, with the ExternalAuth filter of Gateway API's experimental channel.
# The filter always fails closed, so take it out before you remove Weir.
#   kubectl -n infra label gateway edge weir.dev/enforce=manual
#   kubectl label namespace GATEWAY_PODS_NAMESPACE weir.dev/client=true
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: shop
  namespace: shop
spec:
  parentRefs: [{name: edge, namespace: infra}]
  hostnames: [shop.example]
  rules:
    - name: checkout
      matches: [{path: {type: PathPrefix, value: /checkout}}]
      filters:
        - type: ExternalAuth
          externalAuth:
            # Weir does not speak the filter's HTTP protocol.
            protocol: GRPC
            backendRef: {name: weir-enforcer, namespace: weir-system, port: 8081}
            # With no allowedHeaders, every header is sent.
            grpc: {}
      backendRefs: [{name: shop, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata:
  name: shop
  namespace: weir-system
spec:
  from:
    - {group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: shop}
  to:
    - {group: "", kind: Service, name: weir-enforcer}
