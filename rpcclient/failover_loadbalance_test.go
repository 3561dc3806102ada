package rpcclient_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/hostselector"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestFailoverReturnsToTheFirstHostOnlyAfterAProbe(t *testing.T) {
	inBubble(t, func(r *rig) {
		first, second := r.server(), r.server()
		first.Inject(testserver.Hang)
		client := r.client(merge(failover, hostsOf(first, second)))
		r.send(client, "pays once")

		for range 120 {
			took, err := r.appendWithin(time.Hour, client, "x")
			require.NoError(r, err)
			require.Zero(r, took)
			time.Sleep(time.Second)
		}
		require.Len(r, first.Calls(), 1)

		first.Clear()
		time.Sleep(30 * time.Second)
		synctest.Wait()
		r.send(client, "home")
		require.Contains(r, bodies(first), "home")
	})
}

func TestFailoverWithoutFailbackStaysPut(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b, c := r.server(), r.server(), r.server()
		client := r.client(merge(failover, hostsOf(a, b, c), props{"failback": "false"}))
		a.InjectNext(1, testserver.Drop)
		r.send(client, "1")
		time.Sleep(time.Minute)
		r.send(client, "2")
		b.Stop()
		r.send(client, "3")

		require.Empty(r, bodies(a))
		require.Equal(r, []string{"1", "2"}, bodies(b))
		require.Equal(r, []string{"3"}, bodies(c))
	})
}

func TestAfterARejectionOneRealCallTestsTheHost(t *testing.T) {
	inBubble(t, func(r *rig) {
		full, standby := r.server(), r.server()
		full.InjectNext(1, testserver.Reject)
		full.InjectNext(1, testserver.Delay(500*time.Millisecond))
		client := r.client(merge(failover, hostsOf(full, standby)))
		r.send(client, "rejected")
		time.Sleep(time.Minute)
		require.Equal(r, rpcclient.HostDown, statsOf(client)[0].State, "no probe has cleared it")

		test := goAppend(r.Context(), client, "test")
		synctest.Wait()
		r.send(client, "stays away")
		require.NoError(r, <-test)
		r.send(client, "returns")
		require.Equal(r, []string{"test", "returns"}, bodies(full))
		require.Equal(r, []string{"rejected", "stays away"}, bodies(standby))
	})
}

func TestLoadBalancingGoesRoundADeadHostAndGivesItsShareBack(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, dead, c := r.server(), r.server(), r.server()
		dead.Stop()
		client := r.client(merge(balanced, hostsOf(a, dead, c)))
		for range 300 {
			r.send(client, "single")
			require.NoError(r, client.AppendBatch(r.Context(), numbered(3)))
		}
		require.InDelta(r, 300, len(a.Calls()), 1)
		require.EqualValues(r, 3, r.dials.Load())

		require.NoError(r, dead.Start())
		time.Sleep(2 * time.Second)
		synctest.Wait()
		r.send(client, numbers(300)...)
		require.Len(r, dead.Calls(), 100)
	})
}

func TestWithoutBackoffADeadHostIsTriedInItsTurn(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, dead := r.server(), r.server()
		dead.Stop()
		client := r.client(merge(balanced, hostsOf(a, dead), props{"backoff": "FALSE"}))
		r.send(client, numbers(20)...)
		require.EqualValues(r, 10, statsOf(client)[1].Failures)
	})
}

func TestRandomSelectionReachesEveryHost(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b := r.server(), r.server()
		r.send(r.client(merge(balanced, hostsOf(a, b), props{"host-selector": "RANDOM"})), numbers(200)...)
		require.InDelta(r, 100, len(a.Calls()), 60)
		var alternating []string
		for i := 0; i < 200; i += 2 {
			alternating = append(alternating, numbers(200)[i])
		}
		require.NotEqual(r, alternating, bodies(a))
	})
}

func TestBackoffNeverRefusesWork(t *testing.T) {
	for _, kind := range []props{failover, balanced, merge(balanced, props{"host-selector": "random"})} {
		inBubble(t, func(r *rig) {
			a, b := r.server(), r.server()
			client := r.client(merge(kind, hostsOf(a, b)))
			a.Inject(testserver.Reject)
			b.Inject(testserver.Reject)
			for range 10 {
				require.Len(r, r.failure(client.Append(r.Context(), text("x"))).Hosts, 2)
			}
			require.Equal(r, 2*time.Second, statsOf(client)[1].Penalty, "forced calls do not raise it")
			b.Clear()
			r.send(client, "y")
		})
	}
}

