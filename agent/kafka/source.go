package kafka

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/config"
	"example.com/millrace/event"
	"example.com/millrace/internal/pace"
)

const (
	keyTopics  = "kafka.topics"
	keyPattern = "kafka.topics.regex"

	// batchBytes bounds a batch of large events.
	batchBytes = 8 << 20
)

type source struct {
	bootstrap      bootstrap
	reader         reader
	format         format
	batchSize      int
	setTopicHeader bool
	headers        config.Properties

	empty *atomic.Int64
}

var _ component.Resumer = (*source)(nil)

func (s *source) Keys() []config.Key {
	const neverPolls = "the source is notified of new records and does not poll"
	return slices.Concat(s.bootstrap.keys(), []config.Key{
		config.List(&s.reader.topics, keyTopics, "The topics to read.").Alias("topic"),
		config.Func(&s.reader.pattern, keyPattern, "Read every topic whose whole name matches this. It takes precedence over `kafka.topics`.",
			"a regular expression", compileTopicPattern).Word(),
		config.Int(&s.batchSize, "batchSize", "The most events put at once.").Default(1000).Min(1),
		config.Duration(new(time.Duration), "batchDurationMillis", "Accepted but not needed: records go to the channel as they arrive."),
		config.Bool(&s.format.wrapped, "useFlumeEventFormat", "Read headers and body in Flume's Avro format, and not the body alone.").Default(false),
		config.Bool(&s.setTopicHeader, "setTopicHeader", "Put the topic's name in a header.").Default(true),
		config.String(&s.format.topicHeader, "topicHeader", "The name of the header that holds the topic.").Word().Default(headerTopic),
		config.Prefix(&s.headers, "header.", "`header.A = B` sets the event's header A from the Kafka record's header B."),
		config.Unused("backoffSleepIncrement", neverPolls),
		config.Unused("maxBackoffSleep", neverPolls),
	}, s.reader.keys())
}

func (s *source) Configure(setup *component.Setup) error {
	if err := errors.Join(s.bootstrap.configure(setup), s.checkTopics(setup)); err != nil {
		return err
	}
	if err := s.reader.configure(setup, s.bootstrap.servers, latest, &s.format); err != nil {
		return err
	}
	s.format.origin, s.format.copied = true, headerPairs(s.headers)
	if !s.setTopicHeader {
		s.format.topicHeader = ""
	}
	s.empty = setup.Counters.Counter("KafkaEmptyCount")
	return nil
}

func (s *source) checkTopics(setup *component.Setup) error {
	sub := &s.reader.subscription
	switch {
	case sub.pattern == nil && len(sub.topics) == 0:
		return &config.ConfigError{Key: keyTopics, Err: config.ErrNotSet, Want: "a list of topics, or " + keyPattern}
	case sub.pattern != nil && len(sub.topics) > 0:
		setup.Warn(keyTopics, "ignored, because "+keyPattern+" is also set")
		sub.topics = nil
	}
	sub.topics = slices.Compact(slices.Sorted(slices.Values(sub.topics)))
	for _, name := range sub.topics {
		if !isLegalTopic(name) {
			return illegalTopic(keyTopics, name)
		}
	}
	return nil
}

func (s *source) BatchSize() int { return s.batchSize }

// ResumeFrom takes over the read positions, and the batches that are not yet safe.
// Each position is checked against the cluster when its partition is assigned.
func (s *source) ResumeFrom(previous component.Source) {
	if old, ok := previous.(*source); ok && old.reader.group == s.reader.group {
		s.reader.queue = old.reader.queue
		s.reader.catalog.inherit(old.reader.catalog)
	}
}

func (s *source) Open(ctx context.Context) error { return s.reader.join(ctx) }

func (s *source) Close(ctx context.Context) error {
	ctx, cancel := beforeDeadline(ctx)
	defer cancel()
	s.reader.leave(ctx)
	return nil
}

func (s *source) Run(ctx context.Context, out component.Output) error {
	return s.reader.run(ctx, func(ctx context.Context) error { return s.forward(ctx, out) })
}

// forward moves events from the queue to out until ctx ends.
func (s *source) forward(ctx context.Context, out component.Output) error {
	// Let a put finish during a stop. A cancelled one may have reached some channels, and
	// its events would be duplicated.
	putCtx, cancel := component.Outlive(ctx, 0.5)
	defer cancel()
	wake := pace.NewSignal()
	from := s.reader.queue.newConsumer(wake, new(atomic.Int64)) // a source has no RollbackCount
	defer from.stopTaking()                                     // its open transactions wait for their Acks
	for ctx.Err() == nil {
		events := from.take(s.batchSize, batchBytes)
		if len(events) > 0 {
			if err := putAcked(putCtx, out, events, from.Detach()); err != nil {
				return err
			}
			continue
		}
		s.empty.Add(1)
		background.Wait(ctx, wake)
	}
	return nil
}

// putAcked commits tx once its events are safe, and otherwise has them fetched again.
func putAcked(ctx context.Context, out component.Output, events []event.Event, tx component.Transaction) error {
	finish := func(err error) {
		if err == nil {
			_ = tx.Commit() // it never fails
		} else {
			tx.Rollback()
		}
	}
	err := errPanicked
	defer func() {
		if err != nil {
			finish(err)
		}
	}()
	err = out.PutAcked(ctx, events, component.Ack{Done: finish, SkipDisk: true})
	return err
}
