package prom

import (
	"github.com/prometheus/client_golang/prometheus"

	"example.com/millrace/rpcclient"
)

// An AttemptCollector records what a snapshot cannot show: how long attempts take, the
// events that may be repeated, and outages that begin and end between two scrapes. Give
// its [AttemptCollector.Hooks] to any number of clients.
//
// Its series are by client and not by host, so that they do not pile up as hosts come
// and go.
type AttemptCollector struct {
	durations *prometheus.HistogramVec
	inDoubt   *prometheus.CounterVec
	changes   *prometheus.CounterVec
}

// NewAttemptCollector returns a collector that has recorded nothing.
func NewAttemptCollector() *AttemptCollector {
	return &AttemptCollector{
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "millrace_client_attempt_duration_seconds",
			Help:    "Time of an attempt to store events.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 4, 10),
		}, []string{"client", "result"}),
		inDoubt: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "millrace_client_in_doubt_events_total",
			Help: "Events that a failed attempt may have stored, so that a retry may repeat them.",
		}, []string{"client"}),
		changes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "millrace_client_host_changes_total",
			Help: "Times that a host went down or came back.",
		}, []string{"client", "state"}),
	}
}

// Hooks returns the hooks to give to [rpcclient.WithHooks].
func (c *AttemptCollector) Hooks() rpcclient.Hooks {
	return rpcclient.Hooks{OnAttempt: c.onAttempt, OnHostChange: c.onHostChange}
}

func (c *AttemptCollector) onAttempt(a rpcclient.Attempt) {
	if a.Events == 0 {
		return // a probe
	}
	client, result := labelValue(a.Client), "stored"
	if a.Err != nil {
		result = "failed"
	}
	c.durations.WithLabelValues(client, result).Observe(a.Duration.Seconds())
	// Adding zero creates the series, without which rate would miss its first rise.
	c.inDoubt.WithLabelValues(client).Add(float64(a.InDoubt))
}

func (c *AttemptCollector) onHostChange(change rpcclient.HostChange) {
	c.changes.WithLabelValues(labelValue(change.Client), change.State.String()).Inc()
}

// Describe implements [prometheus.Collector].
func (c *AttemptCollector) Describe(descs chan<- *prometheus.Desc) {
	c.durations.Describe(descs)
	c.inDoubt.Describe(descs)
	c.changes.Describe(descs)
}

// Collect implements [prometheus.Collector].
func (c *AttemptCollector) Collect(metrics chan<- prometheus.Metric) {
	c.durations.Collect(metrics)
	c.inDoubt.Collect(metrics)
	c.changes.Collect(metrics)
}
