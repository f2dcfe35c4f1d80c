apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {tier: free}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default, namespace: shop}
---
apiVersion: v1
kind: Pod
metadata: {name: app, namespace: shop}
spec: {serviceAccountName: default, containers: [{name: app, image: app}]}
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: checkout, namespace: shop}
spec:
  routes: [{path: /checkout}]
  identity: [{clientIP: {}}]
  limits: [{name: tries, algorithm: SlidingLog, rate: 2/h}]
---
# No controller aggregates the edit role here, so edna gets the parts that it is made of.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: edit, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:aggregate-to-edit"}
subjects: [{kind: User, name: edna}, {kind: User, name: operator}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: view, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:aggregate-to-view"}
subjects: [{kind: User, name: edna}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: weir-edit, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: weir-edit}
subjects: [{kind: User, name: edna}]
---
apiVersion: v1
kind: Endpoints
metadata: {name: weir-admin, namespace: weir-system}
subsets:
  - addresses: [{ip: 192.0.2.1, targetRef: {kind: Pod, namespace: weir-system, name: enforcer-ready}}]
    ports: [{name: admin, port: TENANT_PORT}]
