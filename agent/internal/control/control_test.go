package control

import (
	"context"
	"errors"
	"io"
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
func serve(t *testing.T, handlers ...Handler) (stateDir string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), strings.Repeat("d", 120))
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, socketName), nil, 0o600), "as a killed agent leaves it")
	return serveIn(t, dir, handlers...)
}

func serveIn(t *testing.T, dir string, handlers ...Handler) (stateDir string) {
	t.Helper()
	var serving sync.WaitGroup
	serving.Go(func() { Serve(t.Context(), dir, slog.Default(), handlers) })
	t.Cleanup(serving.Wait)
	return dir
}

var echo = Command[string, int, string]{Name: "echo"}

func TestACancelledCommandStillGivesItsResult(t *testing.T) {
	dir := serve(t, echo.Handle(func(ctx context.Context, args string, update func(int)) (string, error) {
		update(1)
		<-ctx.Done()
		return args, errors.New("interrupted")
	}))
	ctx, cancel := context.WithCancel(t.Context())
	result, err := echo.Call(ctx, dir, "hello", func(int) error { cancel(); return nil })
	cancel()
	require.EqualError(t, err, "interrupted")
	assert.Equal(t, "hello", result)
}

func TestAReadOnlyCallDoesNotWaitForAnAgentThatHangs(t *testing.T) {
	look := Command[None, None, None]{Name: "look", ReadOnly: true}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	dir := serve(t, look.Handle(func(context.Context, None, func(None)) (None, error) {
		cancel()
		<-t.Context().Done()
		return None{}, nil
	}))
	_, err := look.Call(ctx, dir, None{}, nil)
	require.ErrorIs(t, err, context.Canceled)
}

func TestBadRequestsAndPanicsLeaveTheServerWorking(t *testing.T) {
	dir := serve(t, echo.Handle(func(context.Context, string, func(int)) (string, error) { panic("a bug") }))
	conn, err := dial(t.Context(), dir)
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte("GET / HTTP/1.0\r\n\r\n"))
	require.NoError(t, err)
	for name, want := range map[string]string{"echo": "a bug", "other": `command "other"`} {
		_, err := Command[string, None, None]{Name: name}.Call(t.Context(), dir, "", nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestAClientThatSendsNoRequestDoesNotDelayTheStop(t *testing.T) {
	dir := t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { Serve(ctx, dir, slog.Default(), nil) })
	silent, err := dial(ctx, dir)
	require.NoError(t, err)
	defer silent.Close()
	_, err = echo.Call(ctx, dir, "", nil)
	require.ErrorContains(t, err, "does not support", "so the earlier connection has been accepted too")

	stop()
	serving.Wait()
	_, err = silent.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
}
