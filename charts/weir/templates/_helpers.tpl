{{/* Names are fixed, and carry nothing of the release: a cluster has one Weir, and config/ is rendered from here. */}}

{{/* Takes a component's name. */}}
{{- define "weir.labels" -}}
app.kubernetes.io/name: weir
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* The metadata of a component's namespaced objects. Takes (list $ COMPONENT). */}}
{{- define "weir.metadata" -}}
name: weir-{{ last . }}
namespace: {{ (first .).Release.Namespace }}
labels:
  {{- include "weir.labels" (last .) | nindent 2 }}
{{- end }}

{{- define "weir.secretName" -}}
{{ .Values.existingSecret | default "weir" }}
{{- end }}

{{/* A pod template. Takes (list $ COMPONENT VALUES TEMPLATE), where the named TEMPLATE gives the rest of the spec. */}}
{{- define "weir.pod" -}}
{{- $root := index . 0 }}
{{- $values := index . 2 }}
{{- $pod := include (index . 3) $root | fromYaml }}
{{- if $pod.Error }}{{ fail $pod.Error }}{{ end }}
{{- $spec := merge $pod.spec (include "weir.podDefaults" $root | fromYaml) }}
{{- range $field, $value := $values.podSpec }}{{ $_ := set $spec $field $value }}{{ end -}}
metadata:
  labels:
    {{- merge (include "weir.labels" (index . 1) | fromYaml) $values.podLabels | toYaml | nindent 4 }}
  {{- with merge ($pod.annotations | default dict) $values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}

{{/* Service links are off because a Service named weir-anything would set WEIR_* variables, which are flags. */}}
{{- define "weir.podDefaults" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "weir.securityContext" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* What the controller's container and the enforcer's have in common. */}}
{{- define "weir.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 5
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
{{ include "weir.securityContext" . }}
{{- end }}

{{/* Binds a component's account to its Role and its ClusterRole. Takes (list $ COMPONENT). */}}
{{- define "weir.account" -}}
{{- $root := first . }}
{{- $component := last . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "weir.metadata" . | nindent 2 }}
{{- range $kind := list "Role" "ClusterRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: weir-{{ $component }}
  {{- if eq $kind "Role" }}
  namespace: {{ $root.Release.Namespace }}
  {{- end }}
  labels:
    {{- include "weir.labels" $component | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: weir-{{ $component }}
subjects:
  - kind: ServiceAccount
    name: weir-{{ $component }}
    namespace: {{ $root.Release.Namespace }}
{{- end }}
{{- end }}

{{/* weir.metadata, and the labels that Prometheus or Grafana selects by. */}}
{{- define "weir.monitoringMetadata" -}}
{{ include "weir.metadata" . }}
  {{- with (first .).Values.monitoring.labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* The implementations whose Gateways the controller may connect, as a JSON list. */}}
{{- define "weir.connect" -}}
{{ list (ternary "envoy-gateway" "" .Values.connect.envoyGateway) (ternary "istio" "" .Values.connect.istio) | compact | toJson }}
{{- end }}
