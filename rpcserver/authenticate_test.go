package rpcserver_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/millrace/event"
	"example.com/millrace/rpcclient"
	"example.com/millrace/rpcserver"
)

// An invertedConn flips every bit, so that calls are readable only through both sides' wrappers.
type invertedConn struct{ net.Conn }

func invert(p []byte) []byte {
	inverted := make([]byte, len(p))
	for i, b := range p {
		inverted[i] = ^b
	}
	return inverted
}

func (c invertedConn) Write(p []byte) (int, error) { return c.Conn.Write(invert(p)) }

func (c invertedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return copy(p, invert(p[:n])), err
}

type sayName string

func (name sayName) Authenticate(_ context.Context, conn net.Conn, _ string) (net.Conn, error) {
	_, err := io.WriteString(conn, string(name))
	return invertedConn{conn}, err
}

type expectName string

func (name expectName) Authenticate(_ context.Context, conn net.Conn) (net.Conn, string, error) {
	said := make([]byte, len(name))
	if _, err := io.ReadFull(conn, said); err != nil {
		return nil, "", err
	}
	if string(said) != string(name) {
		return nil, "", errors.New("a stranger")
	}
	return invertedConn{conn}, string(said), nil
}

// serveAlice returns the address of a server that takes only alice's calls, and the identity of each call.
func serveAlice(t *testing.T, limits rpcserver.Limits) (addr string, identities chan string) {
	t.Helper()
	identities = make(chan string, 8)
	server := &rpcserver.Server{
		Authenticator: expectName("alice"), Limits: limits, Logger: slog.New(slog.DiscardHandler),
		Handler: rpcserver.HandlerFunc(func(ctx context.Context, _ []event.Event) error {
			peer, _ := rpcserver.PeerFromContext(ctx)
			identities <- peer.Identity
			return nil
		}),
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go server.Serve(listener) //nolint:errcheck // always ErrServerClosed
	t.Cleanup(func() { require.NoError(t, server.Shutdown(context.Background())) })
	return listener.Addr().String(), identities
}

func TestOnlyAuthenticatedCallsReachTheHandler(t *testing.T) {
	addr, identities := serveAlice(t, rpcserver.Limits{})
	for _, transport := range []string{"avro", "thrift"} {
		send := func(opts ...rpcclient.Option) error {
			client, err := rpcclient.New(rpcclient.Properties{"hosts": addr, "transport": transport}, opts...)
			require.NoError(t, err)
			defer client.Close()
			return client.Append(t.Context(), event.NewText("hello", nil))
		}
		require.Error(t, send())
		require.Error(t, send(rpcclient.WithAuthenticator(sayName("carol"))))
		require.Empty(t, identities)
		require.NoError(t, send(rpcclient.WithAuthenticator(sayName("alice"))))
		require.Equal(t, "alice", <-identities)
	}
}

func TestAPeerThatDoesNotAuthenticateInTimeIsDisconnected(t *testing.T) {
	addr, _ := serveAlice(t, rpcserver.Limits{HandshakeTimeout: 20 * time.Millisecond})
	for _, sent := range []string{"", "ali"} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
		require.NoError(t, err)
		require.NoError(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
		_, err = io.WriteString(conn, sent)
		require.NoError(t, err)
		_, err = conn.Read(make([]byte, 1))
		require.Error(t, err)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
		conn.Close()
	}
}
