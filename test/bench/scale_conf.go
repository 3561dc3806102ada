package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/jvm"
	"example.com/millrace/agent/test/internal/loopback"
	"example.com/millrace/agent/test/interop"
	"example.com/millrace/event"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/rpcclient"
)

const (
	partsInFlow = 3
	// patience is how long an agent may take to reload or to stop.
	patience = 5 * time.Second
)

func nthFlow(i int) string { return fmt.Sprint("f", i) }

// writeFlows writes an agent of n flows, each an Avro source with two interceptors, a memory channel and a sink.
func writeFlows(dir string, n int, sink map[string]string) (*flume.Conf, error) {
	flows := map[string]flume.Flow{}
	for i := range n {
		flows[nthFlow(i)] = flume.Flow{Sink: sink, Channel: map[string]string{"capacity": "1000"}, Source: map[string]string{
			"type": "avro", "interceptors": "when what", "interceptors.when.type": "timestamp",
			"interceptors.what.type": "static", "interceptors.what.key": "app", "interceptors.what.value": nthFlow(i),
		}}
	}
	return flume.WriteConf(dir, flows)
}

// A life is one agent with many flows, from its launch to its end.
type life struct {
	*lab
	launch launcher
	conf   *flume.Conf
	addrs  []string
	agent  agent
}

// lifeSteps come in this order. Each returns nanoseconds, unless its format says otherwise.
var lifeSteps = []struct {
	title   string
	format  func(float64) string
	measure func(*life, context.Context) (float64, error)
}{
	{"From launch until every source listens", formatTime, (*life).start},
	{"Resident memory, after an event through each flow", formatBytes, (*life).useFlows},
	{"CPU in an idle second", formatIdleCPU, (*life).idle},
	{"`/metrics`", formatTime, (*life).metrics},
	{"Reload after one source's port has changed, with a poll each second", formatTime, (*life).reload},
	{"Stop", formatTime, (*life).stop},
}

func formatIdleCPU(ns float64) string {
	if ns == 0 {
		return "under 10 ms"
	}
	return formatTime(ns)
}

var errTooSlow = errors.New("too slow")

// compareLives has a column for each agent and size. The slow ones run once, to save time.
func compareLives(ctx context.Context, l *lab) (string, error) {
	type column struct {
		name          string
		launch        launcher
		parts, rounds int
	}
	var columns []column
	if l.java {
		build, err := jvm.Install(ctx, jvm.Project{Name: "flume", Version: flume.Latest, Files: interop.Java})
		if err != nil {
			return "", err
		}
		columns = append(columns, column{"Java", func(_ *lab, conf *flume.Conf) (agent, error) {
			process, err := build.Start(nil, "Agent", "--name", agentproc.Name, "--conf-file", conf.Path, "--poll-interval", "1")
			return &flume.Agent{Process: process}, err
		}, manyParts.usual, 1})
	}
	ours := func(l *lab, conf *flume.Conf) (agent, error) {
		return l.millrace.Launch(conf.Path, append(agentproc.Monitored(), "--poll-interval", "1")...)
	}
	columns = append(columns, column{"Millrace", ours, manyParts.usual, l.rounds}, column{"Millrace", ours, growth * manyParts.usual, 1})

	header, lines := []string{"Components"}, make([][]string, len(lifeSteps))
	for i, step := range lifeSteps {
		lines[i] = []string{step.title}
	}
	for _, c := range columns {
		header = append(header, fmt.Sprintf("%s, %d", c.name, c.parts))
		log.Print("scale: components: ", header[len(header)-1])
		figures := make([][]sample, len(lifeSteps))
		for range c.rounds {
			if err := l.live(ctx, c.launch, c.parts/partsInFlow, func(step int, figure float64) {
				figures[step] = append(figures[step], sample{rate: figure})
			}); err != nil {
				return "", fmt.Errorf("%s: %w", header[len(header)-1], err)
			}
		}
		for i, step := range lifeSteps {
			text := "over " + formatTime(float64(patience))
			if len(figures[i]) == c.rounds {
				text = step.format(median(figures[i]).rate)
			}
			lines[i] = append(lines[i], text)
		}
	}
	return table(header, lines), nil
}

