package prom

import (
	"github.com/prometheus/client_golang/prometheus"

	"example.com/millrace/rpcserver"
)

// NewServerCollector returns a collector of the server's [rpcserver.Stats]. Its metrics
// begin with millrace_server_.
func NewServerCollector(server *rpcserver.Server) prometheus.Collector {
	type stats = rpcserver.Stats
	t := newTable("millrace_server_", server.Stats)
	t.gauge("connections", "Open connections.", func(s stats) float64 { return float64(s.Connections) })
	t.counter("refused_connections_total", "Connections that the server refused or closed.", func(s stats) uint64 { return s.Refused })
	t.counter("events_total", "Events that the handler stored.", func(s stats) uint64 { return s.Events })
	for result, read := range map[string]func(stats) uint64{
		"ok":     func(s stats) uint64 { return s.Calls },
		"busy":   func(s stats) uint64 { return s.Busy },
		"failed": func(s stats) uint64 { return s.Failed },
		"panic":  func(s stats) uint64 { return s.Panics },
	} {
		t.counterWith(prometheus.Labels{"result": result}, "calls_total", "Calls, by what the handler did.", read)
	}
	return t
}
