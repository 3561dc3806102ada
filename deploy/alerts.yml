# Prometheus alert rules for Millrace agents. List this file under rule_files.
# The first rule expects the scrape job to be called millrace.
groups:
  - name: millrace
    rules:
      - alert: MillraceAgentDown
        expr: up{job="millrace"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The agent at {{ $labels.instance }} does not respond."

      - alert: MillraceSourceStuck
        expr: millrace_source_stuck == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Source {{ $labels.source }} of {{ $labels.agent }} at {{ $labels.instance }} keeps failing. The agent's log has the cause."

      - alert: MillraceChannelStuck
        expr: millrace_channel_stuck == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Channel {{ $labels.channel }} of {{ $labels.agent }} at {{ $labels.instance }} keeps failing. Check its disk first."

      # A channel that opens slowly or hangs has no error to show for it.
      - alert: MillraceChannelNotOpen
        expr: millrace_channel_up == 0 unless millrace_channel_stuck == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Channel {{ $labels.channel }} of {{ $labels.agent }} at {{ $labels.instance }} has not opened in 30 minutes."

      # Its channel holds the events, and a standby may be delivering them.
      - alert: MillraceSinkStuck
        expr: millrace_sink_stuck == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Sink {{ $labels.sink }} of {{ $labels.agent }} at {{ $labels.instance }} keeps failing. The agent's log has the cause."

      # This also catches a sink that hangs, or cannot keep up.
      - alert: MillraceEventsDelayed
        expr: millrace_channel_oldest_event_age_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Events have waited {{ $value | humanizeDuration }} in channel {{ $labels.channel }} of {{ $labels.agent }} at {{ $labels.instance }}."

      - alert: MillraceChannelFilling
        expr: >-
          millrace_channel_events / millrace_channel_capacity_events > 0.8
          or millrace_channel_size_bytes / millrace_channel_capacity_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Channel {{ $labels.channel }} of {{ $labels.agent }} at {{ $labels.instance }} is {{ $value | humanizePercentage }} full."

      - alert: MillraceChannelFull
        expr: millrace_channel_full == 1 and millrace_channel_required == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Channel {{ $labels.channel }} of {{ $labels.agent }} at {{ $labels.instance }} is full, so senders are held back."

      # The kind "failing" is left to the rules on stuck components, since an idle
      # standby keeps it until its next delivery.
      - alert: MillraceLastingCondition
        expr: max without (severity) (millrace_condition{kind!="failing"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} {{ $labels.component }} at {{ $labels.instance }} reports {{ $labels.kind }}. /healthz has more."

      # increase() misses the first loss, which creates its series, and max_over_time
      # keeps the alert through a restart. The second half covers a slow clock.
      - alert: MillraceDataLost
        expr: >-
          time() - max_over_time(millrace_last_loss_timestamp_seconds[1h]) < 3600
          or increase(millrace_losses_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.role }} {{ $labels.component }} at {{ $labels.instance }} has lost data: {{ $labels.reason }}."

      - alert: MillraceDeadLetters
        expr: millrace_agent_dead_letter_events > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} at {{ $labels.instance }} has dead letters: {{ $value }}. Fix the cause, and run millrace replay."

      - alert: MillraceDeadLettersNearLimit
        expr: millrace_agent_dead_letter_bytes / millrace_agent_dead_letter_limit_bytes > 0.8
        labels: {severity: critical}
        annotations:
          summary: "The dead-letter file of {{ $labels.agent }} at {{ $labels.instance }} is {{ $value | humanizePercentage }} full. At its limit, delivery waits."
