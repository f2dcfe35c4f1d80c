{{- if and .Values.networkPolicy.enabled (not .Values.redis.external.url) -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "weir.metadata" (list . "redis") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "weir.labels" "redis" | nindent 6 }}
  # With no egress rule, Redis can open no connection.
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 6379}]
      from:
        - podSelector:
            matchLabels:
              {{- include "weir.labels" "enforcer" | nindent 14 }}
        {{- range $namespace, $_ := .Values.redis.bundled.tenants }}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote $namespace }}}
        {{- end }}
{{- end }}
