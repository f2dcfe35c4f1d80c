# Code generated from charts/weir by `make generate`. DO NOT EDIT.
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weir-redis
  namespace: weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: redis
spec:
  replicas: 1
  serviceName: weir-redis
  selector:
    matchLabels:
      app.kubernetes.io/name: weir
      app.kubernetes.io/component: redis
  template:
    metadata:
      labels:
        app.kubernetes.io/component: redis
        app.kubernetes.io/name: weir
      annotations:
        weir.dev/config-checksum: 50e6f0b3e854d97a017695903ca3e84e7dcf9d3171544cfc9d1eff96fee60a65
    spec:
      automountServiceAccountToken: false
      containers:
      - command:
        - sh
        - -euc
        - |
          password=$(tr -d '\r\n' </etc/weir/redis-password)
          hash=$(printf %s "${password:?is empty}" | sha256sum)
          exec redis-server /etc/redis/redis.conf --user default on "#${hash%% *}" '~*' +@all
        image: docker.io/library/redis:8.8
        livenessProbe:
          failureThreshold: 6
          tcpSocket:
            port: redis
        name: redis
        ports:
        - containerPort: 6379
          name: redis
        readinessProbe:
          periodSeconds: 2
          tcpSocket:
            port: redis
        resources:
          limits:
            memory: 1280Mi
          requests:
            cpu: 250m
            memory: 640Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /etc/redis
          name: config
          readOnly: true
        - mountPath: /etc/weir
          name: credentials
          readOnly: true
        - mountPath: /data
          name: data
      enableServiceLinks: false
      securityContext:
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 999
        runAsNonRoot: true
        runAsUser: 999
        seccompProfile:
          type: RuntimeDefault
      volumes:
      - configMap:
          name: weir-redis
        name: config
      - name: credentials
        secret:
          items:
          - key: redis-password
            path: redis-password
          secretName: weir
  # Kubernetes keeps the claim when the StatefulSet is deleted.
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: "4Gi"}
