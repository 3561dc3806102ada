package rpcserver

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// authorize asks [Server.Authorize] about the peer. Unless it returns nil, the peer has
// been refused, and that has been reported.
func (c *conn) authorize(ctx context.Context) error {
	s := c.server
	if s.Authorize == nil {
		return nil
	}
	err := s.catchPanic(func() error { return s.Authorize(ctx, c.peer) })
	if err == nil {
		return nil
	}
	s.count.refused.Add(1)
	s.log.Warn("rpcserver: closed a connection that is not authorized", "peer", fmt.Sprint(c.peer.Addr), "error", err)

	var panicked *panicError
	switch {
	case errors.As(err, &panicked):
		defer c.reportPanic(panicked)
	case errors.Is(err, ErrAbort):
		return errConnClosed
	case !errors.Is(err, ErrBusy):
		err = errors.Join(ErrForbidden, err)
	}
	if c.waitForMessage() == nil {
		c.unread = &refusal{errFailed, noticeOf(err)}
	}
	return errConnClosed
}

// A lifetime bounds a connection's age. The zero lifetime has no end.
type lifetime struct {
	// After retires, the next response ends the connection and says so. A busy sender
	// then never writes a call that goes unread.
	retires time.Time
	// At expires, an idle connection is closed.
	expires time.Time
}

func newLifetime(age time.Duration) lifetime {
	if age == 0 {
		return lifetime{}
	}
	// Jitter keeps senders that connected together from reconnecting together.
	expires := time.Now().Add(age)
	return lifetime{retires: expires.Add(-age/10 - rand.N(age/10+1)), expires: expires}
}

func (l lifetime) isRetired() bool { return !l.retires.IsZero() && !time.Now().Before(l.retires) }