func TestFailuresInFlightTogetherCountOnce(t *testing.T) {
	inBubble(t, func(r *rig) {
		hung, standby := r.server(), r.server()
		hung.Inject(testserver.Hang)
		client := r.client(merge(failover, hostsOf(hung, standby)))
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() { assert.NoError(r, client.Append(r.Context(), text("x"))) })
		}
		callers.Wait()
		require.EqualValues(r, 20, statsOf(client)[0].Failures)
		require.Equal(r, 2*time.Second, statsOf(client)[0].Penalty)
	})
}

func TestAStalledHostHoldsOnlyWhatItWasSent(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, hung, c := r.server(), r.server(), r.server()
		hung.Inject(testserver.Hang)
		client := r.client(merge(balanced, hostsOf(a, hung, c), props{"max-attempts": "2"}))
		started, waits := time.Now(), make(chan time.Duration, 64*60)
		var callers sync.WaitGroup
		for range 64 {
			callers.Go(func() {
				for time.Since(started) < time.Minute {
					took, err := r.appendWithin(time.Hour, client, "x")
					assert.NoError(r, err)
					waits <- took
					// Not a whole second, or a call could begin at the very instant of the
					// timeout, before the host's failure has been recorded.
					time.Sleep(1007 * time.Millisecond)
				}
			})
			synctest.Wait()
		}
		callers.Wait()
		close(waits)

		held := 0
		for took := range waits {
			if took > 1100*time.Millisecond {
				held++
			}
		}
		require.Equal(r, []int{1, 1, 1, 1, 1}, hung.Calls(), "one for each connection, and none after the time-out")
		require.Equal(r, 5, held)
	})
}

func TestMovingOnCostsNoAttempt(t *testing.T) {
	inBubble(t, func(r *rig) {
		hung, b := r.server(), r.server()
		hung.Inject(testserver.Hang)
		client := r.client(merge(balanced, hostsOf(hung, b), props{"host-selector": "fixed", "maxConnections": "1", "max-attempts": "1"}))
		written := goAppend(r.Context(), client, "written")
		synctest.Wait()
		took, err := r.appendWithin(time.Hour, client, "moves")
		require.NoError(r, err)
		require.InDelta(r, time.Second, took, float64(100*time.Millisecond))
		require.Error(r, <-written)
		require.Equal(r, []string{"moves"}, bodies(b))
	})
}

func TestWhenEveryHostIsSlowCallsWaitTheirTurn(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b := r.server(), r.server()
		a.Inject(testserver.Delay(3 * time.Second))
		b.Inject(testserver.Delay(3 * time.Second))
		client := r.client(merge(balanced, hostsOf(a, b), props{"maxConnections": "1"}))
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { assert.NoError(r, client.AppendBatch(r.Context(), numbered(1))) })
			time.Sleep(400 * time.Millisecond)
		}
		callers.Wait()
		require.Len(r, append(a.Events(), b.Events()...), 10)
	})
}

func TestAHostSelectorOrdersTheUsableHostsAndGetsBackoffForFree(t *testing.T) {
	inBubble(t, func(r *rig) {
		far, near := r.server(), r.server()
		var offered []string
		nearestFirst := hostselector.Func(func(usable []hostselector.HostInfo) {
			offered = offered[:0]
			for _, h := range usable {
				offered = append(offered, h.Name)
			}
			slices.Reverse(usable)
		})
		client := r.client(merge(balanced, props{
			"hosts": "far near", "hosts.far": far.Addr(), "hosts.near": near.Addr(), "host-selector": "com.example.Nearest",
		}), rpcclient.WithHostSelector(nearestFirst))

		r.send(client, "1", "2")
		require.Equal(r, []string{"far", "near"}, offered)
		near.Stop()
		r.send(client, "3", "4")
		require.Equal(r, []string{"far"}, offered)
		require.NoError(r, near.Start())
		time.Sleep(3 * time.Second)
		r.send(client, "5")
		require.Equal(r, []string{"1", "2", "5"}, bodies(near))
	})
}

// An ownClient is a program's own RpcClient, with no probe.
type ownClient struct {
	batchSize int
	store     func(context.Context, []event.Event) error
	calls     int
	closeErr  error
	closed    int
}

