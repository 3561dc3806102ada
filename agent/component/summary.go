package component

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
)

// WithSummary returns err with the [Condition.Summary] to show for it.
func WithSummary(err error, summary string) error { return &summarizedError{err, summary} }

type summarizedError struct {
	error
	summary string
}

func (e *summarizedError) Unwrap() error { return e.error }

// summarize names the cause of err without quoting its text, which may hold paths or
// addresses.
func summarize(err error) string {
	if summarized, ok := errors.AsType[*summarizedError](err); ok {
		return summarized.summary
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	timeout, hasTimeout := errors.AsType[net.Error](err)
	switch {
	case hasType[*PanicError](err):
		return "panic"
	case hasType[*net.DNSError](err):
		return "DNS lookup failed"
	case hasType[*tls.CertificateVerificationError](err):
		return "certificate not accepted"
	case hasTimeout && timeout.Timeout():
		return "timeout"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "unexpected end of data"
	}
	return "see the log"
}

func hasType[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
