package main

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
)

// newHooks records what a snapshot cannot show: how long attempts take, and
// outages that begin and end between two scrapes.
func newHooks(registry prometheus.Registerer) rpcclient.Hooks {
	durations := promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "millrace_client_attempt_duration_seconds",
		Help:    "Time of an attempt to store events.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 4, 10),
	}, []string{"address"})
	changes := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "millrace_client_host_changes_total",
		Help: "Times that a host went down or came back.",
	}, []string{"address", "state"})

	return rpcclient.Hooks{
		OnAttempt: func(a rpcclient.Attempt) {
			if a.Events > 0 { // not a probe
				durations.WithLabelValues(a.Host.Address()).Observe(a.Duration.Seconds())
			}
		},
		OnHostChange: func(c rpcclient.HostChange) {
			changes.WithLabelValues(c.Host.Address(), c.State.String()).Inc()
		},
	}
}

// clientCollector takes one snapshot of the client's hosts for each scrape.
func clientCollector(client rpcclient.StatsReporter) prometheus.CollectorFunc {
	return func(metrics chan<- prometheus.Metric) {
		for _, h := range client.Stats().Hosts {
			s := samples{metrics, "millrace_client_host_", prometheus.Labels{"name": h.Host.Name, "address": h.Host.Address()}}
			up := 0.0
			if h.State == rpcclient.HostUp {
				up = 1
			}
			s.gauge("up", "Whether the host is thought to work.", up)
			s.gauge("penalty_seconds", "Time for which the host is still left out.", h.Penalty.Seconds())
			s.counter("calls_total", "Attempts to store events.", h.Calls)
			s.counter("failures_total", "Attempts that failed.", h.Failures)
			s.counter("events_total", "Events stored.", h.Events)
			s.counter("bytes_total", "Bytes in the events stored.", h.Bytes)
		}
	}
}

// producerCollector takes one snapshot of the producer for each scrape.
func producerCollector(p *producer.Producer) prometheus.CollectorFunc {
	return func(metrics chan<- prometheus.Metric) {
		stats, s := p.Stats(), samples{metrics, "millrace_producer_", nil}
		s.gauge("buffered_events", "Events waiting or in flight.", float64(stats.Buffered))
		s.gauge("buffered_bytes", "Bytes that they count against MaxBytes.", float64(stats.BufferedBytes))
		s.counter("accepted_events_total", "Events taken into the buffer.", stats.Accepted)
		s.counter("refused_events_total", "Events that a send refused.", stats.Refused)
		s.counter("stored_events_total", "Events that an agent acknowledged.", stats.Stored)
		s.counter("retried_events_total", "Events sent again.", stats.Retried)
		s.counter("given_up_events_total", "Events that went to OnRejected.", stats.GivenUp)
		s.counter("failures_total", "Attempts that failed.", stats.Failures)
	}
}

// samples writes metrics that share a prefix and labels.
type samples struct {
	metrics chan<- prometheus.Metric
	prefix  string
	labels  prometheus.Labels
}

func (s samples) gauge(name, help string, value float64) {
	s.add(name, help, prometheus.GaugeValue, value)
}

func (s samples) counter(name, help string, value uint64) {
	s.add(name, help, prometheus.CounterValue, float64(value))
}

func (s samples) add(name, help string, kind prometheus.ValueType, value float64) {
	s.metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc(s.prefix+name, help, nil, s.labels), kind, value)
}
