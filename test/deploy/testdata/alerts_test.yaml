# For `promtool test rules`. Each case lists every alert that fires, so a false alarm fails it too.
rule_files: [../../../charts/weir/files/alerts.yaml]
tests:
  - name: a healthy install, with a rollout, a blip of Redis and an edit on its way
    interval: 1m
    input_series:
      - {series: 'up{job="weir-enforcer", instance="a"}', values: 1x4 0x60}
      - {series: 'up{job="weir-enforcer", instance="b"}', values: 1x60}
      - {series: 'up{job="weir-controller"}', values: 1x4 0x3 1x60}
      - {series: weir_redis_up, values: 1x4 0 1x60}
      - {series: weir_requests_total, values: 0+1000x60}
      - {series: 'weir_store_errors_total{cause="unavailable"}', values: 0x4 1000x60}
      - {series: 'weir_store_errors_total{cause="full"}', values: 0x60}
      - {series: 'weir_decision_duration_seconds_bucket{le="0.05"}', values: 0+995x60}
      - {series: 'weir_decision_duration_seconds_bucket{le="0.1"}', values: 0+1000x60}
      - {series: 'weir_decision_duration_seconds_bucket{le="+Inf"}', values: 0+1000x60}
      - {series: weir_memory_overflows_total, values: 7x60}
      - {series: 'weir_ruleset_revision{namespace="forum", instance="a"}', values: 1x4 2x60}
      - {series: 'weir_ruleset_revision{namespace="forum", instance="b"}', values: 1x5 2x60}
      - {series: 'weir_ruleset_revision{namespace="shop", instance="b"}', values: 9x60}
      - {series: weir_controller_unpublished_namespaces, values: 0x4 1 0x60}
      - {series: weir_controller_refused_policies, values: 0x4 1x9 0x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: nothing is scraped
    interval: 1m
    promql_expr_test:
      - expr: &firing sum by (alertname, namespace) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="WeirEnforcersDown"}', value: 1}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="WeirEnforcersDown"}', value: 1}
          - {labels: '{alertname="WeirControllerDown"}', value: 1}

  - name: Redis hangs
    interval: 1m
    input_series:
      - &enforcer {series: 'up{job="weir-enforcer"}', values: 1x60}
      - &controller {series: 'up{job="weir-controller"}', values: 1x60}
      - {series: 'weir_redis_up{instance="a"}', values: 0x60}
      - {series: 'weir_redis_up{instance="b"}', values: 0x60}
      - {series: weir_requests_total, values: 0+1000x60}
      - {series: 'weir_store_errors_total{cause="unavailable"}', values: 0+20x60}
      - {series: 'weir_decision_duration_seconds_bucket{le="0.05"}', values: 0+980x60}
      - {series: 'weir_decision_duration_seconds_bucket{le="0.1"}', values: 0+1000x60}
      - {series: 'weir_decision_duration_seconds_bucket{le="+Inf"}', values: 0+1000x60}
    alert_rule_test:
      - alertname: WeirRedisDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "2 enforcers cannot count in Redis. Their logs say why, and fail modes now decide."}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="WeirRedisDown"}', value: 1}
          - {labels: '{alertname="WeirStoreErrors"}', value: 1}
          - {labels: '{alertname="WeirSlowDecisions"}', value: 1}

  - name: memory runs out
    interval: 1m
    input_series:
      - *enforcer
      - *controller
      - {series: 'weir_store_errors_total{cause="full"}', values: 0+1x60}
      - {series: weir_memory_overflows_total, values: 0+1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="WeirRedisFull"}', value: 1}
          - {labels: '{alertname="WeirMemoryFull"}', value: 1}

  - name: an app does not settle
    interval: 1m
    input_series:
      - *enforcer
      - *controller
      - {series: 'weir_receipts_lapsed_total{namespace="forum", policy="llm", limit="slots"}', values: 0+1x60}
      - {series: 'weir_receipts_lapsed_total{namespace="shop", policy="crashed-once", limit="slots"}', values: 0 9x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="WeirReceiptsLapse", namespace="forum"}', value: 1}

  - name: a namespace outgrows its share
    interval: 1m
    input_series:
      - *enforcer
      - *controller
      - {series: 'weir_namespace_memory_bytes{namespace="forum", store="redis"}', values: 81+1x60}
      - {series: 'weir_namespace_memory_share_bytes{namespace="forum", store="redis"}', values: 100x60}
      - {series: 'weir_namespace_memory_bytes{namespace="shop", store="redis"}', values: 5x60}
      - {series: 'weir_namespace_memory_share_bytes{namespace="shop", store="redis"}', values: 30x60}
      - {series: 'weir_redis_overflows_total{namespace="forum"}', values: 0x19 1+1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="WeirNamespaceNearShare", namespace="forum"}', value: 1}
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="WeirNamespaceNearShare", namespace="forum"}', value: 1}
          - {labels: '{alertname="WeirNamespaceOverflows", namespace="forum"}', value: 1}

  - name: Redis has no size
    interval: 1m
    input_series:
      - *enforcer
      - *controller
      - {series: weir_redis_up, values: 1x60}
      - {series: weir_redis_size_bytes, values: 0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="WeirRedisNotShared"}', value: 1}

  - name: a gateway stops calling, also across a restart, beside a namespace that is only quiet
    interval: 1m
    input_series:
      - {series: 'up{job="weir-enforcer"}', values: 1x120}
      - {series: 'up{job="weir-controller"}', values: 1x120}
      - {series: 'weir_requests_total{namespace="shop"}', values: 0+1000x60 60000x60}
      - {series: 'weir_requests_total{namespace="forum"}', values: 0+1000x60 stale}
      - {series: 'weir_requests_total{namespace="blog"}', values: 0+10x60 600x60}
      - {series: 'weir_requests_total{namespace="api"}', values: 0+1000x120}
    promql_expr_test:
      - {expr: *firing, eval_time: 70m, exp_samples: []}
      - expr: *firing
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="WeirGatewayStopped", namespace="shop"}', value: 1}
          - {labels: '{alertname="WeirGatewayStopped", namespace="forum"}', value: 1}

  - name: rules do not arrive
    interval: 1m
    input_series:
      - *enforcer
      - *controller
      - {series: 'weir_ruleset_refused{namespace="forum", instance="a"}', values: 1x60}
      - {series: 'weir_ruleset_revision{namespace="shop", instance="a"}', values: 1x60}
      - {series: 'weir_ruleset_revision{namespace="shop", instance="b"}', values: 2x60}
      - {series: weir_controller_unpublished_namespaces, values: 1x60}
      - {series: 'weir_controller_refused_policies{instance="leader"}', values: 3x60}
      - {series: 'weir_controller_refused_policies{instance="standby"}', values: 0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WeirRuleSetUnreadable", namespace="forum"}', value: 1}
          - {labels: '{alertname="WeirEnforcersDisagree", namespace="shop"}', value: 1}
          - {labels: '{alertname="WeirRuleSetsUnpublished"}', value: 1}
          - {labels: '{alertname="WeirPoliciesRefused"}', value: 1}

  - name: identity keys differ, but not during a rotation, for a sidecar or between namespaces
    interval: 1m
    input_series:
      - *enforcer
      - *controller
      - {series: 'weir_keyspace_info{job="central", instance="a", fingerprint="aaaa"}', values: 1x60}
      - {series: 'weir_keyspace_info{job="central", instance="b", fingerprint="bbbb"}', values: 1x60}
      - {series: 'weir_keyspace_info{job="central", instance="c", fingerprint="cccc"}', values: 1x24 stale}
      - {series: 'weir_keyspace_info{job="central", instance="c", fingerprint="aaaa"}', values: _x25 1x35}
      - {series: 'weir_keyspace_info{job="sidecar", instance="d", fingerprint="dddd"}', values: 1x60}
      - {series: 'weir_ruleset_revision{job="central", instance="a", namespace="shop"}', values: 1x60}
      - {series: 'weir_ruleset_revision{job="central", instance="b", namespace="shop"}', values: 1x60}
      - {series: 'weir_ruleset_revision{job="central", instance="a", namespace="forum"}', values: 1x60}
      - {series: 'weir_ruleset_revision{job="central", instance="c", namespace="forum"}', values: _x20 1x40}
      - {series: 'weir_ruleset_revision{job="sidecar", instance="d", namespace="forum"}', values: 1x60}
    promql_expr_test:
      - expr: group by (alertname, namespace) (count_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="WeirKeyMismatch", namespace="shop"}', value: 1}
