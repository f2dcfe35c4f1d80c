apiVersion: v1
kind: ServiceAccount
metadata: {name: forum, namespace: forum}
---
apiVersion: v1
kind: Service
metadata: {name: forum, namespace: forum}
spec:
  selector: {app: forum}
  ports:
    - {name: http, port: 80, targetPort: proxy}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: forum, namespace: forum}
spec:
  replicas: 1
  selector:
    matchLabels: {app: forum}
  template:
    metadata:
      labels: {app: forum}
    spec:
      serviceAccountName: forum
      # A Service named weir-anything would set WEIR_* variables, which are flags.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        # Have the app listen on 127.0.0.1:8080, so that nothing can go round the proxy.
        - name: app
          image: registry.example/forum
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: weir
          image: localhost/weir:dev
          args:
            - enforcer
            - --namespace=forum
            - --lease-namespace=forum
            - --upstream=http://127.0.0.1:8080
            - --proxy-addr=:8000
            - --metrics-addr=:9090
            - --http-addr=
            - --grpc-addr=
            - --redis=redis://tenant-forum@weir-redis.weir-system.svc:6379
            - --redis-password-file=/etc/weir/redis-password
            - --identity-key-file=/etc/weir/identity-key
          ports:
            - {name: proxy, containerPort: 8000}
            - {name: metrics, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext: *restricted
          volumeMounts:
            - {name: weir, mountPath: /etc/weir, readOnly: true}
      volumes:
        - name: weir
          secret: {secretName: weir-sidecar}
