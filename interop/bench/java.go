package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"example.com/millrace/interop/flume"
)

// A jvmPair is a Java client and agent. Each link has its own, so that the JIT
// compiler sees only the code that a real deployment would run.
type jvmPair struct {
	driver *flume.Driver
	agent  *flume.Agent
}

const flowName = "bench"

func (p *jvmPair) close() {
	p.driver.Close()
	p.agent.Close()
}

// warmPair returns the JVMs of a cell's link, which it starts and warms up on first use.
func (l *lab) warmPair(ctx context.Context, c cell) (*jvmPair, error) {
	if pair := l.jvms[c.Link]; pair != nil {
		return pair, nil
	}
	agent, err := l.release.StartAgent(ctx, map[string]flume.Flow{
		flowName: {Source: c.SourceKeys(l.stores), Sink: map[string]string{"type": "null", "batchSize": "1000"}},
	})
	if err != nil {
		return nil, err
	}
	driver, err := l.release.StartDriver()
	if err != nil {
		agent.Close()
		return nil, err
	}
	pair := &jvmPair{driver, agent}
	l.jvms[c.Link] = pair

	log.Printf("warming up Java for %s", l.warmUp)
	// Several short loads, because new connections and threads undo some compiled code.
	shapes := []shape{{1, 2}, {100, 2}, {1, 2}, {100, 2}}
	for _, c.shape = range shapes {
		load := flume.Load{Duration: l.warmUp / time.Duration(len(shapes))}
		if _, err := l.runJava(ctx, driver, c, agent.Addr(flowName), load); err != nil {
			return nil, err
		}
	}
	return pair, nil
}

// javaClient offers one client for all callers and one for each. A lone caller
// has the one way twice, so that the choice still warms up its shape.
func javaClient(ctx context.Context, l *lab, c cell) ([]client, error) {
	pair, err := l.warmPair(ctx, c)
	if err != nil {
		return nil, err
	}
	var ways []client
	for _, each := range []bool{false, c.callers > 1} {
		ways = append(ways, func(ctx context.Context, addr string) (sample, error) {
			return l.runJava(ctx, pair.driver, c, addr, flume.Load{ClientPerCaller: each, Duration: l.duration})
		})
	}
	return ways, nil
}

func (l *lab) runJava(ctx context.Context, driver *flume.Driver, c cell, addr string, load flume.Load) (sample, error) {
	keys := c.ClientKeys(l.stores, addr)
	keys["batch-size"] = c.batchSize()
	load.Batch, load.Callers = c.batch, c.callers
	events, err := c.events(ctx)
	if err != nil {
		return sample{}, err
	}
	r, err := driver.Run(ctx, keys, load, events)
	if err != nil {
		return sample{}, err
	}
	if r.Errors > 0 {
		return sample{}, fmt.Errorf("%d of Java's calls failed, the last with %s", r.Errors, r.LastError)
	}
	s := sample{
		acknowledged: r.Events + r.Unmeasured,
		rate:         float64(r.Events) / r.Elapsed.Seconds(),
		p50:          microseconds(r.P50),
		p99:          microseconds(r.P99),
		cpu:          float64(r.CPU) / float64(r.Events),
		clientMemory: peakMemory(driver.PID()),
	}
	if load.ClientPerCaller {
		s.note = "a client for each caller"
	}
	return s, nil
}

// javaServer is Flume's agent, with a memory channel and a null sink.
func javaServer(ctx context.Context, l *lab, c cell) (server, error) {
	pair, err := l.warmPair(ctx, c)
	if err != nil {
		return server{}, err
	}
	before, err := pair.agent.Stored(ctx, flowName)
	return server{addr: pair.agent.Addr(flowName), finish: func() (int64, float64, error) {
		after, err := pair.agent.Stored(ctx, flowName)
		return after - before, peakMemory(pair.agent.PID()), err
	}}, err
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
