//go:build interop

package interop_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Of three agents in one directory, one is killed, one is frozen and one stays alive.
func (s *faultSite) onlyExpiredListsAreAdopted(t *testing.T) {
	const expiryMillis = 5000 // an agent renews its leases every second
	require.NoError(t, s.ExpireLeasesAfter(t.Context(), expiryMillis))
	defer func() { assert.NoError(t, s.ExpireLeasesAfter(t.Context(), 60_000)) }()
	sent := 0
	deliver := func(l *faultRun) {
		l.sent = sent
		l.deliver(30)
		sent = l.sent
	}
	live, dead, frozen := s.startAgent(t, "filePrefix = live"), s.startAgent(t, "filePrefix = dead"), s.startAgent(t, "filePrefix = frozen")
	for _, l := range []*faultRun{live, dead, frozen, live, dead, frozen} {
		deliver(l)
	}
	live.set("", "file java.1.tmp")
	require.NoError(t, dead.agent.Kill())
	require.NoError(t, frozen.agent.Signal(syscall.SIGSTOP))

	heir := s.startAgent(t, "filePrefix = heir")
	heir.await(func() (bool, error) {
		finished, _ := heir.files()
		return len(finished) >= 6, nil
	})
	require.NoError(t, frozen.agent.Signal(syscall.SIGCONT))
	deliver(frozen)
	deliver(live)
	finished, inUse := heir.files()
	assert.Len(t, finished, 6)
	assert.Len(t, inUse, 7, "those of the live agent, the new ones of the frozen agent, and Java's")
	for _, file := range finished {
		assert.NotContains(t, file.Path, "/live.")
	}
	assert.NotContains(t, live.agent.Log(), "component is failing")

	require.NoError(t, s.Delete(t.Context(), heir.dir+"/java.1.tmp"))
	for _, l := range []*faultRun{live, frozen, heir} {
		l.stop()
	}
	heir.sent = sent
	assert.Zero(t, heir.verify())
	lists, err := s.List(t.Context(), heir.dir+"/_millrace/open-files")
	require.NoError(t, err)
	assert.Empty(t, lists)
}
