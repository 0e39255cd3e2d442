# Run by alerts.test.ts. A sample comes every minute, unless a test says otherwise.
rule_files: [../../deploy/helm/millrace/files/alerts.yaml]
tests:
  - name: a failing mapping alerts once for two orchestrators, until it succeeds
    interval: 1m
    input_series:
      - { series: 'millrace_last_run_failed{instance="a", mapping="orders"}', values: 0 1 1 0 }
      - { series: 'millrace_last_run_failed{instance="b", mapping="orders"}', values: 0 1 1 0 }
      - { series: 'millrace_last_run_failed{instance="a", mapping="items"}', values: 0x3 }
    alert_rule_test:
      - alertname: MillraceMappingFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, mapping: orders }
            exp_annotations: { summary: The last run of orders failed. The API's list of runs has the error. }
      - { alertname: MillraceMappingFailing, eval_time: 3m }

  - name: a daily and a weekly mapping are not stale, and one that has stopped is
    interval: 5m
    input_series:
      - { series: 'millrace_stale_after_timestamp_seconds{mapping="daily"}', values: 93600x300 183600x30 }
      - { series: 'millrace_stale_after_timestamp_seconds{mapping="weekly"}', values: 612000x330 }
      - { series: 'millrace_stale_after_timestamp_seconds{mapping="stopped"}', values: 93600x330 }
    alert_rule_test:
      - { alertname: MillraceMappingStale, eval_time: 25h }
      - alertname: MillraceMappingStale
        eval_time: 27h
        exp_alerts:
          - exp_labels: { severity: info, mapping: stopped }
            exp_annotations: { summary: 'stopped is overdue, and has not succeeded for over 26 hours.' }

  - name: a slot alerts when it stays far behind, and not for a burst that a run drains
    interval: 5m
    input_series:
      - { series: 'millrace_slot_lag_bytes{mapping="stopped"}', values: 1e9 11e9x5 }
      - { series: 'millrace_slot_lag_bytes{mapping="burst"}', values: 1e9 11e9 11e9 1e9x3 }
    alert_rule_test:
      - { alertname: MillraceSlotLagging, eval_time: 15m }
      - alertname: MillraceSlotLagging
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: warning, mapping: stopped }
            exp_annotations:
              summary: The source of stopped keeps over 10 GiB of log for it. Run or resume it, or reset its state.

  - name: a slot alerts when its source stays out of reach
    interval: 5m
    input_series:
      - { series: 'millrace_slot_lag_unknown{mapping="away"}', values: 0 1x5 }
      - { series: 'millrace_slot_lag_unknown{mapping="restarted"}', values: 0 1 0x4 }
    alert_rule_test:
      - { alertname: MillraceSlotLagUnknown, eval_time: 15m }
      - alertname: MillraceSlotLagUnknown
        eval_time: 21m
        exp_alerts:
          - exp_labels: { severity: warning, mapping: away }
            exp_annotations:
              summary: The source of away does not tell how much log it keeps. Its disk may be filling.

  - name: a watermark alerts once it is three days old
    interval: 1m
    input_series:
      - { series: 'millrace_watermark_lag_seconds{mapping="orders"}', values: 259100+60x3 }
      - { series: 'millrace_last_success_timestamp_seconds{mapping="orders"}', values: 0 0 120 120 }
      - { series: 'millrace_watermark_lag_seconds{mapping="weekly"}', values: 500100+60x3 }
      - { series: 'millrace_last_success_timestamp_seconds{mapping="weekly"}', values: -500000x3 }
    alert_rule_test:
      - { alertname: MillraceWatermarkBehind, eval_time: 1m }
      - alertname: MillraceWatermarkBehind
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: info, mapping: orders }
            exp_annotations: { summary: 'At its last run, the newest row of orders was over three days old.' }

  - name: one rejected row alerts for an hour, and a restart does not
    interval: 1m
    input_series:
      - { series: 'millrace_rows_total{outcome="rejected"}', values: 0x5 1x70 0x10 }
      - { series: 'millrace_rows_total{outcome="inserted"}', values: 0+100x90 }
    alert_rule_test:
      - { alertname: MillraceRowsRejected, eval_time: 5m }
      - alertname: MillraceRowsRejected
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: Rows were rejected in the last hour. "millrace rejects" shows them. }
      - { alertname: MillraceRowsRejected, eval_time: 80m }

  - name: a row that a follower rejects alerts too
    interval: 1m
    input_series:
      - { series: 'millrace_rows_total{outcome="rejected"}', values: 0x10 }
      - { series: 'millrace_follow_rows_total{outcome="rejected"}', values: 0x5 1x5 }
    alert_rule_test:
      - alertname: MillraceRowsRejected
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: Rows were rejected in the last hour. "millrace rejects" shows them. }

  - name: a followed mapping alerts when its lag keeps growing, and not within its interval or after a short outage
    interval: 1m
    input_series:
      - { series: 'millrace_follow_lag_seconds{mapping="stopped"}', values: 0+60x20 }
      - { series: 'millrace_follow_interval_seconds{mapping="stopped"}', values: 60x20 }
      - { series: 'millrace_follow_lag_seconds{mapping="hourly"}', values: 0+60x20 }
      - { series: 'millrace_follow_interval_seconds{mapping="hourly"}', values: 3600x20 }
      - { series: 'millrace_follow_lag_seconds{mapping="recovered"}', values: 0+60x9 0x10 }
      - { series: 'millrace_follow_interval_seconds{mapping="recovered"}', values: 60x20 }
    alert_rule_test:
      - { alertname: MillraceFollowLagging, eval_time: 11m }
      - alertname: MillraceFollowLagging
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: warning, mapping: stopped }
            exp_annotations:
              summary: The target of stopped is falling behind. "millrace lag" shows its state and its errors.

  - name: a forgotten pause alerts, and so does a mapping that no loader takes, but not a takeover
    interval: 1m
    input_series:
      - { series: 'millrace_follow_state{mapping="forgotten", state="paused"}', values: 1x70 }
      - { series: 'millrace_follow_state{mapping="resumed", state="paused"}', values: 1x30 0x40 }
      - { series: 'millrace_follow_state{mapping="alone", state="waiting"}', values: 1x10 }
      - { series: 'millrace_follow_state{mapping="moved", state="waiting"}', values: 0 1 0x8 }
    alert_rule_test:
      - { alertname: MillraceFollowPaused, eval_time: 59m }
      - alertname: MillraceFollowPaused
        eval_time: 61m
        exp_alerts:
          - exp_labels: { severity: warning, mapping: forgotten }
            exp_annotations:
              { summary: forgotten has been paused for an hour. Its source may be keeping its log for it. }
      - { alertname: MillraceFollowUnserved, eval_time: 4m }
      - alertname: MillraceFollowUnserved
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, mapping: alone }
            exp_annotations: { summary: No loader follows alone. }

  - name: a comparison alerts if it leaves differences or fails, until the next one
    interval: 1m
    input_series:
      - { series: 'millrace_verify_result{mapping="edited", result="different"}', values: 1 0 }
      - { series: 'millrace_verify_result{mapping="mended", result="repaired"}', values: 1 1 }
      - { series: 'millrace_verify_result{mapping="away", result="failed"}', values: 1 0 }
    alert_rule_test:
      - alertname: MillraceTargetDiffers
        eval_time: 0m
        exp_alerts:
          - exp_labels: { severity: warning, mapping: edited }
            exp_annotations:
              { summary: The target of edited differs from its source. "millrace verify" lists the keys. }
      - alertname: MillraceVerifyFailing
        eval_time: 0m
        exp_alerts:
          - exp_labels: { severity: warning, mapping: away }
            exp_annotations: { summary: The last comparison of away failed. The API's list of runs has the error. }
      - { alertname: MillraceTargetDiffers, eval_time: 1m }
      - { alertname: MillraceVerifyFailing, eval_time: 1m }

  - name: many retries alert, but neither a few nor waits for a lock
    interval: 1m
    input_series:
      - { series: 'millrace_retries_total{code="connection_failed"}', values: 0+2x20 }
      - { series: 'millrace_retries_total{code="conflict"}', values: 0x5 3x15 }
      - { series: 'millrace_retries_total{code="busy"}', values: 0+9x20 }
    alert_rule_test:
      - { alertname: MillraceRetryingOften, eval_time: 8m }
      - alertname: MillraceRetryingOften
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, code: connection_failed }
            exp_annotations: { summary: Steps keep being repeated because of connection_failed. }

  - name: a queue with no worker is told from one with too few, in its own installation
    interval: 1m
    input_series:
      - { series: 'millrace_queue_jobs{namespace="a", queue="loader", state="waiting"}', values: 3x40 }
      - { series: 'millrace_queue_jobs{namespace="a", queue="loader", state="active"}', values: 0x40 }
      - { series: 'millrace_queue_jobs{namespace="a", queue="extractor", state="waiting"}', values: 9x40 }
      - { series: 'millrace_queue_jobs{namespace="a", queue="extractor", state="active"}', values: 4x40 }
      - { series: 'millrace_queue_jobs{namespace="b", queue="loader", state="waiting"}', values: 2x40 }
      - { series: 'millrace_queue_jobs{namespace="b", queue="loader", state="active"}', values: 4x40 }
      - { series: 'millrace_queue_jobs{namespace="b", queue="extractor", state="waiting"}', values: 0x40 }
      - { series: 'millrace_queue_jobs{namespace="b", queue="extractor", state="active"}', values: 0x40 }
    alert_rule_test:
      - { alertname: MillraceQueueUnserved, eval_time: 4m }
      - alertname: MillraceQueueUnserved
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, namespace: a, queue: loader }
            exp_annotations: { summary: 'Jobs are waiting, and no loader takes them.' }
      - { alertname: MillraceQueueBacklog, eval_time: 29m }
      - alertname: MillraceQueueBacklog
        eval_time: 31m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: a, queue: extractor }
            exp_annotations:
              summary: For 30 minutes more extractor jobs have been waiting than running. Add workers.

  - name: only the loss of the last orchestrator alerts
    interval: 1m
    input_series:
      - { series: 'millrace_info{instance="a", role="orchestrator"}', values: 1 1 stale }
      - { series: 'millrace_info{instance="b", role="orchestrator"}', values: 1x10 stale }
      - { series: 'millrace_info{instance="c", role="loader"}', values: 1x20 }
    alert_rule_test:
      - { alertname: MillraceOrchestratorDown, eval_time: 14m }
      - alertname: MillraceOrchestratorDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: 'No orchestrator answers, so no run starts or goes on.' }

  - name: an orchestrator alerts for the server that it has lost
    interval: 1m
    input_series:
      - { series: 'millrace_info{instance="a", role="orchestrator"}', values: 1x10 }
      - { series: 'millrace_runs_unfinished{instance="a", status="queued"}', values: 0 0 stale }
      - { series: 'millrace_queue_jobs{instance="a", queue="loader", state="waiting"}', values: 0x10 }
      - { series: 'millrace_info{instance="b", role="orchestrator"}', values: 1x10 }
      - { series: 'millrace_runs_unfinished{instance="b", status="queued"}', values: 0x10 }
      - { series: 'millrace_queue_jobs{instance="b", queue="loader", state="waiting"}', values: 0 0 stale }
      - { series: 'millrace_info{instance="c", role="loader"}', values: 1x10 }
    alert_rule_test:
      - { alertname: MillraceMetadataUnreachable, eval_time: 5m }
      - alertname: MillraceMetadataUnreachable
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, role: orchestrator }
            exp_annotations: { summary: The orchestrator at a cannot read the metadata database. }
      - { alertname: MillraceRedisUnreachable, eval_time: 5m }
      - alertname: MillraceRedisUnreachable
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, instance: b, role: orchestrator }
            exp_annotations: { summary: The orchestrator at b cannot read the queues in Redis. }
