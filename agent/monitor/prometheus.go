package monitor

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
)

func prometheusHandler(status func() agent.Status) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(status), collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// One custom counter with a clashing name must not fail the whole scrape.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, Registry: registry})
}

// A metric is a Prometheus name, without its prefix, role and _total.
type metric struct{ name, help string }

// knownMetrics is keyed by Flume's names. Others are named by [metricFor].
var knownMetrics = map[string]metric{
	"EventReceivedCount":        {"events_received", "Events that arrived, retries included."},
	"EventAcceptedCount":        {"events_accepted", "Events stored in the channels, or dropped on purpose."},
	"AppendReceivedCount":       {"appends_received", "Calls with one event that arrived."},
	"AppendAcceptedCount":       {"appends_accepted", "Calls with one event that were accepted."},
	"AppendBatchReceivedCount":  {"batches_received", "Batches that arrived."},
	"AppendBatchAcceptedCount":  {"batches_accepted", "Batches that were accepted."},
	"OpenConnectionCount":       {"open_connections", "Connections that are open."},
	"EventReadFail":             {"read_failures", "Failures to read input."},
	"ChannelWriteFail":          {"channel_write_failures", "Batches that a channel refused."},
	"GenericProcessingFail":     {"processing_failures", "Failures other than reading and storing."},
	"EventPutAttemptCount":      {"events_offered", "Events that sources tried to put."},
	"EventPutSuccessCount":      {"events_put", "Events that were put."},
	"EventPutErrorCount":        {"put_failures", "Puts that failed for a reason other than capacity."},
	"EventTakeErrorCount":       {"take_failures", "Takes that failed."},
	"CheckpointWriteErrorCount": {"checkpoint_failures", "Failures to save the checkpoint."},
	"EventTakeAttemptCount":     {"take_attempts", "Events that sinks tried to take, plus takes that found none."},
	"EventTakeSuccessCount":     {"events_taken", "Events whose take was committed."},
	"EventDrainAttemptCount":    {"events_attempted", "Events that the sink tried to deliver, retries included."},
	"EventDrainSuccessCount":    {"events_delivered", "Events that were delivered."},
	"BatchCompleteCount":        {"full_batches", "Batches of the full size."},
	"BatchUnderflowCount":       {"short_batches", "Batches below the full size."},
	"BatchEmptyCount":           {"empty_batches", "Takes that found no event."},
	"ConnectionCreatedCount":    {"connections_opened", "Connections or files that were opened."},
	"ConnectionClosedCount":     {"connections_closed", "Connections or files that were closed."},
	"ConnectionFailedCount":     {"connection_failures", "Connections or files that failed."},
	"EventWriteFail":            {"write_failures", "Failures to deliver a batch."},
	"ChannelReadFail":           {"channel_read_failures", "Failures to take from the channel."},
	"EventUnroutedCount":        {"events_unrouted", "Events for which the selector chose no channel."},
	"OptionalMissCount":         {"optional_misses", "Events that an optional channel did not take."},
	"EventDropCount":            {"events_dropped", "Events that could not be stored, and whose sender cannot resend them."},
	"ListenPort":                {"listen_port", "The port that the system chose."},
	"ConnectionRefusedCount":    {"connections_refused", "Connections that the source refused."},
	"RegexTimeoutCount":         {"regex_timeouts", "Events on which a regular expression timed out."},
	"TimestampParseFailCount":   {"timestamp_failures", "Events whose date could not be read."},
	"InvalidJsonCount":          {"invalid_json_events", "Events whose body was not JSON."},
	"DamagedRecordCount":        {"damaged_records", "Damaged records that were skipped."},
	"DamagedEventCount":         {"damaged_events", "Events in the damaged records."},
	"EmptyEventCount":           {"empty_events", "Events that were skipped for having no body."},
	"RestartCount":              {"restarts", "Restarts after a failure."},
	"DeadLetterCount":           {"dead_letters", "Events written to the dead-letter file."},
}

var wordBreak = regexp.MustCompile(`([a-z0-9])([A-Z])|[^A-Za-z0-9]+`)

func metricFor(flumeName string) metric {
	if known, ok := knownMetrics[flumeName]; ok {
		return known
	}
	name := strings.ToLower(wordBreak.ReplaceAllString(strings.TrimSuffix(flumeName, "Count"), "${1}_${2}"))
	return metric{name, "The component's " + flumeName + "."}
}

type collector func() agent.Status

// Describe sends nothing, because a reload can change the set of metrics.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (status collector) Collect(out chan<- prometheus.Metric) {
	snapshot := status()
	all := samples{out: out}.with("agent", snapshot.Name)
	all.of(agent.RoleAgent).collectAgent(snapshot)
	all.collectHealth(agent.RoleAgent, component.Status{Name: snapshot.Name, Conditions: snapshot.Conditions})
	for role, c := range snapshot.Components() {
		all.collectHealth(role, c)
		s := all.of(role).with(string(role), c.Name).with("type", c.Type)
		s.collectComponent(c)
		switch role {
		case agent.RoleSource:
			s.collectSource(c)
		case agent.RoleChannel:
			s.collectChannel(c)
		case agent.RoleSink:
			s.timestamp(metric{"last_success_timestamp_seconds", "When the sink last delivered events, in Unix time."}, c.LastSuccess)
		case agent.RoleAgent:
		}
	}
}

// samples sends metrics that have the same prefix and labels.
type samples struct {
	out            chan<- prometheus.Metric
	subsystem      string
	labels, values []string
}

// of returns s with role in the names of its metrics.
func (s samples) of(role agent.Role) samples {
	s.subsystem = string(role)
	return s
}

