# Code generated from charts/weir by `make generate`. DO NOT EDIT.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: weir-enforcer
  namespace: weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: enforcer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weir-enforcer
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: enforcer
rules:
  # To tell a deleted namespace from a deleted rule set.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # The issuer and the public keys of apps' and tenants' tokens. Most clusters let every account read these.
  - nonResourceURLs: [/.well-known/openid-configuration, /openid/v1/jwks]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: weir-enforcer
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: enforcer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: weir-enforcer
subjects:
  - kind: ServiceAccount
    name: weir-enforcer
    namespace: weir-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: weir-enforcer
  namespace: weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: enforcer
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: weir-enforcer
  namespace: weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: enforcer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: weir-enforcer
subjects:
  - kind: ServiceAccount
    name: weir-enforcer
    namespace: weir-system
