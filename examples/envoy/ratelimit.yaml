# Envoy on :8088 asks the enforcer on :8081, by the rate limit service protocol, before it proxies to an app on :3000.
#   envoy -c examples/envoy/ratelimit.yaml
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
                      # Only here, and not on the virtual host itself, can a descriptor have a hits_addend.
                      typed_per_filter_config:
                        envoy.filters.http.ratelimit:
                          "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute
                          rate_limits:
                            # Without skip_if_absent, a request that lacks the header is not checked at all.
                            - actions:
                                - request_headers: {header_name: ":authority", descriptor_key: host, skip_if_absent: true}
                                - request_headers: {header_name: ":method", descriptor_key: method}
                                - request_headers: {header_name: ":path", descriptor_key: path, skip_if_absent: true}
                                - request_headers: {header_name: authorization, descriptor_key: header.authorization, skip_if_absent: true}
                                - request_headers: {header_name: cookie, descriptor_key: header.cookie, skip_if_absent: true}
                                # The client's address, if the peer is among the enforcer's --trusted-proxies.
                                - request_headers: {header_name: x-forwarded-for, descriptor_key: header.x-forwarded-for, skip_if_absent: true}
                                # To know a browser's preflight, and to let a page read a refusal.
                                - request_headers: {header_name: origin, descriptor_key: header.origin, skip_if_absent: true}
                                - request_headers: {header_name: access-control-request-method, descriptor_key: header.access-control-request-method, skip_if_absent: true}
                                # An app may take the method from one of these.
                                - request_headers: {header_name: x-http-method-override, descriptor_key: header.x-http-method-override, skip_if_absent: true}
                                - request_headers: {header_name: x-http-method, descriptor_key: header.x-http-method, skip_if_absent: true}
                                - request_headers: {header_name: x-method-override, descriptor_key: header.x-method-override, skip_if_absent: true}
                            - actions:
                                - remote_address: {}
                http_filters:
                  # The app must get no receipt but the enforcer's, even when Envoy fails open.
                  - name: envoy.filters.http.header_mutation
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                      mutations:
                        # PHP and others would take X_Weir_Receipt for it too.
                        request_mutations: [{remove_on_match: {key_matcher: {safe_regex: {regex: "x[-_.]weir[-_.]receipt"}}}}]
                  # Envoy adds the enforcer's X-RateLimit-* after the app's own. This filter keeps the last of each.
                  # Remove it if the app sends none.
                  - name: envoy.filters.http.lua
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                      default_source_code:
                        inline_string: |
                          function envoy_on_response(handle)
                            local headers = handle:headers()
                            for _, name in ipairs({"x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset"}) do
                              local count = headers:getNumValues(name)
                              if count > 1 then
                                headers:replace(name, headers:getAtIndex(name, count - 1))
                              end
                            end
                          end
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: forum
                      # The default of 20ms is shorter than the wait for Redis, so a Closed policy would fail open.
                      timeout: 1s
                      failure_mode_deny: false
                      rate_limit_service:
                        grpc_service:
                          envoy_grpc: {cluster_name: weir}
                        transport_api_version: V3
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
