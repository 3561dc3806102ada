package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/internal/pace"
)

const (
	// checkInterval is how often the server makes sure that its socket is there.
	checkInterval = time.Second
	// writeTimeout keeps a client that has been suspended from blocking other commands.
	writeTimeout = 10 * time.Second
	// cancelledWriteTimeout keeps a client that does not read from delaying the agent's stop.
	cancelledWriteTimeout = time.Second
	maxRequest            = 1 << 20
)

var (
	errClientCancelled = errors.New("the command was cancelled")
	errStopping        = errors.New("the agent is stopping")
)

// Serve runs the commands that clients call, until ctx ends and every command has returned.
// The caller must hold the lock of stateDir. If the socket cannot be made, or is deleted,
// Serve tries again.
func Serve(ctx context.Context, stateDir string, log *slog.Logger, handlers []Handler) {
	var commands sync.WaitGroup
	defer commands.Wait()
	path := filepath.Join(stateDir, socketName)
	for warned := false; ; {
		err := listen(ctx, path, handlers, &commands)
		if err != nil && !warned {
			log.Warn("cannot listen for commands such as status", "socket", path, "error", err)
		}
		warned = err != nil
		if !pace.Sleep(ctx, checkInterval) {
			return
		}
	}
}

// listen serves until ctx ends, or the socket fails or is deleted.
func listen(ctx context.Context, path string, handlers []Handler, commands *sync.WaitGroup) error {
	_ = os.Remove(path) // a killed agent leaves it behind, and Listen reports any other cause
	listener, err := Listen(path)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(path) }() // the next start does it otherwise
	listening, stop := context.WithCancel(ctx)
	defer stop()
	commands.Go(func() {
		defer listener.Close()
		for pace.Sleep(listening, checkInterval) {
			if _, err := os.Lstat(path); err != nil {
				return
			}
		}
	})
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		}
		if err != nil {
			return err
		}
		commands.Go(func() { serveConn(ctx, conn, handlers) })
	}
}

func serveConn(serving context.Context, conn net.Conn, handlers []Handler) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(serving))
	defer context.AfterFunc(serving, func() { cancel(errStopping) })()
	var reading sync.WaitGroup
	defer reading.Wait()
	defer conn.Close()
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() {
		_ = conn.SetReadDeadline(time.Now()) // if conn is closed, reads and writes fail too
		_ = conn.SetWriteDeadline(time.Now().Add(cancelledWriteTimeout))
	})()

	var req request
	decoder := json.NewDecoder(io.LimitReader(conn, maxRequest))
	if decoder.Decode(&req) != nil {
		return
	}
	reading.Go(func() {
		_, _ = decoder.Token() // returns when the client sends more, or disconnects
		cancel(errClientCancelled)
	})

	handler := handlerOf(req, handlers)
	var sendErr error
	send := func(next response) {
		switch {
		case sendErr != nil:
			return // half of a line may have been written
		case ctx.Err() != nil:
			_ = conn.SetWriteDeadline(time.Now().Add(cancelledWriteTimeout))
		case !handler.readOnly:
			_ = conn.SetWriteDeadline(time.Now().Add(writeTimeout))
		}
		sendErr = json.NewEncoder(conn).Encode(next)
		if sendErr != nil {
			cancel(sendErr)
		}
	}
	var result any
	err := lifecycle.Guard(func() (err error) {
		result, err = handler.run(ctx, req.Args, func(update any) { send(response{Update: update}) })
		return err
	})
	last := response{Done: true, Result: encode(result)}
	if err != nil {
		last.Error = err.Error()
	}
	send(last)
}

func handlerOf(req request, handlers []Handler) Handler {
	if i := slices.IndexFunc(handlers, func(h Handler) bool { return h.name == req.Command }); i >= 0 && req.Version == version {
		return handlers[i]
	}
	return Handler{run: func(context.Context, json.RawMessage, func(any)) (any, error) {
		return nil, fmt.Errorf("the running agent does not support command %q in protocol version %d: use the same millrace binary as the agent", req.Command, req.Version)
	}}
}

func encode(value any) json.RawMessage {
	text, _ := json.Marshal(value) // commands use only types that it can encode
	return text
}
