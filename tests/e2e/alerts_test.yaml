# For `promtool test rules`. Each alert fires, and stays quiet next to its threshold.
rule_files: [../../helm/muster/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'muster_leader{job="muster",instance="a"}', values: 1+0x5 0+0x5 stale }
      - { series: 'muster_leader{job="muster",instance="b"}', values: 0+0x11 stale }
    alert_rule_test:
      - { alertname: MusterNoLeader, eval_time: 5m, exp_alerts: [] }
      - alertname: MusterNoLeader
        eval_time: 8m
        exp_alerts: &no_leader
          - exp_labels: { severity: critical }
            exp_annotations: { summary: No coordinator leads. Its log says why. }
      - { alertname: MusterNoLeader, eval_time: 30m, exp_alerts: *no_leader }
  - interval: 1m
    input_series:
      - { series: 'muster_pool_legs{job="muster",pool="h100",state="queued"}', values: 2+0x20 }
      - { series: 'muster_pool_workers{job="muster",pool="h100",state="ready"}', values: 0+0x20 }
      - { series: 'muster_pool_legs{job="muster",pool="cpu",state="queued"}', values: 2+0x20 }
      - { series: 'muster_pool_workers{job="muster",pool="cpu",state="ready"}', values: 1+0x20 }
      - { series: 'muster_pool_legs{job="muster",pool="rocm",state="queued"}', values: 0+0x20 }
    alert_rule_test:
      - { alertname: MusterPoolHasNoWorkers, eval_time: 10m, exp_alerts: [] }
      - alertname: MusterPoolHasNoWorkers
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, pool: h100 }
            exp_annotations: { summary: "Pool h100 has work, and no worker." }
  - interval: 1m
    input_series:
      - series: muster_slots{job="muster",hardware="h100",simulated="false",state="quarantined"}
        values: 0+0x4 1+0x15
    alert_rule_test:
      - { alertname: MusterGpuInQuarantine, eval_time: 12m, exp_alerts: [] }
      - alertname: MusterGpuInQuarantine
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, hardware: h100, simulated: "false" }
            exp_annotations:
              summary: A GPU of model h100 is in quarantine. `muster workers` says why.
  - interval: 1m
    input_series:
      - { series: 'muster_pool_spent_gpu_seconds{job="muster",pool="rocm"}', values: 0+100x10 }
      - { series: 'muster_pool_budget_gpu_seconds{job="muster",pool="rocm"}', values: 1000+0x10 }
      - { series: 'muster_pool_spent_gpu_seconds{job="muster",pool="h100"}', values: 9000+0x10 }
    alert_rule_test:
      - { alertname: MusterBudgetNearlySpent, eval_time: 8m, exp_alerts: [] }
      - alertname: MusterBudgetNearlySpent
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, pool: rocm }
            exp_annotations: { summary: Pool rocm has spent 90% of today's GPU hours. }
  - interval: 1m
    input_series:
      - { series: 'muster_reuse_audits_total{job="muster",result="held",simulated="false"}', values: 0+9x90 }
      - { series: 'muster_reuse_audits_total{job="muster",result="missed",simulated="false"}', values: 0+0x10 1+0x80 }
    alert_rule_test:
      - { alertname: MusterReuseMissedAFailure, eval_time: 10m, exp_alerts: [] }
      - alertname: MusterReuseMissedAFailure
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A test failed on main that a pull request would have reused. Its run names it.
      - { alertname: MusterReuseMissedAFailure, eval_time: 80m, exp_alerts: [] }
