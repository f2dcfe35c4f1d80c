# spec.routes[0].pathRegex: Invalid value: "/a(": must be an RE2 expression: error parsing regexp: missing closing ): `/a(`
# spec.routes[0].when[0].regex: Invalid value: "(?!bot).*": must be an RE2 expression: error parsing regexp: invalid or unsupported Perl syntax: `(?!`
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: bad-regexes}
spec:
  routes: [{pathRegex: "/a(", when: [{header: A, regex: "(?!bot).*"}]}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.limits[0].timeZone: Invalid value: "Europe/Atlantis": is not a known time zone: write an IANA name such as Europe/Berlin
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: unknown-zone}
spec:
  limits: [{name: a, algorithm: FixedWindow, rate: 1/d, timeZone: Europe/Atlantis}]
---
# spec.limits[0].rate: Invalid value: "1/13month": must span from 1ms to a year: write at most 366d, 52w or 12month
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: over-a-year}
spec:
  limits: [{name: a, algorithm: FixedWindow, rate: 1/13month}]
---
# spec.limits[0].capacity: Invalid value: 1000000000: needs a filter of 1731 MiB, and a namespace has 256 MiB: write at most 147736424, or a higher falsePositiveRate
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: oversized-filter}
spec:
  identity: [{clientIP: {}}]
  limits: [{name: a, algorithm: BloomFilter, rate: 1/d, capacity: 1000000000}]
---
# spec.identity[0].pathParam: Invalid value: "user": is in no route's path: write a path with the segment {user}
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: unknown-parameter}
spec:
  routes: [{path: "/users/{id}"}]
  identity: [{pathParam: user}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.limits[0].penalty.maxBan: Invalid value: "10m": is shorter than the first ban: write at least 1h
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: shrinking-ban}
spec:
  identity: [{clientIP: {}}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s, penalty: {after: 5, within: 1m, ban: 1h, maxBan: 10m}}]
---
# spec.exempt[0].when[0].in[0]: Invalid value: "10.0.0.0/8": is not an IP address: for a network, write cidrs
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: network-as-value}
spec:
  exempt: [{when: [{clientIP: {}, in: [10.0.0.0/8]}]}]
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
---
# spec.namespaceSelector.matchExpressions[0].values: Required value: must be specified when `operator` is 'In' or 'NotIn'
apiVersion: weir.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata: {name: selector-without-values}
spec:
  namespaceSelector: {matchExpressions: [{key: tier, operator: In}]}
  limits: [{name: a, algorithm: FixedWindow, rate: 1/s}]
