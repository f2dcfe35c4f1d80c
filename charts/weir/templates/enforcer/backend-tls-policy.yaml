{{- $tls := hasKey .Values.enforcer.flags "tls-cert-file" }}
{{- $ca := .Values.connect.caConfigMap }}
{{- if and $tls (not $ca) (include "weir.connect" . | fromJsonArray) }}
{{- fail "the enforcers serve TLS, so gateways would fail open unless they trust it: name a ConfigMap with the key ca.crt in connect.caConfigMap" }}
{{- else if and $ca (not $tls) }}
{{- fail "connect.caConfigMap makes gateways call over TLS, which needs tls-cert-file and tls-key-file in enforcer.flags" }}
{{- else if $ca -}}
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata:
  {{- include "weir.metadata" (list . "enforcer") | nindent 2 }}
spec:
  targetRefs:
    - {group: "", kind: Service, name: weir-enforcer, sectionName: grpc}
  validation:
    hostname: weir-enforcer.{{ .Release.Namespace }}.svc
    caCertificateRefs:
      - {group: "", kind: ConfigMap, name: {{ quote $ca }}}
{{- end }}
