package prom

import (
	"github.com/prometheus/client_golang/prometheus"

	"example.com/millrace/sloghandler"
)

// NewLogCollector returns a collector for a [*sloghandler.Handler] or a
// [*sloghandler.Writer]. Its metrics begin with millrace_log_.
func NewLogCollector(logs interface{ Stats() sloghandler.Stats }) prometheus.Collector {
	type stats = sloghandler.Stats
	t := newTable("millrace_log_", logs.Stats)
	for reason, read := range map[string]func(stats) uint64{
		"full":      func(s stats) uint64 { return s.Full },
		"too_large": func(s stats) uint64 { return s.TooLarge },
		"closed":    func(s stats) uint64 { return s.Closed },
		"unflushed": func(s stats) uint64 { return s.Unflushed },
	} {
		t.counterWith(prometheus.Labels{"reason": reason}, "fallback_lines_total", "Lines that went to the fallback because they were not sent.", read)
	}
	t.counter("fallback_errors_total", "Times that the fallback failed.", func(s stats) uint64 { return s.FallbackErrors })
	return t
}
