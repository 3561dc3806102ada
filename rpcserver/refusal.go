package rpcserver

import (
	"errors"
	"io"
	"time"

	"example.com/millrace/internal/rpc/wire"
)

// The errors that a [Handler] returns, or wraps, to say why it refuses a call. A Millrace
// sender is told the kind. Any other sender sees only FAILED.
var (
	// ErrBusy means that the call may succeed later, as with a full channel. It is
	// counted and not logged.
	ErrBusy = errors.New("rpcserver: busy")
	// ErrNeverFits means that the call will always be refused, for its size or for one
	// of its events. A Millrace sender splits it, until the parts are stored or one
	// event is refused alone. It is counted and not logged.
	ErrNeverFits = errors.New("rpcserver: never fits")
	// ErrForbidden means that this sender may not send. A Millrace sender keeps its
	// events.
	ErrForbidden = errors.New("rpcserver: forbidden")
)

// WithReason returns an error that wraps err, and that makes the server send reason to a
// Millrace sender, cut to 1 KiB. No other text of a handler's error is ever sent. If err
// is nil, so is the result.
func WithReason(err error, reason string) error {
	if err == nil {
		return nil
	}
	return &reasonError{err: err, reason: reason}
}

type reasonError struct {
	err    error
	reason string
}

func (e *reasonError) Error() string { return e.err.Error() + ": " + e.reason }
func (e *reasonError) Unwrap() error { return e.err }

// noticeOf returns what the sender may know of a handler's error.
func noticeOf(err error) (notice wire.Notice) {
	switch {
	case errors.Is(err, ErrForbidden):
		notice.Refusal = wire.ErrForbidden
	case errors.Is(err, ErrBusy):
		notice.Refusal = wire.ErrBusy
	case errors.Is(err, ErrNeverFits):
		notice.Refusal = wire.ErrNeverFits
	}
	var explained *reasonError
	if errors.As(err, &explained) {
		notice.Reason = explained.reason
	}
	return notice
}

// noticeOfLimit is for a call that exceeded limit, which also ends its connection.
func noticeOfLimit(limit *wire.LimitError) wire.Notice {
	if limit.Temporary {
		return wire.Notice{Refusal: wire.ErrBusy, Closing: true}
	}
	return wire.Notice{Refusal: wire.ErrNeverFits, Closing: true}
}

// A refusal is the arguments of a response.
type refusal struct {
	outcome error
	notice  wire.Notice
}

// refuseUnread responds to the call that is arriving, without reading the rest of it. The
// connection carries no further call.
func (c *conn) refuseUnread(r refusal) {
	head, err := c.frames.Abandon()
	if err != nil || !c.responder.SkipCall(head) {
		return
	}
	r.notice.Closing = true
	if c.respond(r.outcome, r.notice) == nil {
		c.drain()
	}
}

const (
	// drainIdleTime is how long a refused sender may pause before it is disconnected.
	drainIdleTime = 2 * time.Second
	// drainStep is the least that it must send in that time.
	drainStep = 4 << 10
)

// drain discards the rest of a refused call, until the sender closes the connection.
// Closing first would reset it, and a sender that is still writing would never see the
// response. The bytes are neither decrypted nor inflated, so they cost little.
func (c *conn) drain() {
	if socket, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = socket.CloseWrite() // only to let the sender see the end sooner
	}
	for end := time.Now().Add(c.server.limits.CallTimeout); time.Now().Before(end); {
		if c.socket.SetReadDeadline(time.Now().Add(drainIdleTime)) != nil {
			return
		}
		if _, err := io.CopyN(io.Discard, c.socket, drainStep); err != nil {
			return
		}
	}
}
