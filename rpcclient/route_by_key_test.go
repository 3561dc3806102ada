package rpcclient_test

import (
	"context"
	"os"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

var byKey = merge(balanced, props{"host-selector": "hash", "hash-header": "user"})

func keyed(key, body string) event.Event { return event.NewText(body, map[string]string{"user": key}) }

// mixed returns n numbered events, whose keys are their numbers modulo keys.
func mixed(n, keys int) (events []event.Event) {
	for i := range n {
		events = append(events, keyed(strconv.Itoa(i%keys), strconv.Itoa(i)))
	}
	return events
}

// A cluster is a client that routes by key to the hosts a, b and c.
type cluster struct {
	*rig
	client  rpcclient.RpcClient
	servers []*testserver.Server
}

func (r *rig) cluster(more props, opts ...rpcclient.Option) cluster {
	a, b, c := r.server(), r.server(), r.server()
	hosts := props{"hosts": "a b c", "hosts.a": a.Addr(), "hosts.b": b.Addr(), "hosts.c": c.Addr()}
	return cluster{r, r.client(merge(byKey, hosts, more), opts...), []*testserver.Server{a, b, c}}
}

// placesOf returns the index of the server that gets each event while send runs,
// or -1. It requires that no event arrives twice, and that each server gets its
// events in order.
func (c cluster) placesOf(n int, send func()) []int {
	c.Helper()
	var before []int
	for _, s := range c.servers {
		before = append(before, len(s.Events()))
	}
	send()
	places := slices.Repeat([]int{-1}, n)
	for i, s := range c.servers {
		last := map[string]int{}
		for _, e := range s.Events()[before[i]:] {
			number, _ := strconv.Atoi(string(e.Body))
			key, _ := e.Headers.Get("user")
			require.Equal(c, -1, places[number], "event %d arrived twice", number)
			require.GreaterOrEqual(c, number, last[key])
			places[number], last[key] = i, number
		}
	}
	return places
}

func (c cluster) places(events []event.Event) []int {
	c.Helper()
	return c.placesOf(len(events), func() { require.NoError(c, c.client.AppendBatch(c.Context(), events)) })
}

// The expected places are fixed: programs of different versions must agree on them.
func TestEachKeyHasOneHostInEveryCall(t *testing.T) {
	want := []int{1, 1, 0, 0, 2, 2, 0, 2, 1, 2, 0, 2}
	everywhere(t, func(r *rig) {
		c := r.cluster(props{"batch-size": "7"})
		require.Equal(r, slices.Repeat(want, 10), c.places(mixed(120, 12)))
		require.Equal(r, want, c.placesOf(12, func() {
			for _, e := range mixed(12, 12) {
				require.NoError(r, c.client.Append(r.Context(), e))
			}
		}))
	})
}

func TestKeysSpreadEvenly(t *testing.T) {
	counts := map[int]int{}
	for _, place := range (&rig{T: t}).cluster(nil).places(mixed(6000, 6000)) {
		counts[place]++
	}
	for place := range 3 {
		require.InDelta(t, 2000, counts[place], 150)
	}
}

func TestLosingAHostMovesOnlyItsKeysUntilItReturns(t *testing.T) {
	inBubble(t, func(r *rig) {
		c, events := r.cluster(nil), mixed(300, 100)
		usual := c.places(events)
		c.servers[1].Stop()
		moved := c.places(events)
		for i, place := range usual {
			require.Equal(r, place != 1, moved[i] == place)
		}
		dials := r.dials.Load()
		require.Equal(r, moved, c.places(events))
		require.Equal(r, dials, r.dials.Load(), "a host that is down is skipped")

		require.NoError(r, c.servers[1].Start())
		time.Sleep(3 * time.Second)
		require.Equal(r, usual, c.places(events))

		require.NoError(r, rpcclient.SetHosts(c.client, "c", "a"))
		require.Equal(r, moved, c.places(events), "removing a host is like losing it, and the order of hosts is irrelevant")
	})
}

func TestABusyHostKeepsItsKeysAndTheErrorGivesEachOutcome(t *testing.T) {
	inBubble(t, func(r *rig) {
		c, events := r.cluster(nil), mixed(60, 20)
		usual := c.places(events)
		busy := (usual[0] + 1) % 3
		c.servers[busy].Inject(testserver.Reject)
		var failure *rpcclient.DeliveryError
		for range 3 { // the later calls find it backing off
			got := c.placesOf(len(events), func() { failure = r.failure(c.client.AppendBatch(r.Context(), events)) })
			require.ErrorIs(r, failure, rpcclient.ErrRejected)
			require.Len(r, failure.Hosts, 1)
			require.Equal(r, slices.Index(usual, busy), failure.Delivered)
			last := 0
			for i, place := range usual {
				want := rpcclient.Stored
				if place == busy {
					place, want = -1, rpcclient.NotStored
				} else {
					last = i
				}
				require.Equal(r, place, got[i])
				require.Equal(r, want, failure.Outcome(i))
			}
			require.Equal(r, last+1, failure.Delivered+failure.InDoubt)
		}

		c.servers[busy].Clear()
		rest := c.placesOf(len(events), func() { require.NoError(r, c.client.AppendBatch(r.Context(), failure.Remaining(events))) })
		for i, place := range rest {
			require.Equal(r, usual[i] == busy, place != -1)
		}
	})
}

func TestASlowHostKeepsItsKeysUnderShortDeadlinesAndASilentOneLosesThem(t *testing.T) {
	inBubble(t, func(r *rig) {
		c, e := r.cluster(nil), keyed("k", "0")
		owner := c.places([]event.Event{e})[0]
		attempt := func() error {
			ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
			defer cancel()
			return c.client.Append(ctx, e)
		}
		c.servers[owner].Inject(testserver.Delay(3 * time.Second))
		for range 30 {
			require.Equal(r, rpcclient.InDoubt, r.failure(attempt()).Outcome(0))
		}

		c.servers[owner].Inject(testserver.Hang)
		began := time.Now()
		for attempt() != nil {
			require.Less(r, time.Since(began), 30*time.Second)
		}
		require.GreaterOrEqual(r, time.Since(began), 18*time.Second)
	})
}

func TestAHungHostDoesNotDelayTheOthersAndItsEventsAreInDoubt(t *testing.T) {
	inBubble(t, func(r *rig) {
		c, events := r.cluster(props{"max-attempts": "1"}), mixed(30, 30)
		usual := c.places(events)
		c.servers[0].Inject(testserver.Hang)
		outcome := make(chan error)
		early := c.placesOf(len(events), func() {
			go func() { outcome <- c.client.AppendBatch(r.Context(), events) }()
			synctest.Wait()
		})
		failure := r.failure(<-outcome)
		require.ErrorIs(r, failure, os.ErrDeadlineExceeded)
		for i, place := range usual {
			require.Equal(r, place == 0, early[i] == -1)
			require.Equal(r, place == 0, failure.Outcome(i) == rpcclient.InDoubt)
		}
	})
}

func TestMoreAttemptsWaitForABusyHost(t *testing.T) {
	inBubble(t, func(r *rig) {
		c, events := r.cluster(props{"max-attempts": "3"}), mixed(30, 10)
		usual := c.places(events)
		c.servers[usual[0]].InjectNext(2, testserver.Reject)
		require.Equal(r, usual, c.places(events))
		c.servers[usual[0]].InjectNext(3, testserver.Reject)
		require.ErrorIs(r, c.client.AppendBatch(r.Context(), events), rpcclient.ErrRejected)
	})
}

func TestKeysAreTriedOnEveryHostWhenAllAreDown(t *testing.T) {
	inBubble(t, func(r *rig) {
		c, events := r.cluster(nil), mixed(30, 10)
		for _, s := range c.servers {
			s.Stop()
		}
		failure := r.failure(c.client.AppendBatch(r.Context(), events))
		require.Len(r, failure.Hosts, 3)
		require.Equal(r, make([]rpcclient.Outcome, 30), failure.Outcomes)
		require.NoError(r, c.servers[2].Start())
		require.Equal(r, slices.Repeat([]int{2}, 30), c.places(events))
	})
}

func TestEventsWithoutAKeyAreSpreadWithOneWarning(t *testing.T) {
	inBubble(t, func(r *rig) {
		c := r.cluster(nil)
		places := c.placesOf(30, func() { r.send(c.client, numbers(30)...) })
		require.Subset(r, places, []int{0, 1, 2})
		require.Equal(r, 1, countLines(r, "header=user"))
	})
}

func TestAPanicInAnyPartReachesTheCaller(t *testing.T) {
	for _, name := range []string{"a", "c"} {
		c := (&rig{T: t}).cluster(nil, rpcclient.WithHooks(rpcclient.Hooks{OnAttempt: func(a rpcclient.Attempt) {
			if a.Host.Name == name {
				panic("in a hook")
			}
		}}))
		require.PanicsWithValue(t, "in a hook", func() { _ = c.client.AppendBatch(t.Context(), mixed(30, 30)) })
	}
}

func TestNestedClientsAreRoutedByKeyUnderTheirNames(t *testing.T) {
	inBubble(t, func(r *rig) {
		c, events := r.cluster(nil), mixed(30, 30)
		usual := c.places(events)
		var children []rpcclient.RpcClient
		for i, name := range []string{"a", "b", "c"} {
			children = append(children, r.client(merge(failover, hostsOf(c.servers[i])), rpcclient.WithName(name)))
		}
		parent, err := rpcclient.NewLoadBalancing(children, props{"host-selector": "hash", "hash-header": "user"})
		require.NoError(r, err)
		defer parent.Close()
		c.client = parent
		require.Equal(r, usual, c.places(events))
	})
}

func TestHashNeedsAHeaderAndLoadBalancing(t *testing.T) {
	for key, p := range map[string]props{"hash-header": {"hash-header": ""}, "host-selector": failover} {
		_, err := rpcclient.New(merge(byKey, props{"hosts": "127.0.0.1:1"}, p))
		var wrong *rpcclient.ConfigError
		require.ErrorAs(t, err, &wrong)
		require.Equal(t, key, wrong.Key)
	}
}

func TestARefusalOfMovedKeysDoesNotHideThatTheirNewHostWasBusy(t *testing.T) {
	inBubble(t, func(r *rig) {
		c := r.cluster(nil)
		events := []event.Event{keyed("2", "0"), keyed("0", "1")}
		require.Equal(r, []int{0, 1}, c.places(events))
		c.servers[0].InjectNext(1, testserver.Busy)
		c.servers[0].InjectNext(1, testserver.NeverFits)
		c.servers[1].Stop()
		c.servers[2].Stop()
		require.ErrorIs(r, c.client.AppendBatch(r.Context(), events), rpcclient.ErrBusy)
	})
}

func TestAnEventThatNeverFitsItsHostIsBlamedAndMovesNowhere(t *testing.T) {
	inBubble(t, func(r *rig) {
		c, events := r.cluster(nil), mixed(12, 12)
		usual := c.places(events)
		c.servers[2].Inject(testserver.NeverFits)
		failure := r.failure(c.client.AppendBatch(r.Context(), events))
		require.True(r, rpcclient.NeverFits(failure))
		require.Equal(r, slices.Index(usual, 2), failure.Delivered)
	})
}
