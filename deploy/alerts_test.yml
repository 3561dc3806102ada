# Run with: promtool test rules deploy/alerts_test.yml
# Each test has a series that must raise its alert, and one that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: an agent that does not respond
    interval: 1m
    input_series:
      - {series: 'up{job="millrace",instance="web:41414"}', values: 0x5}
      - {series: 'up{job="other",instance="db:9100"}', values: 0x5}
    alert_rule_test:
      - {alertname: MillraceAgentDown, eval_time: 1m}
      - alertname: MillraceAgentDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: millrace, instance: "web:41414"}
            exp_annotations: {summary: "The agent at web:41414 does not respond."}

  - name: a source that keeps failing
    interval: 1m
    input_series:
      - {series: 'millrace_source_stuck{instance="web:41414",agent="a1",source="r1"}', values: 1x5}
      - {series: 'millrace_source_stuck{instance="web:41414",agent="a1",source="r2"}', values: 1 0x4}
    alert_rule_test:
      - {alertname: MillraceSourceStuck, eval_time: 1m}
      - alertname: MillraceSourceStuck
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: "web:41414", agent: a1, source: r1}
            exp_annotations: {summary: "Source r1 of a1 at web:41414 keeps failing. The agent's log has the cause."}

  - name: a channel that keeps failing
    interval: 1m
    input_series:
      - {series: 'millrace_channel_stuck{instance="web:41414",agent="a1",channel="c1"}', values: 1x5}
      - {series: 'millrace_channel_stuck{instance="web:41414",agent="a1",channel="c2"}', values: 0x5}
    alert_rule_test:
      - {alertname: MillraceChannelStuck, eval_time: 1m}
      - alertname: MillraceChannelStuck
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: "web:41414", agent: a1, channel: c1}
            exp_annotations: {summary: "Channel c1 of a1 at web:41414 keeps failing. Check its disk first."}

  - name: a channel that never opens, but not one that fails
    interval: 1m
    input_series:
      - {series: 'millrace_channel_up{instance="web:41414",agent="a1",channel="c1"}', values: 0x30}
      - {series: 'millrace_channel_stuck{instance="web:41414",agent="a1",channel="c1"}', values: 0x30}
      - {series: 'millrace_channel_up{instance="web:41414",agent="a1",channel="c2"}', values: 0x30}
      - {series: 'millrace_channel_stuck{instance="web:41414",agent="a1",channel="c2"}', values: 1x30}
    alert_rule_test:
      - {alertname: MillraceChannelNotOpen, eval_time: 29m}
      - alertname: MillraceChannelNotOpen
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "web:41414", agent: a1, channel: c1}
            exp_annotations: {summary: "Channel c1 of a1 at web:41414 has not opened in 30 minutes."}

  - name: a sink that keeps failing, but not an idle standby that once did
    interval: 1m
    input_series:
      - {series: 'millrace_sink_stuck{instance="web:41414",agent="a1",sink="k1"}', values: 1x5}
      - {series: 'millrace_sink_up{instance="web:41414",agent="a1",sink="k2"}', values: 0x5}
      - {series: 'millrace_sink_stuck{instance="web:41414",agent="a1",sink="k2"}', values: 0x5}
    alert_rule_test:
      - {alertname: MillraceSinkStuck, eval_time: 4m}
      - alertname: MillraceSinkStuck
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "web:41414", agent: a1, sink: k1}
            exp_annotations: {summary: "Sink k1 of a1 at web:41414 keeps failing. The agent's log has the cause."}

  - name: events that grow old
    interval: 1m
    input_series:
      - {series: 'millrace_channel_oldest_event_age_seconds{instance="web:41414",agent="a1",channel="c1"}', values: 0+60x25}
      - {series: 'millrace_channel_oldest_event_age_seconds{instance="web:41414",agent="a1",channel="c2"}', values: 30x25}
    alert_rule_test:
      - {alertname: MillraceEventsDelayed, eval_time: 20m}
      - alertname: MillraceEventsDelayed
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "web:41414", agent: a1, channel: c1}
            exp_annotations: {summary: "Events have waited 21m 0s in channel c1 of a1 at web:41414."}

  - name: channels that fill with events or with bytes
    interval: 1m
    input_series:
      - {series: 'millrace_channel_events{instance="web:41414",agent="a1",channel="c1"}', values: 90x10}
      - {series: 'millrace_channel_capacity_events{instance="web:41414",agent="a1",channel="c1"}', values: 100x10}
      - {series: 'millrace_channel_events{instance="web:41414",agent="a1",channel="c2"}', values: 1x10}
      - {series: 'millrace_channel_capacity_events{instance="web:41414",agent="a1",channel="c2"}', values: 100x10}
      - {series: 'millrace_channel_size_bytes{instance="web:41414",agent="a1",channel="c2"}', values: 850x10}
      - {series: 'millrace_channel_capacity_bytes{instance="web:41414",agent="a1",channel="c2"}', values: 1000x10}
      - {series: 'millrace_channel_events{instance="web:41414",agent="a1",channel="unlimited"}', values: 5000x10}
    alert_rule_test:
      - {alertname: MillraceChannelFilling, eval_time: 9m}
      - alertname: MillraceChannelFilling
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "web:41414", agent: a1, channel: c1}
            exp_annotations: {summary: "Channel c1 of a1 at web:41414 is 90% full."}
          - exp_labels: {severity: warning, instance: "web:41414", agent: a1, channel: c2}
            exp_annotations: {summary: "Channel c2 of a1 at web:41414 is 85% full."}

  - name: a full channel, but not an optional one
    interval: 1m
    input_series:
      - {series: 'millrace_channel_full{instance="web:41414",agent="a1",channel="c1"}', values: 1x5}
      - {series: 'millrace_channel_required{instance="web:41414",agent="a1",channel="c1"}', values: 1x5}
      - {series: 'millrace_channel_full{instance="web:41414",agent="a1",channel="c2"}', values: 1x5}
      - {series: 'millrace_channel_required{instance="web:41414",agent="a1",channel="c2"}', values: 0x5}
    alert_rule_test:
      - {alertname: MillraceChannelFull, eval_time: 1m}
      - alertname: MillraceChannelFull
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: "web:41414", agent: a1, channel: c1}
            exp_annotations: {summary: "Channel c1 of a1 at web:41414 is full, so senders are held back."}

  - name: senders that are refused off and on, but not once
    interval: 1m
    input_series:
      - {series: 'millrace_source_refused{instance="web:41414",agent="a1",source="r1",channel="c1"}', values: 1 0 1 0 1 0}
      - {series: 'millrace_source_refused{instance="web:41414",agent="a1",source="r1",channel="c2"}', values: 1 0x4}
    alert_rule_test:
      - {alertname: MillraceSendersRefused, eval_time: 4m}
      - alertname: MillraceSendersRefused
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: "web:41414", severity: critical, agent: a1, source: r1, channel: c1}
            exp_annotations: {summary: "Channel c1 of a1 at web:41414 refuses events from source r1. /healthz has the cause."}

  - name: a lag that lasts
    interval: 1m
    input_series:
      - {series: 'millrace_condition{instance="web:41414",role="channel",component="c1",kind="lagging",severity="degraded"}', values: 1x5}
      - {series: 'millrace_condition{instance="web:41414",role="source",component="r1",kind="lagging",severity="degraded"}', values: 1x3 stale}
    alert_rule_test:
      - {alertname: MillraceLagging, eval_time: 4m}
      - alertname: MillraceLagging
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: "web:41414", severity: warning, role: channel, component: c1, kind: lagging}
            exp_annotations: {summary: "The channel c1 at web:41414 is falling behind its input. Check the sinks after it."}

  - name: a pattern that matches nothing, but not a short fault
    interval: 1m
    input_series:
      - {series: 'millrace_condition{instance="web:41414",component="r1",kind="no_matching_files",severity="degraded"}', values: 1x5}
      - {series: 'millrace_condition{instance="web:41414",component="r2",kind="unreadable_files",severity="degraded"}', values: 1x3 stale}
    alert_rule_test:
      - {alertname: MillraceFilesNotRead, eval_time: 4m}
      - alertname: MillraceFilesNotRead
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: "web:41414", severity: warning, component: r1, kind: no_matching_files}
            exp_annotations: {summary: "Source r1 at web:41414 cannot read its files: no_matching_files. millrace status names them."}

  - name: a command that keeps failing, but not once
    interval: 1m
    input_series:
      - {series: 'millrace_condition{instance="web:41414",component="r1",kind="command_failed",severity="degraded"}', values: 1 stale 1 stale 1 stale}
      - {series: 'millrace_condition{instance="web:41414",component="r2",kind="command_failed",severity="degraded"}', values: 1 stale}
    alert_rule_test:
      - {alertname: MillraceCommandFailed, eval_time: 4m}
      - alertname: MillraceCommandFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: "web:41414", severity: warning, component: r1, kind: command_failed}
            exp_annotations: {summary: "The command of source r1 at web:41414 fails. Set logStdErr to see why."}

  - name: an edit that was rejected before the first scrape, but not one that was fixed
    interval: 1m
    input_series:
      - {series: 'millrace_agent_last_reload_successful{instance="web:41414",agent="a1"}', values: 0x5}
      - {series: 'millrace_agent_last_reload_successful{instance="web:41414",agent="a2"}', values: 0x3 1 1}
    alert_rule_test:
      - {alertname: MillraceReloadRejected, eval_time: 4m}
      - alertname: MillraceReloadRejected
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: "web:41414", severity: warning, agent: a1}
            exp_annotations: {summary: "a1 at web:41414 has rejected an edit to its configuration. Fix it before the next restart."}

  - name: stranded events
    interval: 1m
    input_series:
      - {series: 'millrace_condition{instance="web:41414",agent="a1",kind="stranded_events",severity="degraded"}', values: 1x5}
      - {series: 'millrace_condition{instance="web:41414",agent="a2",kind="log_blocked",severity="degraded"}', values: 1x5}
    alert_rule_test:
      - {alertname: MillraceEventsStranded, eval_time: 4m}
      - alertname: MillraceEventsStranded
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: "web:41414", severity: warning, agent: a1, kind: stranded_events}
            exp_annotations: {summary: "a1 at web:41414 has events in a channel that was renamed, moved or removed. /healthz names it."}

  - name: a filter that drops all, but not one that drops most, nor an idle one
    interval: 1m
    input_series:
      - {series: 'millrace_source_events_received_total{instance="web:41414",source="r1"}', values: 500+100x40}
      - {series: 'millrace_source_interceptor_drops_total{instance="web:41414",source="r1",interceptor="i1"}', values: 500+100x40}
      - {series: 'millrace_source_events_received_total{instance="web:41414",source="r2"}', values: 500+100x40}
      - {series: 'millrace_source_interceptor_drops_total{instance="web:41414",source="r2",interceptor="i1"}', values: 500+99x40}
      - {series: 'millrace_source_events_received_total{instance="web:41414",source="r3"}', values: 7x40}
      - {series: 'millrace_source_interceptor_drops_total{instance="web:41414",source="r3",interceptor="i1"}', values: 7x40}
    alert_rule_test:
      - {alertname: MillraceInterceptorDropsAll, eval_time: 30m}
      - alertname: MillraceInterceptorDropsAll
        eval_time: 31m
        exp_alerts:
          - exp_labels: {instance: "web:41414", severity: warning, source: r1, interceptor: i1}
            exp_annotations: {summary: "Interceptor i1 of source r1 at web:41414 drops every event. Try it with millrace test."}

  - name: a lasting condition whose severity changes, but not a short one nor an idle standby's
    interval: 1m
    input_series:
      - {series: 'millrace_condition{instance="web:41414",role="source",component="r1",kind="positions_not_saved",severity="degraded"}', values: 1x4 stale}
      - {series: 'millrace_condition{instance="web:41414",role="source",component="r1",kind="positions_not_saved",severity="failing"}', values: _x5 1x5}
      - {series: 'millrace_condition{instance="web:41414",role="source",component="r2",kind="positions_not_saved",severity="degraded"}', values: 1x8 stale}
      - {series: 'millrace_condition{role="sink",component="k2",kind="failing",severity="failing"}', values: 1x10}
      - {series: 'millrace_condition{role="source",component="r3",kind="no_matching_files",severity="degraded"}', values: 1x10}
    alert_rule_test:
      - {alertname: MillraceLastingCondition, eval_time: 9m}
      - alertname: MillraceLastingCondition
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "web:41414", role: source, component: r1, kind: positions_not_saved}
            exp_annotations: {summary: "The source r1 at web:41414 reports positions_not_saved. /healthz has more."}

  - name: a loss before the first scrape, for an hour, and through a restart
    interval: 1m
    input_series:
      - {series: 'millrace_losses_total{instance="web:41414",role="source",component="r1",reason="file_deleted"}', values: _x2 1x70}
      - {series: 'millrace_last_loss_timestamp_seconds{instance="web:41414",role="source",component="r1",reason="file_deleted"}', values: _x2 100x70}
      - {series: 'millrace_losses_total{instance="web:41414",role="source",component="r2",reason="unrouted"}', values: _x2 1 stale}
      - {series: 'millrace_last_loss_timestamp_seconds{instance="web:41414",role="source",component="r2",reason="unrouted"}', values: _x2 100 stale}
    alert_rule_test:
      - {alertname: MillraceDataLost, eval_time: 1m}
      - alertname: MillraceDataLost
        eval_time: 2m
        exp_alerts: &both
          - exp_labels: {severity: critical, instance: "web:41414", role: source, component: r1, reason: file_deleted}
            exp_annotations: {summary: "The source r1 at web:41414 has lost data: file_deleted."}
          - exp_labels: {severity: critical, instance: "web:41414", role: source, component: r2, reason: unrouted}
            exp_annotations: {summary: "The source r2 at web:41414 has lost data: unrouted."}
      - {alertname: MillraceDataLost, eval_time: 61m, exp_alerts: *both}
      - {alertname: MillraceDataLost, eval_time: 62m}

  - name: a new loss on a host whose clock is slow, but not an old one
    interval: 1m
    input_series:
      - {series: 'millrace_losses_total{instance="web:41414",role="source",component="r1",reason="unrouted"}', values: 1 1 2}
      - {series: 'millrace_last_loss_timestamp_seconds{instance="web:41414",role="source",component="r1",reason="unrouted"}', values: -9000 -9000 -8000}
      - {series: 'millrace_losses_total{instance="web:41414",role="source",component="r2",reason="unrouted"}', values: 9x2}
      - {series: 'millrace_last_loss_timestamp_seconds{instance="web:41414",role="source",component="r2",reason="unrouted"}', values: -9000x2}
    alert_rule_test:
      - {alertname: MillraceDataLost, eval_time: 1m}
      - alertname: MillraceDataLost
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: "web:41414", role: source, component: r1, reason: unrouted}
            exp_annotations: {summary: "The source r1 at web:41414 has lost data: unrouted."}

  - name: dead letters, until they are replayed
    interval: 1m
    input_series:
      - {series: 'millrace_agent_dead_letter_events{instance="web:41414",agent="a1"}', values: 3x5}
      - {series: 'millrace_agent_dead_letter_events{instance="web:41414",agent="a2"}', values: 3 3 0x3}
    alert_rule_test:
      - {alertname: MillraceDeadLetters, eval_time: 4m}
      - alertname: MillraceDeadLetters
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: "web:41414", agent: a1}
            exp_annotations: {summary: "a1 at web:41414 has dead letters: 3. Fix the cause, and run millrace replay."}

  - name: a dead-letter file near its limit, but not one with none
    interval: 1m
    input_series:
      - {series: 'millrace_agent_dead_letter_bytes{instance="web:41414",agent="a1"}', values: 10 50 90}
      - {series: 'millrace_agent_dead_letter_limit_bytes{instance="web:41414",agent="a1"}', values: 100x2}
      - {series: 'millrace_agent_dead_letter_bytes{instance="web:41414",agent="a2"}', values: 5000x2}
    alert_rule_test:
      - {alertname: MillraceDeadLettersNearLimit, eval_time: 1m}
      - alertname: MillraceDeadLettersNearLimit
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: "web:41414", agent: a1}
            exp_annotations: {summary: "The dead-letter file of a1 at web:41414 is 90% full. At its limit, delivery waits."}
