package producer_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
	"example.com/millrace/testserver"
)

func TestGoodEventsAreNeverGivenUp(t *testing.T) {
	for name, tc := range map[string]struct {
		fault    testserver.Fault
		want     error
		smallest int
	}{
		"forbidden": {testserver.Forbid, rpcclient.ErrForbidden, 100},
		"busy":      {testserver.Busy, rpcclient.ErrBusy, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				agent, client := newAgent(t)
				agent.Inject(tc.fault)
				p := start(t, client, producer.Config{OnRejected: func(event.Event, error) { t.Error("an event was given up") }})
				send(t, p, numbered(0, 100)...)
				require.ErrorIs(t, p.Flush(within(t, 2*time.Minute)), tc.want)
				require.Equal(t, tc.smallest, slices.Min(agent.Calls()))

				agent.Clear()
				require.NoError(t, p.Flush(t.Context()))
				require.Equal(t, bodies(numbered(0, 100)), bodies(agent.Events()))
			})
		})
	}
}

func TestAnEventThatNeverFitsIsGivenUpWithoutDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stored, givenUp []event.Event
		_, client := newAgent(t, testserver.WithHandler(rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
			if holdsThirteen(events) {
				return rpcserver.ErrNeverFits
			}
			stored = append(stored, events...)
			return nil
		})))
		p := start(t, client, producer.Config{OnRejected: func(e event.Event, err error) {
			givenUp = append(givenUp, e)
			assert.ErrorIs(t, err, rpcclient.ErrNeverFits)
		}})
		began := time.Now()
		send(t, p, numbered(0, 200)...)
		require.NoError(t, p.Flush(t.Context()))
		require.Zero(t, time.Since(began))
		require.Equal(t, numbered(13, 14), givenUp)
		require.Equal(t, bodies(append(numbered(0, 13), numbered(14, 200)...)), bodies(stored))
	})
}

// limitedAgent stores only events whose bodies are shorter than *limit.
func limitedAgent(t *testing.T, limit *int) (client rpcclient.RpcClient, stored *[]string) {
	t.Helper()
	stored = new([]string)
	_, client = newAgent(t, testserver.WithHandler(rpcserver.HandlerFunc(func(_ context.Context, events []event.Event) error {
		if slices.ContainsFunc(events, func(e event.Event) bool { return len(e.Body) >= *limit }) {
			return rpcserver.ErrNeverFits
		}
		*stored = append(*stored, bodies(events)...)
		return nil
	})))
	return client, stored
}

func TestAnEventThatNeverFitsDelaysNoOtherAndIsReturnedByClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, large := 1000, event.NewText(strings.Repeat("x", 100_000), map[string]string{"k": "v"})
		client, stored := limitedAgent(t, &limit)
		p, began := start(t, client, producer.Config{}), time.Now()
		tracker := p.NewTracker()
		send(t, p, numbered(0, 3)...)
		require.NoError(t, tracker.TrySend(large))
		send(t, p, numbered(3, 5000)...)
		require.ErrorIs(t, p.Flush(t.Context()), rpcclient.ErrNeverFits)
		require.Zero(t, time.Since(began))
		require.Equal(t, bodies(numbered(0, 5000)), *stored)
		require.Equal(t, []event.Event{large}, tracker.TakeUnsaved())

		err := p.Close(t.Context())
		require.ErrorIs(t, err, rpcclient.ErrNeverFits)
		require.Equal(t, []event.Event{large}, unsent(t, err))
		require.Zero(t, p.Stats().Buffered)
	})
}

func TestASpoolKeepsAnEventThatNeverFitsForTheNextRun(t *testing.T) {
	config := producer.Config{SpoolDir: t.TempDir()}
	synctest.Test(t, func(t *testing.T) {
		limit, large := 1000, event.NewText(strings.Repeat("x", 5000), nil)
		client, stored := limitedAgent(t, &limit)
		p := start(t, client, config)
		send(t, p, slices.Concat(numbered(0, 3), []event.Event{large}, numbered(3, 6))...)
		require.NoError(t, p.Flush(t.Context()))
		require.NoError(t, p.Close(t.Context()))
		require.NoError(t, start(t, client, config).Close(t.Context()))
		require.Equal(t, bodies(numbered(0, 6)), *stored)

		limit = 10_000
		require.NoError(t, start(t, client, config).Close(t.Context()))
		require.Equal(t, bodies(append(numbered(0, 6), large)), *stored)
	})
}

func TestAnAgentThatTakesNothingLeavesMostEventsWaitingAndLosesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := limitedAgent(t, new(int))
		p := start(t, client, producer.Config{MaxEvents: 200})
		send(t, p, numbered(0, 200)...)
		require.Error(t, p.Flush(within(t, 10*time.Second)))
		require.InDelta(t, 110, p.Stats().GivenUp, 10)

		send(t, p, numbered(200, 300)...)
		require.Error(t, p.Flush(within(t, 10*time.Minute)))
		require.EqualValues(t, 200, p.Stats().GivenUp)
		require.Equal(t, numbered(0, 300), unsent(t, p.Close(within(t, 0))))
	})
}

func TestABacklogGrowsBatchesAndKeepsTheOrder(t *testing.T) {
	for name, spool := range map[string]bool{"memory": false, "spool": true} {
		t.Run(name, func(t *testing.T) {
			var config producer.Config
			if spool {
				config.SpoolDir = t.TempDir()
			}
			synctest.Test(t, func(t *testing.T) {
				agent, client := newAgent(t, testserver.WithBatchLimit(3000))
				agent.Inject(testserver.Delay(20 * time.Millisecond))
				p := start(t, client, config)
				for _, e := range numbered(0, 15_000) {
					require.NoError(t, p.TrySend(e))
				}
				require.NoError(t, p.Flush(t.Context()))
				require.Equal(t, 3000, slices.Max(agent.Calls()))
				require.Less(t, len(agent.Calls()), 15)
				require.Equal(t, bodies(numbered(0, 15_000)), bodies(agent.Events()))
			})
		})
	}
}

func TestASpooledEventOverALoweredLimitIsKeptAndTheRestDelivered(t *testing.T) {
	config := producer.Config{SpoolDir: t.TempDir()}
	var reported []error
	config.OnError = func(err error) { reported = append(reported, err) }
	agent := testserver.New(t)
	run := func(limit string, events ...event.Event) {
		t.Helper()
		props := agent.Properties()
		props[rpcclient.KeyMaxEventSize] = limit
		client, err := rpcclient.New(props)
		require.NoError(t, err)
		defer client.Close()
		p, err := producer.Open(client, config)
		require.NoError(t, err)
		send(t, p, events...)
		patience := time.Minute
		if len(events) > 0 {
			patience = 0
		}
		require.NoError(t, p.Close(within(t, patience)))
	}
	large := event.NewText(strings.Repeat("x", 5000), nil)
	agent.Stop()
	run("1MiB", slices.Concat(numbered(0, 3), []event.Event{large}, numbered(3, 6))...)
	require.NoError(t, agent.Start())

	reported = nil
	run("1KiB")
	require.Equal(t, bodies(numbered(0, 6)), bodies(agent.Events()))
	require.Len(t, reported, 1)
	require.ErrorIs(t, reported[0], rpcclient.ErrTooLarge)

	run("1KiB")
	require.Len(t, agent.Events(), 6)
	run("1MiB")
	run("1MiB")
	require.Equal(t, bodies(append(numbered(0, 6), large)), bodies(agent.Events()))
}
