apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: traefik
spec:
  controllerName: traefik.io/gateway-controller
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: edge
  namespace: infra
  labels:
    weir.dev/enforce: manual
spec:
  gatewayClassName: traefik
  listeners:
    # The port is that of Traefik's entry point.
    - name: web
      protocol: HTTP
      port: 8088
      allowedRoutes:
        namespaces: {from: All}
