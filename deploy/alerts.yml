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

      # Refusals may come and go between scrapes. The window bridges those gaps.
      - alert: MillraceSendersRefused
        expr: max_over_time(millrace_source_refused[2m]) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Channel {{ $labels.channel }} of {{ $labels.agent }} at {{ $labels.instance }} refuses events from source {{ $labels.source }}. /healthz has the cause."

      - alert: MillraceLagging
        expr: millrace_condition{kind="lagging"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} {{ $labels.component }} at {{ $labels.instance }} is falling behind its input. Check the sinks after it."

      - alert: MillraceFilesNotRead
        expr: max without (severity) (millrace_condition{kind=~"directory_unreadable|unreadable_files|no_matching_files"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Source {{ $labels.component }} at {{ $labels.instance }} cannot read its files: {{ $labels.kind }}. millrace status names them."

      # The window bridges the restarts of a command that runs for a while before it fails.
      - alert: MillraceCommandFailed
        expr: max without (severity) (max_over_time(millrace_condition{kind="command_failed"}[2m])) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The command of source {{ $labels.component }} at {{ $labels.instance }} fails. Set logStdErr to see why."

      - alert: MillraceReloadRejected
        expr: millrace_agent_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} at {{ $labels.instance }} has rejected an edit to its configuration. Fix it before the next restart."

      - alert: MillraceEventsStranded
        expr: millrace_condition{kind="stranded_events"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} at {{ $labels.instance }} has events in a channel that was renamed, moved or removed. /healthz names it."

      # Dropping some events is what a filter is for. Dropping all is usually a wrong pattern.
      - alert: MillraceInterceptorDropsAll
        expr: >-
          rate(millrace_source_interceptor_drops_total[10m])
          / ignoring (interceptor) group_left rate(millrace_source_events_received_total[10m]) > 0.999
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Interceptor {{ $labels.interceptor }} of source {{ $labels.source }} at {{ $labels.instance }} drops every event. Try it with millrace test."

      # For the kinds that have no rule of their own. "failing" is left to the rules on
      # stuck components, since an idle standby may keep it until its next delivery.
      - alert: MillraceLastingCondition
        expr: >-
          max without (severity) (millrace_condition{
            kind!~"failing|refusing_events|lagging|command_failed|reload_rejected|stranded_events",
            kind!~"directory_unreadable|unreadable_files|no_matching_files"}) == 1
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
