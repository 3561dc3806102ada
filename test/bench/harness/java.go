package harness

import (
	"context"
	"fmt"
	"log"
	"time"

	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/rawload"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/flume"
)

// UseFlume replaces this scope's Flume with an installation that has more components, unless Java is excluded.
func (h *Harness) UseFlume(ctx context.Context, install func(context.Context) (*flume.Release, error)) (err error) {
	if h.Java {
		h.Flume, err = install(ctx)
	}
	return err
}

// WarmAgent returns Flume's agent for a cell's route. The first call starts it and warms
// it up, together with the Java client for its link. Each route has its own JVMs, so
// that the JIT compiler sees only the code that a real deployment would run.
func (h *Harness) WarmAgent(ctx context.Context, c workload.Cell) (*Agent, error) {
	if a, ok := h.warmAgents[c.Route]; ok {
		return a, nil
	}
	a, err := h.root.StartRoute(ctx, h.javaLauncher(), c.Route)
	if err != nil {
		return nil, err
	}
	h.warmAgents[c.Route] = a

	warmUp := h.WarmUp / 2
	if c.Source == "" && h.drivers[c.Link] == nil {
		driver, err := h.Flume.StartDriver()
		if err != nil {
			return nil, err
		}
		h.root.Cleanup(driver.Close)
		h.drivers[c.Link], warmUp = driver, h.WarmUp
	}
	log.Printf("warming up Java for %s", warmUp)
	// Several short loads, because new connections and threads invalidate some compiled code.
	batches := []int{1, 100, 1, 100}
	each := warmUp / time.Duration(len(batches))
	for _, batch := range batches {
		c.Shape = workload.Shape{Batch: batch, Callers: 2}
		if c.Source == "" {
			_, err = h.RunJava(ctx, c, c.ClientKeys(h.Keystores, a.Addr), flume.Load{Duration: each})
		} else {
			_, err = rawload.Text(ctx, c, a.Addr, each)
		}
		if err != nil {
			return nil, err
		}
	}
	return a, nil
}

// JavaAgent is the [ServerStarter] for Flume's agent.
func JavaAgent(ctx context.Context, h *Harness, c workload.Cell) (Server, error) {
	a, err := h.WarmAgent(ctx, c)
	if err != nil {
		return Server{}, err
	}
	return a.AsServer(ctx, c.Route)
}

// RunJava measures Flume's client with the given keys. [Harness.WarmAgent] must have been called for the cell.
func (h *Harness) RunJava(ctx context.Context, c workload.Cell, keys map[string]string, load flume.Load) (measure.Sample, error) {
	keys["batch-size"] = c.BatchSize()
	load.Batch, load.Callers = c.Batch, c.Callers
	driver := h.drivers[c.Link]
	r, err := driver.Run(ctx, keys, load, c.Events())
	if err != nil {
		return measure.Sample{}, err
	}
	if r.Errors > 0 {
		return measure.Sample{}, fmt.Errorf("%d of Java's calls failed, the last with %s", r.Errors, r.LastError)
	}
	s := measure.NewSample(r.Events, r.Elapsed, r.CPU)
	s.Events += r.Unmeasured
	s.P50, s.P99, s.Memory = float64(r.P50), float64(r.P99), measure.PeakMemory(driver.PID())
	if load.ClientPerCaller {
		s.Note = "a client for each caller"
	}
	return s, nil
}
