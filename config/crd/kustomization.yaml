apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - bases/weir.dev_clusterratelimitpolicies.yaml
  - bases/weir.dev_ratelimitpolicies.yaml
# Pruning a CRD would delete every policy.
commonAnnotations:
  kustomize.toolkit.fluxcd.io/prune: disabled
  argocd.argoproj.io/sync-options: Prune=false,Delete=false