// live takes an agent through the steps, and notes each that is not too slow. After one that is, a new agent goes on.
func (l *lab) live(ctx context.Context, launch launcher, flows int, note func(step int, figure float64)) error {
	dir, err := os.MkdirTemp(l.dir, "agent-")
	if err != nil {
		return err
	}
	a := &life{lab: l, launch: launch}
	if a.conf, err = writeFlows(dir, flows, nullKeys); err != nil {
		return err
	}
	for i := range flows {
		a.addrs = append(a.addrs, a.conf.Addr(nthFlow(i)))
	}
	defer a.close()
	for i, step := range lifeSteps {
		figure, err := step.measure(a, ctx)
		switch {
		case err == nil:
			note(i, figure)
		case !errors.Is(err, errTooSlow):
			return fmt.Errorf("%s: %w", step.title, err)
		case i+1 < len(lifeSteps):
			if _, err := a.start(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *life) close() {
	if a.agent != nil {
		a.agent.Close()
		a.agent = nil
	}
}

func (a *life) start(ctx context.Context) (float64, error) {
	a.close()
	began := time.Now()
	started, err := a.launch(a.lab, a.conf)
	if err != nil {
		return 0, err
	}
	a.agent = started
	err = a.awaitSources(ctx)
	return float64(time.Since(began)), err
}

func (a *life) awaitSources(ctx context.Context) error {
	for _, addr := range a.addrs {
		if err := flume.AwaitListening(ctx, addr); err != nil {
			return fmt.Errorf("%w\n%s", err, logEnd(a.agent))
		}
	}
	return nil
}

// useFlows sends an event to each source, and checks that each channel got it.
func (a *life) useFlows(ctx context.Context) (float64, error) {
	for _, addr := range a.addrs {
		client, err := rpcclient.NewAvro(addr)
		if err != nil {
			return 0, err
		}
		if err := cmp.Or(client.Append(ctx, event.NewText("hello", nil)), client.Close()); err != nil {
			return 0, err
		}
	}
	memory := residentMemory(a.agent.PID())
	m, err := a.agent.Metrics(ctx)
	var puts int64
	for i := 0; i < len(a.addrs) && err == nil; i++ {
		var n int64
		n, err = m.Count("CHANNEL."+nthFlow(i), "EventPutSuccessCount")
		puts += n
	}
	return memory, cmp.Or(err, checkCounts(int64(len(a.addrs)), puts))
}

func (a *life) idle(context.Context) (float64, error) {
	time.Sleep(time.Second / 4) // for the last step's garbage to be collected
	before := processCPU(a.agent.PID())
	time.Sleep(time.Second)
	return float64(processCPU(a.agent.PID()) - before), nil
}

func (a *life) metrics(ctx context.Context) (float64, error) {
	began := time.Now()
	_, err := a.agent.Metrics(ctx)
	return float64(time.Since(began)), err
}

func (a *life) reload(ctx context.Context) (float64, error) {
	text, readErr := os.ReadFile(a.conf.Path)
	ports, err := loopback.FreePorts(1)
	if err := errors.Join(readErr, err); err != nil {
		return 0, err
	}
	host, old, _ := net.SplitHostPort(a.addrs[0])
	a.addrs[0] = net.JoinHostPort(host, ports[0])
	text = bytes.Replace(text, []byte(".port = "+old), []byte(".port = "+ports[0]), 1)
	if err := filesys.Replace(a.conf.Path, a.conf.Path+".new", text, 0o600); err != nil {
		return 0, err
	}
	return withPatience(ctx, a.awaitSources)
}

func (a *life) stop(ctx context.Context) (float64, error) {
	stoppable, ok := a.agent.(interface{ Stop(context.Context) error })
	if !ok {
		return 0, errors.New("the agent cannot be stopped")
	}
	return withPatience(ctx, stoppable.Stop)
}

func withPatience(ctx context.Context, step func(context.Context) error) (float64, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errTooSlow)
	defer cancel()
	began := time.Now()
	if err := step(ctx); err != nil {
		return 0, errors.Join(err, context.Cause(ctx))
	}
	return float64(time.Since(began)), nil
}
