package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/event"
)

// checking runs check on flows that end in Avro sinks, which connect has to try.
func checking(connect bool) func(context.Context, commandJob) (trial, error) {
	return func(_ context.Context, j commandJob) (trial, error) {
		flows := j.items / partsInFlow
		return func(ctx context.Context) (sample, error) {
			return withHosts(1, func(next *hostFarm) (sample, error) {
				host, port, _ := strings.Cut(next.addrs[0], ":")
				conf, err := writeFlows(j.dir, flows, map[string]string{"type": "avro", "hostname": host, "port": port})
				if err != nil {
					return sample{}, err
				}
				if !connect {
					return j.printing("-> sink ", flows, "check", "-f", conf.Path)(ctx)
				}
				s, err := j.printing(" ok      "+agentproc.Name+".sinks.", flows, j.agentArgs(conf, "check", "--connect")...)(ctx)
				if err == nil {
					err = checkCounts(int64(flows), int64(next.Stats().Calls))
				}
				return s, err
			})
		}, nil
	}
}

func (j commandJob) agentArgs(conf *flume.Conf, command ...string) []string {
	return append(command, "-n", agentproc.Name, "-f", conf.Path, "--state-dir", filepath.Join(j.dir, "state"))
}

// writeStoring writes an agent with a file channel, and a sink unless that is nil.
func (j commandJob) writeStoring(sink map[string]string) (*flume.Conf, error) {
	return flume.WriteConf(j.dir, map[string]flume.Flow{flowName: {
		Source: map[string]string{"type": "avro"},
		Channel: map[string]string{
			"type": "file", "capacity": strconv.Itoa(j.items),
			"checkpointDir": filepath.Join(j.dir, "checkpoint"), "dataDirs": filepath.Join(j.dir, "data"),
		},
		Sink: sink,
	}})
}

// fillChannel leaves the job's events in the file channel of a stopped agent.
func (j commandJob) fillChannel(ctx context.Context) (*flume.Conf, error) {
	conf, err := j.writeStoring(nil)
	if err := errors.Join(err, j.writeLines(j.inputPath(), jsonLine)); err != nil {
		return nil, err
	}
	a, err := j.millrace.Launch(conf.Path)
	if err != nil {
		return nil, err
	}
	addr, err := a.Addr(ctx, flowName)
	if err == nil {
		_, err = j.send(ctx, addr, "--json", "--set", "batch-size=1000")
	}
	return conf, errors.Join(err, a.Stop(ctx))
}

func channelStat(ctx context.Context, j commandJob) (trial, error) {
	conf, err := j.fillChannel(ctx)
	if err != nil {
		return nil, err
	}
	return j.printing(fmt.Sprintf(`"events":%d,`, j.items), 1, j.agentArgs(conf, "channel", "stat", "--json")...), nil
}

func channelDump(ctx context.Context, j commandJob) (trial, error) {
	conf, err := j.fillChannel(ctx)
	return func(ctx context.Context) (sample, error) {
		var printed lineCounter
		s, err := j.run(ctx, &printed, j.agentArgs(conf, "channel", "dump")...)
		if err != nil {
			return sample{}, err
		}
		return s, checkCounts(s.acknowledged, int64(printed))
	}, err
}

var nullKeys = map[string]string{"type": "null"}

func draining(_ context.Context, j commandJob) (trial, error) {
	return func(ctx context.Context) (sample, error) {
		if _, err := j.fillChannel(ctx); err != nil {
			return sample{}, err
		}
		conf, err := j.writeStoring(nullKeys)
		if err != nil {
			return sample{}, err
		}
		return j.printing(fmt.Sprintf("drained: %d events", j.items), 1, j.agentArgs(conf, "agent", "--drain")...)(ctx)
	}, nil
}

func replaying(ctx context.Context, j commandJob) (trial, error) {
	conf, err := j.writeStoring(nullKeys)
	if err != nil {
		return nil, err
	}
	// An agent names its own state folder.
	if _, err := j.run(ctx, nil, j.agentArgs(conf, "agent", "--drain")...); err != nil {
		return nil, err
	}
	state := filepath.Join(j.dir, "state")
	folders, err := os.ReadDir(state)
	if len(folders) != 1 {
		return nil, errors.Join(err, fmt.Errorf("want one folder in %s", state))
	}
	return func(ctx context.Context) (sample, error) {
		if err := j.writeLines(filepath.Join(state, folders[0].Name(), "dead-letter.jsonl"), deadLetter); err != nil {
			return sample{}, err
		}
		return j.printing(fmt.Sprintf(": %d letters delivered, 0 kept", j.items), 1, j.agentArgs(conf, "replay")...)(ctx)
	}, nil
}

func deadLetter(e event.Event) []byte {
	return eventjson.Append(nil, e, event.Header{Key: "component", Value: "sink " + flowName},
		event.Header{Key: "time", Value: "2025-03-14T09:26:53Z"}, event.Header{Key: "reason", Value: "the header timestamp is missing"})
}
