//go:build soak && linux

package soak

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/agentproc"
	"example.com/millrace/agent/test/internal/kubelet"
	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

// backlogged returns a running agent that holds count events, and its next hop, which rejects every call.
func backlogged(t *testing.T, count int, keys string) (*node, *testserver.Server) {
	t.Helper()
	next := testserver.New(t, testserver.WithLogger(quiet))
	next.Inject(testserver.Reject)
	n := newNode(t, "only", "127.0.0.2", firstTier(next.Addr()))
	n.extraKeys = keys
	require.NoError(t, n.start(t.Context()))
	n.send(t, count)
	return n, next
}

func (n *node) send(t *testing.T, count int) {
	t.Helper()
	client, err := rpcclient.New(rpcclient.Properties{"hosts": n.addr()})
	require.NoError(t, err)
	defer client.Close()
	for i := range count {
		require.NoError(t, client.Append(t.Context(), event.NewText(kubelet.LineText("app", 0, i), nil)))
	}
}

// exhaustDisk fills the node's disk until free is called.
func (n *node) exhaustDisk(t *testing.T) (free func()) {
	t.Helper()
	path := filepath.Join(n.disk(), "filler")
	require.ErrorIs(t, os.WriteFile(path, make([]byte, 256<<20), 0o600), syscall.ENOSPC)
	return func() { require.NoError(t, os.Remove(path)) }
}

func awaitEvents(t *testing.T, n *node, next *testserver.Server, count int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := next.Wait(ctx, count)
	require.NoError(t, err, n.agent.Log())
}

func TestAnAgentOnAFullDiskStartsAndDrains(t *testing.T) {
	n, next := backlogged(t, 1000, "")
	require.NoError(t, n.agent.Stop(t.Context()))
	free := n.exhaustDisk(t)
	next.Clear()
	require.NoError(t, os.WriteFile(filepath.Join(n.logs(), "app.log"), []byte("file 0 0 one\nfile 0 1 two\n"), 0o600))
	require.NoError(t, n.start(t.Context()))
	awaitEvents(t, n, next, 1000)
	free()
	awaitEvents(t, n, next, 1002)
	require.NoError(t, n.agent.Stop(t.Context()))
}

func TestAStopOnAFullDiskSavesOnceThereIsSpace(t *testing.T) {
	n, next := backlogged(t, 0, "agent.channels.disk.type = memory\n")
	free := n.exhaustDisk(t)
	n.send(t, 1000)
	awaitLog := func(text string) {
		require.NoError(t, agentproc.Poll(t.Context(), func() (bool, error) { return strings.Contains(n.agent.Log(), text), nil }), text)
	}
	awaitLog("save_failed")
	stopped := make(chan error)
	go func() { stopped <- n.agent.Stop(t.Context()) }()
	awaitLog("agent stopping")
	free()
	require.NoError(t, <-stopped)

	next.Clear()
	require.NoError(t, n.start(t.Context()))
	awaitEvents(t, n, next, 1000)
}
