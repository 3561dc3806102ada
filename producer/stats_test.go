package producer_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/producer"
)

// inMemoryAndSpooled runs a test in a bubble, once for each kind of queue.
func inMemoryAndSpooled(t *testing.T, test func(*testing.T, producer.Config)) {
	t.Helper()
	for name, dir := range map[string]string{"memory": "", "spool": t.TempDir()} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, producer.Config{SpoolDir: dir}) })
		})
	}
}

func TestStatsShowTheAgeOfTheOldestEvent(t *testing.T) {
	inMemoryAndSpooled(t, func(t *testing.T, config producer.Config) {
		t.Helper()
		var capacity atomic.Int32
		p := start(t, clientFunc(func(_ context.Context, events []event.Event) error {
			if capacity.Load() == 0 {
				return errDown
			}
			capacity.Add(-int32(len(events)))
			return nil
		}), config)
		time.Sleep(time.Hour)
		require.Zero(t, p.Stats().OldestAge)

		for i := range 2 {
			send(t, p, numbered(10*i, 10*i+10)...)
			time.Sleep(time.Minute)
		}
		stats := p.Stats()
		require.Equal(t, 2*time.Minute, stats.OldestAge)
		require.True(t, stats.Failing)
		require.Positive(t, stats.Fill)

		capacity.Store(10)
		time.Sleep(10 * time.Second)
		require.Equal(t, 70*time.Second, p.Stats().OldestAge)

		capacity.Store(10)
		require.NoError(t, p.Flush(t.Context()))
		stats = p.Stats()
		require.Zero(t, stats.OldestAge)
		require.False(t, stats.Failing)
		require.Zero(t, stats.Fill)
	})
}

func TestAnEndedContextRefusesAnEventOnlyIfThereIsNoSpace(t *testing.T) {
	inMemoryAndSpooled(t, func(t *testing.T, config producer.Config) {
		t.Helper()
		config.MaxEvents, config.SpoolMaxBytes = 1, 64
		p := start(t, clientFunc(func(context.Context, []event.Event) error { return errDown }), config)
		require.NoError(t, p.Send(within(t, 0), event.NewText("first", nil)))
		require.ErrorIs(t, p.Send(within(t, 0), event.NewText("second", nil)), context.DeadlineExceeded)
		require.Equal(t, 1, p.Stats().Buffered)
	})
}
