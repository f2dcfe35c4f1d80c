http:
  middlewares:
    weir:
      forwardAuth:
        # In a cluster the host is weir-enforcer.weir-system.svc. Give each entry point a middleware that names its own port.
        address: http://127.0.0.1:8080/v1/auth/traefik/gateway/infra/edge:8088
        # With true, a client behind a trusted balancer could choose its own X-Forwarded-Uri.
        trustForwardHeader: false
        # The receipt is for the app alone. If there is none, this removes the client's own.
        authResponseHeaders: [X-Weir-Receipt]
        maxResponseBodySize: 65536
