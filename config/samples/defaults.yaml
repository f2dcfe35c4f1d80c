# A default that a tenant may raise, and a ceiling that it may not. The two
# cluster policies select the namespaces that are labelled tier=standard.
apiVersion: weir.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: per-client-default
spec:
  replaceable: true
  namespaceSelector:
    matchLabels:
      tier: standard
  identity:
    - clientIP: {}
  limits:
    - {name: per-minute, algorithm: SlidingLog, rate: 60/m}
---
apiVersion: weir.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: per-client-ceiling
spec:
  namespaceSelector:
    matchLabels:
      tier: standard
  identity:
    - clientIP: {}
  limits:
    - {name: per-minute, algorithm: SlidingLog, rate: 600/m}
---
apiVersion: v1
kind: Namespace
metadata:
  name: photos
  labels:
    tier: standard
---
# The tenant raises the default for its thumbnails. It asks for more than the
# ceiling, so a client gets 600 a minute. Its other paths keep the default.
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: thumbnails
  namespace: photos
spec:
  replaces: [cluster/per-client-default]
  routes:
    - pathPrefix: /thumbnails
  identity:
    - clientIP: {}
  limits:
    - {name: per-minute, algorithm: SlidingLog, rate: 1000/m}
