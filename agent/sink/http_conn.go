package sink

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http/httptrace"
	"os"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
)

// earlyResponseWait is how long to wait for a response after a write has failed.
const earlyResponseWait = 200 * time.Millisecond

// An httpConn knows how long its server has made no progress.
type httpConn struct {
	net.Conn // not tcp itself, whose ReadFrom would bypass Write

	tcp       *countedConn
	lastWrite atomic.Pointer[time.Time]
}

func newHTTPConn(tcp *countedConn) *httpConn {
	c := &httpConn{Conn: tcp, tcp: tcp}
	c.lastWrite.Store(new(time.Now()))
	return c
}

// Write delays its error. A server may respond 413 and close the connection without reading the
// body, and net/http reports whichever it sees first: the error or the response.
func (c *httpConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.lastWrite.Store(new(time.Now()))
	if err != nil {
		select {
		case <-c.tcp.closed:
		case <-time.After(earlyResponseWait):
		}
	}
	return n, err
}

func (c *httpConn) idleTime() time.Duration {
	sinceWrite := time.Since(*c.lastWrite.Load())
	if sinceSend, known := c.tcp.SendIdleTime(); known {
		return min(sinceWrite, sinceSend)
	}
	return sinceWrite
}

// withIdleTimeout returns a context for one request, which ends once the server has
// made no progress for timeout. Unlike a deadline, that lets a large body cross a slow link.
func withIdleTimeout(ctx context.Context, timeout time.Duration, goroutines *component.Goroutines) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	conns := make(chan *httpConn, 1) // a redirect sends a second connection
	goroutines.Go(nil, func() { cancel(watchProgress(ctx, conns, timeout)) })
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		conn := info.Conn
		if encrypted, ok := conn.(*tls.Conn); ok {
			conn = encrypted.NetConn()
		}
		select {
		case conns <- conn.(*httpConn):
		case <-ctx.Done():
		}
	}}
	return httptrace.WithClientTrace(ctx, trace), func() { cancel(nil) }
}

// watchProgress returns an error when the latest of conns has been idle for timeout,
// or nil when ctx ends.
func watchProgress(ctx context.Context, conns <-chan *httpConn, timeout time.Duration) error {
	var (
		conn   *httpConn
		expiry <-chan time.Time
	)
	for {
		select {
		case conn = <-conns:
			expiry = time.After(timeout)
		case <-expiry:
			left := timeout - conn.idleTime()
			if left <= 0 {
				return fmt.Errorf("the server neither read nor responded for %s (%s): %w", timeout, keyRequestTimeout, os.ErrDeadlineExceeded)
			}
			expiry = time.After(left)
		case <-ctx.Done():
			return nil
		}
	}
}
