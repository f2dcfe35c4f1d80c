# Sends the requests of the HTTPRoute forum/forum to the enforcer.
#   kubectl label namespace envoy-gateway-system weir.dev/client=true
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata:
  name: weir
  namespace: forum
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: forum}
  extAuth:
    grpc:
      backendRefs:
        - {name: weir-enforcer, namespace: weir-system, port: 8081}
      backendSettings:
        # Past its default of 1,024 calls in flight Envoy would fail open.
        circuitBreaker: {maxParallelRequests: 65536, maxPendingRequests: 65536}
    contextExtensions:
      - {name: namespace, type: Value, value: forum}
    timeout: 1s
    failOpen: true
---
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata:
  name: forum
  namespace: weir-system
spec:
  from:
    - {group: gateway.envoyproxy.io, kind: SecurityPolicy, namespace: forum}
  to:
    - {group: "", kind: Service, name: weir-enforcer}
