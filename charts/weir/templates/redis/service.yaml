{{- if not .Values.redis.external.url -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "weir.metadata" (list . "redis") | nindent 2 }}
spec:
  selector:
    {{- include "weir.labels" "redis" | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
