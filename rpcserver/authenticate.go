package rpcserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// An Authenticator finds out who is on each new connection. Module
// example.com/millrace/contrib/kerberos has one for Flume's Kerberos.
type Authenticator interface {
	// Authenticate does a handshake on conn, after that of TLS and before any call.
	// It returns the connection for the calls, which is conn itself or a wrapper
	// that verifies or decrypts them, and the sender's name for [Peer.Identity].
	// An error closes the connection.
	//
	// The client must write first, and not begin with 0x16 or 0x78, which mean TLS
	// and deflate. ctx and conn both end at [Limits.HandshakeTimeout], so it need not
	// set a deadline or close conn. It is called concurrently.
	Authenticate(ctx context.Context, conn net.Conn) (wrapped net.Conn, identity string, err error)
}

func (c *conn) authenticate() error {
	if c.server.TLSConfig != nil && c.peer.TLS == nil {
		return c.refusePlainText("the peer speaks")
	}
	ctx, cancel := context.WithDeadline(c.ctx, c.authenticateBy)
	defer cancel()
	c.link.SetLimit(c.authenticateBy)
	err := c.link.Authenticate(func(below net.Conn) (wrapped net.Conn, err error) {
		wrapped, c.peer.Identity, err = c.server.Authenticator.Authenticate(ctx, below)
		return wrapped, err
	})
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return errTooSlow("for authentication", c.server.limits.HandshakeTimeout)
	case err != nil:
		return fmt.Errorf("authentication failed: %w", err)
	}
	c.authenticateBy = time.Time{}
	return nil
}
