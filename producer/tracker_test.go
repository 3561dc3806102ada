package producer_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/seglog/fakedisk"
	"example.com/millrace/producer"
)

func TestATrackerReturnsOnlyItsOwnUndeliveredEventsAndOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, client := newAgent(t)
		p := start(t, client, producer.Config{})
		mine, other, events := p.NewTracker(), p.NewTracker(), numbered(0, 250)
		require.NoError(t, mine.TrySend(events[0]))
		require.NoError(t, p.Flush(t.Context()))
		agent.Stop()
		require.NoError(t, other.TrySend(events[1]))
		require.NoError(t, p.TrySend(events[2]))
		for _, e := range events[3:] {
			require.NoError(t, mine.TrySend(e))
		}
		require.ErrorIs(t, p.Flush(within(t, time.Second)), context.DeadlineExceeded)

		require.Equal(t, events[3:], mine.TakeUnsaved())
		require.Empty(t, mine.TakeUnsaved())
		require.Equal(t, events[1:2], other.TakeUnsaved())
		require.NoError(t, agent.Start())
		require.NoError(t, p.Flush(t.Context()))
		require.Equal(t, bodies(events), bodies(agent.Events()))
	})
}

func TestATrackerLeavesOutWhatIsInTheSpool(t *testing.T) {
	atSite(t, producer.Config{}, fakedisk.New(1), func(s *site) {
		t, tracker, events := s.t, s.NewTracker(), numbered(0, 2)
		require.NoError(t, tracker.TrySend(events[0]))
		require.NoError(t, s.Sync(t.Context()))
		syncs := s.holdSyncs()
		defer close(syncs)
		require.NoError(t, tracker.TrySend(events[1]))
		require.Equal(t, events[1:], tracker.TakeUnsaved())
	})
}

func TestATrackerReturnsWhatCloseHasNotYetGivenToOnUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, client := newAgent(t)
		agent.Stop()
		p, events := start(t, client, producer.Config{}), numbered(0, 250)
		tracker := p.NewTracker()
		tracker.OnUnsent = func([]event.Event) { t.Error("the events were returned twice") }
		var taken []event.Event
		require.NoError(t, p.SendFunc(t.Context(), events[0], func(error) { taken = tracker.TakeUnsaved() }))
		for _, e := range events[1:] {
			require.NoError(t, tracker.TrySend(e))
		}
		require.Error(t, p.Close(within(t, time.Second)))
		require.Equal(t, events[1:], taken)
	})
}
