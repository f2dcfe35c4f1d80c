{{- if .Values.monitoring.serviceMonitor -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "weir.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: weir
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "weir.monitoringMetadata" (list . "metrics") | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "weir.labels" "metrics" | nindent 6 }}
  endpoints:
    - port: metrics
      # The label "namespace" is the policy's, not the pod's.
      honorLabels: true
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: weir-$1
{{- end }}
