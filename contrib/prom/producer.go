package prom

import (
	"github.com/prometheus/client_golang/prometheus"

	"example.com/millrace/producer"
)

// NewProducerCollector returns a collector of p's [producer.Stats]. Its metrics begin
// with millrace_producer_. Alert on oldest_event_age_seconds first: it rises whatever
// keeps events from being delivered.
func NewProducerCollector(p *producer.Producer) prometheus.Collector {
	type stats = producer.Stats
	t := newTable("millrace_producer_", p.Stats)
	t.gauge("oldest_event_age_seconds", "Time that the oldest buffered event has waited.", func(s stats) float64 { return s.OldestAge.Seconds() })
	t.gauge("fill_ratio", "How full the buffer or the spool is, from 0 to 1.", func(s stats) float64 { return s.Fill })
	t.gauge("failing", "Whether the last attempt to deliver, or to use the spool, failed.", func(s stats) float64 { return oneIf(s.Failing) })
	t.gauge("buffered_events", "Events waiting or in flight.", func(s stats) float64 { return float64(s.Buffered) })
	t.gauge("buffered_bytes", "Bytes of the events in memory.", func(s stats) float64 { return float64(s.BufferedBytes) })
	t.gauge("spool_bytes", "Size of the spool's files.", func(s stats) float64 { return float64(s.SpoolBytes) })
	t.counter("accepted_events_total", "Events taken into the buffer.", func(s stats) uint64 { return s.Accepted })
	t.counter("refused_events_total", "Sends that returned an error.", func(s stats) uint64 { return s.Refused })
	t.counter("stored_events_total", "Events that an agent acknowledged.", func(s stats) uint64 { return s.Stored })
	t.counter("retried_events_total", "Events sent again.", func(s stats) uint64 { return s.Retried })
	t.counter("given_up_events_total", "Events that went to OnRejected, or were kept apart as oversized.", func(s stats) uint64 { return s.GivenUp })
	t.counter("unsent_events_total", "Events that Close returned undelivered.", func(s stats) uint64 { return s.Unsent })
	t.counter("recovered_events_total", "Events that an earlier run left in the spool.", func(s stats) uint64 { return s.Recovered })
	t.counter("damaged_events_total", "Events that could not be read back from the spool.", func(s stats) uint64 { return s.Damaged })
	t.counter("failures_total", "Attempts that failed.", func(s stats) uint64 { return s.Failures })
	return t
}