func (c *ownClient) Append(ctx context.Context, e event.Event) error {
	return c.AppendBatch(ctx, []event.Event{e})
}

func (c *ownClient) AppendBatch(ctx context.Context, events []event.Event) error {
	c.calls++
	return c.store(ctx, events)
}

func (c *ownClient) BatchSize() int { return c.batchSize }
func (c *ownClient) IsActive() bool { return c.closed == 0 }

func (c *ownClient) Close() error {
	c.closed++
	return c.closeErr
}

func TestDecoratorsWrapAnyClient(t *testing.T) {
	inBubble(t, func(r *rig) {
		errOwn := errors.New("out of ink")
		own := &ownClient{batchSize: 7, closeErr: errOwn, store: func(context.Context, []event.Event) error { return errOwn }}
		a, b := r.server(), r.server()
		pool, err := rpcclient.NewLoadBalancing([]rpcclient.RpcClient{r.client(hostsOf(a)), r.client(hostsOf(b))}, nil, r.options()...)
		require.NoError(r, err)
		client, err := rpcclient.NewFailover([]rpcclient.RpcClient{own, pool}, nil, r.options()...)
		require.NoError(r, err)

		require.Equal(r, 7, client.BatchSize())
		require.NoError(r, client.AppendBatch(r.Context(), numbered(14)))
		require.Equal(r, numbers(14), append(bodies(a), bodies(b)...))
		require.Equal(r, 1, own.calls)

		time.Sleep(time.Minute)
		require.Equal(r, 1, own.calls, "it has no probe")
		r.send(client, "tests it", "stays away")
		require.Equal(r, 2, own.calls)

		require.ErrorIs(r, client.Close(), errOwn)
		require.ErrorIs(r, client.Close(), errOwn)
		require.Equal(r, 1, own.closed)
		require.False(r, pool.IsActive())
	})
}

func TestAChildsPartialDeliveryIsNotRepeated(t *testing.T) {
	inBubble(t, func(r *rig) {
		partial := &ownClient{batchSize: 10, store: func(context.Context, []event.Event) error {
			return &rpcclient.DeliveryError{Delivered: 4, Err: errors.New("worn out")}
		}}
		s := r.server()
		client, err := rpcclient.NewFailover([]rpcclient.RpcClient{partial, r.client(hostsOf(s))}, nil, r.options()...)
		require.NoError(r, err)
		defer client.Close()
		require.NoError(r, client.AppendBatch(r.Context(), numbered(15)))
		require.Equal(r, numbers(15)[4:], bodies(s))
	})
}

func TestAHungChildGetsHalfOfTheDeadlineUntilItIsBlamed(t *testing.T) {
	inBubble(t, func(r *rig) {
		hung := &ownClient{batchSize: 10, store: func(ctx context.Context, _ []event.Event) error {
			<-ctx.Done()
			return ctx.Err()
		}}
		client, err := rpcclient.NewFailover([]rpcclient.RpcClient{hung, r.client(hostsOf(r.server()))}, nil, r.options()...)
		require.NoError(r, err)
		defer client.Close()
		for _, want := range []time.Duration{600 * time.Millisecond, 600 * time.Millisecond, 0} {
			took, err := r.appendWithin(1200*time.Millisecond, client, "x")
			require.NoError(r, err)
			require.Equal(r, want, took)
		}
	})
}

func TestANestedDecoratorIsProbedThroughItsHosts(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b, standby := r.server(), r.server(), r.server()
		a.Inject(testserver.Hang)
		b.Stop()
		inner := r.client(merge(balanced, hostsOf(a, b)))
		client, err := rpcclient.NewFailover([]rpcclient.RpcClient{inner, r.client(hostsOf(standby))}, nil, r.options()...)
		require.NoError(r, err)
		defer client.Close()
		r.send(client, "away")
		require.NoError(r, b.Start())
		time.Sleep(5 * time.Second)
		require.Equal(r, rpcclient.HostUp, client.Stats().Hosts[0].State)
		r.send(client, "home")
		require.Equal(r, []string{"home"}, bodies(b))
	})
}

func TestADecoratorNeedsChildren(t *testing.T) {
	for _, children := range [][]rpcclient.RpcClient{nil, {nil}} {
		_, err := rpcclient.NewFailover(children, nil)
		require.ErrorContains(t, err, "at least one child")
	}
}
