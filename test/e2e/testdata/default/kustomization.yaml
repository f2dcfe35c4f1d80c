# config/default, with time for Redis to answer on a busy machine.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../../config/default
patches:
  - target: {kind: Deployment, name: weir-enforcer}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --redis-timeout=10s}
