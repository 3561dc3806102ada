package httpsink

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math"
	"net"
	"net/http/httptrace"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/internal/connections"
)

const (
	// earlyResponseWait is how long to wait for a response after a write has failed.
	earlyResponseWait = 200 * time.Millisecond
	// writeSize is no larger because, outside Linux, only the end of a write shows progress.
	writeSize = 128 << 10
)

var writeBuffers = sync.Pool{New: func() any { return new([writeSize]byte) }}

// A watchedConn knows how long its server has made no progress.
type watchedConn struct {
	net.Conn // not tcp itself, whose ReadFrom would bypass Write

	tcp       *connections.Conn
	lastWrite atomic.Pointer[time.Time]
}

func newWatchedConn(tcp *connections.Conn) *watchedConn {
	c := &watchedConn{Conn: tcp, tcp: tcp}
	c.lastWrite.Store(new(time.Now()))
	return c
}

// Write delays its error. A server may respond 413 and close the connection without reading the
// body, and net/http reports whichever it sees first: the error or the response.
func (c *watchedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.lastWrite.Store(new(time.Now()))
	if err != nil {
		select {
		case <-c.tcp.Closed():
		case <-time.After(earlyResponseWait):
		}
	}
	return n, err
}

// ReadFrom sends a request's body. Without it, net/http allocates 32 KiB for each request and
// writes that much at a time.
func (c *watchedConn) ReadFrom(body io.Reader) (int64, error) {
	buffer := writeBuffers.Get().(*[writeSize]byte)
	defer writeBuffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c}, body, buffer[:])
}

func (c *watchedConn) idleTime() time.Duration {
	sinceWrite := time.Since(*c.lastWrite.Load())
	if sinceSend, known := c.tcp.SendIdleTime(); known {
		return min(sinceWrite, sinceSend)
	}
	return sinceWrite
}

// A watchdog ends a request once its server has made no progress for requestTimeout.
// Unlike a deadline, that lets a large body cross a slow link.
type watchdog struct {
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	conn    atomic.Pointer[watchedConn] // the latest, since a redirect may use another
	writing atomic.Int32                // how many connections may still read the request's body
}

// watch returns the context for one request. Its time starts once it has a connection.
func (s *Sink) watch(ctx context.Context) (context.Context, *watchdog) {
	request, cancel := context.WithCancelCause(ctx)
	w := &watchdog{cancel: cancel}
	w.timer = s.goroutines.AfterFunc(math.MaxInt64, func() {
		// Other requests and pings share an HTTP/2 connection, so its progress says nothing.
		if left := s.requestTimeout - w.conn.Load().idleTime(); left > 0 && !s.options.GRPC && request.Err() == nil {
			w.timer.Reset(left)
			return
		}
		cancel(fmt.Errorf("no response from the server, and no progress in sending, for %s (%s): %w", s.requestTimeout, keyRequestTimeout, os.ErrDeadlineExceeded))
	})
	return httptrace.WithClientTrace(request, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			conn := info.Conn
			if encrypted, ok := conn.(*tls.Conn); ok {
				conn = encrypted.NetConn()
			}
			w.conn.Store(conn.(*watchedConn))
			w.writing.Add(1)
			w.timer.Reset(s.requestTimeout)
		},
		WroteRequest: func(httptrace.WroteRequestInfo) { w.writing.Add(-1) },
	}), w
}

// stop reports whether net/http has finished with the request's body. It may not have if
// the server responded early.
func (w *watchdog) stop() (bodyIsFree bool) {
	w.cancel(nil)
	w.timer.Stop()
	return w.writing.Load() == 0
}
