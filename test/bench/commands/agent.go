package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/agent/test/bench/harness"
	"example.com/millrace/agent/test/bench/measure"
	"example.com/millrace/agent/test/bench/workload"
	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/event"
)

// checking runs check on flows that end in Avro sinks. With connect, each sink must call the receiver once.
func checking(connect bool) preparer {
	return func(_ context.Context, j job) (measure.Trial, error) {
		flows := int64(j.items / workload.ComponentsInFlow)
		next, err := j.StartReceiver(1)
		if err != nil {
			return nil, err
		}
		sink := next.SinkKeys()
		sink["type"] = "avro"
		conf, err := flume.WriteConf(j.dir, workload.ManyFlows(j.items, sink))
		if err != nil {
			return nil, err
		}
		if !connect {
			return j.printing("-> sink ", int(flows), "check", "-f", conf.Path), nil
		}
		return func(ctx context.Context) (measure.Sample, error) {
			before := next.Stats().Calls
			s, err := j.run(ctx, nil, j.agentArgs(conf, "check", "--connect")...)
			return s, cmp.Or(err, measure.CheckCounts(flows, int64(next.Stats().Calls-before)))
		}, nil
	}
}

func (j job) agentArgs(conf *flume.Conf, command ...string) []string {
	return append(command, "-n", agentproc.Name, "-f", conf.Path, "--state-dir", filepath.Join(j.dir, "state"))
}

// writeFileChannel configures an agent with a file channel, and with a sink unless sink is nil.
func (j job) writeFileChannel(sink map[string]string) (*flume.Conf, error) {
	return flume.WriteConf(j.dir, map[string]flume.Flow{harness.FlowName: {
		Source:  map[string]string{"type": "avro"},
		Channel: harness.FileChannel(j.dir, j.items),
		Sink:    sink,
	}})
}

// fillChannel leaves the job's events in the file channel of a stopped agent.
func (j job) fillChannel(ctx context.Context) (*flume.Conf, error) {
	conf, err := j.writeFileChannel(nil)
	if err := errors.Join(err, j.writeLines(j.inputPath(), jsonLine)); err != nil {
		return nil, err
	}
	a, err := agentproc.Binary(j.Millrace).Launch(conf.Path)
	if err != nil {
		return nil, err
	}
	addr, err := a.Addr(ctx, harness.FlowName)
	if err == nil {
		_, err = j.send(ctx, addr, "--json", "--set", "batch-size=1000")
	}
	return conf, errors.Join(err, a.Stop(ctx))
}

func channelStat(ctx context.Context, j job) (measure.Trial, error) {
	conf, err := j.fillChannel(ctx)
	if err != nil {
		return nil, err
	}
	return j.printing(fmt.Sprintf(`"events":%d,`, j.items), 1, j.agentArgs(conf, "channel", "stat", "--json")...), nil
}

func channelDump(ctx context.Context, j job) (measure.Trial, error) {
	conf, err := j.fillChannel(ctx)
	return func(ctx context.Context) (measure.Sample, error) {
		var printed lineCounter
		s, err := j.run(ctx, &printed, j.agentArgs(conf, "channel", "dump")...)
		if err != nil {
			return measure.Sample{}, err
		}
		return s, measure.CheckCounts(s.Events, int64(printed))
	}, err
}

var nullKeys = map[string]string{"type": "null"}

func draining(_ context.Context, j job) (measure.Trial, error) {
	return func(ctx context.Context) (measure.Sample, error) {
		if _, err := j.fillChannel(ctx); err != nil {
			return measure.Sample{}, err
		}
		conf, err := j.writeFileChannel(nullKeys)
		if err != nil {
			return measure.Sample{}, err
		}
		return j.printing(fmt.Sprintf(" %d ", j.items), 1, j.agentArgs(conf, "agent", "--drain")...)(ctx)
	}, nil
}

func replaying(ctx context.Context, j job) (measure.Trial, error) {
	conf, err := j.writeFileChannel(nullKeys)
	if err != nil {
		return nil, err
	}
	// Run the agent once, so that it creates its state directory.
	if _, err := j.run(ctx, nil, j.agentArgs(conf, "agent", "--drain")...); err != nil {
		return nil, err
	}
	state := filepath.Join(j.dir, "state")
	dirs, err := os.ReadDir(state)
	if len(dirs) != 1 {
		return nil, errors.Join(err, fmt.Errorf("want one directory in %s", state))
	}
	return func(ctx context.Context) (measure.Sample, error) {
		if err := j.writeLines(filepath.Join(state, dirs[0].Name(), "dead-letter.jsonl"), deadLetter); err != nil {
			return measure.Sample{}, err
		}
		return j.printing(fmt.Sprintf(" %d ", j.items), 1, j.agentArgs(conf, "replay")...)(ctx)
	}, nil
}

func deadLetter(e event.Event) []byte {
	return eventjson.Append(nil, e, event.Header{Key: "component", Value: "sink " + harness.FlowName},
		event.Header{Key: "time", Value: "2025-03-14T09:26:53Z"}, event.Header{Key: "reason", Value: "the header timestamp is missing"})
}
