package transport_test

import (
	"context"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/avro"
	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/transport"
	"example.com/millrace/internal/rpc/wire"
	"example.com/millrace/testserver"
)

const timeout = 20 * time.Second

// A fixture is a client of two connections and its agent, connected in memory.
type fixture struct {
	*testing.T
	client     *transport.Client
	agent      *testserver.Server
	dials      atomic.Int64
	beforeDial func() error
	panics     atomic.Int64
}

func inBubble(t *testing.T, test func(f *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		network := new(testserver.Network)
		f := &fixture{T: t, agent: testserver.New(t, testserver.WithNetwork(network)), beforeDial: func() error { return nil }}
		f.client = transport.NewClient(transport.Config{
			Codec: avro.Codec{}, Address: f.agent.Addr(), MaxConnections: 2, MaxMerge: 10, MaxAge: time.Hour,
			ConnectTimeout: timeout, RequestTimeout: timeout,
			OnPanic: func(any, []byte) { f.panics.Add(1) },
			Dial: func(ctx context.Context, protocol, address string) (net.Conn, error) {
				f.dials.Add(1)
				if err := f.beforeDial(); err != nil {
					return nil, err
				}
				return network.Dial(ctx, protocol, address)
			},
		})
		t.Cleanup(f.client.Close)
		test(f)
	})
}

type result struct {
	inDoubt bool
	err     error
}

// start returns once a call has ended, or is waiting for the agent or a connection.
func (f *fixture) start(ctx context.Context, canMove func() bool) <-chan result {
	done := make(chan result, 1)
	go func() {
		inDoubt, err := f.client.Send(ctx, transport.Request{Method: wire.AppendBatch, Events: make([]event.Event, 1), CanMove: canMove})
		done <- result{inDoubt, err}
	}()
	synctest.Wait()
	return done
}

func (f *fixture) send() <-chan result { return f.start(f.Context(), nil) }

func (f *fixture) requireEnds(call <-chan result, inDoubt bool, err error) {
	f.Helper()
	got := <-call
	require.ErrorIs(f, got.err, err)
	require.Equal(f, inDoubt, got.inDoubt, "in doubt")
}

func TestAConnectionIsReusedUntilItsMaxAge(t *testing.T) {
	inBubble(t, func(f *fixture) {
		for range 5 {
			f.requireEnds(f.send(), false, nil)
		}
		require.EqualValues(f, 1, f.dials.Load())
		time.Sleep(time.Hour + time.Second)
		f.requireEnds(f.send(), false, nil)
		require.EqualValues(f, 2, f.dials.Load())
		require.Equal(f, 1, f.agent.Connections())
	})
}

func TestCallsBeyondMaxConnectionsWait(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.agent.Inject(testserver.Hang)
		calls := []<-chan result{f.send(), f.send(), f.send()}
		require.Len(f, f.agent.Calls(), 2)
		f.agent.Clear()
		for _, call := range calls {
			f.requireEnds(call, false, nil)
		}
		require.EqualValues(f, 2, f.dials.Load())
	})
}

func TestOnlyWrittenCallsAreInDoubt(t *testing.T) {
	for name, tc := range map[string]struct {
		interrupt func(f *fixture, cancel func())
		want      error
	}{
		"cancellation": {func(_ *fixture, cancel func()) { cancel() }, context.Canceled},
		"Close":        {func(f *fixture, _ func()) { f.client.Close() }, transport.ErrClosed},
		"timeout":      {func(*fixture, func()) {}, os.ErrDeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(f *fixture) {
				f.agent.Inject(testserver.Hang)
				ctx, cancel := context.WithCancel(f.Context())
				defer cancel()
				first, second, queued := f.start(ctx, nil), f.start(ctx, nil), f.start(ctx, nil)
				tc.interrupt(f, cancel)
				f.requireEnds(first, true, tc.want)
				f.requireEnds(second, true, tc.want)
				f.requireEnds(queued, false, tc.want)
			})
		})
	}
}

func TestAFailedDialLeavesCallsToAWorkingConnection(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.agent.InjectNext(1, testserver.Delay(100*time.Millisecond))
		first := f.send()
		f.beforeDial = func() error { return syscall.EMFILE }
		for _, call := range []<-chan result{first, f.send(), f.send()} {
			f.requireEnds(call, false, nil)
		}
		require.EqualValues(f, 2, f.dials.Load(), "it does not dial again at once")
	})
}

func TestACallOnAStaleConnectionIsSentAgainOnce(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.requireEnds(f.send(), false, nil)
		f.agent.InjectNext(1, testserver.Drop)
		f.requireEnds(f.send(), false, nil)

		f.agent.InjectNext(3, testserver.Drop)
		got := <-f.send()
		require.Error(f, got.err)
		require.True(f, got.inDoubt)
		require.Len(f, f.agent.Calls(), 1+2+2)
	})
}

func TestQueuedCallsMoveAwayFromAStalledAgent(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.agent.Inject(testserver.Hang)
		canMove := func() bool { return true }
		written, _ := f.start(f.Context(), canMove), f.send()
		movable, fixed := f.start(f.Context(), canMove), f.send()
		require.False(f, f.client.Stalled())
		f.requireEnds(movable, false, transport.ErrMoved)
		require.True(f, f.client.Stalled())
		f.agent.Clear()
		f.requireEnds(written, false, nil)
		f.requireEnds(fixed, false, nil)
	})
}

func TestDrainFinishesCallsInFlightAndRefusesNewOnes(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.agent.Inject(testserver.Delay(time.Second))
		inFlight := f.send()
		f.client.Drain()
		require.Len(f, f.agent.Events(), 1)
		f.requireEnds(inFlight, false, nil)
		f.requireEnds(f.send(), false, transport.ErrMoved)
	})
}

func TestAPanicFailsEveryCallAndCloseStillReturns(t *testing.T) {
	inBubble(t, func(f *fixture) {
		f.beforeDial = func() error { panic("in the dialer") }
		f.requireEnds(f.send(), false, transport.ErrPanicked)
		f.requireEnds(f.send(), false, transport.ErrPanicked)
		f.client.Close()
		require.EqualValues(f, 1, f.panics.Load())
	})
}
