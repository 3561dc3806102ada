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
