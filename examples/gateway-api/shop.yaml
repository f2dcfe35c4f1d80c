# A platform team's Gateway with a limit for every client, and a shop's route
# with a strict limit on one rule. Try it without a cluster:
#
#   weir explain --policies examples/gateway-api/shop.yaml -X POST http://shop.example/checkout --ip 203.0.113.5
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: edge
  namespace: infra
  labels:
    weir.dev/enforce: envoy-gateway
spec:
  gatewayClassName: eg
  listeners:
    - name: web
      protocol: HTTP
      port: 80
      allowedRoutes:
        namespaces: {from: All}
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: per-client
  namespace: infra
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: edge}
  identity:
    - clientIP: {}
  limits:
    - {name: minute, algorithm: SlidingWindow, rate: 600/m}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: shop
  namespace: shop
spec:
  parentRefs:
    - {name: edge, namespace: infra}
  hostnames: [shop.example]
  rules:
    - name: checkout
      matches:
        - path: {type: PathPrefix, value: /checkout}
      backendRefs:
        - {name: checkout, port: 80}
    - name: pages
      backendRefs:
        - {name: storefront, port: 80}
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: checkout
  namespace: shop
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: shop, sectionName: checkout}
  identity:
    - clientIP: {}
  limits:
    - {name: burst, algorithm: TokenBucket, capacity: 3, rate: 6/m}
