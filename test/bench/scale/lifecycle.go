package scale

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"net"
	"os"
	"slices"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/loopback"
	"example.com/millrace/event"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/rpcclient"
)

// stepTimeout is how long an agent may take to reload or to stop.
const stepTimeout = 5 * time.Second

// A lifecycle is one agent with many flows, from its launch to its stop.
type lifecycle struct {
	h            *harness.Harness
	launch       harness.Launcher
	conf         *flume.Conf
	flows, addrs []string
	agent        *harness.Agent
}

// steps run in this order.
var steps = []struct {
	title   string
	format  func(float64) string
	measure func(*lifecycle, context.Context) (float64, error)
}{
	{"From launch until every source listens", report.Time, (*lifecycle).start},
	{"Resident memory, after an event through each flow", report.Bytes, (*lifecycle).useFlows},
	{"CPU in an idle second", formatIdleCPU, (*lifecycle).idle},
	{"`/metrics`", report.Time, (*lifecycle).metrics},
	{"Reload after one source's port has changed, with a poll each second", report.Time, (*lifecycle).reload},
	{"Stop", report.Time, (*lifecycle).stop},
}

func formatIdleCPU(ns float64) string {
	if ns == 0 {
		return "under 10 ms"
	}
	return report.Time(ns)
}

var errStepTimeout = errors.New("the step timed out")

// compareLifecycles returns a table with a column for each agent and size. The slow columns run once, to save time.
func compareLifecycles(ctx context.Context, h *harness.Harness) (string, error) {
	type column struct {
		name               string
		launch             harness.Launcher
		components, rounds int
	}
	ours := h.MillraceLauncher("--poll-interval", "1")
	columns := []column{{"Millrace", ours, workload.ManyComponents, h.Rounds}, {"Millrace", ours, 10 * workload.ManyComponents, 1}}
	if h.Java {
		java := func(conf string) (harness.Process, error) { return h.Flume.LaunchReloading(conf) }
		columns = slices.Insert(columns, 0, column{"Java", java, workload.ManyComponents, 1})
	}

	table := report.Table{{"Components"}}
	for _, step := range steps {
		table.Add(step.title)
	}
	for _, c := range columns {
		title := fmt.Sprintf("%s, %d", c.name, c.components)
		log.Print("  ", title, " components")
		figures := make([][]float64, len(steps))
		for range c.rounds {
			if err := runSteps(ctx, h, c.launch, c.components, figures); err != nil {
				return "", fmt.Errorf("%s: %w", title, err)
			}
		}
		table[0] = append(table[0], title)
		for i, step := range steps {
			text := "over " + report.Time(float64(stepTimeout))
			if len(figures[i]) == c.rounds {
				text = step.format(measure.Median(figures[i]))
			}
			table[1+i] = append(table[1+i], text)
		}
	}
	return table.String(), nil
}

// runSteps takes an agent through the steps, and appends the result of each to its
// list in figures. A step that times out has no result, and a new agent continues after it.
func runSteps(ctx context.Context, h *harness.Harness, launch harness.Launcher, components int, figures [][]float64) error {
	h = h.Scope()
	defer h.Close()
	dir, err := h.TempDir()
	if err != nil {
		return err
	}
	flows := workload.ManyFlows(components, map[string]string{"type": "null"})
	l := &lifecycle{h: h, launch: launch, flows: slices.Sorted(maps.Keys(flows))}
	if l.conf, err = flume.WriteConf(dir, flows); err != nil {
		return err
	}
	for _, flow := range l.flows {
		l.addrs = append(l.addrs, l.conf.Addr(flow))
	}
	for i, step := range steps {
		figure, err := step.measure(l, ctx)
		switch {
		case err == nil:
			figures[i] = append(figures[i], figure)
		case !errors.Is(err, errStepTimeout):
			return fmt.Errorf("%s: %w", step.title, err)
		case i+1 < len(steps):
			l.agent.Close()
			if _, err := l.start(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lifecycle) start(ctx context.Context) (_ float64, err error) {
	if l.agent, err = l.h.Launch(l.launch, l.conf.Path); err != nil {
		return 0, err
	}
	err = l.awaitSources(ctx)
	return float64(time.Since(l.agent.Launched)), err
}

func (l *lifecycle) awaitSources(ctx context.Context) error {
	for _, addr := range l.addrs {
		if err := loopback.Await(ctx, addr); err != nil {
			return l.agent.WithLog(err)
		}
	}
	return nil
}

// useFlows sends an event to each source, and checks that each channel got it.
func (l *lifecycle) useFlows(ctx context.Context) (float64, error) {
	for _, addr := range l.addrs {
		client, err := rpcclient.NewAvro(addr)
		if err != nil {
			return 0, err
		}
		if err := cmp.Or(client.Append(ctx, event.NewText("hello", nil)), client.Close()); err != nil {
			return 0, err
		}
	}
	memory := measure.ResidentMemory(l.agent.PID())
	return memory, l.agent.Counter(ctx, harness.Puts, l.flows...).AwaitExactly(ctx, int64(len(l.flows)))
}

func (l *lifecycle) idle(context.Context) (float64, error) {
	time.Sleep(time.Second / 4) // for the last step's garbage to be collected
	before := measure.CPUTime(l.agent.PID())
	time.Sleep(time.Second)
	return float64(measure.CPUTime(l.agent.PID()) - before), nil
}

func (l *lifecycle) metrics(ctx context.Context) (float64, error) {
	began := time.Now()
	_, err := l.agent.Metrics(ctx)
	return float64(time.Since(began)), err
}

func (l *lifecycle) reload(ctx context.Context) (float64, error) {
	text, readErr := os.ReadFile(l.conf.Path)
	ports, err := loopback.FreePorts(1)
	if err := errors.Join(readErr, err); err != nil {
		return 0, err
	}
	host, old, _ := net.SplitHostPort(l.addrs[0])
	l.addrs[0] = net.JoinHostPort(host, ports[0])
	text = bytes.Replace(text, []byte(".port = "+old), []byte(".port = "+ports[0]), 1)
	if err := filesys.Replace(l.conf.Path, l.conf.Path+".new", text, 0o600); err != nil {
		return 0, err
	}
	return timeStep(ctx, l.awaitSources)
}

func (l *lifecycle) stop(ctx context.Context) (float64, error) {
	return timeStep(ctx, l.agent.Stop)
}

func timeStep(ctx context.Context, step func(context.Context) error) (float64, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, stepTimeout, errStepTimeout)
	defer cancel()
	began := time.Now()
	if err := step(ctx); err != nil {
		return 0, errors.Join(err, context.Cause(ctx))
	}
	return float64(time.Since(began)), nil
}
