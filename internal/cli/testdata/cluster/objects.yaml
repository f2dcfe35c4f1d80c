apiVersion: v1
kind: Namespace
metadata: {name: weir-system}
---
apiVersion: v1
kind: Namespace
metadata:
  name: forum
  labels: {tier: free}
  annotations: {weir.dev/hosts: forum.example}
---
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: login, namespace: forum}
spec:
  routes: [{path: /login}]
  identity: [{clientIP: {}}]
  limits: [{name: tries, algorithm: SlidingLog, rate: 1/h, penalty: {after: 1, within: 1h, ban: 1h}}]
---
# The API server accepts this one, and the controller does not.
apiVersion: weir.dev/v1alpha1
kind: RateLimitPolicy
metadata: {name: broken, namespace: forum}
spec:
  limits: [{name: daily, algorithm: FixedWindow, rate: 1/d, timeZone: Mars/Olympus}]
---
apiVersion: weir.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata: {name: quota}
spec:
  namespaceSelector: {matchLabels: {tier: free}}
  limits: [{name: all, algorithm: FixedWindow, rate: 1000/h}]
---
# What the edit role gives a tenant, as far as the tools care.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: tenant, namespace: forum}
rules:
  - {apiGroups: [weir.dev], resources: [ratelimitpolicies], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenant, namespace: forum}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant}
subjects: [{kind: User, name: tenant}]
---
# The auditor may read every policy, and no Namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: auditor}
rules: [{apiGroups: [weir.dev], resources: ["*"], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: auditor}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: auditor}
subjects: [{kind: User, name: auditor}]
---
# The role of docs/cli.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: weir-support, namespace: weir-system}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: weir-support, namespace: weir-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: weir-support}
subjects: [{kind: Group, name: support}]
---
apiVersion: v1
kind: Node
metadata: {name: node}
status:
  addresses: [{type: InternalIP, address: 127.0.0.1}]
  daemonEndpoints: {kubeletEndpoint: {Port: KUBELET_PORT}}
---
apiVersion: v1
kind: Pod
metadata:
  name: enforcer-pending
  namespace: weir-system
  labels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: enforcer}
spec: {nodeName: node, containers: [{name: enforcer, image: weir}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: enforcer-ready
  namespace: weir-system
  labels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: enforcer}
spec: {nodeName: node, containers: [{name: enforcer, image: weir}]}
---
apiVersion: v1
kind: Pod
metadata: {name: app, namespace: forum}
spec: {nodeName: node, containers: [{name: enforcer, image: weir}]}
