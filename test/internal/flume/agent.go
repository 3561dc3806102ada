package flume

import (
	"context"
	"fmt"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/jvm"
	"example.com/millrace/agent/test/internal/loopback"
	"example.com/millrace/event"
)

// An Agent is a JVM that runs Flume's agent.
type Agent struct{ *jvm.Process }

// Launch starts an agent on the file conf, and returns without waiting for it.
// The options are the JVM's. The caller must close it.
func (r *Release) Launch(conf string, options ...string) (*Agent, error) {
	return r.launch(conf, options, "--no-reload-conf")
}

// LaunchReloading is like [Release.Launch], for an agent that checks its file for changes every second.
func (r *Release) LaunchReloading(conf string) (*Agent, error) {
	return r.launch(conf, nil, "--poll-interval", "1")
}

func (r *Release) launch(conf string, options []string, flags ...string) (*Agent, error) {
	j, err := r.build.Start(options, "Agent", append([]string{"--name", agentproc.Name, "--conf-file", conf}, flags...)...)
	if err != nil {
		return nil, err
	}
	return &Agent{j}, nil
}

// StartAgent is like [Release.Launch], and returns once all the sources listen.
func (r *Release) StartAgent(ctx context.Context, conf *Conf) (*Agent, error) {
	a, err := r.Launch(conf.Path)
	if err != nil {
		return nil, err
	}
	for flow := range conf.ports {
		if err := AwaitListening(ctx, conf.Addr(flow)); err != nil {
			a.Close()
			return nil, fmt.Errorf("flume: source %s: %w\n%s", flow, err, a.Log())
		}
	}
	return a, nil
}

// AwaitListening returns once addr accepts a connection. It gives up after a
// minute, because Flume logs a source that cannot start, and keeps running without it.
func AwaitListening(ctx context.Context, addr string) error { return loopback.Await(ctx, addr) }

// Drain removes and returns the events in a flow that has no sink, oldest
// first. Their headers are sorted by key.
func (a *Agent) Drain(ctx context.Context, flow string) ([]event.Event, error) {
	var drained []jsonEvent
	if err := a.Call(ctx, request{Op: "drain", Name: flow}, &drained); err != nil {
		return nil, err
	}
	events := make([]event.Event, len(drained))
	for i, e := range drained {
		events[i] = event.New(e.Body, e.Headers)
	}
	return events, nil
}

// Metrics returns the map that Flume serves at /metrics. It comes through the
// JVM's pipe, because Flume's own server cannot be bound to loopback only.
func (a *Agent) Metrics(ctx context.Context) (agentproc.Metrics, error) {
	var m agentproc.Metrics
	err := a.Call(ctx, request{Op: "metrics"}, &m)
	return m, err
}
