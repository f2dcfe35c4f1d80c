{{- if not .Values.redis.external.url -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "weir.metadata" (list . "redis") | nindent 2 }}
data:
  redis.conf: |
    {{- include "weir.redisConfig" . | nindent 4 }}
{{- end }}

{{- define "weir.redisConfig" -}}
# An evicted counter would be a forgiven one.
maxmemory {{ .Values.redis.bundled.maxmemory }}
maxmemory-policy noeviction
# A monthly quota is data. A crash of the node loses about a second of it.
dir /data
appendonly yes
appendfsync everysec
save ""
{{- range $namespace, $hash := .Values.redis.bundled.tenants }}
user tenant-{{ $namespace }} on #{{ $hash }} ~{{ get $.Values.enforcer.flags "redis-prefix" | default "weir" }}:{{ $namespace }}:* +eval +evalsha +time +del +expire +@string +@bitmap +@list +@sortedset -@dangerous
{{- end }}
{{- end }}
