# Envoy on :8088 asks the enforcer on :8081, by ext_proc, before it proxies to an app on :3000.
#   envoy -c examples/envoy/ext-proc.yaml
static_resources:
  listeners:
    - name: web
      address:
        socket_address: {address: 127.0.0.1, port_value: 8088}
      # Also the largest body that a policy can read.
      per_connection_buffer_limit_bytes: 1048576
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: web
                # Otherwise Envoy believes the client's X-Forwarded-For.
                use_remote_address: true
                upgrade_configs: [{upgrade_type: websocket}]
                route_config:
                  virtual_hosts:
                    - name: app
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          # By default Envoy cuts a response off after 15s, which is short for a stream.
                          route: {cluster: app, timeout: 0s}
                  # With weir-figures below, this spares each request a second message to the enforcer.
                  response_headers_to_add:
                    - append_action: OVERWRITE_IF_EXISTS_OR_ADD
                      header: {key: X-RateLimit-Limit, value: "%DYNAMIC_METADATA(weir.figures:X-RateLimit-Limit)%"}
                    - append_action: OVERWRITE_IF_EXISTS_OR_ADD
                      header: {key: X-RateLimit-Remaining, value: "%DYNAMIC_METADATA(weir.figures:X-RateLimit-Remaining)%"}
                    - append_action: OVERWRITE_IF_EXISTS_OR_ADD
                      header: {key: X-RateLimit-Reset, value: "%DYNAMIC_METADATA(weir.figures:X-RateLimit-Reset)%"}
                http_filters:
                  # The app must get no receipt from the client, even when Envoy fails open.
                  - name: envoy.filters.http.header_mutation
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                      mutations:
                        # PHP and others would take X_Weir_Receipt for it too.
                        request_mutations: [{remove_on_match: {key_matcher: {safe_regex: {regex: "x[-_.]weir[-_.]receipt"}}}}]
                  - name: weir
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                      grpc_service:
                        envoy_grpc: {cluster_name: weir}
                        initial_metadata:
                          - {key: weir-namespace, value: forum}
                          - {key: weir-figures, value: metadata}
                      metadata_options:
                        # What an authentication filter before this one leaves here becomes the attributes of the request.
                        forwarding_namespaces: {untyped: [weir.dev, envoy.filters.http.jwt_authn, envoy.filters.http.ext_authz]}
                        receiving_namespaces: {untyped: [weir.figures]}
                      # The enforcer asks for a body or the response when a policy needs it. Without the override, no such policy works.
                      processing_mode: {request_header_mode: SEND, response_header_mode: SKIP}
                      allow_mode_override: true
                      allow_content_length_header: true
                      request_attributes: [source.address]
                      response_attributes: [response.code_details]
                      # Longer than the enforcer's --auth-timeout, which is also the longest delay that a policy can impose.
                      message_timeout: 2s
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
