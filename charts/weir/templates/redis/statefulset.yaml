{{- if not .Values.redis.external.url -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "weir.metadata" (list . "redis") | nindent 2 }}
spec:
  replicas: 1
  serviceName: weir-redis
  selector:
    matchLabels:
      {{- include "weir.labels" "redis" | nindent 6 }}
  template:
    {{- include "weir.pod" (list . "redis" .Values.redis.bundled "weir.redisPod") | nindent 4 }}
  {{- with .Values.redis.bundled.persistence }}
  {{- if .enabled }}
  # Kubernetes keeps the claim when the StatefulSet is deleted.
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .size }}}
  {{- end }}
  {{- end }}
{{- end }}

{{- define "weir.redisPod" }}
annotations:
  weir.dev/config-checksum: {{ include "weir.redisConfig" . | sha256sum | quote }}
spec:
  automountServiceAccountToken: false
  securityContext:
    fsGroupChangePolicy: OnRootMismatch
    {{- /* The image would run as root. OpenShift gives each namespace its own ids, and refuses any other. */}}
    {{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
    runAsUser: 999
    runAsGroup: 999
    fsGroup: 999
    {{- end }}
  containers:
    - name: redis
      image: {{ quote .Values.redis.bundled.image }}
      {{- /* Passing the hash keeps the password out of the process list, and lets it hold any character. */}}
      command:
        - sh
        - -euc
        - |
          password=$(tr -d '\r\n' </etc/weir/redis-password)
          hash=$(printf %s "${password:?is empty}" | sha256sum)
          exec redis-server /etc/redis/redis.conf --user default on "#${hash%% *}" '~*' +@all
      ports:
        - {name: redis, containerPort: 6379}
      readinessProbe:
        tcpSocket: {port: redis}
        periodSeconds: 2
      livenessProbe:
        tcpSocket: {port: redis}
        failureThreshold: 6
      resources: {{ toJson .Values.redis.bundled.resources }}
      {{- include "weir.securityContext" . | nindent 6 }}
      volumeMounts:
        - {name: config, mountPath: /etc/redis, readOnly: true}
        - {name: credentials, mountPath: /etc/weir, readOnly: true}
        - {name: data, mountPath: /data}
  volumes:
    - {name: config, configMap: {name: weir-redis}}
    - name: credentials
      secret:
        secretName: {{ include "weir.secretName" . | quote }}
        items: [{key: redis-password, path: redis-password}]
    {{- if not .Values.redis.bundled.persistence.enabled }}
    - {name: data, emptyDir: {}}
    {{- end }}
{{- end }}
