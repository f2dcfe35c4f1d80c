# The scripts run side by side, and keep apart by policy or identity. No window ends under them.
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: login}
spec:
  routes: [{routeName: login}]
  identity: [{jwtClaim: {name: sub, issuer: "https://id.example"}}, {clientIP: {}}]
  limits:
    - {name: tries, algorithm: SlidingLog, rate: 2/h, penalty: {after: 2, within: 1h, ban: 3d}}
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: api, namespace: forum}
spec:
  routes: [{path: /a}, {path: /b}]
  identity: [{header: X-Api-Key}, {attribute: user}, {all: [{attribute: org}, {attribute: team}]}]
  limits:
    - {name: burst, algorithm: TokenBucket, rate: 1/d, capacity: 50, perRoute: true}
    - name: daily
      algorithm: FixedWindow
      start: FirstRequest
      rate: 2/d
      overrides: [{when: [{attribute: plan, in: [pro]}], rate: 10/d}]
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: coupon}
spec:
  routes: [{routeName: coupon}]
  identity: [{attribute: phone}]
  limits: [{name: once, algorithm: BloomFilter, rate: 1/12month, capacity: 1000}]
---
apiVersion: weir.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata: {name: export}
spec:
  counters: Shared
  routes: [{routeName: export}]
  limits: [{name: all, algorithm: SlidingLog, rate: 1/d}]
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: signin, namespace: accounts}
spec:
  identity: [{bodyField: username, ignoreCase: true}]
  whenNoIdentity: Skip
  limits:
    - {name: in-flight, algorithm: Concurrency, capacity: 2, maxHold: 1h}
    - {name: devices, algorithm: FixedWindow, rate: 3/12month, counts: Distinct, distinct: {attribute: device}}
    - {name: failures, algorithm: SlidingLog, rate: 5/h, countStatuses: ["401"]}
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: signin, namespace: incident}
spec:
  routes: [{path: /login}]
  identity: [{clientIP: {}}]
  limits: [{name: tries, algorithm: SlidingLog, rate: 1/h, penalty: {after: 1, within: 1h, ban: 1h}}]
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: keys, namespace: incident}
spec:
  routes: [{path: /api}]
  identity: [{header: X-Api-Key}, {attribute: user}]
  limits: [{name: hourly, algorithm: SlidingLog, rate: 100/h}]
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: orders, namespace: market}
spec:
  identity: [{header: X-Api-Key}, {attribute: user}]
  limits: [{name: daily, algorithm: FixedWindow, start: FirstRequest, rate: 2/d}]
