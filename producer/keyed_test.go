package producer_test

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

// keyedAgents are two agents behind a client that routes by key, with events that have
// 20 keys, and the bodies that each agent should get.
type keyedAgents struct {
	healthy, busy       *testserver.Server
	client              rpcclient.RpcClient
	events              []event.Event
	forHealthy, forBusy []string
}

func newKeyedAgents(t *testing.T) keyedAgents {
	t.Helper()
	network := new(testserver.Network)
	a := keyedAgents{events: numbered(0, 100)}
	for i := range a.events {
		a.events[i].Headers.Set("user", strconv.Itoa(i%20))
	}
	connect := func() {
		a.healthy, a.busy = testserver.New(t, testserver.WithNetwork(network)), testserver.New(t, testserver.WithNetwork(network))
		client, err := rpcclient.New(rpcclient.Properties{
			"client.type": "loadbalance", "host-selector": "hash", "hash-header": "user", "batch-size": "100",
			"hosts": "a b", "hosts.a": a.healthy.Addr(), "hosts.b": a.busy.Addr(),
		}, rpcclient.WithDialer(network.Dial))
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, client.Close()) })
		a.client = client
	}
	connect() // to learn where each key goes
	require.NoError(t, a.client.AppendBatch(t.Context(), a.events))
	a.forHealthy, a.forBusy = bodies(a.healthy.Events()), bodies(a.busy.Events())
	require.NotEmpty(t, a.forHealthy)
	require.NotEmpty(t, a.forBusy)
	connect()
	a.busy.Inject(testserver.Reject)
	return a
}

func (a keyedAgents) requireEachStoredOnce(t *testing.T) {
	t.Helper()
	require.Equal(t, a.forHealthy, bodies(a.healthy.Events()))
	require.Equal(t, a.forBusy, bodies(a.busy.Events()))
}

func TestABusyHostMakesNothingRepeatAtAHealthyOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newKeyedAgents(t)
		p := start(t, a.client, producer.Config{})
		var acknowledged atomic.Int64
		for _, e := range a.events {
			require.NoError(t, p.SendFunc(t.Context(), e, func(error) { acknowledged.Add(1) }))
		}
		require.ErrorIs(t, p.Flush(within(t, time.Minute)), rpcclient.ErrRejected)
		require.Len(t, a.forHealthy, int(acknowledged.Load()))

		a.busy.Clear()
		require.NoError(t, p.Flush(t.Context()))
		a.requireEachStoredOnce(t)
		require.EqualValues(t, 100, acknowledged.Load())
	})
}

func TestCloseReturnsOnlyTheEventsOfTheBusyHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newKeyedAgents(t)
		p := start(t, a.client, producer.Config{})
		send(t, p, a.events...)
		require.Equal(t, a.forBusy, bodies(unsent(t, p.Close(within(t, time.Minute)))))
	})
}

func TestASpoolKeepsOnlyTheEventsOfTheBusyHostForTheNextRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, config := newKeyedAgents(t), producer.Config{SpoolDir: t.TempDir()}
		p := start(t, a.client, config)
		send(t, p, a.events...)
		synctest.Wait() // for all to be read back, since a later batch would wait behind the busy host's
		require.NoError(t, p.Close(within(t, time.Minute)))

		a.busy.Clear()
		p = start(t, a.client, config)
		require.EqualValues(t, len(a.forBusy), p.Stats().Recovered)
		require.NoError(t, p.Flush(t.Context()))
		a.requireEachStoredOnce(t)
	})
}

func TestEventsThatAreStoredInAnyOrderAreSentUntilThenAndNoLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls [][]string
		storesEverySecond := clientFunc(func(_ context.Context, events []event.Event) error {
			calls = append(calls, bodies(events))
			if len(events) == 1 {
				return nil
			}
			alternating := slices.Repeat([]rpcclient.Outcome{rpcclient.InDoubt, rpcclient.Stored}, len(events))
			return &rpcclient.DeliveryError{InDoubt: len(events), Outcomes: alternating[:len(events)]}
		})
		p := start(t, storesEverySecond, producer.Config{})
		send(t, p, numbered(0, 7)...)
		require.NoError(t, p.Flush(t.Context()))
		require.Equal(t, [][]string{bodies(numbered(0, 7)), {"0", "2", "4", "6"}, {"0", "4"}, {"0"}}, calls)
	})
}
