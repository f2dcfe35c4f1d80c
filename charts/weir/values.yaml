# Weir's image is not published: build it with `make image`, and push it to a registry of yours.
image:
  repository: localhost/weir
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A Secret of yours with the key identity-key and, for the bundled Redis, redis-password.
# If empty, the controller creates the Secret "weir" once, with random values.
existingSecret: ""

crds:
  # Install and upgrade the CRDs with the release. Uninstalling never deletes them.
  install: true

controller:
  # One is enough: enforcers carry on without it. Any more stand by.
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 768Mi}
  podLabels: {}
  podAnnotations: {}
  # Fields to set in the pod's spec: nodeSelector, tolerations, affinity, priorityClassName and so on.
  podSpec: {}

enforcer:
  # Set to null to leave the number to a HorizontalPodAutoscaler.
  replicas: 2
  # Serve the JSON API on port 8082, to apps that send a ServiceAccount token with the audience "weir".
  appListener: true
  # Serve weir top, ban, usage and the like on port 8083, to whoever has the edit role in a namespace.
  tenantListener: true
  # The groups that may reach that port through the API server. Reaching it grants nothing.
  tenantGroups: ["system:authenticated"]
  # Flags of `weir enforcer`, without the dashes. A list repeats its flag.
  #   trusted-proxies: 10.0.0.0/8
  #   jwt-issuer: ["https://id.example=https://id.example/jwks.json"]
  #   tls-cert-file: /etc/secrets/weir-tls/tls.crt
  flags: {}
  # Secrets to mount at /etc/secrets/NAME, for the flags that take files.
  secrets: []
  # There is no CPU limit, because throttling would delay every request.
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 512Mi}
  podLabels: {}
  podAnnotations: {}
  podSpec: {}

# Lets the controller connect the Gateways that have the label weir.dev/enforce. See docs/connect.md.
connect:
  # Each gives it the right to write that implementation's extensions, in every namespace.
  envoyGateway: false
  istio: false
  # If the enforcers serve TLS: a ConfigMap in Weir's namespace, whose key ca.crt has their authority.
  caConfigMap: ""
  # Istio knows a Service by its full name.
  clusterDomain: cluster.local

redis:
  # Setting the URL leaves the bundled Redis out.
  external:
    # redis://[USER@]HOST:PORT or rediss://...
    url: ""
    # standalone, sentinel or cluster
    mode: standalone
    # A Secret with the key redis-password, if this Redis has one. It may be existingSecret.
    passwordSecret: ""
  bundled:
    image: docker.io/library/redis:8.8
    # Keep the memory limit above twice this: rewriting the log forks the process.
    maxmemory: 512mb
    resources:
      requests: {cpu: 250m, memory: 640Mi}
      limits: {memory: 1280Mi}
    persistence:
      # Without a volume, counters are lost with the pod.
      enabled: true
      size: 4Gi
      # Empty means the cluster's default.
      storageClassName: ""
    # Namespaces whose sidecars may count here, each with the SHA-256 of its own password.
    # Each gets a user, tenant-NAMESPACE, that reaches that namespace's keys alone.
    tenants: {}
    podLabels: {}
    podAnnotations: {}
    podSpec: {}

networkPolicy:
  enabled: true
  # Who may call ports 8080 and 8081, which are for gateways. Whoever can is trusted to name any namespace and identity.
  clients:
    - namespaceSelector:
        matchLabels: {weir.dev/client: "true"}
  # Who may call port 8082, where a token confines each caller to its own namespace.
  apps:
    - namespaceSelector: {}
  # Who may call port 8083, such as an ipBlock with the API server's addresses. Empty means anyone: each call needs a token.
  apiServer: []
  # Who may read metrics.
  scrapers:
    - namespaceSelector:
        matchLabels: {weir.dev/metrics: "true"}

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Added to all three, for your Prometheus to select them by.
  labels: {}
