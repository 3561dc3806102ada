package kafka_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/kafka"
	"example.com/millrace/event"
)

// The times are for one event of 200 bytes, and include the fake broker's work.

func BenchmarkSink(b *testing.B) {
	sink := openSink(b, newCluster(b, kfake.SeedTopics(4, "logs"), kfake.BlackholeProduce()))
	batch := slices.Repeat([]event.Event{{Headers: event.Headers{{Key: "host", Value: "web1"}}, Body: make([]byte, 200)}}, 5000)
	b.ReportAllocs()
	b.ResetTimer()
	for sent := 0; sent < b.N; sent += len(batch) {
		_, err := transact(b.Context(), sink, batch...)
		require.NoError(b, err)
	}
}

// A countdown is an output that stops its source after enough events.
type countdown struct {
	component.Output
	left int
	stop context.CancelFunc
}

func (c *countdown) PutAcked(_ context.Context, events []event.Event, ack component.Ack) error {
	ack.Done(nil)
	if c.left -= len(events); c.left <= 0 {
		c.stop()
	}
	return nil
}

func BenchmarkSource(b *testing.B) {
	c := newCluster(b, kfake.SeedTopics(4, "logs"), kfake.SyntheticFetch(kfake.SyntheticBatch{Records: 1000, RecordBytes: 200}))
	source := build(b, kafka.SourceType(), c, "kafka.topics = logs", fromStart).it
	require.NoError(b, source.Open(b.Context()))
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	b.ReportAllocs()
	b.ResetTimer()
	require.NoError(b, source.Run(ctx, &countdown{left: b.N, stop: stop}))
	b.StopTimer()
	require.NoError(b, source.Close(context.Background()))
}
