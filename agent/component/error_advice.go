package component

import (
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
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

// WithNextStep returns err with the [Condition.NextStep] to show for it.
func WithNextStep(err error, nextStep string) error { return &advisedError{err, nextStep} }

type advisedError struct {
	error
	nextStep string
}

func (e *advisedError) Unwrap() error { return e.error }

const readTheError = "Read the whole error in the agent's log or in millrace status, and fix its cause."

// explain names the cause of err and what to do about it, without quoting its text,
// which may hold paths or addresses.
func explain(err error) (summary, nextStep string) {
	summary, nextStep = explainCause(err)
	if summarized, ok := errors.AsType[*summarizedError](err); ok {
		summary = summarized.summary
	}
	if advised, ok := errors.AsType[*advisedError](err); ok {
		nextStep = advised.nextStep
	}
	return summary, cmp.Or(nextStep, readTheError)
}

func explainCause(err error) (summary, nextStep string) {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error(), nextStepAfter(errno)
	}
	timeout, hasTimeout := errors.AsType[net.Error](err)
	switch {
	case hasType[*PanicError](err):
		return "panic", "Report the stack trace in the log to the component's author."
	case hasType[*net.DNSError](err):
		return "DNS lookup failed", "Check the host name in the configuration, and this host's DNS."
	case hasType[*tls.CertificateVerificationError](err):
		return "certificate not accepted", "Check that the peer's certificate is current, names its host, and is signed by the truststore's CA."
	case hasTimeout && timeout.Timeout():
		return "timeout", "Check the peer's load, and the network and firewalls on the way to it."
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "unexpected end of data", checkPeer
	}
	return "see the log", ""
}

const checkPeer = "Check the peer's log, and that both sides agree on the protocol, TLS and compression."

func nextStepAfter(errno syscall.Errno) string {
	switch errno { //nolint:exhaustive // only these have a usual cause
	case syscall.ECONNREFUSED:
		return "Start the service that this connects to, or correct its host and port in the configuration."
	case syscall.ECONNRESET, syscall.EPIPE:
		return checkPeer
	case syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.ETIMEDOUT:
		return "Check that the peer's host is up, and the network and firewalls on the way to it."
	case syscall.EADDRINUSE:
		return "Stop the process that has the port, or configure another port."
	case syscall.EADDRNOTAVAIL:
		return "Bind to an address that this host has."
	case syscall.ENOSPC, syscall.EDQUOT:
		return "Free some disk space."
	case syscall.EROFS, syscall.EIO:
		return "Check the disk, and that it is mounted for writing."
	case syscall.EMFILE, syscall.ENFILE:
		return "Raise the limit on open files: ulimit -n, or LimitNOFILE in systemd."
	case syscall.ENOTDIR, syscall.EISDIR, syscall.EEXIST:
		return "Move what is in the way of the path in the error, or correct that path in the configuration."
	}
	switch {
	case errno.Is(fs.ErrPermission):
		return "Give the agent's user access to the path or port in the error."
	case errno.Is(fs.ErrNotExist):
		return "Create or mount the path in the error, or correct it in the configuration."
	}
	return ""
}

func hasType[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
