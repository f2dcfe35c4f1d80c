# For an administrator to apply. The sidecar may read one rule set, its own,
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: weir-sidecar-forum, namespace: weir-system}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [weir-rules-forum]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: weir-sidecar-forum, namespace: weir-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: weir-sidecar-forum}
subjects:
  - {kind: ServiceAccount, name: forum, namespace: forum}
---
# and report, in a Lease in its own namespace, what it has applied.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: weir-sidecar, namespace: forum}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: weir-sidecar, namespace: forum}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: weir-sidecar}
subjects:
  - {kind: ServiceAccount, name: forum, namespace: forum}
  # To remove the Lease of a sidecar that was killed.
  - {kind: ServiceAccount, name: weir-controller, namespace: weir-system}
