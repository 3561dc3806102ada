package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"example.com/millrace/internal/rpc/link"
	"example.com/millrace/internal/rpc/wire"
)

// connect gives the slot a new connection, within the connect time-out.
func (s *slot) connect() error {
	p, now := s.pool, time.Now()
	deadline := now.Add(p.config.ConnectTimeout)
	p.silence.Begin(now)
	c, err := p.open(deadline)
	timedOut := err != nil && (errors.Is(err, os.ErrDeadlineExceeded) || !time.Now().Before(deadline))
	// A hung agent's kernel still accepts connections, so success is no answer.
	// A refusal is one, but must not hide a silence on other connections.
	p.mu.Lock()
	p.silence.End(err != nil && !timedOut && !p.connected())
	p.mu.Unlock()
	switch {
	case err == nil:
		c.lastUsed, s.conn = now, c
		return nil
	case p.ctx.Err() != nil:
		return ErrClosed
	case timedOut && c == nil:
		return &timeoutError{waitingFor: "a connection", key: "connect-timeout", limit: p.config.ConnectTimeout}
	case timedOut:
		return p.explain(c, &timeoutError{waitingFor: "the handshake", key: "connect-timeout", limit: p.config.ConnectTimeout})
	case c == nil:
		return err
	default:
		return p.explain(c, err)
	}
}

// open dials and shakes hands. If only the second fails, it also returns the
// closed connection, as evidence.
func (p *Pool) open(deadline time.Time) (*conn, error) {
	ctx, cancel := context.WithDeadline(p.ctx, deadline)
	defer cancel()
	socket, err := p.config.Dial(ctx, "tcp", p.config.Address)
	if err != nil {
		return nil, err
	}
	c := &conn{link: link.New(socket), caller: p.config.Codec.NewCaller(), understood: &p.understood}
	if age := p.config.MaxAge; age > 0 {
		// Jitter keeps clients that started together from moving together.
		c.expires = time.Now().Add(age - rand.N(age/5+1))
	}

	p.mu.Lock()
	p.conns[c] = false
	p.mu.Unlock()
	if err = p.ctx.Err(); err == nil {
		err = p.shakeHands(c, deadline)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.conns[c] = true
	} else {
		p.discard(c)
	}
	return c, err
}

func (p *Pool) shakeHands(c *conn, deadline time.Time) error {
	c.link.SetLimit(deadline)
	c.unencrypted = c.link.Reader()
	if err := p.addLayers(c.link); err != nil {
		return err
	}
	if p.config.TLS != nil {
		c.unencrypted = c.link.Reader()
	}
	c.frames = wire.FrameReader{In: c.link.Reader(), Framing: p.config.Codec.Framing(), Limit: maxAnswerSize, Spare: new(wire.Spare)}

	// Avro's handshake rides on the first call. If it must keep a shorter
	// time-out than a real call may need, an empty call carries it instead.
	if p.config.Codec.Framing() != wire.Netty || p.config.ConnectTimeout >= p.config.RequestTimeout {
		return nil
	}
	empty := newCall()
	empty.encode(p.config.Codec, Request{Method: wire.AppendBatch})
	now := time.Now()
	c.begin([]*call{empty}, now, deadline.Sub(now))
	err := c.await(deadline)
	c.reused = false
	if isRejection(err) || errors.Is(err, wire.ErrRepeat) {
		return nil
	}
	return err
}

func (p *Pool) addLayers(l *link.Conn) error {
	config := &p.config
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
