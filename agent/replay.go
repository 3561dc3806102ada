package agent

import (
	"context"
	"maps"
	"slices"

	"example.com/millrace/agent/internal/command"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/replay"
	"example.com/millrace/agent/internal/supervisor"
)

var replayCommand = command.Replay[ReplayOptions, ReplayReport]()

// ReplayOptions say which dead letters to replay. The zero value means all.
type ReplayOptions struct {
	// Sources, Channels and Sinks, if any is set, limit the replay to the dead letters of
	// the named components.
	Sources  []string `json:"sources"`
	Channels []string `json:"channels"`
	Sinks    []string `json:"sinks"`
	// Progress, if set, is called periodically with the number of dead letters tried so
	// far, and their total.
	Progress func(tried, total int64) `json:"-"`
}

// A ReplayReport is the result of a replay.
type ReplayReport struct {
	// Sources, Channels and Sinks have an entry for each selected component that had dead
	// letters, sorted by name.
	Sources  []ComponentReplay `json:"sources"`
	Channels []ComponentReplay `json:"channels"`
	Sinks    []ComponentReplay `json:"sinks"`
	// Unreadable counts the lines that are not valid dead letters. They stay in the file.
	Unreadable int64 `json:"unreadable"`
}

// A ComponentReplay is the part of a [ReplayReport] about one component.
type ComponentReplay struct {
	Name string `json:"name"`
	// Letters is the number of the component's dead letters. Those not Delivered are still
	// in the file.
	Letters   int64 `json:"letters"`
	Delivered int64 `json:"delivered"`
}

// Replay puts each dead letter back where it left the flow. One from a sink goes only to
// that sink, between its batches. One from a source resumes at the interceptors, the
// selector or the channel that failed on it. One that was skipped goes to the end of its
// channel. A dead letter is removed from the file once it is safe, and kept if it fails
// again. Replay waits for the agent to start, and works while the file is full.
//
// The error is nil only if every selected dead letter was delivered. The report is valid
// even with an error. When ctx ends, the batch in flight is finished, so that nothing is
// sent twice. After a crash, that one batch may be sent twice.
//
// Dead letters that a sink keeps at its destination are replayed too. They are removed
// from there at the end, so after a crash all of them may be sent twice.
func (a *Agent) Replay(ctx context.Context, opts ReplayOptions) (ReplayReport, error) {
	return a.replayTo(ctx, a.supervisor, opts)
}

// Replay is [Agent.Replay] from outside the agent that config describes. If that is
// running, it is asked to do the work. If not, Replay opens the sinks and channels that
// the dead letters need, and the agent cannot start until it returns.
func Replay(ctx context.Context, config Config, opts ReplayOptions) (ReplayReport, error) {
	return fromOutside(ctx, config, (*Agent).replayNeedsState,
		func(stateDir string) (ReplayReport, error) {
			return replayCommand.Call(ctx, stateDir, opts, command.OnProgress(opts.Progress))
		},
		func(a *Agent, stopped supervisor.Offline) (ReplayReport, error) {
			return a.replayTo(ctx, stopped, opts)
		})
}

// replayNeedsState lets a host on which no agent has run replay what sinks keep elsewhere.
func (a *Agent) replayNeedsState() bool {
	if len(a.supervisor.DeadLetterStores()) == 0 {
		return true
	}
	a.log.Warn("no agent has run in this state directory, so it has no dead-letter file; replaying only the dead letters that sinks stored remotely, as on S3 or HDFS", "dir", a.supervisor.StateDir())
	return false
}

func (a *Agent) serveReplay(ctx context.Context, opts ReplayOptions, update func(command.ReplayProgress)) (ReplayReport, error) {
	opts.Progress = func(tried, total int64) { update(command.ReplayProgress{Tried: tried, Total: total}) }
	return a.Replay(ctx, opts)
}

func (a *Agent) replayTo(ctx context.Context, target replay.Agent, opts ReplayOptions) (report ReplayReport, err error) {
	if err := a.replaying.Acquire(ctx); err != nil {
		return report, err
	}
	defer a.replaying.Release()
	all, err := replay.Run(ctx, a.supervisor.DeadLetters(), target, replay.Options(opts))
	report.Unreadable = all.Unreadable
	for _, who := range slices.Sorted(maps.Keys(all.Results)) {
		r := all.Results[who]
		a.log.Info("dead letters replayed", r.Role, r.Name, "delivered", r.Delivered, "kept", r.Total-r.Delivered)
		part := ComponentReplay{Name: r.Name, Letters: r.Total, Delivered: r.Delivered}
		switch r.Role {
		case lifecycle.SourceRole:
			report.Sources = append(report.Sources, part)
		case lifecycle.ChannelRole:
			report.Channels = append(report.Channels, part)
		default:
			report.Sinks = append(report.Sinks, part)
		}
	}
	return report, err
}
