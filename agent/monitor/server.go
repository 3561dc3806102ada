// Package monitor serves an agent's metrics, its health and a live page over
// HTTP. [Listen] starts a server from Flume's -D settings, and [Handler] gives
// the same endpoints to a program that has its own.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/millrace/agent"
	"example.com/millrace/agent/internal/logqueue"
	"example.com/millrace/config"
)

const (
	definePrefix = "flume.monitoring."
	defaultPort  = 41414

	readTimeout    = 10 * time.Second
	writeTimeout   = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	closeTimeout   = time.Second
	maxHeaderBytes = 32 << 10
)

// A Server serves [Handler] on a port of its own.
type Server struct {
	addr    net.Addr
	http    *http.Server
	serving sync.WaitGroup
}

// Listen starts the server that flume.monitoring.type, .port and .bind in
// defines ask for. It returns nil and no error if they ask for none. status is
// called for each request, concurrently. A nil log means [slog.Default].
func Listen(defines map[string]string, status func() agent.Status, log *slog.Logger) (*Server, error) {
	log, _ = logqueue.Wrap(log) // net/http logs from its accept loop
	address, err := listenAddress(defines, log)
	if err != nil || address == "" {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("monitoring: %w; check -D%sport and -D%[2]sbind", err, definePrefix)
	}
	s := &Server{addr: listener.Addr(), http: &http.Server{
		Handler:        Handler(status),
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}}
	s.serving.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the monitoring server failed", "error", err)
		}
	})
	return s, nil
}

// Addr returns the address on which s listens.
func (s *Server) Addr() net.Addr { return s.addr }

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

// Check reports what [Listen] would find wrong with defines, and opens no port.
func Check(defines map[string]string, log *slog.Logger) error {
	_, err := listenAddress(defines, log)
	return err
}

// listenAddress returns "" if monitoring is off.
func listenAddress(defines map[string]string, log *slog.Logger) (string, error) {
	own := config.Properties{}
	for key, value := range defines {
		if strings.HasPrefix(strings.ToLower(key), definePrefix) {
			own[key] = value
		}
	}
	var (
		on   bool
		bind string
		port int
	)
	warnings, err := config.Bind(own, []config.Key{
		config.Func(&on, definePrefix+"type", "The kind of monitoring.", "http", parseType),
		config.Port(&port, definePrefix+"port", "Port to listen on.").Min(0).Default(defaultPort),
		config.String(&bind, definePrefix+"bind", "Address to listen on; all if unset.").Word().
			Security(definePrefix+"host", definePrefix+"hostname", definePrefix+"address"),
	})
	if err != nil {
		return "", err
	}
	for _, w := range warnings {
		log.Warn("check this monitoring setting", "key", w.Key, "problem", w.Message)
	}
	if !on {
		if len(own) > 0 {
			log.Warn("monitoring is off; -Dflume.monitoring.type=http turns it on")
		}
		return "", nil
	}
	return net.JoinHostPort(strings.Trim(bind, "[]"), strconv.Itoa(port)), nil
}

func parseType(name string) (bool, error) {
	switch strings.TrimPrefix(strings.ToLower(name), "org.apache.flume.instrumentation.") {
	case "http", "http.httpmetricsserver":
		return true, nil
	case "ganglia", "gangliaserver":
		return false, errors.New("reporting to Ganglia is not supported")
	}
	return false, errors.New("unknown type of monitoring")
}
