package rpcclient_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestSetHostsKeepsTheHostsThatStayAndClosesTheOthers(t *testing.T) {
	inBubble(t, func(r *rig) {
		pods := r.pods(3)
		a, b, c := pods.servers[0], pods.servers[1], pods.servers[2]
		client := r.client(merge(balanced, hostsOf(a, b)))
		require.Equal(r, []int{5, 5, 0}, pods.shares(client, 10))

		require.NoError(r, rpcclient.SetHosts(client, b.Addr(), " new = "+c.Addr()))
		require.Equal(r, []int{0, 5, 5}, pods.shares(client, 10))
		synctest.Wait()
		require.Zero(r, a.Connections())
		require.EqualValues(r, 3, r.dials.Load())
		stats := statsOf(client)
		require.EqualValues(r, 10, stats[0].Events)
		require.Equal(r, "new", stats[1].Host.Name)
	})
}

func TestAReplacedHostFinishesItsChunkAndTheRestGoToTheNewOne(t *testing.T) {
	for _, kind := range []props{{}, failover, balanced, byKey} {
		inBubble(t, func(r *rig) {
			old, next := r.server(), r.server()
			client := r.client(merge(kind, hostsOf(old), props{"batch-size": "2"}))
			old.Inject(testserver.Delay(time.Second / 2))
			outcome := make(chan error)
			go func() { outcome <- client.AppendBatch(r.Context(), numbered(5)) }()
			synctest.Wait()

			require.NoError(r, rpcclient.SetHosts(client, next.Addr()))
			require.NoError(r, <-outcome)
			require.Equal(r, []string{"0", "1"}, bodies(old))
			require.Equal(r, []string{"2", "3", "4"}, bodies(next))
		})
	}
}

func TestACallThatFailsOnAReplacedHostTriesTheNewOne(t *testing.T) {
	for _, kind := range []props{{}, byKey, merge(byKey, props{"max-attempts": "1"})} {
		inBubble(t, func(r *rig) {
			old, next := r.server(), r.server()
			client := r.client(merge(kind, hostsOf(old)))
			old.Inject(testserver.Hang)
			outcome := goAppend(r.Context(), client, "x")
			synctest.Wait()
			require.NoError(r, rpcclient.SetHosts(client, next.Addr()))
			require.NoError(r, <-outcome)
			require.Equal(r, []string{"x"}, bodies(next))
		})
	}
}

func TestChangingHostsUnderLoadFailsNoCallAndRepeatsNoEvent(t *testing.T) {
	const callers, each = 8, 100
	for _, kind := range []props{failover, balanced, byKey} {
		r := &rig{T: t}
		servers := []*testserver.Server{r.server(), r.server(), r.server()}
		client := r.client(merge(kind, hostsOf(servers[0])))
		var running sync.WaitGroup
		for caller := range callers {
			running.Go(func() {
				for i := caller * each; i < (caller+1)*each; i++ {
					assert.NoError(t, client.Append(t.Context(), keyed(strconv.Itoa(i), strconv.Itoa(i))))
					if i%10 == 0 {
						assert.NoError(t, rpcclient.SetHosts(client, servers[i%3].Addr(), servers[i%7%3].Addr()))
					}
				}
			})
		}
		running.Wait()
		require.ElementsMatch(t, numbers(callers*each), slices.Concat(bodies(servers[0]), bodies(servers[1]), bodies(servers[2])))
	}
}

func TestCloseLeavesNoConnectionWhileTheHostsChange(t *testing.T) {
	inBubble(t, func(r *rig) {
		servers := []*testserver.Server{r.server(), r.server()}
		for range 20 {
			client := r.client(merge(failover, hostsOf(servers[0])))
			var changing sync.WaitGroup
			changing.Go(func() {
				for i := 1; rpcclient.SetHosts(client, servers[i%2].Addr()) == nil; i++ {
					_ = client.Append(r.Context(), text("may fail with ErrClosed"))
				}
			})
			r.send(client, "one", "two")
			require.NoError(r, client.Close())
			changing.Wait()
			synctest.Wait()
			require.Zero(r, servers[0].Connections()+servers[1].Connections())
		}
	})
}

