package kafka_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"example.com/millrace/agent/kafka"
)

func TestAChannelsLagGrowsWhileNothingIsTaken(t *testing.T) {
	t.Parallel()
	c := newCluster(t, kfake.SeedTopics(1, "logs"))
	built := build(t, kafka.ChannelType(), c, "kafka.topic = logs", "parseAsFlumeEvent = false", "kafka.consumer.max.partition.fetch.bytes = 1")
	require.NoError(t, built.it.Open(t.Context()))
	defer func() { require.NoError(t, built.it.Close(t.Context())) }()
	consumer, err := built.it.NewConsumer(make(chan struct{}, 1))
	require.NoError(t, err)
	defer consumer.Close()
	awaitLag := func(want int64) {
		eventually(t, "the lag", func() bool {
			lag := built.health.Lag()
			return lag != nil && lag.Parts == 1 && lag.Unread == want
		})
	}

	// The reader stops fetching after a few batches, and so does not see the rest.
	for i := range 10 {
		c.fill("logs", numbered(10*i, 10*i+10)...)
	}
	awaitLag(100)
	c.fill("logs", "one more")
	awaitLag(101)

	taken := 0
	eventually(t, "every event", func() bool {
		events, err := consumer.Take(1000, 1<<20)
		require.NoError(t, err)
		taken += len(events)
		return taken == 101
	})
	awaitLag(0)
	consumer.Rollback()
	awaitLag(101)
}
