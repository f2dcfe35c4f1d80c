apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: posting}
spec:
  routes:
    - {pathPrefix: /posts}
  identity:
    - attribute: user
    - clientIP: {}
  limits:
    - {name: burst, algorithm: TokenBucket, capacity: 2, rate: 1/h}
