# Sends the requests of one virtual host to the enforcer.
#   kubectl label namespace projectcontour weir.dev/client=true
#
# Contour stops serving a virtual host whose extension's Service is missing, even with failOpen.
# So this Service is yours, and outlives `helm uninstall`. With no pod behind it, Envoy fails open.
apiVersion: v1
kind: Service
metadata:
  name: weir-contour
  namespace: weir-system
spec:
  selector:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: enforcer
  ports:
    - {name: grpc, port: 8081, targetPort: grpc}
---
apiVersion: projectcontour.io/v1alpha1
kind: ExtensionService
metadata:
  name: weir
  namespace: weir-system
spec:
  protocol: h2c
  services:
    - {name: weir-contour, port: 8081}
  # Past its default of 1,024 calls in flight Envoy would fail open.
  circuitBreakerPolicy: {maxRequests: 65536, maxPendingRequests: 65536}
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: forum
  namespace: forum
spec:
  virtualhost:
    fqdn: forum.example
    # Contour authorizes a single virtual host only if it terminates TLS.
    tls:
      secretName: forum-tls
    authorization:
      extensionRef: {name: weir, namespace: weir-system}
      authPolicy:
        context: {namespace: forum}
      responseTimeout: 1s
      failOpen: true
  routes:
    - services:
        - {name: forum, port: 80}
