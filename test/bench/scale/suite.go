// Package scale has the suite that measures many connections, hosts and components.
package scale

import (
	"context"
	"fmt"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/flume"
)

// Suite is the package's suite.
var Suite = harness.Suite{Name: "scale", Run: run}

// cell is the load of the cases with many hosts, and Java's warm-up.
var cell = workload.Cell{Shape: workload.Shape{Batch: 1, Callers: 8}, Input: workload.Input{Size: 200, Headers: 3, Text: true}}

// A scaleCase is one load, measured with several numbers of connections or hosts.
type scaleCase struct {
	title   string
	sizes   []int
	prepare func(ctx context.Context, h *harness.Harness, who harness.Contender, size int) (measure.Trial, error)
}

var scaleCases = []scaleCase{
	connectionsCase("single events", 1),
	connectionsCase("batches of 100", 100),
	hostsCase("load balancing", hostChoice{balance: true}, 10, 100),
	hostsCase("load balancing, half dead", hostChoice{balance: true, halfDead: true}, 100),
	hostsCase("failover", hostChoice{}, 100),
	hostsCase("failover, half dead", hostChoice{halfDead: true}, 100),
}

func run(ctx context.Context, h *harness.Harness) (report.Section, error) {
	var pairs []report.Pair
	for _, c := range scaleCases {
		for _, size := range c.sizes {
			pair, err := h.Compare(ctx, fmt.Sprint(size, " ", c.title), h.Agents(),
				func(ctx context.Context, h *harness.Harness, who harness.Contender) (measure.Trial, error) {
					return c.prepare(ctx, h, who, size)
				})
			if err != nil {
				return report.Section{}, err
			}
			pairs = append(pairs, pair)
		}
	}
	lifecycles, err := compareLifecycles(ctx, h)
	return report.Sectionf(report.Comparison("Avro", pairs, report.CPU, report.Memory)+"\n"+lifecycles,
		"Rounds: %d, of %s for a load and %s for Java's load balancing; the figures are medians. "+
			"Java's agent of many components runs once, and so does Millrace's larger one. Each JVM has `-Xmx%s`.",
		h.Rounds, loadDuration(h), hostChoice{balance: true}.javaDuration(h), flume.Heap), err
}

func loadDuration(h *harness.Harness) time.Duration { return h.Duration / 2 }
