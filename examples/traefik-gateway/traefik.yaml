# Traefik serves the Gateway infra/edge on :8088, and asks the enforcer on :8080 about each request, whatever its route.
#   kubectl apply -f examples/traefik-gateway/gateway.yaml
#   cd examples/traefik-gateway && traefik --configFile traefik.yaml
global:
  checkNewVersion: false
  sendAnonymousUsage: false
entryPoints:
  web:
    address: 127.0.0.1:8088
    http:
      # A middleware of the entry point comes before those of every route, so no tenant can leave it out.
      middlewares: [weir@file]
providers:
  kubernetesGateway: {}
  file:
    filename: middleware.yaml
