{{- if .Values.enforcer.tenantListener -}}
# Tenants' commands come here, through the API server's proxy.
apiVersion: v1
kind: Service
metadata:
  {{- include "weir.metadata" (list . "admin") | nindent 2 }}
spec:
  selector:
    {{- include "weir.labels" "enforcer" | nindent 4 }}
  ports:
    - {name: admin, port: 8083, targetPort: tenant, appProtocol: https}
{{- end }}
