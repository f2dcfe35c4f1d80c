# Code generated from charts/weir by `make generate`. DO NOT EDIT.
---
# Tenants' commands come here, through the API server's proxy.
apiVersion: v1
kind: Service
metadata:
  name: weir-admin
  namespace: weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: admin
spec:
  selector:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: enforcer
  ports:
    - {name: admin, port: 8083, targetPort: tenant, appProtocol: https}
