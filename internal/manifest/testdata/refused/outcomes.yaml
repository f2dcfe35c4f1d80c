# spec.limits[0].rate: Forbidden: Concurrency limits the requests in flight, not their rate: write capacity, and put the rate in a second limit
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: rate-on-concurrency}
spec:
  limits: [{name: a, algorithm: Concurrency, capacity: 5, rate: 1/s}]
---
# spec.limits[0].capacity: Required value: write how many requests may be in flight, from 1 to 100000
# spec.limits[1].capacity: Invalid value: Concurrency stores every slot, so its capacity is at most 100000
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: concurrency-without-slots}
spec:
  limits:
    - {name: a, algorithm: Concurrency}
    - {name: b, algorithm: Concurrency, capacity: 100001}
---
# spec.limits[0].overrides: Invalid value: an override of Concurrency has a capacity from 1 to 100000, and no rate
# spec.limits[1].overrides: Invalid value: an override of Concurrency has a capacity from 1 to 100000, and no rate
# spec.limits[2].overrides: Invalid value: an override of Concurrency has a capacity from 1 to 100000, and no rate
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: concurrency-overrides}
spec:
  limits:
    - {name: a, algorithm: Concurrency, capacity: 5, overrides: [{when: [{header: X-Plan}]}]}
    - {name: b, algorithm: Concurrency, capacity: 5, overrides: [{when: [{header: X-Plan}], capacity: 9, rate: 1/s}]}
    - {name: c, algorithm: Concurrency, capacity: 5, overrides: [{when: [{header: X-Plan}], capacity: 100001}]}
---
# spec.limits[0].counts: Forbidden: each request takes one slot of a Concurrency limit: remove counts
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: cost-on-concurrency}
spec:
  limits: [{name: a, algorithm: Concurrency, capacity: 5, counts: Cost}]
---
# spec.limits[0].maxHold: Forbidden: only Concurrency holds a slot: remove maxHold
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: hold-on-window}
spec:
  limits: [{name: a, algorithm: FixedWindow, rate: 10/m, maxHold: 1m}]
---
# spec.limits[0].countStatuses: Forbidden: Concurrency frees its slot whatever the status, and a BloomFilter cannot give a charge back: remove countStatuses, or use a window or a bucket
# spec.limits[1].countStatuses: Forbidden: Concurrency frees its slot whatever the status, and a BloomFilter cannot give a charge back: remove countStatuses, or use a window or a bucket
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: statuses-that-cannot-count}
spec:
  limits:
    - {name: a, algorithm: Concurrency, capacity: 5, countStatuses: ["401"]}
    - {name: b, algorithm: BloomFilter, rate: 1/d, capacity: 5, identity: [{clientIP: {}}], countStatuses: ["401"]}
---
# spec.limits[0].countStatuses[0]: Invalid value: "integer": spec.limits[0].countStatuses[0] in body must be of type string: "integer": put it in quotes, as "401"
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: unquoted-status}
spec:
  limits: [{name: a, algorithm: FixedWindow, rate: 10/m, countStatuses: [401]}]
---
# spec.limits[0].countStatuses[0]: Invalid value: "600": must be a quoted HTTP status from '100' to '599', or a class such as '5xx'
# spec.limits[0].countStatuses[1]: Invalid value: "5XX": must be a quoted HTTP status from '100' to '599', or a class such as '5xx'
# spec.limits[0].countStatuses[2]: Invalid value: "40x": must be a quoted HTTP status from '100' to '599', or a class such as '5xx'
# spec.limits[0].countStatuses[3]: Invalid value: "401,403": must be a quoted HTTP status from '100' to '599', or a class such as '5xx'
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: not-statuses}
spec:
  limits: [{name: a, algorithm: FixedWindow, rate: 10/m, countStatuses: ["600", 5XX, 40x, "401,403"]}]
---
# spec.limits[0].countStatuses[1]: Duplicate value: "401"
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: same-status}
spec:
  limits: [{name: a, algorithm: FixedWindow, rate: 10/m, countStatuses: ["401", "401"]}]
---
# spec.limits[0].reserve: Forbidden: is a cost: add counts: Cost, or remove reserve
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: reserve-without-cost}
spec:
  limits: [{name: a, algorithm: FixedWindow, rate: 10/m, reserve: 5}]
---
# spec.limits[0].costFrom: Forbidden: gives a cost: add counts: Cost, or remove costFrom
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: cost-from-without-cost}
spec:
  limits: [{name: a, algorithm: FixedWindow, rate: 10/m, costFrom: {llmTokens: Total}}]
---
# spec.limits[0].costFrom: Invalid value: set exactly one of llmTokens and responseHeader, such as llmTokens: Total
# spec.limits[1].costFrom: Invalid value: set exactly one of llmTokens and responseHeader, such as llmTokens: Total
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: cost-from-none-or-both}
spec:
  limits:
    - {name: a, algorithm: FixedWindow, rate: 10/m, counts: Cost, costFrom: {}}
    - {name: b, algorithm: FixedWindow, rate: 10/m, counts: Cost, costFrom: {llmTokens: Total, responseHeader: X-Cost}}
---
# spec.limits[0].distinct: Invalid value: counts: Distinct and distinct go together: write both, as in distinct: {bodyField: username}, or neither
# spec.limits[1].distinct: Invalid value: counts: Distinct and distinct go together: write both, as in distinct: {bodyField: username}, or neither
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: half-of-distinct}
spec:
  limits:
    - {name: a, algorithm: FixedWindow, rate: 10/m, counts: Distinct}
    - {name: b, algorithm: FixedWindow, rate: 10/m, distinct: {bodyField: user}}
---
# spec.limits[0].distinct: Forbidden: only FixedWindow with start Clock counts distinct values: use that
# spec.limits[1].distinct: Forbidden: only FixedWindow with start Clock counts distinct values: use that
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: distinct-off-the-clock}
spec:
  limits:
    - {name: a, algorithm: SlidingLog, rate: 10/m, counts: Distinct, distinct: {bodyField: user}}
    - {name: b, algorithm: FixedWindow, rate: 10/m, start: FirstRequest, counts: Distinct, distinct: {bodyField: user}}
---
# spec.limits[0].distinct: Invalid value: set exactly one of clientIP, header, cookie, query, pathParam, attribute, jwtClaim, bodyField and requestPart; clientIP is written clientIP: {}
# spec.limits[1].distinct: Invalid value: set exactly one of clientIP, header, cookie, query, pathParam, attribute, jwtClaim, bodyField and requestPart; clientIP is written clientIP: {}
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: distinct-sources}
spec:
  limits:
    - {name: a, algorithm: FixedWindow, rate: 10/m, counts: Distinct, distinct: {}}
    - {name: b, algorithm: FixedWindow, rate: 10/m, counts: Distinct, distinct: {bodyField: user, query: user}}
---
# spec.limits[0].rate: Invalid value: counts: Distinct stores every value, so its COUNT is at most 10000
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: many-distinct}
spec:
  limits: [{name: a, algorithm: FixedWindow, rate: 10001/h, counts: Distinct, distinct: {bodyField: user}}]
