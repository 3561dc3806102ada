package rpcclient_test

import (
	"context"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestNewDoesNoNetworkIO(t *testing.T) {
	inBubble(t, func(r *rig) {
		names := &stubResolver{}
		for _, kind := range []props{{}, failover, balanced} {
			client := r.client(merge(kind, props{"hosts": "dns:///a.test:1 b.test:2"}), rpcclient.WithResolver(names))
			require.True(r, client.IsActive())
		}
		time.Sleep(time.Hour)
		require.Zero(r, r.dials.Load())
		require.Zero(r, names.lookups.Load())
	})
}

func TestANameIsResolvedAtEveryDial(t *testing.T) {
	inBubble(t, func(r *rig) {
		pods, names := r.pods(2), &stubResolver{}
		client := r.client(props{"hosts": "collector.test:4141"}, rpcclient.WithResolver(names), rpcclient.WithDialer(pods.dial))

		err := client.Append(r.Context(), text("early"))
		require.ErrorContains(r, err, "no such host")
		require.False(r, r.failure(err).Permanent())

		names.set(pods.ip(0))
		r.send(client, "first")
		names.set(pods.ip(0), pods.ip(1))
		pods.servers[0].Stop()
		r.send(client, "second")
		require.Equal(r, []string{"first"}, bodies(pods.servers[0]))
		require.Equal(r, []string{"second"}, bodies(pods.servers[1]))
	})
}

func TestRepeatedFailuresLeaveNothingBehind(t *testing.T) {
	for name, kind := range map[string]props{"plain": {}, "failover": failover, "load balancing": balanced} {
		for _, transport := range []string{"avro", "thrift"} {
			t.Run(name+" "+transport, func(t *testing.T) {
				r := &rig{T: t, transport: props{"transport": transport}}
				a, b := r.server(), r.server()
				a.Stop()
				b.Stop()
				client := r.client(merge(kind, hostsOf(a, b)))
				before, descriptors := goleak.IgnoreCurrent(), openDescriptors(t)

				for range 500 {
					require.Error(t, client.Append(t.Context(), text("x")))
				}
				goleak.VerifyNone(t, before)
				require.LessOrEqual(t, openDescriptors(t), descriptors)

				require.NoError(t, a.Start())
				r.send(client, "back")
				require.Equal(t, []string{"back"}, bodies(a))
			})
		}
	}
}

// openDescriptors counts the process's descriptors, where the system lists them.
func openDescriptors(t *testing.T) int {
	t.Helper()
	entries, err := os.ReadDir("/proc/self/fd")
	if errors.Is(err, os.ErrNotExist) {
		t.Log("this system does not list descriptors")
	} else {
		require.NoError(t, err)
	}
	return len(entries)
}

func TestNoErrorIsFinal(t *testing.T) {
	everywhere(t, func(r *rig) {
		s := r.server()
		client := r.client(hostsOf(s))
		for _, fault := range []testserver.Fault{testserver.Reject, testserver.Drop, testserver.LoseAnswer} {
			s.Inject(fault)
			require.Error(r, client.Append(r.Context(), text("x")))
			require.True(r, client.IsActive())
			s.Clear()
			r.send(client, "y")
		}
	})
}

func TestAStaleConnectionCostsNoAttemptAndBlamesNoHost(t *testing.T) {
	everywhere(t, func(r *rig) {
		s, standby := r.server(), r.server()
		client := r.client(merge(failover, hostsOf(s, standby), props{"max-attempts": "1"}))
		r.send(client, "before")
		s.Stop()
		require.NoError(r, s.Start())
		r.send(client, "after a restart")
		s.InjectNext(1, testserver.Drop)
		r.send(client, "after a drop")

		require.Equal(r, []string{"before", "after a restart", "after a drop"}, bodies(s))
		require.Zero(r, statsOf(client)[0].Failures)
		require.Empty(r, r.logs.String())
	})
}

func TestOnlyAReusedConnectionEarnsASecondTry(t *testing.T) {
	everywhere(t, func(r *rig) {
		s := r.server()
		client := r.client(hostsOf(s))
		s.Inject(testserver.Drop)
		require.Equal(r, 1, r.failure(client.Append(r.Context(), text("fresh"))).InDoubt)
		require.Len(r, s.Calls(), 1)

		s.Clear()
		r.send(client, "x")
		s.Inject(testserver.Drop)
		require.Error(r, client.Append(r.Context(), text("reused")))
		require.Len(r, s.Calls(), 4)
	})
}

// A mutedConn discards what is written once it is muted, as a firewall that has
// forgotten the connection does.
type mutedConn struct {
	net.Conn
	muted atomic.Bool
}

func (c *mutedConn) Write(p []byte) (int, error) {
	if c.muted.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestSilentlyDroppedConnectionsCostOneTimeout(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.server()
		opened := make(chan *mutedConn, 10)
		client := r.client(hostsOf(s), rpcclient.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := r.dial(ctx, network, address)
			muted := &mutedConn{Conn: conn}
			opened <- muted
			return muted, err
		}))
		s.InjectNext(1, testserver.Delay(time.Second))
		slow := goAppend(r.Context(), client, "a")
		synctest.Wait()
		r.send(client, "b")
		require.NoError(r, <-slow)
		require.Len(r, opened, 2)
		(<-opened).muted.Store(true)
		(<-opened).muted.Store(true)

		took, err := r.appendWithin(time.Hour, client, "lost")
		require.ErrorIs(r, err, os.ErrDeadlineExceeded)
		require.Equal(r, 20*time.Second, took)
		r.send(client, "c")
		require.ElementsMatch(r, []string{"a", "b", "c"}, bodies(s))
	})
}

