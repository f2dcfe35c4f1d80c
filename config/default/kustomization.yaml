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
