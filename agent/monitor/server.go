// Package monitor serves an agent's metrics, its health and a live page over
// HTTP. [Listen] starts a server from Flume's -D settings, and [Handler] gives
// the same endpoints to a program that has its own.
package monitor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/logqueue"
	"example.com/millrace/internal/ownlog"
)

const (
	readTimeout    = 10 * time.Second
	writeTimeout   = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	closeTimeout   = time.Second
	maxHeaderBytes = 32 << 10
)

// A Server serves [Handler] on a port of its own, with TLS and authentication if
// they are set.
type Server struct {
	setup    component.Setup
	settings atomic.Pointer[settings]
	addr     net.Addr
	http     *http.Server
	serving  sync.WaitGroup
}

// Listen starts the server that the flume.monitoring.* properties in defines ask
// for. It returns nil and no error if they ask for none. status is called for each
// request, concurrently. A nil log means [slog.Default].
func Listen(defines map[string]string, status func() agent.Status, log *slog.Logger) (*Server, error) {
	log, _ = logqueue.Wrap(log) // net/http logs from its accept loop
	s := &Server{setup: component.Setup{Defines: defines, Log: log}}
	first, err := readSettings(s.setup)
	if err != nil || !first.on {
		return nil, err
	}
	s.settings.Store(first)
	listener, err := net.Listen("tcp", first.listener.Address())
	if err != nil {
		return nil, fmt.Errorf("monitoring: %w; check -D%sport and -D%[2]sbind", err, definePrefix)
	}
	if first.tls != nil {
		listener = tls.NewListener(listener, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			return s.settings.Load().handshakeConfig(hello)
		}})
	}
	handler := Handler(status)
	s.addr, s.http = listener.Addr(), &http.Server{
		Handler:        http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.settings.Load().guard(w, r, handler) }),
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       ownlog.ForHTTP(ownlog.NewLimited(log).With("server", "monitoring")),
	}
	s.serving.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the monitoring server failed", "error", err)
		}
	})
	return s, nil
}

// Addr returns the address on which s listens.
func (s *Server) Addr() net.Addr { return s.addr }

// URL returns the address of the page.
func (s *Server) URL() string {
	if s.settings.Load().tls != nil {
		return "https://" + s.addr.String()
	}
	return "http://" + s.addr.String()
}

// Reload reads the secrets that the settings refer to again. After an error, s keeps the
// old ones. It does nothing to a nil Server.
func (s *Server) Reload() error {
	if s == nil {
		return nil
	}
	next, err := readSettings(s.setup)
	if err != nil {
		return err
	}
	if (next.tls == nil) != (s.settings.Load().tls == nil) {
		return errors.New("monitoring: turning TLS on or off needs a restart")
	}
	s.settings.Store(next)
	return nil
}

// Close gives requests in flight a second to finish, and ends every connection.
// It does nothing to a nil Server.
func (s *Server) Close() error {
	if s == nil {
		return nil
	}
	defer s.serving.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		return s.http.Close()
	}
	return nil
}
