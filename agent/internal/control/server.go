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

// A Server runs the commands that clients call.
type Server struct {
	Address
	Log      *slog.Logger
	Handlers []Handler
}

var (
	errClientCancelled = errors.New("the client cancelled the command")
	errStopping        = errors.New("the agent is stopping")
)

// Serve runs until ctx ends and every command has returned. The caller must hold the
// state directory. If the socket cannot be made, or is deleted, Serve tries again.
func (s *Server) Serve(ctx context.Context) {
	var commands sync.WaitGroup
	defer commands.Wait()
	path := s.socket()
	for warned := false; ; {
		err := s.listen(ctx, path, &commands)
		if err != nil && !warned {
			s.Log.Warn("cannot listen for commands such as status", "socket", path, "error", err)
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

func (s *Server) serveConn(serving context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(serving))
	defer context.AfterFunc(serving, func() { cancel(errStopping) })()
	var reading sync.WaitGroup
	defer reading.Wait()
	defer conn.Close()
	defer cancel(nil)

	requests := make(chan request, 1)
	reading.Go(func() {
		defer cancel(errClientCancelled)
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

	handler := s.handlerOf(req)
	out := &responder{conn: conn, noTimeout: handler.readOnly, cancel: cancel}
	defer context.AfterFunc(ctx, func() { out.limit(cancelledWriteTimeout) })()
	var result any
	err := lifecycle.Guard(func() (err error) {
		result, err = handler.run(ctx, req.Args, func(update any) { out.send(ctx, response{Update: update}) })
		return err
	})
	last := response{Done: true, Result: encode(result)}
	if err != nil {
		last.Error = err.Error()
	}
	out.send(ctx, last)
}

func (s *Server) handlerOf(req request) Handler {
	if i := slices.IndexFunc(s.Handlers, func(h Handler) bool { return h.name == req.Command }); i >= 0 && req.Version == version {
		return s.Handlers[i]
	}
	return Handler{run: func(context.Context, json.RawMessage, func(any)) (any, error) {
		return nil, fmt.Errorf("the running agent does not support command %q in protocol version %d: use the same millrace binary as the agent", req.Command, req.Version)
	}}
}

// A responder writes a command's responses, and cancels the command if it cannot.
type responder struct {
	conn      net.Conn
	noTimeout bool // until the command is cancelled
	cancel    context.CancelCauseFunc
	err       error
}

func (r *responder) send(ctx context.Context, next response) {
	switch {
	case r.err != nil:
		return // half of a line may have been written
	case ctx.Err() != nil:
		r.limit(cancelledWriteTimeout)
	case !r.noTimeout:
		r.limit(writeTimeout)
	}
	r.err = json.NewEncoder(r.conn).Encode(next)
	if r.err != nil {
		r.cancel(r.err)
	}
}

func (r *responder) limit(timeout time.Duration) {
	_ = r.conn.SetWriteDeadline(time.Now().Add(timeout)) // if it is closed, writes fail too
}

func encode(value any) json.RawMessage {
	text, _ := json.Marshal(value) // commands use only types that it can encode
	return text
}
