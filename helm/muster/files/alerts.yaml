groups:
  - name: muster
    rules:
      - alert: MusterNoLeader
        expr: absent(muster_leader{job="muster"} == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No coordinator leads. Its log says why.
      - alert: MusterPoolHasNoWorkers
        expr: >-
          max by (pool) (muster_pool_legs{job="muster",state="queued"}) > 0
          unless max by (pool) (muster_pool_workers{job="muster",state="ready"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} has work, and no worker.
      - alert: MusterGpuInQuarantine
        expr: sum by (hardware, simulated) (muster_slots{job="muster",state="quarantined"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A GPU of model {{ $labels.hardware }} is in quarantine. `muster workers` says why.
      - alert: MusterBudgetNearlySpent
        expr: >-
          max by (pool) (muster_pool_spent_gpu_seconds{job="muster"})
          > 0.9 * max by (pool) (muster_pool_budget_gpu_seconds{job="muster"})
        labels: { severity: warning }
        annotations:
          summary: Pool {{ $labels.pool }} has spent 90% of today's GPU hours.
      - alert: MusterReuseMissedAFailure
        expr: sum(increase(muster_reuse_audits_total{job="muster",result="missed",simulated="false"}[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: A test failed on main that a pull request would have reused. Its run names it.
