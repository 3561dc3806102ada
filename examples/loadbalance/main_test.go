package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/millrace/testserver"
)

func TestAgentsShareTheEventsUntilOneStops(t *testing.T) {
	a, b := testserver.New(t), testserver.New(t)
	shipped, err := os.ReadFile("client.properties")
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "client.properties")
	text := strings.NewReplacer("127.0.0.1:41414", a.Addr(), "127.0.0.1:41415", b.Addr()).Replace(string(shipped))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))

	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, path))
	require.Equal(t, "a is up and stored 5 events\nb is up and stored 5 events\n", out.String())

	a.Stop()
	require.NoError(t, run(t.Context(), &out, path))
	require.Len(t, a.Events(), 5)
	require.Len(t, b.Events(), 15)
}
