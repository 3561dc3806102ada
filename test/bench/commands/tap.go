package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/report"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/agent/test/internal/loopback"
)

// TapSuite measures what a tap costs a flow at full speed.
var TapSuite = harness.Suite{Name: "tap", Run: runTaps}

var tapLoad = workload.Cell{Shape: workload.Shape{Batch: 100, Callers: 8}, Input: workload.Input{Size: 200, Headers: 3, Text: true}}

// A tapCase is a tap on the component of one role, or none if that is empty.
type tapCase struct {
	title, role string
	unread      bool // nothing reads the tap's output
}

var tapCases = []tapCase{
	{title: "None"},
	{title: "On the source", role: "source"},
	{title: "On the channel", role: "channel"},
	{title: "On the sink", role: "sink"},
	{title: "On the sink, and not read", role: "sink", unread: true},
}

func runTaps(ctx context.Context, h *harness.Harness) (report.Section, error) {
	flow, err := startTappedFlow(ctx, h)
	if err != nil {
		return report.Section{}, err
	}
	var contenders []harness.Contender
	trials := map[string]measure.Trial{}
	for _, c := range tapCases {
		contenders = append(contenders, harness.Contender{Name: c.title})
		trials[c.title] = func(ctx context.Context) (measure.Sample, error) { return flow.measure(ctx, c) }
	}
	medians, err := h.Alternate(ctx, contenders, func(_ context.Context, _ *harness.Harness, who harness.Contender) (measure.Trial, error) {
		return trials[who.Name], nil
	})
	if err != nil {
		return report.Section{}, err
	}
	table, untapped := report.Table{{"Tap", "Events a second", "Against none", "The agent's CPU an event"}}, medians[tapCases[0].title]
	for _, c := range tapCases {
		s := medians[c.title]
		table.Add(c.title, report.Count(s.Rate), fmt.Sprintf("%+.1f%%", 100*(s.Rate/untapped.Rate-1)), report.Time(s.CPU))
	}
	return report.Sectionf(table.String(), "Avro in batches of 100, to a memory channel and a null sink. Rounds: %d of %s, in turns "+
		"on one agent; the figures are medians.", h.Rounds, h.Duration), nil
}

// A tappedFlow is an agent of one flow, which stays up for all of the trials.
type tappedFlow struct {
	job
	conf  *flume.Conf
	agent *harness.Agent
}

func startTappedFlow(ctx context.Context, h *harness.Harness) (*tappedFlow, error) {
	dir, err := h.TempDir()
	if err != nil {
		return nil, err
	}
	conf, err := flume.WriteConf(dir, map[string]flume.Flow{harness.FlowName: {
		Source: map[string]string{"type": "avro"}, Sink: harness.NullSink(workload.SinkBatch),
	}})
	if err != nil {
		return nil, err
	}
	a, err := h.Launch(h.MillraceLauncher(), conf.Path)
	if err != nil {
		return nil, err
	}
	return &tappedFlow{job{Harness: h, dir: dir}, conf, a}, a.WithLog(loopback.Await(ctx, conf.Addr(harness.FlowName)))
}

func (f *tappedFlow) measure(ctx context.Context, c tapCase) (measure.Sample, error) {
	if c.role == "" {
		return f.load(ctx)
	}
	output, input, err := os.Pipe()
	if err != nil {
		return measure.Sample{}, err
	}
	defer output.Close()
	tap, err := measure.Start(ctx, input, f.Millrace, f.agentArgs(f.conf, "tap", c.role+":"+harness.FlowName)...)
	if err := errors.Join(err, input.Close()); err != nil {
		return measure.Sample{}, err
	}
	// The first byte shows that the tap is open.
	opened := make(chan error, 1)
	go func() {
		_, err := output.Read(make([]byte, 1))
		opened <- err
		if !c.unread {
			_, _ = io.Copy(io.Discard, output) // it ends when the pipe is closed
		}
	}()
	err = agentproc.Poll(ctx, func() (bool, error) {
		_, err := f.RunMillrace(ctx, tapLoad, f.conf.Addr(harness.FlowName), 50*time.Millisecond)
		return len(opened) > 0, err
	})
	var s measure.Sample
	if err == nil && <-opened == nil {
		s, err = f.load(ctx)
	}
	return s, errors.Join(err, output.Close(), tap.Stop())
}

func (f *tappedFlow) load(ctx context.Context) (measure.Sample, error) {
	before := measure.CPUTime(f.agent.PID())
	s, err := f.RunMillrace(ctx, tapLoad, f.conf.Addr(harness.FlowName), f.Duration)
	s.CPU = float64(measure.CPUTime(f.agent.PID())-before) / float64(max(1, s.Events))
	return s, err
}
