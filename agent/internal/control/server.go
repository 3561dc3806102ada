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
	"sync"
	"time"

	"example.com/millrace/agent/internal/lifecycle"
	"example.com/millrace/internal/pace"
)

const (
	// checkInterval is how often the server makes sure that its socket is there.
	checkInterval = time.Second
	// ioTimeout keeps a client that has been suspended from blocking a command.
	ioTimeout  = 10 * time.Second
	maxRequest = 1 << 20
)

// A Handler runs a command. It may call update, from one goroutine. Its result is sent
// even with an error.
type Handler func(ctx context.Context, args json.RawMessage, update func(any)) (result any, err error)

// A Server runs the commands of [Call].
type Server struct {
	Network  Network
	StateDir string
	Log      *slog.Logger
	Commands map[string]Handler
}

// Serve runs until ctx ends and every command has returned. The caller must hold the
// state directory. If the socket cannot be made, or is deleted, Serve tries again.
func (s *Server) Serve(ctx context.Context) {
	var commands sync.WaitGroup
	defer commands.Wait()
	path := filepath.Join(s.StateDir, socketName)
	for warned := false; ; {
		err := s.listen(ctx, path, &commands)
		if err != nil && !warned {
			s.Log.Warn("cannot listen for commands such as replay", "socket", path, "error", err)
		}
		warned = err != nil
		if !pace.Sleep(ctx, checkInterval) {
			return
		}
	}
}

// listen serves until ctx ends, or the socket fails or is deleted.
func (s *Server) listen(ctx context.Context, path string, commands *sync.WaitGroup) error {
	_ = os.Remove(path) // a killed agent leaves it behind, and Listen reports any other cause
	listener, err := s.Network.Listen(path)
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
		commands.Go(func() { s.serveConn(ctx, conn) })
	}
}

func (s *Server) serveConn(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancelCause(ctx)
	var reading sync.WaitGroup
	defer reading.Wait()
	defer conn.Close()
	defer cancel(nil)

	requests := make(chan request, 1)
	reading.Go(func() {
		defer cancel(errors.New("the client cancelled the command"))
		var req request
		if decoder := json.NewDecoder(io.LimitReader(conn, maxRequest)); decoder.Decode(&req) == nil {
			requests <- req
			_, _ = decoder.Token() // returns when the client sends more, or disconnects
		}
	})
	var req request
	select {
	case req = <-requests:
	case <-ctx.Done():
		return
	}

	send := func(r response) {
		_ = conn.SetWriteDeadline(time.Now().Add(ioTimeout)) // if it is closed, Encode fails too
		if err := json.NewEncoder(conn).Encode(r); err != nil {
			cancel(err)
		}
	}
	result, err := s.run(ctx, req, func(update any) { send(response{Update: encode(update)}) })
	last := response{Done: true, Result: encode(result)}
	if err != nil {
		last.Error = err.Error()
	}
	send(last)
}

func (s *Server) run(ctx context.Context, req request, update func(any)) (result any, err error) {
	defer lifecycle.Catch(&err)
	handler := s.Commands[req.Command]
	if handler == nil || req.Version != version {
		return nil, fmt.Errorf("the running agent does not support command %q in protocol version %d: use the same millrace binary as the agent", req.Command, req.Version)
	}
	return handler(ctx, req.Args, update)
}

func encode(value any) json.RawMessage {
	text, _ := json.Marshal(value) // commands use only types that it can encode
	return text
}
