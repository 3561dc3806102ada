package sink

import (
	"context"
	"log/slog"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

func nullType() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name:    "null",
		Aliases: []string{"org.apache.flume.sink.NullSink"},
		Help:    "Discards events, and logs how many.",
		InFlume: component.FlumeBatchSize(100, "batchSize"),
		New:     func() component.Sink { return &null{} },
	}
}

const progressInterval = 10 * time.Second

type null struct {
	batchSize int
	logEvery  int64
	log       *slog.Logger

	discarded int64
	loggedAt  time.Time
}

func (s *null) Keys() []config.Key {
	return []config.Key{
		config.Int(&s.batchSize, "batchSize", "Maximum number of events in a transaction.").Default(defaultBatchSize).Min(1),
		config.Int(&s.logEvery, "logEveryNEvents", "Number of events between progress lines.").Default(10000).Min(1),
	}
}

func (s *null) Configure(setup *component.Setup) error {
	s.log = setup.Log
	return nil
}

func (s *null) BatchSize() int            { return s.batchSize }
func (*null) Open(context.Context) error  { return nil }
func (*null) Close(context.Context) error { return nil }

func (s *null) Write(_ context.Context, batch *component.Batch) error {
	before := s.discarded
	s.discarded += int64(len(batch.Events))
	if s.discarded/s.logEvery > before/s.logEvery && time.Since(s.loggedAt) >= progressInterval {
		s.loggedAt = time.Now()
		s.log.Info("discarded events", "total", s.discarded)
	}
	return nil
}
