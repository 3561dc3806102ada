package rpcclient_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/internal/testlog"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func countLines(r *rig, text string) int { return strings.Count(r.logs.String(), text) }

func TestStatsCountEachHost(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b := r.server(), r.server()
		client := r.client(merge(failover, hostsOf(a, b), props{"batch-size": "4"}))
		require.NoError(r, client.Append(r.Context(), event.NewText("abc", map[string]string{"k": "v"})))
		a.Inject(testserver.Reject)
		require.NoError(r, client.AppendBatch(r.Context(), numbered(10)))
		time.Sleep(500 * time.Millisecond)

		stats := statsOf(client)
		require.Equal(r, a.Addr(), stats[0].Host.String())
		require.Equal(r, []rpcclient.HostStats{
			{Host: stats[0].Host, State: rpcclient.HostDown, Penalty: 1500 * time.Millisecond, Calls: 2, Failures: 1, Events: 1, Bytes: 5},
			{Host: stats[1].Host, State: rpcclient.HostUp, Calls: 3, Events: 10, Bytes: 10},
		}, stats)
	})
}

func TestHooksSeeEachAttemptAndEachChange(t *testing.T) {
	inBubble(t, func(r *rig) {
		a, b := r.server(), r.server()
		a.InjectNext(1, testserver.Drop)
		b.Inject(testserver.Delay(time.Millisecond))
		var seen testlog.Buffer
		client := r.client(merge(failover, props{"hosts": "a b", "hosts.a": a.Addr(), "hosts.b": b.Addr()}), rpcclient.WithHooks(rpcclient.Hooks{
			OnAttempt: func(a rpcclient.Attempt) {
				fmt.Fprintln(&seen, "attempt", a.Host.Name, a.Events, a.Bytes, a.Duration, a.Err == nil)
			},
			OnHostChange: func(c rpcclient.HostChange) { fmt.Fprintln(&seen, c.Host.Name, c.State, c.Penalty, c.Err == nil) },
		}))
		r.send(client, "abc")
		time.Sleep(3 * time.Second)
		require.Equal(r, "a down 2s false\nattempt a 1 3 0s false\nattempt b 1 3 1ms true\n"+
			"attempt a 0 0 0s true\na up 0s true\n", seen.String())
	})
}

func TestAHookMayUseTheClient(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.server()
		var client rpcclient.RpcClient
		client = r.client(hostsOf(s), rpcclient.WithHooks(rpcclient.Hooks{OnHostChange: func(c rpcclient.HostChange) {
			r.send(client, c.State.String())
		}}))
		s.InjectNext(1, testserver.Reject)
		require.Error(r, client.Append(r.Context(), text("x")))
		require.Equal(r, []string{"down", "up"}, bodies(s))
	})
}

func TestAnOutageLogsOneLineEachWay(t *testing.T) {
	for _, kind := range []props{{}, failover, balanced} {
		inBubble(t, func(r *rig) {
			s := r.server()
			client := r.client(merge(kind, hostsOf(s)))
			s.Stop()
			for range 100 {
				require.Error(r, client.Append(r.Context(), text("x")))
				time.Sleep(time.Second)
			}
			require.NoError(r, s.Start())
			r.send(client, numbers(100)...)
			require.Equal(r, 1, countLines(r, "level=WARN"))
			require.Equal(r, 1, countLines(r, "level=INFO"))
			require.Equal(r, 2, countLines(r, "\n"))
		})
	}
}
