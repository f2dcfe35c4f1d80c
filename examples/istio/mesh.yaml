# Declares the enforcer to the mesh. Merge it into your own install:
#   istioctl install -f examples/istio/mesh.yaml
apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
spec:
  meshConfig:
    extensionProviders:
      - name: weir
        envoyExtAuthzGrpc:
          service: weir-enforcer.weir-system.svc.cluster.local
          port: 8081
          # The default is ten minutes.
          timeout: 1s
          failOpen: true
