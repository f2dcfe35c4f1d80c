# Code generated from charts/weir by `make generate`. DO NOT EDIT.
---
apiVersion: v1
kind: Service
metadata:
  name: weir-redis
  namespace: weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: redis
spec:
  selector:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: redis
  ports:
    - {name: redis, port: 6379, targetPort: redis}
