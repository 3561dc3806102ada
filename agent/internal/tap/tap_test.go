package tap

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
)

func batchOf(n, size int) []event.Event {
	return slices.Repeat([]event.Event{{Body: make([]byte, size)}}, n)
}

func TestATapTakesItsShareAndCountsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Point
		tap := p.Open()
		defer tap.Close()
		for _, want := range []int{MaxEvents, MaxEvents / readsPerSecond, MaxEvents / readsPerSecond} {
			for range 50 {
				p.Offer(batchOf(70, 10))
			}
			sample := tap.Read(t.Context())
			require.Len(t, sample.Events, want)
			require.EqualValues(t, 50*70-want, sample.Skipped)
		}
	})
}

func TestALargeEventIsShownAndThenPaidFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Point
		tap := p.Open()
		defer tap.Close()
		large, shown := batchOf(2, 2*maxBytes), 0
		for range readsPerSecond {
			p.Offer(large)
			shown += len(tap.Read(t.Context()).Events)
		}
		require.Equal(t, 1, shown)
	})
}

func TestATapCopiesWhatItTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Point
		tap := p.Open()
		defer tap.Close()
		events := []event.Event{event.NewText("a", map[string]string{"k": "v"})}
		want := events[0].Clone()
		p.Offer(events)
		events[0].Body[0], events[0].Headers[0].Value = 'b', "w"
		require.Equal(t, []event.Event{want}, tap.Read(t.Context()).Events)
	})
}

func TestAFullOrClosedTapCostsNoAllocation(t *testing.T) {
	var p Point
	events, tap := batchOf(MaxEvents, 10), p.Open()
	p.Offer(events)
	require.Zero(t, testing.AllocsPerRun(10, func() { p.Offer(events) }))
	tap.Close()
	require.Zero(t, p.open.Load())
}
