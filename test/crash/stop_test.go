//go:build unix

package crash_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func TestStopWithFullMemoryChannelAndDeadSinkLosesNothing(t *testing.T) {
	t.Parallel()
	const capacity = 5000
	channelKeys := fmt.Sprintf(`
agent.channels.held.type = memory
agent.channels.held.capacity = %d
agent.channels.held.keep-alive = 0
`, capacity)

	for name, tc := range map[string]struct {
		die          func(*testserver.Server)
		deadRestarts int
	}{
		"down, and still down after a restart": {(*testserver.Server).Stop, 1},
		"hung":                                 {func(s *testserver.Server) { s.Inject(testserver.Hang) }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, dead := t.TempDir(), testserver.New(t)
			tc.die(dead)
			sent := numberedBatch(0, 0, capacity+2)

			agent := launch(t, dir, channelKeys+rpcSinkKeys(t, dead))
			client := connect(t, agent)
			require.NoError(t, client.AppendBatch(t.Context(), sent[:capacity]))
			require.ErrorIs(t, client.Append(t.Context(), sent[capacity]), rpcclient.ErrRejected, "the channel must be full")
			require.NoError(t, agent.Stop(t.Context()))
			for range tc.deadRestarts {
				agent = launch(t, dir, channelKeys+rpcSinkKeys(t, dead))
				connect(t, agent)
				require.NoError(t, agent.Stop(t.Context()))
			}

			// The second run shows that what the first delivered is not kept.
			live := testserver.New(t)
			for _, held := range []int{capacity, capacity + 1} {
				agent = launch(t, dir, channelKeys+rpcSinkKeys(t, live))
				await(t, live, held)
				require.NoError(t, connect(t, agent).Append(t.Context(), sent[held]))
				await(t, live, held+1)
				require.NoError(t, agent.Stop(t.Context()))
			}
			got := live.Events()
			require.Equal(t, len(sent), len(got), "number of events") //nolint:testifylint // Len would print megabytes
			for i := range sent {
				require.Equal(t, asLine(sent[i]), asLine(got[i]), "event %d", i)
			}
		})
	}
}

func await(t *testing.T, s *testserver.Server, events int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := s.Wait(ctx, events)
	require.NoError(t, err)
}
