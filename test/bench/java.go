package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"example.com/millrace/agent/test/internal/flume"
)

// A javaAgent is Flume's agent, warmed up.
type javaAgent struct {
	*flume.Agent
	addr string
}

// warmAgent returns the agent of a cell's route, which it starts and warms up on
// first use, together with the link's client. Each route has its own, so that the
// JIT compiler sees only the code that a real deployment would run.
func (l *lab) warmAgent(ctx context.Context, c cell) (javaAgent, error) {
	if agent, ok := l.javaAgents[c.route]; ok {
		return agent, nil
	}
	conf, err := l.writeConf(c.route)
	if err != nil {
		return javaAgent{}, err
	}
	agent := javaAgent{addr: conf.Addr(flowName)}
	if agent.Agent, err = l.release.StartAgent(ctx, conf); err != nil {
		return javaAgent{}, err
	}
	l.javaAgents[c.route] = agent

	warmUp := l.warmUp / 2
	if c.source == "" && l.drivers[c.Link] == nil {
		driver, err := l.release.StartDriver()
		if err != nil {
			return javaAgent{}, err
		}
		l.drivers[c.Link], warmUp = driver, l.warmUp
	}
	log.Printf("warming up Java for %s", warmUp)
	// Several short loads, because new connections and threads undo some compiled code.
	shapes := []shape{{1, 2}, {100, 2}, {1, 2}, {100, 2}}
	each := warmUp / time.Duration(len(shapes))
	for _, c.shape = range shapes {
		if c.source == "" {
			_, err = l.runJava(ctx, c, agent.addr, flume.Load{Duration: each})
		} else {
			_, err = runText(ctx, c, agent.addr, each)
		}
		if err != nil {
			return javaAgent{}, err
		}
	}
	return agent, nil
}

// javaClient offers one client for all callers and one for each. A lone caller
// has the one way twice, so that the choice still warms up its shape.
func javaClient(ctx context.Context, l *lab, c cell) ([]client, error) {
	if _, err := l.warmAgent(ctx, c); err != nil {
		return nil, err
	}
	var ways []client
	for _, each := range []bool{false, c.callers > 1} {
		ways = append(ways, func(ctx context.Context, addr string) (sample, error) {
			return l.runJava(ctx, c, addr, flume.Load{ClientPerCaller: each, Duration: l.duration})
		})
	}
	return ways, nil
}

func (l *lab) runJava(ctx context.Context, c cell, addr string, load flume.Load) (sample, error) {
	return l.runJavaWith(ctx, c, c.ClientKeys(l.stores, addr), load)
}

func (l *lab) runJavaWith(ctx context.Context, c cell, keys map[string]string, load flume.Load) (sample, error) {
	keys["batch-size"] = c.batchSize()
	load.Batch, load.Callers = c.batch, c.callers
	driver := l.drivers[c.Link]
	r, err := driver.Run(ctx, keys, load, c.events())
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

// javaServer is Flume's agent.
func javaServer(ctx context.Context, l *lab, c cell) (server, error) {
	agent, err := l.warmAgent(ctx, c)
	if err != nil {
		return server{}, err
	}
	before, err := stored(ctx, agent, c.route)
	return server{addr: agent.addr, finish: func() (int64, float64, error) {
		after, err := stored(ctx, agent, c.route)
		return after - before, peakMemory(agent.PID()), err
	}}, err
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
