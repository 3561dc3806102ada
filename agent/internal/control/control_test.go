package control

import (
	"context"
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
func serve(t *testing.T, handlers ...Handler) Address {
	t.Helper()
	dir := filepath.Join(t.TempDir(), strings.Repeat("d", 120))
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, socketName), nil, 0o600), "as a killed agent leaves it")
	return serveIn(t, dir, handlers...)
}

func serveIn(t *testing.T, dir string, handlers ...Handler) Address {
	t.Helper()
	address := Address{Network: Unix{}, StateDir: dir}
	var serving sync.WaitGroup
	serving.Go(func() {
		(&Server{Address: address, Log: slog.Default(), Handlers: handlers}).Serve(t.Context())
	})
	t.Cleanup(serving.Wait)
	return address
}

var echo = Command[string, int, string]{Name: "echo"}

func TestACancelledCommandStillGivesItsResult(t *testing.T) {
	address := serve(t, echo.Handle(func(ctx context.Context, args string, update func(int)) (string, error) {
		update(1)
		<-ctx.Done()
		return args, errors.New("interrupted")
	}))
	ctx, cancel := context.WithCancel(t.Context())
	result, err := echo.Call(ctx, address, "hello", func(int) error { cancel(); return nil })
	cancel()
	require.EqualError(t, err, "interrupted")
	assert.Equal(t, "hello", result)
}

func TestAReadOnlyCallDoesNotWaitForAnAgentThatHangs(t *testing.T) {
	look := Command[None, None, None]{Name: "look", ReadOnly: true}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	address := serve(t, look.Handle(func(context.Context, None, func(None)) (None, error) {
		cancel()
		<-t.Context().Done()
		return None{}, nil
	}))
	_, err := look.Call(ctx, address, None{}, nil)
	require.ErrorIs(t, err, context.Canceled)
}

func TestBadRequestsAndPanicsLeaveTheServerWorking(t *testing.T) {
	address := serve(t, echo.Handle(func(context.Context, string, func(int)) (string, error) { panic("a bug") }))
	conn, err := dial(t.Context(), address)
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte("GET / HTTP/1.0\r\n\r\n"))
	require.NoError(t, err)
	for name, want := range map[string]string{"echo": "a bug", "other": `command "other"`} {
		_, err := Command[string, None, None]{Name: name}.Call(t.Context(), address, "", nil)
		assert.ErrorContains(t, err, want)
	}
}
