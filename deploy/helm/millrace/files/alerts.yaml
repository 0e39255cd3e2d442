# Grouping by namespace keeps installations apart in one Prometheus. The rules also work without that label.
groups:
  - name: millrace-data
    rules:
      - alert: MillraceMappingFailing
        expr: max by (namespace, mapping) (millrace_last_run_failed) == 1
        labels:
          severity: warning
        annotations:
          summary: The last run of {{ $labels.mapping }} failed. The API's list of runs has the error.

      # Orchestrators work this time out from the mapping's schedules, as they do for its health.
      - alert: MillraceMappingStale
        expr: time() > max by (namespace, mapping) (millrace_stale_after_timestamp_seconds)
        labels:
          severity: info
        annotations:
          summary: '{{ $labels.mapping }} is overdue, and has not succeeded for over 26 hours.'

      - alert: MillraceWatermarkBehind
        # The time since the last success is left out, or a weekly load would alert for half of each week.
        expr: |
          max by (namespace, mapping) (millrace_watermark_lag_seconds)
            - (time() - max by (namespace, mapping) (millrace_last_success_timestamp_seconds)) > 3 * 86400
        labels:
          severity: info
        annotations:
          summary: At its last run, the newest row of {{ $labels.mapping }} was over three days old.

      - alert: MillraceSlotLagging
        expr: max by (namespace, mapping) (millrace_slot_lag_bytes) > 10 * 1024 ^ 3
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The source of {{ $labels.mapping }} keeps over 10 GiB of log for it. Run or resume it, or reset its state.

      - alert: MillraceSlotLagUnknown
        expr: min by (namespace, mapping) (millrace_slot_lag_unknown) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The source of {{ $labels.mapping }} does not tell how much log it keeps. Its disk may be filling.

      # Orchestrators work this lag out from the metadata, so it also grows while no loader reports.
      - alert: MillraceFollowLagging
        expr: max by (namespace, mapping) (millrace_follow_lag_seconds - millrace_follow_interval_seconds) > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The target of {{ $labels.mapping }} is falling behind. "millrace lag" shows its state and its errors.

      - alert: MillraceFollowPaused
        expr: max by (namespace, mapping) (millrace_follow_state{state="paused"}) == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.mapping }} has been paused for an hour. Its source may be keeping its log for it.'

      - alert: MillraceFollowUnserved
        expr: min by (namespace, mapping) (millrace_follow_state{state="waiting"}) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No loader follows {{ $labels.mapping }}.

      - alert: MillraceTargetDiffers
        expr: max by (namespace, mapping) (millrace_verify_result{result="different"}) == 1
        labels:
          severity: warning
        annotations:
          summary: The target of {{ $labels.mapping }} differs from its source. "millrace verify" lists the keys.

      - alert: MillraceVerifyFailing
        expr: max by (namespace, mapping) (millrace_verify_result{result="failed"}) == 1
        labels:
          severity: warning
        annotations:
          summary: The last comparison of {{ $labels.mapping }} failed. The API's list of runs has the error.

      - alert: MillraceRowsRejected
        expr: |
          sum by (namespace) (increase(millrace_rows_total{outcome="rejected"}[1h])) > 0
            or sum by (namespace) (increase(millrace_follow_rows_total{outcome="rejected"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: Rows were rejected in the last hour. "millrace rejects" shows them.

  - name: millrace-service
    rules:
      - alert: MillraceRetryingOften
        # "busy" is a wait for another loader's turn, and no fault.
        expr: sum by (namespace, code) (increase(millrace_retries_total{code!="busy"}[15m])) > 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Steps keep being repeated because of {{ $labels.code }}.

      - alert: MillraceQueueUnserved
        expr: |
          max by (namespace, queue) (millrace_queue_jobs{state="waiting"}) > 0
            and max by (namespace, queue) (millrace_queue_jobs{state="active"}) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Jobs are waiting, and no {{ $labels.queue }} takes them.

      - alert: MillraceQueueBacklog
        expr: |
          max by (namespace, queue) (millrace_queue_jobs{state="waiting"})
            > (max by (namespace, queue) (millrace_queue_jobs{state="active"}) > 0)
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: For 30 minutes more {{ $labels.queue }} jobs have been waiting than running. Add workers.

      - alert: MillraceOrchestratorDown
        expr: |
          max by (namespace) (max_over_time(millrace_info{role=~"orchestrator|serve"}[1d]))
            unless max by (namespace) (millrace_info{role=~"orchestrator|serve"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No orchestrator answers, so no run starts or goes on.

      # A process leaves out the gauges that it cannot read.
      - alert: MillraceMetadataUnreachable
        expr: millrace_info{role=~"orchestrator|serve"} unless on (job, instance) millrace_runs_unfinished
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The {{ $labels.role }} at {{ $labels.instance }} cannot read the metadata database.

      - alert: MillraceRedisUnreachable
        expr: millrace_info{role="orchestrator"} unless on (job, instance) millrace_queue_jobs
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The {{ $labels.role }} at {{ $labels.instance }} cannot read the queues in Redis.
