package rpcclient_test

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func noise(size int) []byte {
	b := make([]byte, size)
	rand.Read(b)
	return b
}

// stalls are peers that stop at each stage of a call.
var stalls = map[string]struct {
	props props
	body  []byte
	dial  rpcclient.DialFunc
}{
	"dialling": {dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}},
	"shaking hands": {props: props{"ssl": "true"}, dial: pipeTo(func(c net.Conn) { _, _ = io.Copy(io.Discard, c) })},
	"writing":       {body: noise(2 << 20), dial: pipeTo(func(net.Conn) {})},
	"reading":       {dial: pipeTo(func(c net.Conn) { _, _ = io.Copy(io.Discard, c) })},
	"reading the rest of an answer": {dial: pipeTo(func(c net.Conn) {
		_, _ = c.Read(make([]byte, 64<<10))
		_, _ = c.Write([]byte{0})
	})},
}

func pipeTo(serve func(net.Conn)) rpcclient.DialFunc {
	return func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go serve(server)
		return client, nil
	}
}

func TestEveryWaitEnds(t *testing.T) {
	for stage, stall := range stalls {
		for _, tc := range []struct {
			by    string
			end   func(cancel func(), client rpcclient.RpcClient)
			cause error
			took  time.Duration
		}{
			{"a time-out", func(func(), rpcclient.RpcClient) {}, os.ErrDeadlineExceeded, 2 * time.Second},
			{"its context", func(cancel func(), _ rpcclient.RpcClient) { cancel() }, context.Canceled, time.Second},
			{"Close", func(_ func(), c rpcclient.RpcClient) { _ = c.Close() }, rpcclient.ErrClosed, time.Second},
		} {
			t.Run(stage+" ends with "+tc.by, func(t *testing.T) {
				inBubble(t, func(r *rig) {
					timeouts := props{"hosts": "agent.test:1", "connect-timeout": "2000", "request-timeout": "2s", "maxConnections": "1"}
					client := r.client(merge(timeouts, stall.props), rpcclient.WithDialer(stall.dial))
					ctx, cancel := context.WithCancel(r.Context())
					defer cancel()
					started, outcomes := time.Now(), make(chan error)
					for range 3 { // two of them wait for the connection
						go func() { outcomes <- client.AppendBatch(ctx, []event.Event{{Body: stall.body}}) }()
					}
					time.Sleep(time.Second)
					tc.end(cancel, client)
					for range 3 {
						require.ErrorIs(r, <-outcomes, tc.cause)
					}
					require.Equal(r, tc.took, time.Since(started))
				})
			})
		}
	}
}

func TestAPeerThatNeverReadsCannotHoldACallOnASocket(t *testing.T) {
	large := []event.Event{{Body: noise(15 << 20)}}
	onSockets(t, func(r *rig) {
		client := r.client(merge(rawServer(r.T, func(net.Conn) {}), props{"request-timeout": "100"}))
		require.ErrorIs(r, client.AppendBatch(r.Context(), large), os.ErrDeadlineExceeded)
	})
}

func TestACallOnTheCallersGoroutineEndsToo(t *testing.T) {
	for name, tc := range map[string]struct {
		end   func(cancel func(), client rpcclient.RpcClient)
		cause error
	}{
		"context": {func(cancel func(), _ rpcclient.RpcClient) { cancel() }, context.Canceled},
		"Close":   {func(_ func(), c rpcclient.RpcClient) { _ = c.Close() }, rpcclient.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			onSockets(t, func(r *rig) {
				s := r.server()
				client := r.client(merge(hostsOf(s), props{"request-timeout": "1h"}))
				r.send(client, "opens the connection")
				s.Inject(testserver.Hang)
				ctx, cancel := context.WithCancel(r.Context())
				defer cancel()
				outcome := goAppend(ctx, client, "x")
				require.NoError(r, s.WaitCalls(ctx, 2))
				tc.end(cancel, client)

				err := <-outcome
				require.ErrorIs(r, err, tc.cause)
				require.Equal(r, 1, r.failure(err).InDoubt)
			})
		})
	}
}

func TestAShortConnectTimeoutCoversTheAvroHandshakeButNotASlowCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, network: &testserver.Network{}}
		s := r.server()
		client := r.client(merge(hostsOf(s), props{"connect-timeout": "300"}))
		s.Inject(testserver.Hang)
		took, err := r.appendWithin(time.Hour, client, "x")
		require.ErrorContains(t, err, "waiting for the handshake (connect-timeout is 300ms)")
		require.Equal(t, 300*time.Millisecond, took)
		require.Zero(t, r.failure(err).InDoubt)

		s.Clear()
		s.InjectNext(1, testserver.Delay(5*time.Second))
		r.send(client, "slow")
	})
}

