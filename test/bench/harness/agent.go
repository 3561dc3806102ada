package harness

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/loopback"
)

// FlowName names the source, the channel and the sink of an agent that has one flow.
const FlowName = "bench"

// Counters of a channel.
const (
	Puts  = "EventPutSuccessCount"
	Takes = "EventTakeSuccessCount"
)

// A Process is Flume's agent or Millrace's.
type Process interface {
	Metrics(context.Context) (agentproc.Metrics, error)
	PID() int
	Log() string
	Stop(context.Context) error
	Close()
}

// A Launcher starts an agent on a configuration file, and does not wait for it.
type Launcher func(conf string) (Process, error)

// MillraceLauncher starts millrace agent with monitoring and the given flags.
func (h *Harness) MillraceLauncher(flags ...string) Launcher {
	return func(conf string) (Process, error) {
		return agentproc.Binary(h.Millrace).Launch(conf, append(agentproc.Monitored(), flags...)...)
	}
}

func (h *Harness) javaLauncher(jvmOptions ...string) Launcher {
	return func(conf string) (Process, error) { return h.Flume.Launch(conf, jvmOptions...) }
}

// An Agent is a running agent.
type Agent struct {
	Process
	Launched time.Time
	Addr     string // of the source, if the agent has one flow
}

// Launch starts an agent on a configuration file, and does not wait for it.
func (h *Harness) Launch(launch Launcher, conf string) (*Agent, error) {
	launched := time.Now()
	process, err := launch(conf)
	if err != nil {
		return nil, err
	}
	h.Cleanup(process.Close)
	return &Agent{Process: process, Launched: launched}, nil
}

// LaunchComponents is like [Harness.Launch], and writes the file first.
func (h *Harness) LaunchComponents(launch Launcher, components flume.Components) (*Agent, error) {
	dir, err := h.TempDir()
	if err != nil {
		return nil, err
	}
	conf, err := components.Write(dir)
	if err != nil {
		return nil, err
	}
	return h.Launch(launch, conf)
}

// LaunchFlow starts an agent with one flow, and does not wait for it.
func (h *Harness) LaunchFlow(launch Launcher, flow flume.Flow) (*Agent, error) {
	dir, err := h.TempDir()
	if err != nil {
		return nil, err
	}
	conf, err := flume.WriteConf(dir, map[string]flume.Flow{FlowName: flow})
	if err != nil {
		return nil, err
	}
	a, err := h.Launch(launch, conf.Path)
	if err != nil {
		return nil, err
	}
	a.Addr = conf.Addr(FlowName)
	return a, nil
}

// StartRoute starts an agent whose route ends in a null sink, and waits until its source listens.
func (h *Harness) StartRoute(ctx context.Context, launch Launcher, r workload.Route) (*Agent, error) {
	dir, err := h.TempDir()
	if err != nil {
		return nil, err
	}
	flow := flume.Flow{Source: r.SourceKeys(h.Keystores), Sink: NullSink(workload.SinkBatch)}
	if r.Source != "" {
		flow.Source["type"] = r.Source
	}
	if r.FileChannel {
		flow.Channel = FileChannel(dir, h.FileCapacity)
	}
	a, err := h.LaunchFlow(launch, flow)
	if err != nil {
		return nil, err
	}
	return a, a.WithLog(loopback.Await(ctx, a.Addr))
}

// NullSink returns the keys of a null sink.
func NullSink(batch int) map[string]string {
	return map[string]string{"type": "null", "batchSize": strconv.Itoa(batch)}
}

// MemoryChannel returns the keys of a memory channel. They always include the
// capacity, because Flume and Millrace have different defaults.
func MemoryChannel(capacity, batch int) map[string]string {
	return map[string]string{
		"type": "memory", "capacity": strconv.Itoa(capacity), "transactionCapacity": strconv.Itoa(batch), "keep-alive": flume.LongKeepAlive,
	}
}

// FileChannel returns the keys of a file channel under dir.
func FileChannel(dir string, capacity int) map[string]string {
	return map[string]string{
		"type": "file", "capacity": strconv.Itoa(capacity),
		"checkpointDir": filepath.Join(dir, "checkpoint"), "dataDirs": filepath.Join(dir, "data"),
	}
}

// WithLog adds the end of the agent's log to an error. It returns nil for nil.
func (a *Agent) WithLog(err error) error {
	if err == nil {
		return nil
	}
	text := a.Log()
	return fmt.Errorf("%w\n%s", err, text[max(0, len(text)-8<<10):])
}

// Counter returns the sum of a counter over the named channels.
func (a *Agent) Counter(ctx context.Context, name string, channels ...string) measure.Counter {
	return measure.Counter{Pause: 10 * time.Millisecond, Read: func() (int64, error) {
		m, err := a.Metrics(ctx)
		if err != nil {
			return 0, err
		}
		var sum int64
		for _, channel := range channels {
			n, err := m.Count("CHANNEL."+channel, name)
			if err != nil {
				return 0, err
			}
			sum += n
		}
		return sum, nil
	}}
}

// AsServer counts the events that the agent's one flow accepts from now on. Finish waits for a
// file channel to empty, or else its sink would still be working while the next contender is measured.
func (a *Agent) AsServer(ctx context.Context, r workload.Route) (Server, error) {
	puts := a.Counter(ctx, Puts, FlowName)
	before, err := puts.Read()
	return Server{Addr: a.Addr, Finish: func() (measure.Sample, error) {
		memory := measure.PeakMemory(a.PID())
		after, err := puts.Read()
		if err == nil && r.FileChannel {
			_, err = a.Counter(ctx, Takes, FlowName).AwaitAtLeast(ctx, after)
		}
		return measure.Sample{Events: after - before, Memory: memory}, err
	}}, err
}