func TestWrongHostsLeaveTheOldOnesInPlace(t *testing.T) {
	r := &rig{T: t}
	s := r.server()
	single, several := r.client(hostsOf(s)), r.client(merge(failover, hostsOf(s)))
	for _, entries := range [][]string{nil, {""}, {"a:1", "b"}, {"a:0"}, {"name="}, {"=a:1"}, {"dns:///a"}, {"a:1 b:2"}, {"n=a:1", "n=a:2"}} {
		require.ErrorAs(t, rpcclient.SetHosts(several, entries...), new(*rpcclient.ConfigError), "%q", entries)
	}
	for _, entries := range [][]string{{"a:1", "b:1"}, {"dns:///a:1"}} {
		require.ErrorContains(t, rpcclient.SetHosts(single, entries...), "client.type")
	}
	r.send(single, "1")
	r.send(several, "2")

	require.NoError(t, several.Close())
	require.ErrorIs(t, rpcclient.SetHosts(several, s.Addr()), rpcclient.ErrClosed)
}

func TestTheHostsOfANestedClientAreSetOnThatClient(t *testing.T) {
	inBubble(t, func(r *rig) {
		old, next := r.server(), r.server()
		nested, single := r.client(merge(failover, hostsOf(old))), r.client(hostsOf(old))
		parent, err := rpcclient.NewFailover([]rpcclient.RpcClient{nested, single}, nil)
		require.NoError(r, err)
		defer parent.Close()
		require.ErrorIs(r, parent.SetHosts(next.Addr()), errors.ErrUnsupported)
		require.ErrorIs(r, rpcclient.SetHosts(single, next.Addr()), errors.ErrUnsupported)

		require.NoError(r, rpcclient.SetHosts(nested, next.Addr()))
		r.send(parent, "x")
		require.Equal(r, []string{"x"}, bodies(next))
	})
}

func TestSetHostsStartsAndStopsTheLookUpsOfAName(t *testing.T) {
	inBubble(t, func(r *rig) {
		pods, names := r.pods(3), &stubResolver{}
		names.set(pods.servers[1].Addr(), pods.servers[2].Addr())
		client := r.client(merge(balanced, hostsOf(pods.servers[0])), rpcclient.WithResolver(names))
		require.NoError(r, rpcclient.SetHosts(client, "dns:///flume.test"))
		require.Equal(r, []int{0, 5, 5}, pods.shares(client, 10))

		require.NoError(r, rpcclient.SetHosts(client, pods.servers[0].Addr()))
		time.Sleep(time.Hour)
		require.EqualValues(r, 1, names.lookups.Load())
		require.Equal(r, []int{10, 0, 0}, pods.shares(client, 10))
	})
}

func TestAResolversPortReplacesThatOfAnOrdinaryHost(t *testing.T) {
	inBubble(t, func(r *rig) {
		s, names := r.server(), &stubResolver{}
		names.set(s.Addr())
		r.send(r.client(props{"hosts": "flume.test:1"}, rpcclient.WithResolver(names)), "x")
	})
}

// A pushingResolver pushes each list that it receives, and fails on nil.
type pushingResolver struct {
	stubResolver
	changes chan []string
}

func (p *pushingResolver) WatchHost(ctx context.Context, _ string, update func([]string)) error {
	for {
		select {
		case addresses := <-p.changes:
			if addresses == nil {
				return errors.New("the registry has gone")
			}
			update(addresses)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func TestAResolverPushesChanges(t *testing.T) {
	inBubble(t, func(r *rig) {
		pods, names := r.pods(2), &pushingResolver{changes: make(chan []string)}
		a, b := pods.servers[0].Addr(), pods.servers[1].Addr()
		names.set(a)
		client := r.client(merge(balanced, props{"hosts": "dns:///flume.test"}), rpcclient.WithResolver(names))
		require.Equal(r, []int{10, 0}, pods.shares(client, 10))
		push := func(addresses []string) {
			names.changes <- addresses
			synctest.Wait()
		}

		for _, addresses := range [][]string{{a, b}, {}, {a, "10.0.0.1"}, {a, "not an address:1"}} {
			push(addresses)
			time.Sleep(time.Minute)
			require.Equal(r, []int{5, 5}, pods.shares(client, 10), "only the first list is usable")
		}
		require.EqualValues(r, 1, names.lookups.Load())

		push(nil)
		time.Sleep(2 * time.Second)
		require.Equal(r, []int{10, 0}, pods.shares(client, 10), "the name is looked up after the watch fails")
		push([]string{b})
		require.Equal(r, []int{0, 10}, pods.shares(client, 10))
	})
}
