package rpc

import (
	"context"
	"fmt"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/rpcclient"
)

// runFootprint measures an agent's start-up time and memory.
func runFootprint(ctx context.Context, h *harness.Harness) (report.Section, error) {
	c := standard(100, 8)
	load := 4 * h.Duration // a heap takes some seconds to grow
	p, err := h.Compare(ctx, c.String(), h.Agents("-Xmx"+h.JavaHeap),
		func(_ context.Context, h *harness.Harness, who harness.Contender) (measure.Trial, error) {
			return func(ctx context.Context) (measure.Sample, error) { return footprint(ctx, h, who.Launch, c, load) }, nil
		})
	table := report.Table{{"Agent", "Java", "Millrace", "Java ÷ Millrace"}}
	add := func(title string, format func(float64) string, java, ours float64) {
		table.Add(title, format(java), format(ours), report.Ratio(java, ours))
	}
	add("From launch to the first acknowledged event", report.Time, p.Java.StartUp, p.Millrace.StartUp)
	add(fmt.Sprintf("Resident memory, idle for %s after that", h.Duration), report.Bytes, p.Java.IdleMemory, p.Millrace.IdleMemory)
	add(fmt.Sprintf("Peak resident memory in %s of %s", load, c), report.Bytes, p.Java.ServerMemory, p.Millrace.ServerMemory)
	return report.Sectionf(table.String(), "Rounds: %d, each with a new process; the figures are medians. %s "+
		"Java has `-Xmx%s`, and its memory under load follows that limit. "+
		"The load is Millrace's client at full speed: %s events a second to Java, from cold, and %s to Millrace.",
		h.Rounds, memoryNote, h.JavaHeap, report.Count(p.Java.Rate), report.Count(p.Millrace.Rate)), err
}

// footprint starts an agent, leaves it idle, and then loads it.
func footprint(ctx context.Context, h *harness.Harness, launch harness.Launcher, c workload.Cell, load time.Duration) (measure.Sample, error) {
	h = h.Scope()
	defer h.Close()
	first := c.Events()[0]
	a, err := h.StartRoute(ctx, launch, c.Route)
	if err != nil {
		return measure.Sample{}, err
	}
	avro, err := rpcclient.NewAvro(a.Addr)
	if err != nil {
		return measure.Sample{}, err
	}
	defer avro.Close()
	if err := avro.Append(ctx, first); err != nil {
		return measure.Sample{}, a.WithLog(err)
	}
	startUp := time.Since(a.Launched)

	time.Sleep(h.Duration)
	idleMemory := measure.ResidentMemory(a.PID())

	s, err := h.RunMillrace(ctx, c, a.Addr, load)
	if err != nil {
		return measure.Sample{}, err
	}
	s.StartUp, s.IdleMemory, s.ServerMemory = float64(startUp), idleMemory, measure.PeakMemory(a.PID())
	return s, a.Counter(ctx, harness.Puts, harness.FlowName).AwaitExactly(ctx, 1+s.Events)
}
