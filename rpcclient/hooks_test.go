package rpcclient_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/testlog"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestSeveralHooksAllRunInOrder(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.server()
		var seen testlog.Buffer
		hooks := func(name string) rpcclient.Option {
			return rpcclient.WithHooks(rpcclient.Hooks{
				OnAttempt:        func(rpcclient.Attempt) { fmt.Fprint(&seen, name, ":attempt ") },
				OnAttemptContext: func(context.Context, rpcclient.Attempt) { fmt.Fprint(&seen, name, ":context ") },
				OnHostChange:     func(rpcclient.HostChange) { fmt.Fprint(&seen, name, ":change ") },
			})
		}
		client := r.client(hostsOf(s), hooks("a"), rpcclient.WithHooks(rpcclient.Hooks{}), hooks("b"))
		s.Inject(testserver.Reject)
		require.Error(r, client.Append(r.Context(), text("x")))
		require.Equal(r, "a:change b:change a:attempt b:attempt a:context b:context ", seen.String())
	})
}

func TestAHookGetsTheCallersContextAndTheTimesOfEachAttempt(t *testing.T) {
	type key struct{}
	inBubble(t, func(r *rig) {
		a, b := r.server(), r.server()
		a.Inject(testserver.Hang)
		var seen testlog.Buffer
		began := time.Now()
		client := r.client(merge(failover, hostsOf(a, b)), rpcclient.WithName("audit"), rpcclient.WithHooks(rpcclient.Hooks{
			OnAttemptContext: func(ctx context.Context, a rpcclient.Attempt) {
				fmt.Fprintln(&seen, ctx.Value(key{}), a.Client, a.Start.Sub(began), a.Duration, a.Retries, a.InDoubt)
			},
		}))
		require.NoError(r, client.AppendBatch(context.WithValue(r.Context(), key{}, "trace"), numbered(3)))
		require.Equal(r, "trace audit 0s 20s 0 3\ntrace audit 20s 0s 1 0\n", seen.String())
	})
}

func TestNestedClientsShowTheirNamesAndHostsInStats(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b, c := r.server(), r.server(), r.server()
		client, err := rpcclient.NewFailover([]rpcclient.RpcClient{
			r.client(merge(balanced, hostsOf(a, b)), rpcclient.WithName("east")),
			r.client(merge(balanced, hostsOf(c))),
			r.client(hostsOf(c), rpcclient.WithName("last resort")),
		}, nil, rpcclient.WithName("all"))
		require.NoError(r, err)
		defer client.Close()
		r.send(client, "1", "2", "3")

		stats := rpcclient.StatsOf(client)
		require.Equal(r, "all", stats.Name)
		for i, name := range []string{"east", "client 2", "last resort"} {
			require.Equal(r, name, stats.Hosts[i].Host.Name)
		}
		require.Len(r, stats.Nested, 2)
		east := stats.Nested[0]
		require.Equal(r, []string{"east", "client 2"}, []string{east.Name, stats.Nested[1].Name})
		require.Equal(r, b.Addr(), east.Hosts[1].Host.String())
		require.Equal(r, []uint64{3, 2, 1}, []uint64{stats.Hosts[0].Events, east.Hosts[0].Events, east.Hosts[1].Events})
	})
}
