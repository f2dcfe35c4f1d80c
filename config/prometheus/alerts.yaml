# Code generated from charts/weir by `make generate`. DO NOT EDIT.
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: weir-alerts
  namespace: weir-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/component: alerts
spec:
  groups:
    - name: weir
      rules:
        - alert: WeirEnforcersDown
          expr: absent(up{job="weir-enforcer"} == 1)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No enforcer is up. Each gateway's own failure setting now decides.
        - alert: WeirGatewayStopped
          expr: (sum by (namespace) (rate(weir_requests_total[6h] offset 10m)) > 1 unless sum by (namespace) (rate(weir_requests_total[10m])) > 0) and on () max(up{job="weir-enforcer"}) == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.namespace }} was busy, but the enforcers are no longer asked about it. Its gateway may be failing open, or have lost Weir's filter."
        - alert: WeirRedisDown
          expr: count(weir_redis_up == 0) > 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: "{{ $value }} enforcers cannot count in Redis. Their logs say why, and fail modes now decide."
        - alert: WeirRedisFull
          expr: sum(rate(weir_store_errors_total{cause="full"}[5m])) > 0
          labels: {severity: critical}
          annotations:
            summary: Redis has no memory left to count in, at least for its largest namespace. Raise its maxmemory.
        - alert: WeirRedisNotShared
          expr: max(weir_redis_size_bytes) == 0 and on () max(weir_redis_up) == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Weir cannot see Redis's size or its keys, so one namespace can fill it. An enforcer's log says what to change.
        - alert: WeirNamespaceNearShare
          expr: max by (namespace, store) (weir_namespace_memory_bytes / weir_namespace_memory_share_bytes) > 0.8
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.namespace }} has used {{ $value | humanizePercentage }} of its share of {{ $labels.store }}. Past that, its newcomers share counters."
        - alert: WeirNamespaceOverflows
          expr: sum by (namespace) (rate(weir_redis_overflows_total[5m])) > 0
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.namespace }} is past its share of Redis, so its newcomers share counters and may be denied too early."
        - alert: WeirStoreErrors
          expr: sum(rate(weir_store_errors_total[5m])) / sum(rate(weir_requests_total[5m])) > 0.01
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $value | humanizePercentage }} of decisions are made without Redis, which is slow or overloaded."
        - alert: WeirSlowDecisions
          expr: histogram_quantile(0.99, sum by (le) (rate(weir_decision_duration_seconds_bucket[5m]))) > 0.05
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: One decision in a hundred takes over 50 ms. Look at the CPU of Redis and of the enforcers.
        - alert: WeirMemoryFull
          expr: sum(rate(weir_memory_overflows_total[5m])) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Identities share counters in an enforcer's memory. Raise --memory-store-size.
        - alert: WeirReceiptsLapse
          expr: sum by (namespace, policy, limit) (rate(weir_receipts_lapsed_total[10m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Receipts for limit {{ $labels.limit }} of {{ $labels.namespace }}/{{ $labels.policy }} keep lapsing, so slots are held for too long and charges stand. Its app must settle or renew them.
        - alert: WeirRuleSetUnreadable
          expr: max by (namespace) (weir_ruleset_refused) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: An enforcer cannot read the rule set of {{ $labels.namespace }}. It may be older than the controller.
        - alert: WeirEnforcersDisagree
          expr: max by (namespace) (weir_ruleset_revision) != min by (namespace) (weir_ruleset_revision)
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Enforcers apply different rules to {{ $labels.namespace }}. One may have lost the API server.
        - alert: WeirKeyMismatch
          expr: count by (job, namespace) (count by (job, namespace, fingerprint) (weir_ruleset_revision * on (job, instance) group_left (fingerprint) weir_keyspace_info)) > 1
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: Enforcers of {{ $labels.namespace }} have different identity keys or Redis prefixes, so each admits the whole limit. Compare their weir_keyspace_info.
        - alert: WeirControllerDown
          expr: absent(up{job="weir-controller"} == 1)
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: No controller is up. Limits hold, but changes to policies wait.
        - alert: WeirRuleSetsUnpublished
          expr: max(weir_controller_unpublished_namespaces) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The controller cannot write the rule sets of {{ $value }} namespaces. Its log says why.
        - alert: WeirPoliciesRefused
          expr: max(weir_controller_refused_policies) > 0
          for: 30m
          labels: {severity: info}
          annotations:
            summary: "{{ $value }} policies are refused. See: kubectl get weir --all-namespaces"
