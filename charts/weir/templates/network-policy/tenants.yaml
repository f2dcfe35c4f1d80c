{{- if and .Values.networkPolicy.enabled .Values.enforcer.tenantListener -}}
# No selector names the API server on every cluster, so by default the port is open to all, and a token guards it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "weir.metadata" (list . "admin") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "weir.labels" "enforcer" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8083}]
      {{- with .Values.networkPolicy.apiServer }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
