# A default may be named, and so may a policy that does not exist. A ceiling may not.
- namespace: &shop {name: shop}
  clusterPolicies: &cluster
    - metadata: {name: default, uid: d, generation: 1}
      spec: {replaceable: true, limits: &limits [{name: all, algorithm: FixedWindow, rate: 1/s}]}
    - &ceiling
      metadata: {name: ceiling, uid: c, generation: 1}
      spec: {limits: *limits}
  policies:
    - &raise
      metadata: {name: raise, uid: r, generation: 1}
      spec: {replaces: [cluster/default, cluster/later, base], limits: *limits}
    - &base
      metadata: {name: base, uid: b, generation: 1}
      spec: {limits: *limits}
    - metadata: {name: greedy, uid: g, generation: 1}
      spec: {replaces: [cluster/ceiling, greedy], limits: *limits}
# The edit that closes a cycle is refused, and not the policies that are in force.
- namespace: *shop
  clusterPolicies: *cluster
  policies:
    - *raise
    - metadata: {name: base, uid: b, generation: 2}
      spec: {replaces: [raise], limits: *limits}
# The default becomes a ceiling. The tenant's policy stalls, and its own limits stay.
- namespace: *shop
  clusterPolicies:
    - metadata: {name: default, uid: d, generation: 2}
      spec: {limits: *limits}
    - *ceiling
  policies: [*raise, *base]
# New policies on a cycle are all refused. One that only leads to the cycle is not.
- namespace: *shop
  clusterPolicies:
    - metadata: {name: a, uid: a, generation: 1}
      spec: {replaceable: true, replaces: [cluster/b], limits: *limits}
    - metadata: {name: b, uid: b, generation: 1}
      spec: {replaceable: true, replaces: [cluster/c], limits: *limits}
    - metadata: {name: c, uid: c, generation: 1}
      spec: {replaceable: true, replaces: [cluster/a], limits: *limits}
    - metadata: {name: d, uid: d, generation: 1}
      spec: {replaces: [cluster/a], limits: *limits}
