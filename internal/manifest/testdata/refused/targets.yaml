# spec.targetRefs[0].group: Invalid value: "networking.k8s.io": only Gateway API's objects can be targets: write gateway.networking.k8s.io
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: target-group}
spec:
  targetRefs: [{group: networking.k8s.io, kind: HTTPRoute, name: shop}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.targetRefs[0].name: Invalid value: "other/shop": must be the name alone, such as shop: a policy can target only objects of its own namespace
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: target-elsewhere}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: other/shop}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.targetRefs: Invalid value: one target repeats or covers another: name an object once, or give each mention of it a different sectionName
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: target-covered}
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: shop}
    - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: shop, sectionName: checkout}
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.targetRefs: Forbidden: a target is in its policy's own namespace: put a RateLimitPolicy beside the Gateway or the route, or remove targetRefs
apiVersion: weir.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata: {name: target-of-cluster}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
