package agent_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/internal/filesys/ownertest"
)

func TestRootDoesNotRunInAnotherUsersStateDirectory(t *testing.T) {
	r := newHarness(t, "channels = c\nchannels.c.type = memory\nsinks = k\nsinks.k.type = null\nsinks.k.channel = c")
	r.load()
	require.NoError(t, r.Drain(t.Context()))
	ownertest.GiveAway(t, r.ownDir())
	r.load()
	require.ErrorContains(t, r.Drain(t.Context()), ownertest.Refusal)
}
