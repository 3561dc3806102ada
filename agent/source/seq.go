package source

import (
	"context"
	"math"
	"slices"
	"strconv"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
	"example.com/millrace/event"
)

var seqType = component.Type[component.Source]{
	Name:    "seq",
	Aliases: []string{"org.apache.flume.source.SequenceGeneratorSource"},
	Help: "Makes events with the bodies `0`, `1`, `2` and so on, for trying out a flow. It waits while a channel is full, " +
		"and starts from 0 each time that the agent starts.",
	InFlume: component.FlumeBatchSize(1, "batchSize"),
	New:     func() component.Source { return component.Polled(new(seq)) },
}

// A generator is what the seq and stress sources share.
type generator struct {
	batchSize int
	stored    int64 // events so far; a restart of the source does not reset it
	events    []event.Event
}

func (g *generator) batchSizeKey() config.Key {
	return config.Int(&g.batchSize, "batchSize", "Number of events in a batch.").Default(1).Min(1).Max(1_000_000)
}

func (g *generator) BatchSize() int            { return g.batchSize }
func (*generator) Open(context.Context) error  { return nil }
func (*generator) Close(context.Context) error { return nil }

// next returns the size of the next batch, so as not to exceed total events.
func (g *generator) next(total int64) int { return int(min(int64(g.batchSize), total-g.stored)) }

// put stores n events, with the bodies that body returns in turn.
func (g *generator) put(ctx context.Context, out component.Output, n int, body func(i int) []byte) (bool, error) {
	g.events = g.events[:0]
	for i := range n {
		g.events = append(g.events, event.Event{Body: slices.Clip(body(i))})
	}
	if err := out.PutWait(ctx, g.events); err != nil {
		return false, err
	}
	g.stored += int64(n)
	return true, nil
}

type seq struct {
	generator
	total int64
}

func (s *seq) Keys() []config.Key {
	return []config.Key{
		s.batchSizeKey(),
		config.Int(&s.total, "totalEvents", "Number of events to generate before going idle.").Default(math.MaxInt64),
	}
}

func (s *seq) Poll(ctx context.Context, out component.Output) (bool, error) {
	if s.stored >= s.total {
		return false, nil
	}
	n := s.next(s.total)
	var last [20]byte
	digits := make([]byte, 0, n*len(strconv.AppendInt(last[:0], s.stored+int64(n), 10)))
	return s.put(ctx, out, n, func(i int) []byte {
		digits = strconv.AppendInt(digits[len(digits):], s.stored+int64(i), 10)
		return digits
	})
}
