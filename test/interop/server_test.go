//go:build interop

package interop_test

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/millrace/agent/test/internal/flume"
	"example.com/millrace/event"
	"example.com/millrace/rpcserver"
)

// A store is a handler that keeps what it is given, unless it is full.
type store struct {
	full atomic.Bool

	mu     sync.Mutex
	events []event.Event
}

func (s *store) HandleEvents(_ context.Context, events []event.Event) error {
	if s.full.Load() {
		return fmt.Errorf("store is full: %w", rpcserver.ErrBusy)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, events...)
	return nil
}

func (s *store) stored() []event.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.events
}

// An ourServer is an rpcserver in front of a store.
type ourServer struct {
	store
	addr string
	stop func()
}

const anyPort = "127.0.0.1:0"

func (p *peer) startServer(t *testing.T, l flume.Link, addr string) *ourServer {
	t.Helper()
	return p.serve(t, new(rpcserver.Server), l, addr)
}

func (p *peer) serve(t *testing.T, server *rpcserver.Server, l flume.Link, addr string) *ourServer {
	t.Helper()
	listener, err := net.Listen("tcp", addr)
	require.NoError(t, err)
	s := &ourServer{addr: listener.Addr().String()}
	server.Handler = s
	if l.TLS {
		server.TLSConfig, err = rpcserver.LoadTLSConfig(p.stores.ServerKeys, nil)
		require.NoError(t, err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // a failure shows in the client's calls
	s.stop = sync.OnceFunc(func() {
		require.NoError(t, server.Shutdown(context.WithoutCancel(t.Context())))
		serving.Wait()
	})
	t.Cleanup(s.stop)
	return s
}

func (p *peer) javaClient(t *testing.T, keys map[string]string) *flume.Client {
	t.Helper()
	client, err := p.driver.Connect(t.Context(), keys)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

func (p *peer) serverStoresJavaEvents(t *testing.T) {
	for name, l := range links {
		t.Run(name, func(t *testing.T) {
			server := p.startServer(t, l, anyPort)
			sent := sendAwkwardEvents(t, p.javaClient(t, l.ClientKeys(p.stores, server.addr)))
			requireEvents(t, sent, server.stored())
		})
	}
}

func (p *peer) busyServerFailsJavaCall(t *testing.T) {
	for name, l := range links {
		t.Run(name, func(t *testing.T) {
			server, sent := p.startServer(t, l, anyPort), numbered(3)
			// Java's Avro client is dead after any error, so each call has its own.
			client := func() *flume.Client { return p.javaClient(t, l.ClientKeys(p.stores, server.addr)) }

			server.full.Store(true)
			require.ErrorContains(t, client().Append(t.Context(), sent[0]), "FAILED")
			require.ErrorContains(t, client().AppendBatch(t.Context(), sent), "FAILED")

			server.full.Store(false)
			require.NoError(t, client().AppendBatch(t.Context(), sent))
			requireEvents(t, sent, server.stored())
		})
	}
}

// These responses are sent before the call has been read, and carry what only Millrace reads.
func (p *peer) javaReadsEarlyRefusals(t *testing.T) {
	forbid := func(context.Context, rpcserver.Peer) error {
		return rpcserver.WithReason(rpcserver.ErrForbidden, "why")
	}
	for name, l := range links {
		t.Run(name, func(t *testing.T) {
			server := p.serve(t, &rpcserver.Server{Authorize: forbid}, l, anyPort)
			require.ErrorContains(t, p.javaClient(t, l.ClientKeys(p.stores, server.addr)).AppendBatch(t.Context(), numbered(3)), "FAILED")

			server = p.serve(t, &rpcserver.Server{Limits: rpcserver.Limits{CallBytes: 100_000}}, l, anyPort)
			err := p.javaClient(t, l.ClientKeys(p.stores, server.addr)).Append(t.Context(), event.Event{Body: make([]byte, 200_000)})
			require.ErrorAs(t, err, new(flume.Exception))
			require.Empty(t, server.stored())
		})
	}
}

func (p *peer) javaClientReturns(t *testing.T) {
	for name, l := range links {
		t.Run(name, func(t *testing.T) {
			server, sent := p.startServer(t, l, anyPort), numbered(2)
			keys := l.ClientKeys(p.stores, server.addr)
			if !l.Thrift {
				keys["client.type"] = "default_failover" // replaces its dead Avro client
			}
			client := p.javaClient(t, keys)
			require.NoError(t, client.Append(t.Context(), sent[0]))
			requireEvents(t, sent[:1], server.stored())

			server.stop()
			var thrown flume.Exception
			require.ErrorAs(t, client.Append(t.Context(), sent[1]), &thrown)

			server = p.startServer(t, l, server.addr)
			require.NoError(t, client.Append(t.Context(), sent[1]))
			requireEvents(t, sent[1:], server.stored())
		})
	}
}
