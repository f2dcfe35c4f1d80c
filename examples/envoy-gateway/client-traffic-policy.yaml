# Optional, for the Gateway infra/edge, however it is connected.
# A Gateway takes one ClientTrafficPolicy, so merge this into yours if you have one.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata:
  name: weir
  namespace: infra
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: edge}
  connection:
    # The largest body that a policy can read. The default is 32Ki.
    bufferLimit: 1Mi
  headers:
    # Keeps a client's own receipt from the app while Envoy fails open.
    earlyRequestHeaders:
      remove: [x-weir-receipt]
