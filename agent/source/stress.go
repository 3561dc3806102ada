package source

import (
	"bytes"
	"context"
	"math"

	"golang.org/x/time/rate"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

var stressType = component.Type[component.Source]{
	Name:    "stress",
	Aliases: []string{"org.apache.flume.source.StressSource"},
	Help:    "Makes events whose bodies are `size` bytes of 0x7F, for load tests.",
	InFlume: component.FlumeBatchSize(1, "batchSize"),
	New:     func() component.Source { return component.Polled(new(stress)) },
}

type stress struct {
	generator
	size, perSecond         int
	maxTotal, maxSuccessful int64

	total   int64
	body    []byte        // shared, since nobody writes into a body
	limiter *rate.Limiter // nil for no limit
}

func (s *stress) Keys() []config.Key {
	return []config.Key{
		config.Size(&s.size, "size", "Size of each body.").Default(500).Max(defaultRequestSize),
		s.batchSizeKey(),
		config.Int(&s.maxTotal, "maxTotalEvents", "Number of events to generate before going idle, or -1 for no limit.").Default(-1),
		config.Int(&s.maxSuccessful, "maxSuccessfulEvents", "Number of events to store before going idle, or -1 for no limit.").Default(-1),
		config.Int(&s.perSecond, "maxEventsPerSecond", "Maximum rate, or 0 for no limit.").Default(0),
	}
}

func (s *stress) Configure(*component.Setup) error {
	s.total = math.MaxInt64
	for _, limit := range []int64{s.maxTotal, s.maxSuccessful} {
		if limit >= 0 {
			s.total = min(s.total, limit)
		}
	}
	s.body = bytes.Repeat([]byte{0x7F}, s.size)
	if s.perSecond > 0 {
		// A burst of 10 ms makes up for timers that fire late.
		s.limiter = rate.NewLimiter(rate.Limit(s.perSecond), max(s.batchSize, s.perSecond/100))
	}
	return nil
}

func (s *stress) Poll(ctx context.Context, out component.Output) (bool, error) {
	n := s.next(s.total)
	if n == 0 {
		return false, nil
	}
	if s.limiter != nil {
		if err := s.limiter.WaitN(ctx, n); err != nil {
			return false, err
		}
	}
	return s.put(ctx, out, n, func(int) []byte { return s.body })
}
