# Sends every request at the ingress gateway to the enforcer. Istio cannot name
# a namespace in the call, so each Namespace claims its hosts:
#   kubectl annotate namespace forum weir.dev/hosts=forum.example
#   kubectl label namespace istio-system weir.dev/client=true
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: weir
  namespace: istio-system
spec:
  selector:
    matchLabels:
      istio: ingressgateway
  action: CUSTOM
  provider:
    name: weir
  # One empty rule matches everything. No rule would match nothing.
  rules:
    - {}
