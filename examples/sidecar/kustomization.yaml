# An app in the namespace "forum", behind an enforcer in its own pod. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - access.yaml
  - app.yaml
