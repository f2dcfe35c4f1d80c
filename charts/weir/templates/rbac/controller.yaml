{{ include "weir.account" (list . "controller") }}
{{- /* The rules come from the markers in controllers/. */}}
{{- range .Files.Get "files/role.yaml" | splitList "---\n" | compact }}
{{- $role := fromYaml . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role.kind }}
metadata:
  name: weir-controller
  {{- if eq $role.kind "Role" }}
  namespace: {{ $.Release.Namespace }}
  {{- end }}
  labels:
    {{- include "weir.labels" "controller" | nindent 4 }}
rules:
  {{- range $role.rules }}
  {{- if $.Values.existingSecret }}{{ $_ := set . "resources" (without .resources "secrets") }}{{ end }}
  {{- if .resources }}
  {{- list . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
{{- end }}
