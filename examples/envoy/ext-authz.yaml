# Envoy on :8088 asks the enforcer on :8081, by ext_authz, before it proxies to an app on :3000.
#   envoy -c examples/envoy/ext-authz.yaml
static_resources:
  listeners:
    - name: web
      address:
        socket_address: {address: 127.0.0.1, port_value: 8088}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: web
                # Otherwise Envoy believes the client's X-Forwarded-For.
                use_remote_address: true
                route_config:
                  virtual_hosts:
                    - name: app
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: app}
                      typed_per_filter_config:
                        weir:
                          "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                          check_settings:
                            context_extensions: {namespace: forum}
                http_filters:
                  # The app must get no receipt but the enforcer's, even when Envoy fails open.
                  - name: envoy.filters.http.header_mutation
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                      mutations:
                        # PHP and others would take X_Weir_Receipt for it too.
                        request_mutations: [{remove_on_match: {key_matcher: {safe_regex: {regex: "x[-_.]weir[-_.]receipt"}}}}]
                  - name: weir
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      grpc_service:
                        envoy_grpc: {cluster_name: weir}
                        # Also the longest delay that a policy can impose.
                        timeout: 1s
                      transport_api_version: V3
                      encode_raw_headers: true
                      # What an authentication filter before this one leaves here becomes the attributes of the request.
                      metadata_context_namespaces: [weir.dev, envoy.filters.http.jwt_authn, envoy.filters.http.ext_authz]
                      failure_mode_allow: true
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: weir
      connect_timeout: 0.25s
      # Past its default of 1,024 calls in flight Envoy would fail open.
      circuit_breakers:
        thresholds: [{max_requests: 65536, max_pending_requests: 65536}]
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
      load_assignment:
        cluster_name: weir
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8081}}}
    - name: app
      load_assignment:
        cluster_name: app
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 3000}}}
