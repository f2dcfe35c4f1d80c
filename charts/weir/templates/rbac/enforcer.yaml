{{ include "weir.account" (list . "enforcer") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "weir.metadata" (list . "enforcer") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weir-enforcer
  labels:
    {{- include "weir.labels" "enforcer" | nindent 4 }}
rules:
  # To tell a deleted namespace from a deleted rule set.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  {{- if or .Values.enforcer.appListener .Values.enforcer.tenantListener }}
  # The issuer and the public keys of apps' and tenants' tokens. Most clusters let every account read these.
  - nonResourceURLs: [/.well-known/openid-configuration, /openid/v1/jwks]
    verbs: [get]
  {{- end }}
