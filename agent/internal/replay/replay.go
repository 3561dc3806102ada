// Package replay puts dead letters back where they left an agent's flow. To a source's
// processor or a sink, the dead-letter file is then one more consumer to take from.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/channelrunner"
	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/agent/internal/processor"
	"example.com/millrace/agent/internal/sinkrunner"
	"example.com/millrace/event"
	"example.com/millrace/internal/plural"
)

// A source's or a channel's dead letters are replayed in batches of at most this size.
const (
	batchEvents = 1000
	batchBytes  = 8 << 20
)

// ackTimeout is how long a channel has to save a replayed batch, which it starts at
// once. An interrupted replay also waits for that, or the batch would be sent twice.
const ackTimeout = 10 * time.Second

// An Agent is the target of a replay.
type Agent interface {
	// Has returns an error unless there is a component with that role and name.
	Has(role, name string) error
	ReplayToSink(ctx context.Context, name string, replay sinkrunner.Replay) error
	UseChannel(ctx context.Context, name string, put func(*channelrunner.Channel) error) error
	UseSource(ctx context.Context, name string, put func(context.Context, *processor.Processor) error) error
}

// Options are those of package agent.
type Options struct {
	Sources, Channels, Sinks []string
	Progress                 func(tried, total int64)
}

// A Report is the result of a replay.
type Report struct {
	// Results has the sinks before the sources, so that they do not get the dead letters that
	// a source's replay has just made.
	Results    []Result
	Unreadable int64
}

// A Result is about one component.
type Result struct {
	Role, Name       string
	Total, Delivered int64
}

func (r *Result) component() string { return r.Role + " " + r.Name }

// Run replays the selected dead letters of file, which must have no other replay in
// progress. The report is valid even with an error.
func Run(ctx context.Context, file *deadletter.File, agent Agent, opts Options) (report Report, err error) {
	chosen := map[string][]string{lifecycle.SourceRole: opts.Sources, lifecycle.ChannelRole: opts.Channels, lifecycle.SinkRole: opts.Sinks}
	for role, names := range chosen {
		for _, name := range names {
			if err := agent.Has(role, name); err != nil {
				return report, err
			}
		}
	}
	deadLetters, err := file.Open()
	if errors.Is(err, fs.ErrNotExist) {
		return report, nil
	}
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, deadLetters.Close()) }()
	counts, err := deadLetters.CountByComponent()
	if err != nil {
		return report, err
	}

	r := &run{agent: agent, deadLetters: deadLetters, progress: opts.Progress}
	for _, who := range slices.Sorted(maps.Keys(counts)) {
		role, name, _ := strings.Cut(who, " ")
		switch names, known := chosen[role]; {
		case !known:
			report.Unreadable += counts[who]
		case len(opts.Sources)+len(opts.Channels)+len(opts.Sinks) == 0 || slices.Contains(names, name):
			report.Results = append(report.Results, Result{Role: role, Name: name, Total: counts[who]})
			r.total += counts[who]
		}
	}
	for i := range report.Results {
		err = errors.Join(err, r.replay(ctx, &report.Results[i]))
		if ctx.Err() != nil && r.tried < r.total {
			return report, errors.Join(err, fmt.Errorf("the replay was interrupted: %w", context.Cause(ctx)))
		}
	}
	return report, err
}

type run struct {
	agent        Agent
	deadLetters  *deadletter.Reader
	progress     func(tried, total int64)
	tried, total int64
}

// replay replays one component's dead letters, until it fails or ctx ends.
func (r *run) replay(ctx context.Context, result *Result) error {
	if err := r.agent.Has(result.Role, result.Name); err != nil {
		return err
	}
	var failed int64
	var firstReason string
	deadLetters, triedBefore := r.deadLetters.Consumer(result.component()), r.tried
	request := sinkrunner.Replay{Consumer: deadLetters, Failed: func(failedAgain []deadletter.Letter) {
		if len(failedAgain) > 0 {
			failed, firstReason = failed+int64(len(failedAgain)), cmp.Or(firstReason, failedAgain[0].Reason)
		}
	}}
	var err error
	for err == nil && ctx.Err() == nil && deadLetters.Committed() < result.Total {
		err = r.replayBatch(ctx, result, request)
		r.tried = triedBefore + deadLetters.Committed()
		if r.progress != nil {
			r.progress(r.tried, r.total)
		}
	}
	result.Delivered = max(0, deadLetters.Committed()-failed)

	var errs []error
	if failed > 0 {
		errs = append(errs, fmt.Errorf("%s refused %s again; first reason: %s", result.component(), plural.Count(failed, "dead letter"), firstReason))
	}
	if errors.Is(err, component.ErrIdle) {
		err = deadletter.ErrChanged // dead letters that were counted are missing
	}
	if err != nil && ctx.Err() == nil {
		errs = append(errs, fmt.Errorf("%s: %w", result.component(), err))
	}
	return errors.Join(errs...)
}

func (r *run) replayBatch(ctx context.Context, to *Result, request sinkrunner.Replay) error {
	switch to.Role {
	case lifecycle.SinkRole:
		return r.agent.ReplayToSink(ctx, to.Name, request)
	case lifecycle.ChannelRole:
		return r.agent.UseChannel(ctx, to.Name, func(c *channelrunner.Channel) error {
			return putBatch(request, func(events []event.Event, ack component.Ack) ([]deadletter.Letter, error) {
				return nil, c.PutBack(ctx, events, ack)
			})
		})
	}
	return r.agent.UseSource(ctx, to.Name, func(ctx context.Context, p *processor.Processor) error {
		return putBatch(request, func(events []event.Event, ack component.Ack) ([]deadletter.Letter, error) {
			return p.Replay(ctx, request.Consumer.Stage(), events, ack)
		})
	})
}

// putBatch gives put the next dead letters, and commits them once they are safe.
func putBatch(request sinkrunner.Replay, put func([]event.Event, component.Ack) (failedAgain []deadletter.Letter, err error)) error {
	deadLetters := request.Consumer
	defer deadLetters.Rollback()
	events, err := deadLetters.Take(batchEvents, batchBytes)
	if len(events) == 0 {
		return cmp.Or(err, component.ErrIdle)
	}
	safe := make(chan error, 1)
	failedAgain, err := put(events, component.Ack{Done: func(err error) { safe <- err }})
	if err != nil {
		return err
	}
	select {
	case err = <-safe:
	case <-time.After(ackTimeout):
		err = errors.New("a channel accepted the replayed events but has not saved them, so they also stay in the dead-letter file")
	}
	if err != nil {
		return err
	}
	request.Failed(failedAgain)
	return deadLetters.Commit()
}
