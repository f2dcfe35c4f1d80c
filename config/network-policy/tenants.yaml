# Code generated from charts/weir by `make generate`. DO NOT EDIT.
---
# No selector names the API server on every cluster, so by default the port is open to all, and a token guards it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: weir-admin
  namespace: weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: admin
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: weir
      app.kubernetes.io/component: enforcer
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8083}]
