package transport

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"example.com/millrace/internal/rpc/link"
	"example.com/millrace/internal/rpc/tlsconfig"
	"example.com/millrace/internal/rpc/wire"
)

var (
	// ErrClosed ends a call on a closed client.
	ErrClosed = errors.New("the client is closed")
	// ErrRejected marks a response other than OK.
	ErrRejected = errors.New("rejected")
	// ErrPanicked ends every call after a panic on one of the client's goroutines.
	ErrPanicked = errors.New("the client has panicked")
	// ErrMoved ends a call that was not written, so that another agent can take it.
	ErrMoved = errors.New("the call was not sent to this host, so that another host can take it")
	// ErrGaveUp ends a call at [Request.GiveUp].
	ErrGaveUp = fmt.Errorf("no response within half of the time left before the deadline: %w", os.ErrDeadlineExceeded)

	errAuthentication = errors.New("authentication failed")
	errWrongPort      = errors.New("this is not the port of a Flume RPC source with these settings")
)

// Permanent reports whether err will recur until someone changes a setting or
// a certificate.
func Permanent(err error) bool {
	return tlsconfig.Permanent(err) || errors.Is(err, errWrongPort) ||
		errors.Is(err, wire.ErrForbidden) || errors.Is(err, wire.ErrNeverFits)
}

// AfterDoubt returns err, the result of sending events again, with the text of the
// failure that left them in doubt. Only err is wrapped, since it alone says how the
// agent is now.
func AfterDoubt(cause, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s; on the next attempt: %w", cause.Error(), err)
}

func isRejection(err error) bool {
	return errors.As(err, new(*wire.RejectedError))
}

func explainRejection(err error) error {
	var rejection *wire.RejectedError
	if errors.As(err, &rejection) && rejection.Status == "FAILED" && rejection.Refusal == nil && rejection.Reason == "" {
		return fmt.Errorf("%w: %w (its channel is full, or the batch is over its transactionCapacity)", ErrRejected, err)
	}
	return fmt.Errorf("%w: %w", ErrRejected, err)
}

type timeoutError struct {
	waitingFor string
	key        string
	limit      time.Duration
}

func (e *timeoutError) Error() string {
	return fmt.Sprintf("timed out waiting for %s (%s is %v)", e.waitingFor, e.key, e.limit)
}

func (*timeoutError) Unwrap() error { return os.ErrDeadlineExceeded }

const (
	greetingSize   = 24
	javaFrameLimit = 16_384_000 // of a Thrift source, and the lowest of any agent
)

// otherServices are the first bytes of services that a client is often pointed at
// by mistake.
var otherServices = []struct{ greeting, identity string }{
	{"HTTP/", "it speaks HTTP"},
	{"SSH-", "it speaks SSH"},
	{"OK\n", "it responds like a netcat source"},
	{"FAILED", "it responds like a netcat source"},
	{"\x15\x03", "it speaks TLS: set ssl = true"},
	{"\x04\x00\x00\x00", "it demands SASL authentication: set kerberos = true"},
}

// explain adds the likely cause to the failure of a connection. A peer that has
// never sent a valid response may be another service, or have other settings.
func (t *Client) explain(c *conn, err error) error {
	if explained := tlsconfig.Explain(err); explained != err { //nolint:errorlint // Explain returns err itself if it has nothing to add
		return explained
	}
	if errors.Is(err, errAuthentication) {
		return err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the agent closed the connection: %w", err)
	}
	if c.size > javaFrameLimit {
		return fmt.Errorf("%w; the call had %d bytes, which may be over the agent's limit", err, c.size)
	}
	if t.verified.Load() {
		return err
	}
	for _, s := range otherServices {
		if bytes.HasPrefix(c.greeting, []byte(s.greeting)) {
			return fmt.Errorf("%w: %s", errWrongPort, s.identity)
		}
	}
	if !t.config.Deflate && bytes.HasPrefix(c.greeting, []byte{link.ZlibMagic}) {
		return fmt.Errorf("%w: its response is compressed: use Avro, with compression-type = deflate", errWrongPort)
	}
	if errors.Is(err, link.ErrNotDeflate) {
		return fmt.Errorf("%w: its response is not compressed: check compression-type and, if TLS is on, compression-order", errWrongPort)
	}
	if len(c.greeting) > 0 {
		err = fmt.Errorf("%w; the peer's first bytes were %s", err, wire.Quote(c.greeting))
	}
	return fmt.Errorf("%w; if the agent is healthy, %s", err, t.config.checklist())
}

// checklist names the settings that must match the source's, with ours.
func (c *Config) checklist() string {
	keys, rest := "transport and protocol", fmt.Sprintf(", kerberos = %t", c.Authenticate != nil)
	if c.Codec.Framing() == wire.Netty {
		keys, rest = "transport", ", compression-type = none"
	}
	switch {
	case c.Deflate && c.TLS != nil:
		rest = ", compression-type = deflate, and the compression-order of its Flume version"
	case c.Deflate:
		rest = ", compression-type = deflate"
	}
	return fmt.Sprintf("check that its source matches this client: %s (%s), ssl = %t%s", keys, c.Codec, c.TLS != nil, rest)
}