func TestALateResponseIsNotTakenForTheNextCalls(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.server()
		client := r.client(merge(hostsOf(s), props{"request-timeout": "500", "maxConnections": "1"}))
		s.InjectNext(1, testserver.Delay(600*time.Millisecond))
		s.Inject(testserver.Reject)
		require.ErrorIs(r, client.Append(r.Context(), text("late")), os.ErrDeadlineExceeded)
		require.ErrorIs(r, client.Append(r.Context(), text("next")), rpcclient.ErrRejected)
		require.EqualValues(r, 2, r.dials.Load())
	})
}

func TestAnAttemptTakesAtMostHalfOfTheTimeLeft(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b, c := r.server(), r.server(), r.server()
		a.Inject(testserver.Hang)
		b.Inject(testserver.Hang)
		c.Inject(testserver.Delay(900 * time.Millisecond))
		took, err := r.appendWithin(4*time.Second, r.client(merge(failover, hostsOf(a, b, c))), "x")
		require.NoError(r, err, "the last attempt has all that is left")
		require.Equal(r, 3900*time.Millisecond, took)
	})
}

func TestAnAttemptCutShortBlamesOnlyAStalledHost(t *testing.T) {
	inBubble(t, func(r *rig) {
		hung, standby := r.server(), r.server()
		hung.Inject(testserver.Hang)
		client := r.client(merge(failover, hostsOf(hung, standby)))
		for _, want := range []rpcclient.HostState{rpcclient.HostUp, rpcclient.HostUp, rpcclient.HostDown} {
			took, err := r.appendWithin(800*time.Millisecond, client, "x")
			require.NoError(r, err)
			require.Equal(r, 400*time.Millisecond, took)
			require.Equal(r, want, statsOf(client)[0].State)
		}
		took, err := r.appendWithin(800*time.Millisecond, client, "x")
		require.NoError(r, err)
		require.Zero(r, took)
	})
}

func TestAShortDeadlineDoesNotMarkASlowHostDown(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.server()
		s.Inject(testserver.Delay(300 * time.Millisecond))
		client := r.client(hostsOf(s))
		for range 50 {
			_, err := r.appendWithin(100*time.Millisecond, client, "x")
			require.ErrorIs(r, err, context.DeadlineExceeded)
		}
		require.Equal(r, rpcclient.HostUp, statsOf(client)[0].State)
	})
}

func TestAWrittenCallRunsOnWithoutTheCallersMemory(t *testing.T) {
	everywhere(t, func(r *rig) {
		s := r.server()
		client := r.client(merge(hostsOf(s), props{"maxConnections": "1"}))
		r.send(client, "first")
		s.InjectNext(1, testserver.Hang)
		batch := []event.Event{event.NewText("second", map[string]string{"k": "v"})}
		ctx, cancel := context.WithCancel(r.Context())
		go func() {
			_ = s.WaitCalls(ctx, 2)
			cancel()
		}()
		require.ErrorIs(r, client.AppendBatch(ctx, batch), context.Canceled)
		copy(batch[0].Body, "XXXXXX")
		batch[0].Headers[0], batch[0] = event.Header{}, event.Event{}

		s.Clear()
		r.send(client, "third")
		require.Equal(r, event.NewText("second", map[string]string{"k": "v"}), s.Events()[1])
		require.EqualValues(r, 1, r.dials.Load(), "the connection survives")
	})
}

func TestAnUnwrittenCallThatIsCancelledIsNeverSent(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.server()
		client := r.client(merge(hostsOf(s), props{"maxConnections": "1"}))
		s.InjectNext(1, testserver.Delay(900*time.Millisecond))
		first := goAppend(r.Context(), client, "first")
		synctest.Wait()
		_, err := r.appendWithin(time.Millisecond, client, "withdrawn")
		require.Zero(r, r.failure(err).InDoubt)

		require.NoError(r, <-first)
		r.send(client, "last")
		require.Equal(r, []string{"first", "last"}, bodies(s))
	})
}

func TestCloseLeavesNoConnectionAndRefusesCalls(t *testing.T) {
	inBubble(t, func(r *rig) {
		s, hung := r.server(), r.server()
		hung.Inject(testserver.Hang)
		client := r.client(merge(failover, hostsOf(hung, s)))
		r.send(client, "x")
		time.Sleep(3 * time.Second) // a probe now hangs too

		require.NoError(r, client.Close())
		require.False(r, client.IsActive())
		synctest.Wait()
		require.Zero(r, s.Connections())
		err := client.Append(r.Context(), text("y"))
		require.ErrorIs(r, err, rpcclient.ErrClosed)
		require.True(r, r.failure(err).Permanent())
	})
}

func TestAHealthyHostGetsTheWholeDeadlineIfTheOthersAreDown(t *testing.T) {
	inBubble(t, func(r *rig) {
		slow, dead := r.server(), r.server()
		slow.Inject(testserver.Delay(300 * time.Millisecond))
		dead.Stop()
		client := r.client(merge(failover, hostsOf(dead, slow)))
		for range 20 {
			_, err := r.appendWithin(500*time.Millisecond, client, "x")
			require.NoError(r, err)
		}
		require.Len(r, slow.Events(), 20)
	})
}
