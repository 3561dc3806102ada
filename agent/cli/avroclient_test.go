package cli

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/testserver"
)

// spoolWith makes the directory "in", with files that have long been unchanged.
func spoolWith(t *testing.T, files map[string]string) {
	t.Helper()
	require.NoError(t, os.Mkdir("in", 0o700))
	for name, content := range files {
		require.NoError(t, os.WriteFile("in/"+name, []byte(content), 0o600))
		require.NoError(t, os.Chtimes("in/"+name, time.Unix(1e9, 0), time.Unix(1e9, 0)))
	}
}

func TestAvroClientSendsADirectoryOnce(t *testing.T) {
	agent := testserver.New(t)
	inDirWith(t, map[string]string{"headers": "k = v", "props": "hosts = " + agent.Addr()})
	spoolWith(t, map[string]string{"a": "1\r\n2\r\n", "oldfileSuffix": "sent by Flume\n"})
	require.NoError(t, os.WriteFile("in/fresh", []byte("3"), 0o600))

	for range 2 {
		require.Zero(t, run(t, "", "avro-client", "-P", "props", "-R", "headers", "--dirname", "in"))
	}
	headers := map[string]string{"k": "v"}
	require.Equal(t, []event.Event{event.NewText("1", headers), event.NewText("2", headers), event.NewText("3", headers)}, agent.Events())
	require.FileExists(t, "in/a.COMPLETED")
	require.FileExists(t, "in/fresh.COMPLETED")
}

func TestAvroClientKeepsAFileUntilItIsStored(t *testing.T) {
	agent := testserver.New(t)
	inDirWith(t, map[string]string{"props": "max-event-size = 1024\nhosts = " + agent.Addr()})
	spoolWith(t, map[string]string{"a": strings.Repeat("x", 1500)})
	args := []string{"avro-client", "-P", "props", "--dirname", "in", "--retry-for", "0"}

	agent.Stop()
	got := run(t, "", args...)
	require.Equal(t, exitFailure, got.status)
	require.Contains(t, got.stderr, "0 lines stored")
	require.FileExists(t, "in/a")

	require.NoError(t, agent.Start())
	require.Zero(t, run(t, "", args...))
	pieces := agent.Events()
	require.Len(t, pieces, 2)
	require.Equal(t, strings.Repeat("x", 1500), string(pieces[0].Body)+string(pieces[1].Body))
}
