# Code generated from charts/weir by `make generate`. DO NOT EDIT.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - admin-service.yaml
  - deployment.yaml
  - disruption-budget.yaml
  - service.yaml
