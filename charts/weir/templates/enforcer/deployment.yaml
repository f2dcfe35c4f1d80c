apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "weir.metadata" (list . "enforcer") | nindent 2 }}
spec:
  {{- if not (kindIs "invalid" .Values.enforcer.replicas) }}
  replicas: {{ .Values.enforcer.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "weir.labels" "enforcer" | nindent 6 }}
  template:
    {{- include "weir.pod" (list . "enforcer" .Values.enforcer "weir.enforcerPod") | nindent 4 }}

{{- define "weir.enforcerPod" }}
{{- $external := .Values.redis.external }}
{{- $passwordSecret := ternary (include "weir.secretName" .) $external.passwordSecret (empty $external.url) }}
{{- if regexMatch "://[^/?]*:[^/?]*@|[?&]password=" $external.url }}
{{- fail "redis.external.url holds a password, which anyone who can view pods would see: name a Secret in redis.external.passwordSecret" }}
{{- end }}
spec:
  serviceAccountName: weir-enforcer
  topologySpreadConstraints:
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "weir.labels" "enforcer" | nindent 10 }}
    {{- end }}
  containers:
    - name: enforcer
      {{- include "weir.container" . | nindent 6 }}
      args:
        - enforcer
        - --http-addr=:8080
        - --grpc-addr=:8081
        {{- if .Values.enforcer.appListener }}
        - --app-addr=:8082
        {{- end }}
        {{- if .Values.enforcer.tenantListener }}
        - --tenant-addr=:8083
        {{- end }}
        - --proxy-addr=:8000
        - --metrics-addr=:9090
        - --identity-key-file=/etc/weir/identity-key
        {{- if $external.url }}
        - {{ print "--redis=" $external.url | quote }}
        - --redis-mode={{ $external.mode }}
        {{- else }}
        - --redis=redis://weir-redis:6379
        {{- end }}
        {{- if $passwordSecret }}
        - --redis-password-file=/etc/weir/redis-password
        {{- end }}
        {{- range $name, $value := .Values.enforcer.flags }}
        {{- if not (has $name ($.Files.Lines "files/enforcer-flags.txt")) }}
        {{- fail (printf "enforcer.flags has %q, which is no flag of the enforcer: see `weir enforcer --help`" $name) }}
        {{- end }}
        {{- range ternary $value (list $value) (kindIs "slice" $value) }}
        - {{ printf "--%s=%v" $name . | quote }}
        {{- end }}
        {{- end }}
      env:
        - {name: WEIR_SYSTEM_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: WEIR_LEASE_IDENTITY, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      ports:
        - {name: http, containerPort: 8080}
        - {name: grpc, containerPort: 8081}
        {{- if .Values.enforcer.appListener }}
        - {name: app, containerPort: 8082}
        {{- end }}
        {{- if .Values.enforcer.tenantListener }}
        - {name: tenant, containerPort: 8083}
        {{- end }}
        {{- if .Values.enforcer.flags.upstream }}
        - {name: proxy, containerPort: 8000}
        {{- end }}
        - {name: metrics, containerPort: 9090}
      resources: {{ toJson .Values.enforcer.resources }}
      volumeMounts:
        - {name: credentials, mountPath: /etc/weir, readOnly: true}
        {{- range $i, $name := .Values.enforcer.secrets }}
        - {name: secret-{{ $i }}, mountPath: /etc/secrets/{{ $name }}, readOnly: true}
        {{- end }}
  volumes:
    - name: credentials
      projected:
        sources:
          - secret:
              name: {{ include "weir.secretName" . | quote }}
              items: [{key: identity-key, path: identity-key}]
          {{- with $passwordSecret }}
          - secret:
              name: {{ quote . }}
              items: [{key: redis-password, path: redis-password}]
          {{- end }}
    {{- range $i, $name := .Values.enforcer.secrets }}
    - {name: secret-{{ $i }}, secret: {secretName: {{ quote $name }}}}
    {{- end }}
{{- end }}
