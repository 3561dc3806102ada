package control

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve runs a server in a directory whose path is too long for a socket's address.
func serve(t *testing.T, commands map[string]Handler) (dir string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), strings.Repeat("d", 120))
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, socketName), nil, 0o600), "as a killed agent leaves it")
	var serving sync.WaitGroup
	serving.Go(func() {
		(&Server{Network: Unix{}, StateDir: dir, Log: slog.Default(), Commands: commands}).Serve(t.Context())
	})
	t.Cleanup(serving.Wait)
	return dir
}

func TestACancelledCommandStillGivesItsResult(t *testing.T) {
	dir := serve(t, map[string]Handler{"echo": func(ctx context.Context, args json.RawMessage, update func(any)) (any, error) {
		update(1)
		<-ctx.Done()
		return args, errors.New("interrupted")
	}})
	ctx, cancel := context.WithCancel(t.Context())
	result, err := Call[int, string](ctx, Unix{}, dir, "echo", "hello", func(int) { cancel() })
	cancel()
	require.EqualError(t, err, "interrupted")
	assert.Equal(t, "hello", result)
}

func TestBadRequestsAndPanicsLeaveTheServerWorking(t *testing.T) {
	dir := serve(t, map[string]Handler{"panic": func(context.Context, json.RawMessage, func(any)) (any, error) { panic("a bug") }})
	conn, err := dial(t.Context(), Unix{}, filepath.Join(dir, socketName))
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte("GET / HTTP/1.0\r\n\r\n"))
	require.NoError(t, err)
	for command, want := range map[string]string{"panic": "a bug", "other": `command "other"`} {
		_, err := Call[int, any](t.Context(), Unix{}, dir, command, nil, nil)
		assert.ErrorContains(t, err, want)
	}
}
