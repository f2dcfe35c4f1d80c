apiVersion: v1
kind: Service
metadata:
  {{- include "weir.metadata" (list . "enforcer") | nindent 2 }}
spec:
  selector:
    {{- include "weir.labels" "enforcer" | nindent 4 }}
  ports:
    {{- $tls := hasKey .Values.enforcer.flags "tls-cert-file" }}
    - {name: http, port: 8080, targetPort: http, appProtocol: {{ ternary "https" "http" $tls }}}
    {{- /* Told "https", Istio would call this port with HTTP/1.1, and fail open. */}}
    - {name: grpc, port: 8081, targetPort: grpc, appProtocol: grpc}
    {{- if .Values.enforcer.appListener }}
    - {name: app, port: 8082, targetPort: app, appProtocol: {{ ternary "https" "http" $tls }}}
    {{- end }}
    {{- if .Values.enforcer.flags.upstream }}
    - {name: proxy, port: 8000, targetPort: proxy}
    {{- end }}
