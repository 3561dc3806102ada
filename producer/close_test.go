package producer_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/producer"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestFlushNeitherLingersNorWaitsForLaterEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p *producer.Producer
		client := clientFunc(func(_ context.Context, events []event.Event) error {
			if string(events[0].Body) == "later" {
				return errDown
			}
			return p.TrySend(event.NewText("later", nil))
		})
		p = start(t, client, producer.Config{Linger: time.Hour})
		began := time.Now()
		require.NoError(t, p.Flush(t.Context()))
		send(t, p, event.NewText("earlier", nil))
		require.NoError(t, p.Flush(t.Context()))
		require.Zero(t, time.Since(began))

		err := p.Flush(within(t, time.Second))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, errDown)
		require.Equal(t, 1, p.Stats().Buffered)
	})
}

func TestCloseFlushesAndLeavesTheClientOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, client := newAgent(t)
		p, began := start(t, client, producer.Config{Linger: time.Hour}), time.Now()
		send(t, p, numbered(0, 3)...)
		require.NoError(t, p.Close(t.Context()))
		require.Zero(t, time.Since(began))
		require.Len(t, agent.Events(), 3)
		require.True(t, client.IsActive())
		require.ErrorIs(t, p.Send(t.Context(), event.Event{}), producer.ErrClosed)
		require.NoError(t, p.Flush(t.Context()))
		require.NoError(t, p.Close(t.Context()))
	})
}

func TestCloseDoesNotSitOutAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, client := newAgent(t)
		agent.Stop()
		p := start(t, client, producer.Config{})
		send(t, p, event.Event{})
		time.Sleep(time.Minute)
		require.NoError(t, agent.Start())
		require.NoError(t, p.Close(within(t, time.Millisecond)))
	})
}

// newFailover returns a client that prefers the first of two agents.
func newFailover(t *testing.T) (primary, standby *testserver.Server, client rpcclient.RpcClient) {
	t.Helper()
	network := new(testserver.Network)
	primary, standby = testserver.New(t, testserver.WithNetwork(network)), testserver.New(t, testserver.WithNetwork(network))
	client, err := rpcclient.New(rpcclient.Properties{"client.type": "default_failover", "hosts": primary.Addr() + " " + standby.Addr()},
		rpcclient.WithDialer(network.Dial))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return primary, standby, client
}

func TestCloseLeavesAHungHostInTimeToTryAnother(t *testing.T) {
	for _, inFlightFor := range []time.Duration{0, time.Second} {
		synctest.Test(t, func(t *testing.T) {
			primary, standby, client := newFailover(t)
			primary.Inject(testserver.Hang)
			p := start(t, client, producer.Config{})
			send(t, p, numbered(0, 1000)...)
			time.Sleep(inFlightFor)
			require.NoError(t, p.Close(within(t, 10*time.Second)))
			require.Equal(t, bodies(numbered(0, 1000)), bodies(standby.Events()))
		})
	}
}

func TestCloseRepeatsNothingAtASlowHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		primary, standby, client := newFailover(t)
		primary.Inject(testserver.Delay(700 * time.Millisecond))
		p := start(t, client, producer.Config{})
		send(t, p, numbered(0, 1000)...)
		require.NoError(t, p.Close(within(t, 10*time.Second)))
		require.Equal(t, bodies(numbered(0, 1000)), bodies(primary.Events()))
		require.Empty(t, standby.Events())
	})
}

func TestCloseWithAShortDeadlineLetsAHealthyCallFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		primary, standby, client := newFailover(t)
		p := start(t, client, producer.Config{})
		send(t, p, numbered(0, 1)...)
		require.NoError(t, p.Flush(t.Context()))
		primary.Inject(testserver.Delay(700 * time.Millisecond))
		send(t, p, numbered(1, 3)...)
		require.NoError(t, p.Close(within(t, time.Second)))
		require.Equal(t, bodies(numbered(0, 3)), bodies(primary.Events()))
		require.Empty(t, standby.Events())
	})
}

func TestCloseReportsWhyEveryHostFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		primary, standby, client := newFailover(t)
		primary.Stop()
		standby.Stop()
		p := start(t, client, producer.Config{})
		send(t, p, numbered(0, 3)...)
		err := p.Close(within(t, 10*time.Second))
		require.ErrorContains(t, err, "refused")
		require.Equal(t, numbered(0, 3), unsent(t, err))
	})
}

func TestCloseReturnsExactlyWhatWasNotAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := clientFunc(func(ctx context.Context, events []event.Event) error {
			switch string(events[0].Body) {
			case "0":
				return &rpcclient.DeliveryError{Delivered: 3, Err: errDown}
			case "10":
				return nil
			case "20":
				<-ctx.Done()
				return &rpcclient.DeliveryError{Delivered: 5, Err: ctx.Err()}
			}
			return errDown
		})
		p := start(t, client, producer.Config{MaxInFlight: 2})
		var outcomes sync.Map
		for i, e := range numbered(0, 45) {
			require.NoError(t, p.SendFunc(t.Context(), e, func(err error) {
				if _, again := outcomes.LoadOrStore(i, err); again {
					t.Errorf("event %d has two outcomes", i)
				}
			}))
		}
		flushed := make(chan error)
		go func() { flushed <- p.Flush(t.Context()) }()

		err := p.Close(within(t, time.Minute))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, errDown)
		require.Equal(t, append(numbered(3, 10), numbered(25, 45)...), unsent(t, err))
		for i, want := range map[int]error{2: nil, 3: err, 10: nil, 24: nil, 25: err, 44: err} {
			got, ok := outcomes.Load(i)
			require.True(t, ok)
			require.Equal(t, want, got, "event %d", i)
		}

		require.ErrorIs(t, <-flushed, producer.ErrClosed)
		require.ErrorIs(t, p.Flush(t.Context()), producer.ErrClosed)
		require.Same(t, err, p.Close(t.Context()))
		stats := p.Stats()
		require.Equal(t, []uint64{45, 18, 27}, []uint64{stats.Accepted, stats.Stored, stats.Unsent})
		require.Zero(t, stats.BufferedBytes)
	})
}

func TestCloseLeavesAClientThatIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, late := make(chan struct{}), make(chan []string, 1)
		p := start(t, clientFunc(func(_ context.Context, events []event.Event) error {
			<-release
			late <- bodies(events)
			return nil
		}), producer.Config{})
		send(t, p, numbered(0, 3)...)

		began := time.Now()
		events := unsent(t, p.Close(within(t, time.Second)))
		require.Equal(t, 2*time.Second, time.Since(began))
		require.Equal(t, numbered(0, 3), events)

		clear(events[0].Body)
		close(release)
		require.Equal(t, []string{"0", "1", "2"}, <-late)
		synctest.Wait()
		require.Zero(t, p.Stats().Stored, "the events were handed back")
	})
}

func TestCloseFromACallbackEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p *producer.Producer
		closed := make(chan error, 1)
		p = start(t, clientFunc(func(context.Context, []event.Event) error { return errDown }),
			producer.Config{OnError: func(error) { closed <- p.Close(within(t, 0)) }})
		send(t, p, event.Event{})
		require.ErrorAs(t, <-closed, new(*producer.UnsentError))
	})
}
