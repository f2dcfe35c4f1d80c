# spec.identity[0]: Invalid value: set exactly one of clientIP, header, cookie, query, pathParam, attribute, jwtClaim, bodyField, requestPart, all and shared; clientIP is written clientIP: {}, and a combination all: [...]
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: null-source}
spec:
  identity:
    - clientIP:
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.identity[0]: Invalid value: set exactly one of clientIP, header, cookie, query, pathParam, attribute, jwtClaim, bodyField, requestPart, all and shared; clientIP is written clientIP: {}, and a combination all: [...]
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: two-sources}
spec:
  identity: [{header: X-User, clientIP: {}}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.identity[0].all[0]: Invalid value: set exactly one of clientIP, header, cookie, query, pathParam, attribute, jwtClaim, bodyField and requestPart; clientIP is written clientIP: {}
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: two-sources-in-all}
spec:
  identity: [{all: [{header: X-User, cookie: id}]}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.identity[0].all: Too many: 5: must have at most 4 items
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: five-in-all}
spec:
  identity: [{all: [{query: a}, {query: b}, {query: c}, {query: d}, {query: e}]}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.identity: Invalid value: every request has the shared identity, so nothing after it is tried: put shared last
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: shared-first}
spec:
  identity: [{shared: {}}, {clientIP: {}}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.identity[0].header: Invalid value: "X-User: 42": must be a name alone, without spaces, colon or value, such as X-Api-Key
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: header-with-value}
spec:
  identity: [{header: "X-User: 42"}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.identity[0].clientIP.ipv4Prefix: Invalid value: 64: spec.identity[0].clientIP.ipv4Prefix in body should be less than or equal to 32
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: long-prefix}
spec:
  identity: [{clientIP: {ipv4Prefix: 64}}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.identity[0].jwtClaim.issuer: Required value
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: claim-without-issuer}
spec:
  identity: [{jwtClaim: {name: sub}}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.identity[0].ignoreCase: Forbidden: an address has no letter case: remove ignoreCase
# spec.identity[1].ignoreCase: Forbidden: applies to one source: move it into the sources of all, or remove it
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: ignore-case}
spec:
  identity: [{clientIP: {}, ignoreCase: true}, {all: [{header: A}], ignoreCase: true}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.routes[0].when[0]: Invalid value: set exactly one of clientIP, header, cookie, query, pathParam, attribute, jwtClaim, bodyField and requestPart; clientIP is written clientIP: {}
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: condition-without-source}
spec:
  routes: [{when: [{in: [a]}]}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.routes[0].when[0]: Invalid value: set only one of in, notIn, regex, cidrs and absent; to test a source twice, write two conditions
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: two-tests}
spec:
  routes: [{when: [{header: A, in: [a], regex: b}]}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.routes[0].when[0].absent: Invalid value: false: can only be true: a condition with only a source already means present
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: absent-false}
spec:
  routes: [{when: [{header: A, absent: false}]}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.routes[0].when[0].in[1]: Invalid value: "boolean": spec.routes[0].when[0].in[1] in body must be of type string: "boolean": put it in quotes, as "NO"
# spec.routes[0].when[0].in[2]: Invalid value: "integer": spec.routes[0].when[0].in[2] in body must be of type string: "integer": put it in quotes, as "42"
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: unquoted-values}
spec:
  routes: [{when: [{header: X-Country, in: [SE, NO, 42]}]}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.exempt[0].when[0].cidrs[0]: Invalid value: "10.0.0.1": must be an address range such as 10.0.0.0/8 or 2001:db8::/32; one address is 203.0.113.5/32
# spec.exempt[0].when[0].cidrs[1]: Invalid value: "10.0.0.0/33": must be an address range such as 10.0.0.0/8 or 2001:db8::/32; one address is 203.0.113.5/32
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: not-ranges}
spec:
  exempt: [{when: [{clientIP: {}, cidrs: [10.0.0.1, 10.0.0.0/33]}]}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
