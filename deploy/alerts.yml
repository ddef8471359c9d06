# Prometheus alert rules. They expect the hosts to be scraped as the job "troupe".
groups:
  - name: troupe
    rules:
      - alert: TroupeDown
        expr: up{job="troupe"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus can't scrape {{ $labels.instance }}. Look at the service and its log."

      - alert: TroupeRefusesWork
        expr: troupe_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} takes no writes. Make room on its disk or, if its log shows a failed write, restart it."

      - alert: TroupeDataDamaged
        expr: troupe_damaged_files > 0
        labels: {severity: critical}
        annotations:
          summary: "A data file of {{ $labels.instance }} is damaged, and its log names it. Restore a backup, or run troupe salvage."

      - alert: TroupeDiskLow
        expr: troupe_disk_free_bytes < 1024 ^ 3 + troupe_disk_used_bytes / 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full. Make room, delete sessions or set a retention period."

      - alert: TroupeSessionsSetAside
        expr: troupe_sessions_set_aside > 0
        labels: {severity: warning}
        annotations:
          summary: "A session on {{ $labels.instance }} keeps panicking, and is set aside. The log has its id and the stack."

      - alert: TroupeSessionsRestart
        expr: increase(troupe_session_restarts_total{cause!="fenced"}[10m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "Sessions on {{ $labels.instance }} restart often. The log has each one's cause."

      - alert: TroupeMessagesWait
        expr: troupe_inbox_oldest_message_seconds > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A message on {{ $labels.instance }} has waited for half an hour behind a running turn. Look for a slow model or tool."

      - alert: TroupeMailStuck
        expr: troupe_outbox_oldest_message_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Mail between sessions is stuck on {{ $labels.instance }}. Look for a session that is set aside, a full disk or a node that is cut off."

      - alert: TroupeWebhookBacklog
        expr: |
          max by (job, webhook) (troupe_webhook_backlog_sessions) > 0
          unless sum by (job, webhook) (rate(troupe_webhook_deliveries_total{outcome="delivered"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Events wait for the webhook {{ $labels.webhook }}, which takes none. Check its receiver, and that it is still in the config."

      - alert: TroupeWebhookEventsExpire
        expr: sum by (job, webhook) (increase(troupe_webhook_deliveries_total{outcome="expired"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Events for the webhook {{ $labels.webhook }} were given up after 3 days. The log names their sessions."

      - alert: TroupeModelFails
        expr: |
          sum by (instance, model) (rate(troupe_model_errors_total[5m]))
            / sum by (instance, model) (rate(troupe_model_calls_total[5m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than a fifth of the calls from {{ $labels.instance }} to one model fail. The dashboard shows of what kind."

      - alert: TroupeModelDown
        expr: troupe_model_down == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} can't call the model {{ $labels.model }}. Its turns wait until it is back, or until retry_for has passed."

      - alert: TroupeTurnsWait
        expr: troupe_model_waiting_turns > 0 unless troupe_model_down == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Turns keep waiting for the model {{ $labels.model }}, which is up. Raise its rate limit, or give it a fallback."

      - alert: TroupeCommitsSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(troupe_commit_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits on {{ $labels.instance }} are slow, and every message waits for one. Look at the disk or the database."

      - alert: TroupeRequestsFail
        expr: |
          sum by (instance) (rate(troupe_http_requests_total{status=~"5.."}[5m]))
            / sum by (instance) (rate(troupe_http_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails more than one request in twenty. Look for a limit that it has reached, or a store that fails."

      # The gauge starts at 0 in each process, so the rule remembers a week of it.
      - alert: TroupeBackupOld
        expr: time() - (max by (job) (max_over_time(troupe_backup_last_success_timestamp_seconds[7d])) > 0) > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: "No host has served a whole backup for more than a day. Look at the job that takes them."
