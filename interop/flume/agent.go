package flume

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/millrace/event"
)

// A Flow is one source of an agent, with a memory channel of its own.
type Flow struct {
	// Source holds the source's keys, such as "type", without "bind" and "port".
	Source map[string]string
	// Channel holds the channel's keys, where they differ from the defaults:
	// room for 100,000 events, and no waiting for more unless there is a sink.
	Channel map[string]string
	// Sink holds the sink's keys. With none, events wait for [Agent.Drain].
	Sink map[string]string
}

// An Agent is a running Flume agent whose sources listen on loopback.
type Agent struct {
	*jvm
	release *Release
	flows   map[string]Flow
	ports   map[string]string
}

// StartAgent runs an agent with the named flows, and returns once all their
// sources listen. The caller must close it.
func (r *Release) StartAgent(ctx context.Context, flows map[string]Flow) (*Agent, error) {
	a := &Agent{release: r, flows: flows}
	if err := a.choosePorts(); err != nil {
		return nil, fmt.Errorf("flume: %w", err)
	}
	if err := a.start(ctx); err != nil {
		return nil, err
	}
	return a, nil
}

// Restart kills the agent if it runs, and starts it again on the same ports,
// with empty channels. No other method may run meanwhile.
func (a *Agent) Restart(ctx context.Context) error {
	a.Close()
	return a.start(ctx)
}

// Addr returns the host:port of a flow's source.
func (a *Agent) Addr(flow string) string { return "127.0.0.1:" + a.ports[flow] }

// Drain removes and returns the events in a flow that has no sink, oldest
// first. Their headers are sorted by key.
func (a *Agent) Drain(ctx context.Context, flow string) ([]event.Event, error) {
	var drained []jsonEvent
	if err := a.call(ctx, request{Op: "drain", Name: flow}, &drained); err != nil {
		return nil, err
	}
	events := make([]event.Event, len(drained))
	for i, e := range drained {
		events[i] = event.New(e.Body, e.Headers)
	}
	return events, nil
}

// Stored returns how many events a flow's channel has accepted, by Flume's count.
func (a *Agent) Stored(ctx context.Context, flow string) (int64, error) {
	var n int64
	err := a.call(ctx, request{Op: "stored", Name: flow}, &n)
	return n, err
}

// choosePorts finds free ports, because Flume does not tell what port 0 became.
func (a *Agent) choosePorts() error {
	a.ports = map[string]string{}
	for name := range a.flows {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer l.Close() // only at the end, or two flows could get one port
		a.ports[name] = strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
	}
	return nil
}

func (a *Agent) start(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "flume-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // only a scratch file
	conf := filepath.Join(dir, "flume.conf")
	if err := os.WriteFile(conf, []byte(a.conf()), 0o600); err != nil {
		return err
	}
	j, err := a.release.startJVM("Agent", "--name", "agent", "--conf-file", conf, "--no-reload-conf")
	if err != nil {
		return err
	}
	a.jvm = j
	if err := a.awaitSources(ctx); err != nil {
		a.Close()
		return err
	}
	return nil
}

func (a *Agent) awaitSources(ctx context.Context) error {
	// Flume logs a source that cannot start, and runs on without it.
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for name := range a.flows {
		for started := false; !started; {
			if err := a.call(ctx, request{Op: "started", Name: name}, &started); err != nil {
				return fmt.Errorf("waiting for source %s: %w", name, err)
			}
			if !started {
				time.Sleep(50 * time.Millisecond)
			}
		}
	}
	return nil
}

// conf returns the text of flume.conf. A flow's three components share its name.
func (a *Agent) conf() string {
	var text strings.Builder
	names := map[string][]string{}
	declare := func(kind, name string, defaults, keys map[string]string) {
		names[kind] = append(names[kind], name)
		maps.Copy(defaults, keys)
		for _, key := range slices.Sorted(maps.Keys(defaults)) {
			fmt.Fprintf(&text, "agent.%s.%s.%s = %s\n", kind, name, key, escapeValue(defaults[key]))
		}
	}
	for name, flow := range a.flows {
		source := map[string]string{"bind": "127.0.0.1", "port": a.ports[name], "channels": name}
		if flow.Source["type"] == "thrift" {
			source["threads"] = "8" // by default it starts one for each call, until memory runs out
		}
		channel := map[string]string{
			"type": "millrace.InspectedChannel", "capacity": "100000", "transactionCapacity": "1000", "keep-alive": "0",
		}
		if flow.Sink != nil {
			// A sink whose take times out sleeps for seconds, while its channel fills.
			channel["type"], channel["keep-alive"] = "memory", "3600"
			declare("sinks", name, map[string]string{"channel": name}, flow.Sink)
		}
		declare("sources", name, source, flow.Source)
		declare("channels", name, channel, flow.Channel)
	}
	for kind, list := range names {
		fmt.Fprintf(&text, "agent.%s = %s\n", kind, strings.Join(list, " "))
	}
	return text.String()
}

var escapeValue = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`).Replace
