# Run with: promtool test rules alerts_test.yml
# In each test, the instance "a" is in trouble, and the others only come near it.
rule_files:
  - alerts.yml
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="troupe",instance="a"}', values: 1 0x20}
      - {series: 'up{job="troupe",instance="b"}', values: 1x5 0 1x20}
    alert_rule_test:
      - {alertname: TroupeDown, eval_time: 0m}
      - alertname: TroupeDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: a, job: troupe, severity: critical}
            exp_annotations:
              summary: "Prometheus can't scrape a. Look at the service and its log."

  - interval: 1m
    input_series:
      - {series: 'troupe_ready{instance="a"}', values: 1 0x20}
      - {series: 'troupe_ready{instance="b"}', values: 1x5 0 1x20}
    alert_rule_test:
      - {alertname: TroupeRefusesWork, eval_time: 0m}
      - alertname: TroupeRefusesWork
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: "a takes no writes. Make room on its disk or, if its log shows a failed write, restart it."

  - interval: 1m
    input_series:
      - {series: 'troupe_disk_free_bytes{instance="a"}', values: 4e9x20}
      - {series: 'troupe_disk_used_bytes{instance="a"}', values: 1e11x20}
      - {series: 'troupe_disk_free_bytes{instance="b"}', values: 4e9x20}
      - {series: 'troupe_disk_used_bytes{instance="b"}', values: 1e9x20}
      - {series: 'troupe_disk_free_bytes{instance="postgres"}', values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN}
      - {series: 'troupe_disk_used_bytes{instance="postgres"}', values: 1e9x20}
    alert_rule_test:
      - {alertname: TroupeDiskLow, eval_time: 0m}
      - alertname: TroupeDiskLow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "The disk of a is nearly full. Make room, delete sessions or set a retention period."

  - interval: 1m
    input_series:
      - {series: 'troupe_sessions_set_aside{instance="a"}', values: 0 1x20}
      - {series: 'troupe_sessions_set_aside{instance="b"}', values: 0x20}
    alert_rule_test:
      - {alertname: TroupeSessionsSetAside, eval_time: 0m}
      - alertname: TroupeSessionsSetAside
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "A session on a keeps panicking, and is set aside. The log has its id and the stack."

  - interval: 1m
    input_series:
      - {series: 'troupe_session_restarts_total{instance="a",cause="store"}', values: 0+1x20}
      - {series: 'troupe_session_restarts_total{instance="b",cause="fenced"}', values: 0+9x20}
      - {series: 'troupe_session_restarts_total{instance="b",cause="panic"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: TroupeSessionsRestart, eval_time: 0m}
      - alertname: TroupeSessionsRestart
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, cause: store, severity: warning}
            exp_annotations:
              summary: "Sessions on a restart often. The log has each one's cause."

  - interval: 1m
    input_series:
      - {series: 'troupe_inbox_oldest_message_seconds{instance="a"}', values: 1700+60x20}
      - {series: 'troupe_inbox_oldest_message_seconds{instance="b"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: TroupeMessagesWait, eval_time: 0m}
      - alertname: TroupeMessagesWait
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "A message on a has waited for half an hour behind a running turn. Look for a slow model or tool."

  - interval: 1m
    input_series:
      - {series: 'troupe_webhook_backlog_sessions{webhook="dead"}', values: 5+5x30}
      - {series: 'troupe_webhook_backlog_sessions{webhook="busy"}', values: 5x30}
      - {series: 'troupe_webhook_deliveries_total{webhook="dead",outcome="delivered"}', values: 7x30}
      - {series: 'troupe_webhook_deliveries_total{webhook="dead",outcome="expired"}', values: 0x15 1x15}
      - {series: 'troupe_webhook_deliveries_total{webhook="busy",outcome="delivered"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: TroupeWebhookBacklog, eval_time: 5m}
      - {alertname: TroupeWebhookEventsExpire, eval_time: 5m}
      - alertname: TroupeWebhookBacklog
        eval_time: 20m
        exp_alerts:
          - exp_labels: {webhook: dead, severity: warning}
            exp_annotations:
              summary: "Events wait for the webhook dead, which takes none. Check its receiver, and that it is still in the config."
      - alertname: TroupeWebhookEventsExpire
        eval_time: 20m
        exp_alerts:
          - exp_labels: {webhook: dead, severity: warning}
            exp_annotations:
              summary: "Events for the webhook dead were given up after 3 days. The log names their sessions."

  - interval: 1m
    input_series:
      - {series: 'troupe_outbox_oldest_message_seconds{instance="a"}', values: 0+60x20}
      - {series: 'troupe_outbox_oldest_message_seconds{instance="b"}', values: 0.01x20}
    alert_rule_test:
      - {alertname: TroupeMailStuck, eval_time: 0m}
      - alertname: TroupeMailStuck
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "Mail between sessions is stuck on a. Look for a session that is set aside, a full disk or a node that is cut off."

  - interval: 1m
    input_series:
      - {series: 'troupe_model_errors_total{instance="a",model="main",kind="auth"}', values: 0+15x20}
      - {series: 'troupe_model_errors_total{instance="a",model="main",kind="server"}', values: 0+15x20}
      - {series: 'troupe_model_calls_total{instance="a",model="main"}', values: 0+100x20}
      - {series: 'troupe_model_errors_total{instance="a",model="other",kind="server"}', values: 0+5x20}
      - {series: 'troupe_model_calls_total{instance="a",model="other"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: TroupeModelFails, eval_time: 0m}
      - alertname: TroupeModelFails
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, model: main, severity: warning}
            exp_annotations:
              summary: "More than a fifth of the calls from a to one model fail. The dashboard shows of what kind."

  - interval: 1m
    input_series:
      - {series: 'troupe_model_down{instance="a",model="main"}', values: 1x20}
      - {series: 'troupe_model_down{instance="a",model="other"}', values: 0x20}
      - {series: 'troupe_model_waiting_turns{instance="a",model="main"}', values: 500x20}
      - {series: 'troupe_model_waiting_turns{instance="a",model="other"}', values: 30x20}
    alert_rule_test:
      - {alertname: TroupeModelDown, eval_time: 0m}
      - alertname: TroupeModelDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, model: main, severity: critical}
            exp_annotations:
              summary: "a can't call the model main. Its turns wait until it is back, or until retry_for has passed."
      - {alertname: TroupeTurnsWait, eval_time: 6m}
      - alertname: TroupeTurnsWait
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: a, model: other, severity: warning}
            exp_annotations:
              summary: "Turns keep waiting for the model other, which is up. Raise its rate limit, or give it a fallback."

  - interval: 1m
    input_series:
      - {series: 'troupe_commit_seconds_bucket{instance="a",le="0.256"}', values: 0+50x20}
      - {series: 'troupe_commit_seconds_bucket{instance="a",le="1.024"}', values: 0+100x20}
      - {series: 'troupe_commit_seconds_bucket{instance="a",le="+Inf"}', values: 0+100x20}
      - {series: 'troupe_commit_seconds_bucket{instance="b",le="0.256"}', values: 0+100x20}
      - {series: 'troupe_commit_seconds_bucket{instance="b",le="1.024"}', values: 0+100x20}
      - {series: 'troupe_commit_seconds_bucket{instance="b",le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: TroupeCommitsSlow, eval_time: 0m}
      - alertname: TroupeCommitsSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: "Commits on a are slow, and every message waits for one. Look at the disk or the database."

  - interval: 1m
    input_series:
      - {series: 'troupe_http_requests_total{instance="a",status="503"}', values: 0+10x20}
      - {series: 'troupe_http_requests_total{instance="a",status="202"}', values: 0+90x20}
      - {series: 'troupe_http_requests_total{instance="b",status="429"}', values: 0+50x20}
      - {series: 'troupe_http_requests_total{instance="b",status="202"}', values: 0+50x20}
    alert_rule_test:
      - {alertname: TroupeRequestsFail, eval_time: 0m}
      - alertname: TroupeRequestsFail
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: "a fails more than one request in twenty. Look for a limit that it has reached, or a store that fails."

  # The job "a" has restarted since its only backup, "b" takes them daily, and "c" never has.
  - interval: 1h
    input_series:
      - {series: 'troupe_backup_last_success_timestamp_seconds{job="a"}', values: 0 3600x5 0x25}
      - {series: 'troupe_backup_last_success_timestamp_seconds{job="b"}', values: 0 3600x23 90000x6}
      - {series: 'troupe_backup_last_success_timestamp_seconds{job="c"}', values: 0x30}
    alert_rule_test:
      - {alertname: TroupeBackupOld, eval_time: 26h}
      - alertname: TroupeBackupOld
        eval_time: 28h
        exp_alerts:
          - exp_labels: {job: a, severity: warning}
            exp_annotations:
              summary: "No host has served a whole backup for more than a day. Look at the job that takes them."

  - interval: 1m
    input_series:
      - {series: 'troupe_damaged_files{instance="a"}', values: 0 1x5}
      - {series: 'troupe_damaged_files{instance="b"}', values: 0x6}
    alert_rule_test:
      - {alertname: TroupeDataDamaged, eval_time: 0m}
      - alertname: TroupeDataDamaged
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: "A data file of a is damaged, and its log names it. Restore a backup, or run troupe salvage."
