apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "weir.metadata" (list . "controller") | nindent 2 }}
spec:
  replicas: {{ .Values.controller.replicas }}
  selector:
    matchLabels:
      {{- include "weir.labels" "controller" | nindent 6 }}
  template:
    {{- include "weir.pod" (list . "controller" .Values.controller "weir.controllerPod") | nindent 4 }}

{{- define "weir.controllerPod" }}
spec:
  serviceAccountName: weir-controller
  containers:
    - name: controller
      {{- include "weir.container" . | nindent 6 }}
      args:
        - controller
        - --metrics-addr=:9090
        {{- if not .Values.existingSecret }}
        - --bootstrap-secret={{ include "weir.secretName" . }}
        {{- end }}
        {{- range include "weir.connect" . | fromJsonArray }}
        - --connect={{ . }}
        {{- end }}
        {{- if .Values.connect.istio }}
        - --cluster-domain={{ .Values.connect.clusterDomain }}
        {{- end }}
      env:
        - {name: WEIR_SYSTEM_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      ports:
        - {name: metrics, containerPort: 9090}
      resources: {{ toJson .Values.controller.resources }}
{{- end }}
