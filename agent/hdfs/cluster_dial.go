package hdfs

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	krb5client "github.com/jcmturner/gokrb5/v8/client"

	"example.com/millrace/contrib/kerberos/krb5"
)

const (
	// dialTimeout leaves time to try another node.
	dialTimeout = 5 * time.Second
	// lingerTimeout is how long a node has to close its side of a connection.
	lingerTimeout = 5 * time.Second
)

// dial returns a connection that is closed at once if the session is killed.
func (s *session) dial(_ context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(s.ctx, network, address)
	if err != nil {
		return nil, err
	}
	stopWatching := context.AfterFunc(s.ctx, func() { conn.Close() })
	return &socket{Conn: conn, beginClosing: sync.OnceFunc(func() {
		s.addRefs(0, 1)
		s.cluster.goroutines.Go(nil, func() {
			defer s.addRefs(0, -1)
			defer stopWatching()
			closeGracefully(conn.(*net.TCPConn), lingerTimeout)
		})
	})}, nil
}

func (s *session) protectedDialer(login *krb5client.Client, minimum protection) func(context.Context, string, string) (net.Conn, error) {
	join := func(token []byte) (wrapper, error) { return krb5.Join(s.ctx, login, token) }
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := s.dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &protectedConn{Conn: conn, minimum: minimum, join: join}, nil
	}
}

// dialDataNode sets a deadline for the SASL handshake. The client sets its own deadline only after that.
func (s *session) dialDataNode(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := s.dial(ctx, network, address)
	if err == nil {
		_ = conn.SetDeadline(time.Now().Add(dialTimeout)) // fails only on a closed socket
	}
	return conn, err
}

// A socket is a connection that closes in the background.
type socket struct {
	net.Conn
	beginClosing func()
}

// Close does not end a pending Read, which returns when the closing is done.
func (s *socket) Close() error {
	s.beginClosing()
	return nil
}

// closeGracefully lets the node close first, unless timeout or the connection's deadline
// passes. Closing with unread data resets the connection. A DataNode then interrupts the
// packet that it is writing, after which it may refuse to recover the replica.
func closeGracefully(conn *net.TCPConn, timeout time.Duration) {
	defer conn.Close()
	defer time.AfterFunc(timeout, func() { _ = conn.Close() }).Stop()
	// These fail only if the connection has ended or the time is up.
	_ = conn.CloseWrite()
	_, _ = io.Copy(io.Discard, conn)
}
