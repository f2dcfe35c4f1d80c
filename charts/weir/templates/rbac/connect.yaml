{{- /* The controller makes each ClusterRole the owner of the objects that it writes with it, so they are deleted together. */}}
{{- range $implementation := include "weir.connect" . | fromJsonArray }}
{{- $name := print "weir-connect-" $implementation }}
{{- $isIstio := eq $implementation "istio" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "weir.labels" "controller" | nindent 4 }}
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [{{ $name }}]
    verbs: [get]
  {{- if $isIstio }}
  - apiGroups: [networking.istio.io]
    resources: [envoyfilters]
    verbs: [get, list, watch, create, update, delete]
  {{- else }}
  - apiGroups: [gateway.envoyproxy.io]
    resources: [envoyextensionpolicies]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [referencegrants]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "weir.labels" "controller" | nindent 4 }}
rules:
  - apiGroups: [gateway.networking.k8s.io]
    resources: [referencegrants]
    verbs: [create, update, delete]
  {{- end }}
{{- range $kind := ternary (list "ClusterRole") (list "ClusterRole" "Role") $isIstio }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace }}
  {{- end }}
  labels:
    {{- include "weir.labels" "controller" | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: weir-controller
    namespace: {{ $.Release.Namespace }}
{{- end }}
{{- end }}
