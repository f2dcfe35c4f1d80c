# Code generated from charts/weir by `make generate`. DO NOT EDIT.
---
# ClusterRateLimitPolicy is left out of both: it is how administrators limit tenants.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weir-view
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: roles
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [weir.dev]
    resources: [ratelimitpolicies]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weir-edit
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: roles
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [weir.dev]
    resources: [ratelimitpolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
