package source

import (
	"context"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/fdbudget"
	"example.com/millrace/agent/internal/javaregex"
	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/agent/internal/tail"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

// A fileFollower is what the sources that follow files share.
type fileFollower struct {
	opts           tail.Options
	multilineMatch string
	toEvents       func([]event.Event, tail.Batch) []event.Event // appends

	batches  callCounter
	split    *atomic.Int64
	follower atomic.Pointer[tail.Follower] // the last one opened, by this source or by the one that it replaces
}

func (s *fileFollower) multilineKeys() []config.Key {
	o := &s.opts
	return []config.Key{
		config.Func(&o.Multiline.Pattern, "multiline.pattern", "Joins lines into one event. It may match anywhere in a line.",
			"a regular expression", javaregex.Compile),
		config.Enum(&s.multilineMatch, "multiline.match", "Whether `multiline.pattern` matches an event's first line, or its continuation lines.",
			config.Choice("start"), config.Choice("continuation")).Default("start"),
		config.Duration(&o.Multiline.Timeout, "multiline.timeout", "How long the last event of a file waits for more lines.").
			Default(time.Second).Min(time.Millisecond),
	}
}

func (s *fileFollower) configure(setup *component.Setup, toEvents func([]event.Event, tail.Batch) []event.Event) {
	s.toEvents = toEvents
	s.batches = newCallCounter(setup.Counters, "AppendBatch")
	s.split = setup.Counters.Counter("LineSplitCount")
	o := &s.opts
	o.Log, o.Failures, o.MaxRecord = setup.Log, setup.Counters.Counter(readFailCounter), lines.MaxSize
	o.Health, o.Goroutines, o.Descriptors = setup.Health, setup.Goroutines, fdbudget.Process()
	o.BatchesPerTurn, o.Multiline.Starts = max(o.BatchesPerTurn, 0), s.multilineMatch == "start"
	setup.ReadsFiles(o.Follows)
}

func (s *fileFollower) BatchSize() int { return s.opts.BatchSize }

func (s *fileFollower) lastFollower() *tail.Follower { return s.follower.Load() }

func (s *fileFollower) ResumeFrom(previous component.Source) {
	if old, ok := previous.(interface{ lastFollower() *tail.Follower }); ok {
		s.follower.Store(old.lastFollower())
	}
}

func (s *fileFollower) Open(context.Context) error {
	follower, err := tail.Open(s.opts, s.lastFollower())
	if err == nil {
		s.follower.Store(follower)
	}
	return err
}

func (s *fileFollower) Close(context.Context) error { return s.lastFollower().Close() }

func (s *fileFollower) Rewind(path string) (from, to int64, err error) {
	return s.lastFollower().Rewind(path)
}

func (s *fileFollower) Skip(path string) (from, to int64, err error) {
	return s.lastFollower().Skip(path)
}

func (s *fileFollower) Run(ctx context.Context, out component.Output) error {
	putting, cancel := component.Outlive(ctx, putGrace)
	defer cancel()
	var events []event.Event
	return s.lastFollower().Run(ctx, func(batch tail.Batch) error {
		if err := putting.Err(); err != nil {
			return err
		}
		events = s.toEvents(events[:0], batch)
		return s.batches.putAcked(putting, out, events, batch.Done)
	})
}
