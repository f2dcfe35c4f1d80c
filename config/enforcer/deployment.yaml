# Code generated from charts/weir by `make generate`. DO NOT EDIT.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir-enforcer
  namespace: weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: enforcer
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: weir
      app.kubernetes.io/component: enforcer
  template:
    metadata:
      labels:
        app.kubernetes.io/component: enforcer
        app.kubernetes.io/name: weir
    spec:
      containers:
      - args:
        - enforcer
        - --http-addr=:8080
        - --grpc-addr=:8081
        - --app-addr=:8082
        - --tenant-addr=:8083
        - --proxy-addr=:8000
        - --metrics-addr=:9090
        - --identity-key-file=/etc/weir/identity-key
        - --redis=redis://weir-redis:6379
        - --redis-password-file=/etc/weir/redis-password
        env:
        - name: WEIR_SYSTEM_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: WEIR_LEASE_IDENTITY
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        image: localhost/weir:dev
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: metrics
          timeoutSeconds: 5
        name: enforcer
        ports:
        - containerPort: 8080
          name: http
        - containerPort: 8081
          name: grpc
        - containerPort: 8082
          name: app
        - containerPort: 8083
          name: tenant
        - containerPort: 9090
          name: metrics
        readinessProbe:
          failureThreshold: 5
          httpGet:
            path: /readyz
            port: metrics
          periodSeconds: 2
          timeoutSeconds: 2
        resources:
          limits:
            memory: 512Mi
          requests:
            cpu: 250m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /etc/weir
          name: credentials
          readOnly: true
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: weir-enforcer
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: enforcer
            app.kubernetes.io/name: weir
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: enforcer
            app.kubernetes.io/name: weir
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: credentials
        projected:
          sources:
          - secret:
              items:
              - key: identity-key
                path: identity-key
              name: weir
          - secret:
              items:
              - key: redis-password
                path: redis-password
              name: weir
