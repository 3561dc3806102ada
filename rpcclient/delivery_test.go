package rpcclient_test

import (
	"bytes"
	"context"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestNilMeansStored(t *testing.T) {
	sent := []event.Event{
		{},
		event.New([]byte{0, 0xff, '\n', '\r'}, map[string]string{"": "", "k": ""}),
		event.NewText("日志", map[string]string{"城市": "Zürich"}),
		event.New(bytes.Repeat([]byte("0123456789"), 200_000), nil),
	}
	everywhere(t, func(r *rig) {
		s := r.server()
		client := r.client(hostsOf(s))
		for _, e := range sent {
			require.NoError(r, client.Append(r.Context(), e))
		}
		require.NoError(r, client.AppendBatch(r.Context(), sent))

		got := s.Events()
		require.Len(r, got, 2*len(sent))
		for i, e := range got {
			require.Equal(r, sent[i%len(sent)].Headers, e.Headers)
			require.True(r, bytes.Equal(sent[i%len(sent)].Body, e.Body), "body %d", i)
		}
	})
}

func TestAnErrorSaysHowFarItGot(t *testing.T) {
	for name, tc := range map[string]struct {
		fault   testserver.Fault
		inDoubt int
		cause   error
	}{
		"full channel": {testserver.Reject, 0, rpcclient.ErrRejected},
		"hung agent":   {testserver.Hang, 10, os.ErrDeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(r *rig) {
				s := r.server()
				s.InjectNext(2, testserver.Fault{})
				s.Inject(tc.fault)
				err := r.client(merge(hostsOf(s), props{"batch-size": "10"})).AppendBatch(r.Context(), numbered(45))

				require.ErrorIs(r, err, tc.cause)
				failure := r.failure(err)
				require.Equal(r, 20, failure.Delivered)
				require.Equal(r, tc.inDoubt, failure.InDoubt)
				require.Equal(r, s.Addr(), failure.Hosts[0].Host.Address())
				require.False(r, failure.Permanent())
				require.Equal(r, numbers(20), bodies(s))
			})
		})
	}
}

func TestAnErrorListsEveryHostTried(t *testing.T) {
	inBubble(t, func(r *rig) {
		down, full, hung := r.server(), r.server(), r.server()
		down.Stop()
		full.Inject(testserver.Reject)
		hung.Inject(testserver.Hang)
		_, err := r.appendWithin(time.Second, r.client(merge(failover, hostsOf(down, full, hung))), "x")

		require.ErrorIs(r, err, context.DeadlineExceeded)
		require.ErrorIs(r, err, rpcclient.ErrRejected)
		require.ErrorContains(r, err, down.Addr()+": dial tcp: connection refused")
		require.ErrorContains(r, err, "0 stored, and perhaps the next 1")
		require.Len(r, r.failure(err).Hosts, 3)
	})
}

func TestABatchGoesOutInChunksInOrder(t *testing.T) {
	everywhere(t, func(r *rig) {
		s := r.server()
		client := r.client(merge(hostsOf(s), props{"batch-size": "10"}))
		require.NoError(r, client.AppendBatch(r.Context(), numbered(25)))
		require.Equal(r, []int{10, 10, 5}, s.Calls())
		require.Equal(r, numbers(25), bodies(s))
	})
}

func TestAChunkHoldsAtMost8MiBUnlessOneEventIsLarger(t *testing.T) {
	megabytes := func(n int) event.Event { return event.Event{Body: make([]byte, n<<20)} }
	batch := []event.Event{megabytes(3), megabytes(3), megabytes(3), megabytes(9), {}, {}}
	onSockets(t, func(r *rig) {
		s := r.server()
		require.NoError(r, r.client(hostsOf(s)).AppendBatch(r.Context(), batch))
		require.Equal(r, []int{2, 1, 1, 2}, s.Calls())
	})
}

func TestOnlyUnacknowledgedChunksGoToTheNextHost(t *testing.T) {
	everywhere(t, func(r *rig) {
		first, second := r.server(), r.server()
		first.InjectNext(2, testserver.Fault{})
		first.Inject(testserver.Reject)
		client := r.client(merge(failover, hostsOf(first, second), props{"batch-size": "10"}))

		require.NoError(r, client.AppendBatch(r.Context(), numbered(45)))
		require.Equal(r, numbers(20), bodies(first))
		require.Equal(r, numbers(45)[20:], bodies(second))
	})
}

func TestCallsThatNeedNoAgentDoNoIO(t *testing.T) {
	inBubble(t, func(r *rig) {
		client := r.client(merge(hostsOf(r.server()), props{"max-event-size": "10"}))
		require.NoError(r, client.AppendBatch(r.Context(), nil))

		large := event.NewText("12345", map[string]string{"abc": "def"})
		err := client.AppendBatch(r.Context(), []event.Event{text("fits"), large})
		require.ErrorIs(r, err, rpcclient.ErrTooLarge)
		require.ErrorContains(r, err, "index 1 has 11 bytes, and max-event-size is 10")
		require.True(r, r.failure(err).Permanent())

		ctx, cancel := context.WithCancel(r.Context())
		cancel()
		require.ErrorIs(r, client.Append(ctx, text("x")), context.Canceled)
		require.Zero(r, r.dials.Load())
		r.send(client, "1234567890")
	})
}

func TestMoreAttemptsThanHostsGoRoundAgainAfterAPause(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b := r.server(), r.server()
		a.InjectNext(2, testserver.Reject)
		b.Inject(testserver.Reject)
		took, err := r.appendWithin(time.Hour, r.client(merge(failover, hostsOf(a, b), props{"max-attempts": "6"})), "x")

		require.NoError(r, err)
		require.GreaterOrEqual(r, took, 100*time.Millisecond)
		require.Len(r, a.Calls(), 3)
	})
}

func TestFewerAttemptsThanHostsStopEarly(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b := r.server(), r.server()
		a.Stop()
		client := r.client(merge(failover, hostsOf(a, b), props{"max-attempts": "1"}))
		require.Len(r, r.failure(client.Append(r.Context(), text("x"))).Hosts, 1)
		r.send(client, "y")
		require.Equal(r, []string{"y"}, bodies(b))
	})
}

func TestTheErrorShowsTheFailureThatLeftEventsInDoubt(t *testing.T) {
	for _, attempts := range []string{"1", "3"} {
		inBubble(t, func(r *rig) {
			s := r.server()
			client := r.client(merge(hostsOf(s), props{"max-attempts": attempts}))
			r.send(client, "first")
			s.Inject(testserver.Hang)
			outcome := goAppend(r.Context(), client, "x")
			time.Sleep(time.Second)
			s.Stop()
			failure := r.failure(<-outcome)
			require.Equal(r, 1, failure.InDoubt)
			require.ErrorIs(r, failure, syscall.ECONNREFUSED)
			require.Equal(r, 1, strings.Count(failure.Error(), "closed the connection"), failure.Error())
		})
	}
}
