# The sidecar example. Its app is a second enforcer, whose /healthz answers 200.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../../examples/sidecar
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/image, value: "localhost/weir:dev"}
      - op: add
        path: /spec/template/spec/containers/0/args
        value: [enforcer, --policies=/dev/null, "--metrics-addr=127.0.0.1:8080", --http-addr=, --admin-addr=, --drain-delay=0s]
      - {op: add, path: /spec/template/spec/containers/1/args/-, value: --redis-timeout=10s}
