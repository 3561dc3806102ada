// Package testserver is a Flume agent for tests. It runs in the test's process,
// speaks the real Avro and Thrift protocols, keeps what it receives, and fails
// on demand.
//
//	s := testserver.New(t)
//	client, err := rpcclient.New(s.Properties())
//	...
//	events, err := s.Wait(ctx, 1)
package testserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"os"
	"sync"

	"example.com/millrace/config"
	"example.com/millrace/rpcserver"
)

// A Server is an agent that can be stopped, started and given faults. It is
// safe for concurrent use.
type Server struct {
	options options
	props   config.Properties
	tlsDir  string
	store   store
	faults  faults

	mu      sync.Mutex // guards the fields below
	addr    string
	running *rpcserver.Server // nil while stopped
	serving sync.WaitGroup
	release func() // gives up the port of a stopped server; otherwise nil
}

// TB is the part of [testing.TB] that [New] uses.
type TB interface {
	Helper()
	Cleanup(func())
	Fatal(args ...any)
}

// New starts a server on a free loopback port, and closes it when the test ends.
func New(tb TB, opts ...Option) *Server {
	tb.Helper()
	s, err := Listen(opts...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

// Listen is like [New] outside a test. The caller must call [Server.Close].
func Listen(opts ...Option) (*Server, error) {
	s := &Server{addr: "127.0.0.1:0", props: config.Properties{}, faults: faults{cleared: make(chan struct{})}}
	s.options.transactionCapacity = math.MaxInt
	for _, apply := range opts {
		apply(&s.options)
	}
	err := s.options.source.describe(s.props)
	if err == nil {
		err = s.setUpTLS()
	}
	if err == nil {
		err = s.Start()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.props["hosts"] = s.addr
	return s, nil
}

// Addr returns the server's address, as "127.0.0.1:port".
func (s *Server) Addr() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addr
}

// Properties returns new client properties that reach this server. Unless an option
// has chosen the transport, add client.type = thrift to use Thrift.
func (s *Server) Properties() config.Properties { return maps.Clone(s.props) }

// Start brings a stopped server back on the same address, with the events and
// faults that it had. It does nothing if the server is running.
func (s *Server) Start() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil {
		return nil
	}
	s.releasePort()
	listen := net.Listen
	if s.options.network != nil {
		listen = s.options.network.listen
	}
	listener, err := listen("tcp", s.addr)
	if err != nil {
		return fmt.Errorf("testserver: %w", err)
	}
	server := &rpcserver.Server{
		Handler:   rpcserver.HandlerFunc(s.handle),
		TLSConfig: s.options.tls,
		Authorize: s.options.source.check,
		Limits:    rpcserver.Limits{BatchEvents: s.options.batchLimit},
		Logger:    s.options.log,
	}
	s.addr, s.running = listener.Addr().String(), server
	s.serving.Go(func() { // until Stop
		if err := server.Serve(listener); !errors.Is(err, rpcserver.ErrServerClosed) {
			slog.Error("testserver: stopped listening", "error", err)
		}
	})
	return nil
}

// Stop takes the server down as a crash would: calls in flight get no response.
// Nothing is stored after it returns.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		return
	}
	// Neither can fail: Close never does, and the context never ends.
	_ = s.running.Close()
	_ = s.running.Shutdown(context.Background())
	s.serving.Wait()
	s.running = nil
	if s.options.network == nil {
		s.release = reservePort(s.addr)
	}
}

// releasePort runs under s.mu.
func (s *Server) releasePort() {
	if s.release != nil {
		s.release()
		s.release = nil
	}
}

// Close stops the server and removes its files. Its events can still be read.
func (s *Server) Close() {
	s.Stop()
	_ = os.RemoveAll(s.tlsDir) // if there is one; it is temporary, and the keys protect nothing
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releasePort()
}

// Connections returns the number of connections that are open.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		return 0
	}
	return s.running.Stats().Connections
}