func (s samples) collectAgent(status agent.Status) {
	s.counter(metric{"dropped_log_lines", "Log lines that were dropped because the log was blocked or failing."}, status.DroppedLogLines)
	reload := status.Reload
	s.counter(metric{"reloads_applied", "Reloads that succeeded."}, reload.Applied)
	s.counter(metric{"reloads_rejected", "Reloads that failed, and left the old configuration running."}, reload.Rejected)
	s.gauge(metric{"last_reload_successful", "0 if the last reload was rejected, and otherwise 1."}, int64(oneIf(reload.Err == nil)))
	s.timestamp(metric{"last_reload_timestamp_seconds", "When the last reload was applied or rejected, in Unix time."}, reload.Time)
	dead := status.DeadLetters
	s.gauge(metric{"dead_letter_events", "Events in the dead-letter file."}, dead.Events)
	s.gauge(metric{"dead_letter_bytes", "Size of the dead-letter file."}, dead.Bytes)
	if dead.Limit > 0 {
		s.gauge(metric{"dead_letter_limit_bytes", "Size at which the dead-letter file is full."}, dead.Limit)
	}
}

func (s samples) collectComponent(c component.Status) {
	s.gauge(metric{"up", "Whether the component is working."}, int64(oneIf(c.State == component.StateStart)))
	s.gauge(metric{"stuck", "Whether the component has been failing for a minute."}, int64(oneIf(c.Stuck)))
	s.timestamp(metric{"start_time_seconds", "When the component started, in Unix time."}, c.Started)
	for name, n := range c.Counts {
		s.counter(metricFor(name), n)
	}
	for name, n := range c.Gauges {
		s.gauge(metricFor(name), n)
	}
	if lag := c.Lag; lag != nil {
		parts := metricFor(lag.Part).name + "s"
		s.gauge(metric{"unread_" + string(lag.Unit), "Input that waits outside the agent."}, lag.Unread)
		s.gauge(metric{parts, "How many the component follows."}, int64(lag.Parts))
		s.gauge(metric{parts + "_behind", "How many have unread input."}, int64(lag.Behind))
	}
}

func (s samples) collectSource(c component.Status) {
	for _, name := range c.Channels {
		refused := oneIf(slices.Contains(c.RefusedBy, name))
		s.with("channel", name).gauge(metric{"refused", "Whether the channel is refusing the source's events."}, int64(refused))
	}
	dropped := map[string]int64{} // an interceptor may be listed twice
	for _, drops := range c.Drops {
		dropped[drops.Name] += drops.Events
	}
	for name, n := range dropped {
		s.with("interceptor", name).counter(metric{"interceptor_drops", "Events that the interceptor dropped on purpose."}, n)
	}
}

// with returns s with one more label.
func (s samples) with(label, value string) samples {
	s.labels, s.values = append(slices.Clip(s.labels), label), append(slices.Clip(s.values), value)
	return s
}

func (s samples) collectChannel(c component.Status) {
	s.gauge(metric{"full", "Whether the channel is at a limit, or refuses batches for lack of capacity."}, int64(oneIf(c.Full)))
	s.gauge(metric{"required", "Whether a source blocks or refuses its senders when the channel is full."}, int64(oneIf(c.Required)))
	s.gauge(metric{"oldest_event_age_seconds", "How long the oldest event has waited, or 0."}, secondsSince(c.Fill.Oldest))
	s.gauge(metric{"events", "Events that the channel holds."}, c.Fill.Events)
	s.gauge(metric{"size_bytes", "Bytes that the channel holds."}, c.Fill.Bytes)
	if c.Fill.Capacity > 0 {
		s.gauge(metric{"capacity_events", "The channel's capacity in events."}, c.Fill.Capacity)
	}
	if c.Fill.ByteCapacity > 0 {
		s.gauge(metric{"capacity_bytes", "The channel's capacity in bytes."}, c.Fill.ByteCapacity)
	}
}

// collectHealth puts the role in a label rather than in the name, so that one alert rule
// covers every component.
func (s samples) collectHealth(role agent.Role, c component.Status) {
	s = s.with("role", string(role)).with("component", c.Name).with("type", c.Type)
	for _, condition := range c.Conditions {
		s := s.with("kind", condition.Kind).with("severity", string(condition.Severity))
		s.gauge(metric{"condition", "1 for each thing that is wrong with a component now."}, 1)
	}
	for _, loss := range c.Losses {
		s := s.with("reason", loss.Reason)
		s.counter(metric{"losses", "Times that data was lost or skipped."}, loss.Reports)
		s.counter(metric{"lost_events", "Events that were lost or skipped, where their number is known."}, loss.Events)
		s.counter(metric{"lost_bytes", "Bytes that were lost or skipped, where their number is known."}, loss.Bytes)
		s.timestamp(metric{"last_loss_timestamp_seconds", "When data was last lost or skipped, in Unix time."}, loss.Latest)
	}
}

func (s samples) counter(m metric, n int64) {
	m.name += "_total"
	s.send(m, prometheus.CounterValue, n)
}

func (s samples) gauge(m metric, n int64) { s.send(m, prometheus.GaugeValue, n) }

// timestamp sends nothing for the zero time.
func (s samples) timestamp(m metric, t time.Time) {
	if !t.IsZero() {
		s.gauge(m, t.Unix())
	}
}

func (s samples) send(m metric, kind prometheus.ValueType, n int64) {
	desc := prometheus.NewDesc(prometheus.BuildFQName("millrace", s.subsystem, m.name), m.help, s.labels, nil)
	sample, err := prometheus.NewConstMetric(desc, kind, float64(n), s.values...)
	if err != nil {
		sample = prometheus.NewInvalidMetric(desc, err)
	}
	s.out <- sample
}
