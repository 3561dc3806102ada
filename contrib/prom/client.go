package prom

import (
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/millrace/rpcclient"
)

// NewClientCollector returns a collector of the state and the counts of each host that
// the clients have at the time of the scrape. Its metrics begin with
// millrace_client_host_, and have the labels client, name and address.
//
// The label client is the name from [rpcclient.WithName]. A nested client is one host of
// its parent, and its own hosts are under parent/name. Where all three repeat, client gets #2, #3
// and so on.
func NewClientCollector(clients ...rpcclient.RpcClient) prometheus.Collector {
	type host = rpcclient.HostStats
	clients = slices.Clone(clients)
	t := &table[host]{prefix: "millrace_client_host_", labels: []string{"client", "name", "address"}}
	t.rows = func(emit func([]string, host)) {
		uses := map[[3]string]int{}
		for _, client := range clients {
			emitHosts("", rpcclient.StatsOf(client), uses, emit)
		}
	}
	t.gauge("up", "Whether the host is thought to work.", func(h host) float64 { return oneIf(h.State == rpcclient.HostUp) })
	t.gauge("penalty_seconds", "Time for which the host is still skipped.", func(h host) float64 { return h.Penalty.Seconds() })
	t.counter("calls_total", "Attempts to store events.", func(h host) uint64 { return h.Calls })
	t.counter("failures_total", "Attempts that failed.", func(h host) uint64 { return h.Failures })
	t.counter("events_total", "Events stored.", func(h host) uint64 { return h.Events })
	t.counter("bytes_total", "Bytes in the events stored.", func(h host) uint64 { return h.Bytes })
	return t
}

// emitHosts gives each host labels of its own, by counting their uses. Two series with
// the same labels would fail the whole scrape.
func emitHosts(parent string, stats rpcclient.Stats, uses map[[3]string]int, emit func([]string, rpcclient.HostStats)) {
	client := labelValue(stats.Name)
	if parent != "" {
		client = parent + "/" + client
	}
	for _, h := range stats.Hosts {
		labels := [3]string{client, labelValue(h.Host.Name), ""}
		if h.Host.Host != "" {
			labels[2] = labelValue(h.Host.Address())
		}
		uses[labels]++
		if n := uses[labels]; n > 1 {
			labels[0] += "#" + strconv.Itoa(n)
		}
		emit(labels[:], h)
	}
	for _, nested := range stats.Nested {
		emitHosts(client, nested, uses, emit)
	}
}
