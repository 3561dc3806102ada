package audit_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/examples/audit"
	"example.com/millrace/rpcclient"
	"example.com/millrace/testserver"
)

func newTrail(t *testing.T) (audit.Trail, *testserver.Server) {
	t.Helper()
	agent := testserver.New(t)
	client, err := rpcclient.New(agent.Properties())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return audit.Trail{Client: client}, agent
}

func TestARecordNamesItsUser(t *testing.T) {
	trail, agent := newTrail(t)

	require.NoError(t, trail.Record(t.Context(), "admin", "log in"))

	require.Equal(t, []event.Event{event.NewText("log in", map[string]string{"user": "admin"})}, agent.Events())
}

func TestAFullAgentIsAnError(t *testing.T) {
	trail, agent := newTrail(t)
	agent.Inject(testserver.Reject)

	require.ErrorIs(t, trail.Record(t.Context(), "admin", "log in"), rpcclient.ErrRejected)

	require.Empty(t, agent.Events())
}

func TestRecordingResumesAfterARestart(t *testing.T) {
	trail, agent := newTrail(t)
	agent.Stop()
	require.Error(t, trail.Record(t.Context(), "admin", "log in"))

	require.NoError(t, agent.Start())

	require.NoError(t, trail.Record(t.Context(), "admin", "log in"))
	require.Len(t, agent.Events(), 1)
}
