package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"time"

	"example.com/millrace/internal/rpc/link"
	"example.com/millrace/internal/rpc/wire"
)

// connect gives the worker a new connection, within the connect timeout.
func (w *worker) connect() error {
	t, now := w.client, time.Now()
	deadline := now.Add(t.config.ConnectTimeout)
	t.stall.Begin(now)
	c, err := t.open(deadline)
	timedOut := err != nil && (errors.Is(err, os.ErrDeadlineExceeded) || !time.Now().Before(deadline))
	// A hung agent's kernel still accepts connections, so success does not count as a
	// response. A refusal does, unless it would hide a stall on other connections.
	t.mu.Lock()
	t.stall.End(err != nil && !timedOut && !t.pool.connected())
	t.mu.Unlock()
	switch {
	case err == nil:
		c.lastUsed, w.conn = now, c
		return nil
	case t.ctx.Err() != nil:
		return ErrClosed
	case timedOut && c == nil:
		return &timeoutError{waitingFor: "a connection", key: "connect-timeout", limit: t.config.ConnectTimeout}
	case timedOut:
		return t.explain(c, &timeoutError{waitingFor: "the handshake", key: "connect-timeout", limit: t.config.ConnectTimeout})
	case c == nil:
		return err
	default:
		return t.explain(c, err)
	}
}

// open dials and does the handshake. If only the handshake fails, it also returns the
// closed connection, whose first bytes may explain why.
func (t *Client) open(deadline time.Time) (*conn, error) {
	ctx, cancel := context.WithDeadline(t.ctx, deadline)
	defer cancel()
	socket, err := t.config.Dial(ctx, "tcp", t.config.Address)
	if err != nil {
		return nil, err
	}
	c := &conn{link: link.New(socket), caller: t.config.Codec.NewCaller(), verified: &t.verified}
	if age := t.config.MaxAge; age > 0 {
		// Jitter keeps clients that started together from reconnecting together.
		c.expires = time.Now().Add(age - rand.N(age/5+1))
	}

	stop := context.AfterFunc(t.ctx, func() { _ = c.link.Close() }) // lets Close end the handshake
	err = t.handshake(ctx, c, deadline)
	stop()
	t.mu.Lock()
	defer t.mu.Unlock()
	err = cmp.Or(err, t.ctx.Err())
	if err == nil {
		t.pool.conns[c] = struct{}{}
	} else {
		t.pool.discard(c)
	}
	return c, err
}

func (t *Client) handshake(ctx context.Context, c *conn, deadline time.Time) error {
	c.link.SetLimit(deadline)
	c.unencrypted = c.link.Reader()
	if err := t.addLayers(c.link); err != nil {
		return err
	}
	if authenticate := t.config.Authenticate; authenticate != nil {
		err := c.link.Authenticate(func(below net.Conn) (net.Conn, error) { return authenticate(ctx, below, t.config.ServerName) })
		if err != nil {
			return fmt.Errorf("%w: %w", errAuthentication, err)
		}
	}
	if t.config.TLS != nil || t.config.Authenticate != nil {
		c.unencrypted = c.link.Reader()
	}
	c.frames = wire.FrameReader{In: c.link.Reader(), Framing: t.config.Codec.Framing(), Limit: maxResponseSize, Spare: new(wire.Spare)}

	// Avro's handshake is part of the first call. If the connect timeout is shorter
	// than a real call may need, an empty call does the handshake instead.
	if t.config.Codec.Framing() != wire.Netty || t.config.ConnectTimeout >= t.config.RequestTimeout {
		return nil
	}
	empty := newCall()
	empty.encode(t.config.Codec, Request{Method: wire.AppendBatch})
	now := time.Now()
	c.begin([]*call{empty}, now, deadline.Sub(now))
	err := c.roundTrip(deadline)
	c.reused = false
	if c.closing && err == nil {
		return errors.New("the agent closed the connection right after the handshake; its maximum connection age is too short")
	}
	if c.closing {
		return explainRejection(err)
	}
	if isRejection(err) || errors.Is(err, wire.ErrRepeat) {
		return nil
	}
	return err
}

func (t *Client) addLayers(l *link.Conn) error {
	config := &t.config
	deflateOutside := config.Deflate && config.TLS != nil && !config.CompressFirst
	if deflateOutside {
		// Ciphertext does not compress, so trying would only cost time.
		if err := l.StartDeflate(0); err != nil {
			return err
		}
	}
	if config.TLS != nil {
		settings := config.TLS().Clone()
		if settings.ServerName == "" {
			settings.ServerName = config.ServerName
		}
		if _, err := l.StartTLS(tls.Client, settings); err != nil {
			return fmt.Errorf("TLS handshake: %w", err)
		}
	}
	if config.Deflate && !deflateOutside {
		return l.StartDeflate(config.DeflateLevel)
	}
	return nil
}
