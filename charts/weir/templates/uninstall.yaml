{{- /* Helm takes the controller's rights away before its pod stops, so this Job is what ends each policy's Ready. */}}
{{- define "weir.uninstallHook" -}}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "weir.metadata" (list . "uninstall") | nindent 2 }}
  {{- include "weir.uninstallHook" 0 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weir-uninstall
  labels:
    {{- include "weir.labels" "uninstall" | nindent 4 }}
  {{- include "weir.uninstallHook" 0 | nindent 2 }}
rules:
  - apiGroups: [weir.dev]
    resources: [ratelimitpolicies, clusterratelimitpolicies]
    verbs: [list]
  - apiGroups: [weir.dev]
    resources: [ratelimitpolicies/status, clusterratelimitpolicies/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: weir-uninstall
  labels:
    {{- include "weir.labels" "uninstall" | nindent 4 }}
  {{- include "weir.uninstallHook" 1 | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: weir-uninstall
subjects:
  - kind: ServiceAccount
    name: weir-uninstall
    namespace: {{ .Release.Namespace }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "weir.metadata" (list . "uninstall") | nindent 2 }}
  {{- include "weir.uninstallHook" 2 | nindent 2 }}
spec:
  # A pod that cannot start holds up the uninstall for no longer than this.
  activeDeadlineSeconds: 120
  template:
    {{- include "weir.pod" (list . "uninstall" .Values.controller "weir.uninstallPod") | nindent 4 }}

{{- define "weir.uninstallPod" }}
{{- $container := include "weir.container" . | fromYaml }}
spec:
  serviceAccountName: weir-uninstall
  restartPolicy: Never
  containers:
    - name: uninstall
      {{- omit $container "readinessProbe" "livenessProbe" | toYaml | nindent 6 }}
      args: [controller, --mark-uninstalled]
      resources: {{ toJson .Values.controller.resources }}
{{- end }}
