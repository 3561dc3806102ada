package rpc

import (
	"context"
	"strings"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/rawload"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/flume"
)

// A contender is one column of a matrix.
type contender struct {
	name    string
	java    bool
	prepare preparer
}

type (
	// A preparer returns a contender's trial in a cell, or nil if the contender does not apply.
	preparer func(context.Context, *harness.Harness, workload.Cell) (measure.Trial, error)
	// A client sends a cell's load to addr.
	client func(ctx context.Context, h *harness.Harness, c workload.Cell, addr string) (measure.Sample, error)
)

// pair connects a client to a server, through a proxy if the cell has a delay.
func pair(send client, server harness.ServerStarter) preparer {
	return func(_ context.Context, h *harness.Harness, c workload.Cell) (measure.Trial, error) {
		return h.Trial(c, func(ctx context.Context, addr string) (measure.Sample, error) {
			if c.Delay == 0 {
				return send(ctx, h, c, addr)
			}
			p, err := startProxy(addr, c.Delay)
			if err != nil {
				return measure.Sample{}, err
			}
			defer p.close()
			return send(ctx, h, c, p.addr)
		}, server), nil
	}
}

// ourClient is millrace bench, with extra flags.
func ourClient(flags ...string) client {
	return func(ctx context.Context, h *harness.Harness, c workload.Cell, addr string) (measure.Sample, error) {
		return h.RunMillrace(ctx, c, addr, h.Duration, flags...)
	}
}

func textClient(ctx context.Context, h *harness.Harness, c workload.Cell, addr string) (measure.Sample, error) {
	return rawload.Text(ctx, c, addr, h.Duration)
}

// javaClient tries one client for all callers and one for each, and keeps the faster.
// With one caller it tries the same twice, so that every shape gets the same warm-up.
func javaClient(server harness.ServerStarter) preparer {
	return func(ctx context.Context, h *harness.Harness, c workload.Cell) (measure.Trial, error) {
		if _, err := h.WarmAgent(ctx, c); err != nil {
			return nil, err
		}
		var best measure.Trial
		var bestRate float64
		for _, perCaller := range []bool{false, c.Callers > 1} {
			trial := h.Trial(c, func(ctx context.Context, addr string) (measure.Sample, error) {
				return h.RunJava(ctx, c, c.ClientKeys(h.Keystores, addr), flume.Load{ClientPerCaller: perCaller, Duration: h.Duration})
			}, server)
			s, err := trial(ctx)
			if err != nil {
				return nil, err
			}
			if s.Rate > bestRate {
				best, bestRate = trial, s.Rate
			}
		}
		return best, nil
	}
}

// twoHosts gives a client its server under two names, so that only the client differs from the plain case.
func twoHosts(send client) client {
	return func(ctx context.Context, h *harness.Harness, c workload.Cell, addr string) (measure.Sample, error) {
		return send(ctx, h, c, addr+","+strings.Replace(addr, "127.0.0.1", "localhost", 1))
	}
}

// withOneAppender runs a contender with one caller of Append, whatever the cell's shape.
func withOneAppender(prepare preparer) preparer {
	return func(ctx context.Context, h *harness.Harness, c workload.Cell) (measure.Trial, error) {
		c.Shape = workload.Shape{Batch: 1, Callers: 1}
		return prepare(ctx, h, c)
	}
}

// withMemoryChannel gives a contender's agent a memory channel, whatever the cell's route.
func withMemoryChannel(prepare preparer) preparer {
	return func(ctx context.Context, h *harness.Harness, c workload.Cell) (measure.Trial, error) {
		c.FileChannel = false
		return prepare(ctx, h, c)
	}
}

// withBaseline runs a contender on the binary of --baseline, if there is one.
func withBaseline(prepare preparer) preparer {
	return func(ctx context.Context, h *harness.Harness, c workload.Cell) (measure.Trial, error) {
		if h.Baseline == "" {
			return nil, nil
		}
		baseline := h.Scope()
		h.Cleanup(baseline.Close)
		baseline.Millrace = h.Baseline
		return prepare(ctx, baseline, c)
	}
}
