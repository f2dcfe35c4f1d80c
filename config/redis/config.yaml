# Code generated from charts/weir by `make generate`. DO NOT EDIT.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: weir-redis
  namespace: weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: redis
data:
  redis.conf: |
    # An evicted counter would be a forgiven one.
    maxmemory 512mb
    maxmemory-policy noeviction
    # A monthly quota is data. A crash of the node loses about a second of it.
    dir /data
    appendonly yes
    appendfsync everysec
    save ""
