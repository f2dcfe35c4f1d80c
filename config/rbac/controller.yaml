# Code generated from charts/weir by `make generate`. DO NOT EDIT.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: weir-controller
  namespace: weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weir-controller
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: controller
rules:
  - apiGroups:
    - ""
    resources:
    - namespaces
    verbs:
    - list
    - watch
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - events.k8s.io
    resources:
    - events
    verbs:
    - create
    - patch
  - apiGroups:
    - gateway.networking.k8s.io
    resources:
    - gateways
    - grpcroutes
    - httproutes
    verbs:
    - list
    - watch
  - apiGroups:
    - weir.dev
    resources:
    - clusterratelimitpolicies
    - ratelimitpolicies
    verbs:
    - list
    - watch
  - apiGroups:
    - weir.dev
    resources:
    - clusterratelimitpolicies/status
    - ratelimitpolicies/status
    verbs:
    - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: weir-controller
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: weir-controller
subjects:
  - kind: ServiceAccount
    name: weir-controller
    namespace: weir-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: weir-controller
  namespace: weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: controller
rules:
  - apiGroups:
    - ""
    resources:
    - configmaps
    verbs:
    - create
    - delete
    - list
    - update
    - watch
  - apiGroups:
    - ""
    resources:
    - events
    verbs:
    - create
    - patch
  - apiGroups:
    - ""
    resources:
    - secrets
    verbs:
    - create
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
    - delete
  - apiGroups:
    - coordination.k8s.io
    resourceNames:
    - weir-controller
    resources:
    - leases
    verbs:
    - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: weir-controller
  namespace: weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: weir-controller
subjects:
  - kind: ServiceAccount
    name: weir-controller
    namespace: weir-system
