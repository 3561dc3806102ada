package main

import (
	"context"
	"os"
	"path/filepath"
	"strconv"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/flume"
)

const (
	flowName  = "bench"
	sinkBatch = 1000
)

// An agent is Flume's or ours.
type agent interface {
	Metrics(context.Context) (agentproc.Metrics, error)
	PID() int
	Log() string
	Close()
}

// writeConf writes a route's configuration, for either agent, into a new folder.
// Two such files differ only in the port and that folder.
func (l *lab) writeConf(r route) (*flume.Conf, error) {
	dir, err := os.MkdirTemp(l.dir, "agent-")
	if err != nil {
		return nil, err
	}
	flow := flume.Flow{
		Source: r.SourceKeys(l.stores),
		Sink:   map[string]string{"type": "null", "batchSize": strconv.Itoa(sinkBatch)},
	}
	if r.source != "" {
		flow.Source["type"] = r.source
	}
	if r.file {
		flow.Channel = map[string]string{
			"type": "file", "capacity": strconv.Itoa(l.fileCapacity),
			"checkpointDir": filepath.Join(dir, "checkpoint"), "dataDirs": filepath.Join(dir, "data"),
		}
	}
	return flume.WriteConf(dir, map[string]flume.Flow{flowName: flow})
}

// discard ends an agent and removes its folder.
func discard(a agent, conf *flume.Conf) {
	a.Close()
	_ = os.RemoveAll(filepath.Dir(conf.Path)) // the lab tries again when it closes
}

// stored returns how many events the agent's channel has accepted. It waits for a
// file channel to empty, or a sink that wakes late would work in another's time.
func stored(ctx context.Context, a agent, r route) (int64, error) {
	const channel = "CHANNEL." + flowName
	var m agentproc.Metrics
	err := agentproc.Poll(ctx, func() (_ bool, err error) {
		m, err = a.Metrics(ctx)
		return !r.file || m[channel]["EventTakeSuccessCount"] == m[channel]["EventPutSuccessCount"], err
	})
	if err != nil {
		return 0, err
	}
	return m.Count(channel, "EventPutSuccessCount")
}
