apiVersion: v2
name: weir
description: Rate limits for Kubernetes
type: application
version: 0.1.0
appVersion: dev
keywords: [rate-limiting, quota, envoy, redis]