func TestConnectionsOpenAsNeededUpToTheLimit(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.server()
		client := r.client(merge(hostsOf(s), props{"maxConnections": "3"}))
		r.send(client, numbers(10)...)
		require.EqualValues(r, 1, r.dials.Load())

		s.Inject(testserver.Delay(time.Second))
		var outcomes []<-chan error
		for range 10 {
			outcomes = append(outcomes, goAppend(r.Context(), client, "x"))
			synctest.Wait()
		}
		for _, outcome := range outcomes {
			require.NoError(r, <-outcome)
		}
		require.EqualValues(r, 3, r.dials.Load())
	})
}

func TestConnectionsAreReplacedAtTheResetInterval(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.server()
		client := r.client(merge(hostsOf(s), props{"reset-connection-interval": "10"}))
		r.send(client, "a")
		time.Sleep(7900 * time.Millisecond)
		r.send(client, "b")
		require.EqualValues(r, 1, r.dials.Load())

		time.Sleep(2200 * time.Millisecond)
		r.send(client, "c")
		synctest.Wait()
		require.EqualValues(r, 2, r.dials.Load())
		require.Equal(r, 1, s.Connections())
	})
}

func TestAFailedDialLeavesTheQueueToAConnectionThatWorks(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.server()
		s.Inject(testserver.Delay(10 * time.Millisecond))
		client := r.client(hostsOf(s), rpcclient.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			if r.dials.Load() > 0 {
				r.dials.Add(1)
				return nil, errors.New("too many open files")
			}
			return r.dial(ctx, network, address)
		}))
		r.send(client, "opens the only connection")
		var outcomes []<-chan error
		for range 300 {
			outcomes = append(outcomes, goAppend(r.Context(), client, "x"))
			time.Sleep(5 * time.Millisecond)
		}
		for _, outcome := range outcomes {
			require.NoError(r, <-outcome)
		}
		require.EqualValues(r, 3, r.dials.Load(), "it tries for another once a second")

		s.Stop()
		require.ErrorContains(r, client.Append(r.Context(), text("x")), "too many open files")
	})
}
