apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: weir-system
resources:
  - namespace.yaml
  - ../crd
  - ../rbac
  - ../controller
  - ../enforcer
  - ../redis
  - ../network-policy
  # With the Prometheus Operator, add ../prometheus.
patches:
  # Pruning these would delete every policy, or the Secret and Redis's volume.
  - target: {kind: CustomResourceDefinition|Namespace}
    patch: |
      kind: any
      metadata:
        name: any
        annotations:
          kustomize.toolkit.fluxcd.io/prune: disabled
          argocd.argoproj.io/sync-options: Prune=false,Delete=false
