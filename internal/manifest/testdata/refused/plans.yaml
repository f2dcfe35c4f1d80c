# spec.limits[0].countFrom: Invalid value: must be one attribute or one jwtClaim, which a client cannot choose, and nothing else: write one such as {attribute: quota}
# spec.limits[1].countFrom: Invalid value: must be one attribute or one jwtClaim, which a client cannot choose, and nothing else: write one such as {attribute: quota}
# spec.limits[2].overrides[0].countFrom: Invalid value: must be one attribute or one jwtClaim, which a client cannot choose, and nothing else: write one such as {attribute: quota}
# spec.limits[3].resetDayFrom: Invalid value: must be one attribute or one jwtClaim, which a client cannot choose, and nothing else: write one such as {attribute: billingDay}
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: count-that-a-client-chooses}
spec:
  limits:
    - {name: a, algorithm: FixedWindow, rate: 1/s, countFrom: {header: X-Quota}}
    - {name: b, algorithm: FixedWindow, rate: 1/s, countFrom: {attribute: quota, query: quota}}
    - {name: c, algorithm: FixedWindow, rate: 1/s, overrides: [{when: [{attribute: plan}], rate: 2/s, countFrom: {}}]}
    - {name: d, algorithm: FixedWindow, rate: 1/month, resetDayFrom: {cookie: day}}
---
# spec.limits[0].countFrom: Forbidden: a BloomFilter admits each identity once: remove countFrom, or use FixedWindow
# spec.limits[1].resetDayFrom: Forbidden: places the start of a month: use FixedWindow with a rate such as 50000/month, or remove resetDayFrom
# spec.limits[2].resetDayFrom: Forbidden: places the start of a month: use FixedWindow with a rate such as 50000/month, or remove resetDayFrom
# spec.limits[3].resetDayFrom: Forbidden: distinct values are counted by the calendar's months: remove resetDayFrom
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: plans-without-effect}
spec:
  identity: [{attribute: customer}]
  limits:
    - {name: a, algorithm: BloomFilter, rate: 1/d, capacity: 10, countFrom: {attribute: quota}}
    - {name: b, algorithm: FixedWindow, rate: 1/d, resetDayFrom: {attribute: day}}
    - {name: c, algorithm: BloomFilter, rate: 1/month, capacity: 10, resetDayFrom: {attribute: day}}
    - {name: d, algorithm: FixedWindow, rate: 9/month, counts: Distinct, distinct: {query: q}, resetDayFrom: {attribute: day}}
---
# spec.identity[0].reveal: Forbidden: only a header, cookie, query or bodyField appears by hash: put reveal beside one of those, or remove it
# spec.identity[1].all[1].reveal: Forbidden: only a header, cookie, query or bodyField appears by hash: remove reveal
# spec.identity[1].reveal: Forbidden: only a header, cookie, query or bodyField appears by hash: put reveal beside one of those, or remove it
# spec.limits[0].distinct.reveal: Forbidden: only an identity is ever shown: remove reveal
# spec.routes[0].when[0].reveal: Forbidden: only an identity is ever shown: remove reveal
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: reveal-without-effect}
spec:
  routes: [{when: [{header: X-Key, reveal: true}]}]
  identity:
    - {attribute: user, reveal: true}
    - {all: [{header: X-Key}, {clientIP: {}, reveal: true}], reveal: true}
  limits: [{name: a, algorithm: FixedWindow, rate: 9/h, counts: Distinct, distinct: {query: q, reveal: true}}]
---
# spec.identity[0].ignoreCase: Forbidden: a requestPart is read in one letter case already: remove ignoreCase
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: request-part-in-any-case}
spec:
  identity: [{requestPart: Host, ignoreCase: true}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.replaces[0]: Invalid value: "shop/default": must be the name of a policy in this namespace, or cluster/NAME for a cluster policy, such as cluster/default
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: replaces-another-namespace}
spec:
  replaces: [shop/default]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.replaces: Invalid value: a cluster policy can replace only other cluster policies: write cluster/NAME
apiVersion: weir.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata: {name: replaces-a-tenant}
spec:
  replaces: [default]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
