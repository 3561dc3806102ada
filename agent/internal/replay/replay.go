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
	// DeadLetterStores returns the stores of the sinks that have one, by the sinks' names.
	DeadLetterStores() map[string]component.DeadLetterStore
	ReplayToSink(ctx context.Context, name string, deadLetters *deadletter.Consumer) error
	Channel(ctx context.Context, name string) (*channelrunner.Channel, error)
	UseSource(ctx context.Context, name string, put func(context.Context, *processor.Processor) error) error
}

// Options mirror agent.ReplayOptions.
type Options struct {
	Sources, Channels, Sinks []string
	Progress                 func(tried, total int64)
}

// A Report is the result of a replay.
type Report struct {
	Results    map[string]*Result // by role and name, as in "sink k1"
	Unreadable int64
}

// A Result is about one component.
type Result struct {
	Role, Name       string
	Total, Delivered int64
}

func (r *Result) component() string { return r.Role + " " + r.Name }

// Run replays the selected dead letters of file, which must have no other replay in
// progress, and those at the sinks' destinations. The report is valid even with an error.
func Run(ctx context.Context, file *deadletter.File, agent Agent, opts Options) (report Report, err error) {
	chosen := map[string][]string{lifecycle.SourceRole: opts.Sources, lifecycle.ChannelRole: opts.Channels, lifecycle.SinkRole: opts.Sinks}
	for role, names := range chosen {
		for _, name := range names {
			if err := agent.Has(role, name); err != nil {
				return report, err
			}
		}
	}
	r := &run{Report: Report{Results: map[string]*Result{}}, agent: agent, progress: opts.Progress, isSelected: func(role, name string) bool {
		names, known := chosen[role]
		return known && (len(opts.Sources)+len(opts.Channels)+len(opts.Sinks) == 0 || slices.Contains(names, name))
	}}
	local, err := file.Open()
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return report, err
	default:
		defer func() { err = errors.Join(err, local.Close()) }()
		if err := r.add(local); err != nil {
			return report, err
		}
	}
	downloads, err := r.download(ctx, file)
	for _, d := range downloads {
		defer func() { err = errors.Join(err, finish(ctx, d)) }() // all are needed until the end
	}

	// Sinks sort before sources, so they do not get the dead letters that a source's replay makes.
	slices.SortStableFunc(r.parts, func(a, b part) int { return cmp.Compare(a.component(), b.component()) })
	for _, p := range r.parts {
		err = errors.Join(err, r.replay(ctx, p))
		if ctx.Err() != nil && r.tried < r.total {
			return r.Report, errors.Join(err, fmt.Errorf("the replay was interrupted: %w", context.Cause(ctx)))
		}
	}
	return r.Report, err
}

type run struct {
	Report
	agent        Agent
	isSelected   func(role, name string) bool
	progress     func(tried, total int64)
	parts        []part
	tried, total int64
}

// A part is one component's dead letters in one file.
type part struct {
	*Result // of the component, in all the files
	from    *deadletter.Reader
	count   int64
}

// add adds the selected parts of a file.
func (r *run) add(from *deadletter.Reader) error {
	counts, err := from.CountByComponent()
	if err != nil {
		return err
	}
	for who, count := range counts {
		switch role, name, _ := strings.Cut(who, " "); {
		case r.isSelected(role, name):
			result := cmp.Or(r.Results[who], &Result{Role: role, Name: name})
			result.Total += count
			r.Results[who] = result
			r.parts = append(r.parts, part{result, from, count})
			r.total += count
		case role != lifecycle.SourceRole && role != lifecycle.ChannelRole && role != lifecycle.SinkRole:
			r.Unreadable += count
		}
	}
	return nil
}

// download adds the dead letters at the selected sinks' destinations. One that cannot be
// read does not stop the others.
func (r *run) download(ctx context.Context, beside *deadletter.File) (downloads []*deadletter.Download, failure error) {
	beside.RemoveDownloads()
	stores := r.agent.DeadLetterStores()
	for _, name := range slices.Sorted(maps.Keys(stores)) {
		if !r.isSelected(lifecycle.SinkRole, name) {
			continue
		}
		d, err := beside.Download(ctx, stores[name])
		if d != nil {
			downloads, err = append(downloads, d), r.add(d.Reader)
		}
		if err != nil {
			failure = errors.Join(failure, fmt.Errorf("sink %s: cannot read the dead letters that it stored remotely: %w", name, err))
		}
	}
	return downloads, failure
}

// finish outlives an interruption, so that what was delivered is not sent again.
func finish(ctx context.Context, d *deadletter.Download) error {
	if err := d.Finish(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("cannot remove the replayed dead letters from the destination, so another replay would repeat them: %w", err)
	}
	return nil
}

// replay replays one component's dead letters, until it fails or ctx ends.
func (r *run) replay(ctx context.Context, p part) error {
	if err := r.agent.Has(p.Role, p.Name); err != nil {
		return err
	}
	deadLetters, triedBefore := p.from.Consumer(p.component()), r.tried
	maxEvents := batchEvents
	var err error
	for err == nil && ctx.Err() == nil && deadLetters.Committed < p.count {
		err = r.replayBatch(ctx, p.Result, deadLetters, maxEvents)
		if p.Role == lifecycle.ChannelRole && maxEvents > 1 && errors.Is(err, component.ErrNeverFits) {
			maxEvents /= 2 // the channel is smaller than a batch
			err = nil
		}
		r.tried = triedBefore + deadLetters.Committed
		if r.progress != nil {
			r.progress(r.tried, r.total)
		}
	}
	p.Delivered += max(0, deadLetters.Committed-deadLetters.FailedAgain)

	var errs []error
	if deadLetters.FailedAgain > 0 {
		errs = append(errs, fmt.Errorf("%s refused %s again; first reason: %s",
			p.component(), plural.Count(deadLetters.FailedAgain, "dead letter"), deadLetters.FirstReason))
	}
	if errors.Is(err, component.ErrIdle) {
		err = deadletter.ErrChanged // dead letters that were counted are missing
	}
	if err != nil && ctx.Err() == nil {
		errs = append(errs, fmt.Errorf("%s: %w", p.component(), err))
	}
	return errors.Join(errs...)
}

// replayBatch replays one batch. maxEvents does not apply to a sink, which has its own batch size.
func (r *run) replayBatch(ctx context.Context, to *Result, deadLetters *deadletter.Consumer, maxEvents int) error {
	switch to.Role {
	case lifecycle.SinkRole:
		return r.agent.ReplayToSink(ctx, to.Name, deadLetters)
	case lifecycle.ChannelRole:
		c, err := r.agent.Channel(ctx, to.Name)
		if err != nil {
			return err
		}
		return putBatch(deadLetters, maxEvents, func(events []event.Event, ack component.Ack) ([]deadletter.Letter, error) {
			return nil, c.PutBack(ctx, events, ack)
		})
	}
	return r.agent.UseSource(ctx, to.Name, func(ctx context.Context, p *processor.Processor) error {
		return putBatch(deadLetters, maxEvents, func(events []event.Event, ack component.Ack) ([]deadletter.Letter, error) {
			return p.Replay(ctx, deadLetters.Stage(), events, ack)
		})
	})
}

// putBatch gives put the next dead letters, and commits them once they are safe.
func putBatch(deadLetters *deadletter.Consumer, maxEvents int, put func([]event.Event, component.Ack) (failedAgain []deadletter.Letter, err error)) error {
	defer deadLetters.Rollback()
	events, err := deadLetters.Take(maxEvents, batchBytes)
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
	deadLetters.NoteFailures(failedAgain)
	return deadLetters.Commit()
}
