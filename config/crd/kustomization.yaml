apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - bases/weir.dev_clusterratelimitpolicies.yaml
  - bases/weir.dev_ratelimitpolicies.yaml
