apiVersion: v2
name: weir
description: Rate limits for Kubernetes
type: application
version: 0.1.0
appVersion: dev
# The CRDs' rules need this.
kubeVersion: ">=1.31.0-0"
keywords: [rate-limiting, quota, envoy, redis]
