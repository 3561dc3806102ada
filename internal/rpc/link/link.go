// Package link is the byte stream under an RPC connection, for client and
// server alike: a socket with TLS and deflate stacked on it in either order,
// and perhaps an authenticator's layer on top.
package link

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"net"
	"time"
)

const (
	readBufferSize = 16 << 10
	// An inflater has a window of its own, and reading from it is only a copy.
	inflatedBufferSize = 2 << 10
)

// A Conn is a socket and the layers on it. One goroutine at a time may use it,
// except that any may call Close and Received.
type Conn struct {
	socket socket
	top    net.Conn      // the innermost layer, which takes messages
	in     *bufio.Reader // of top
	// brokenByTimeout is set if a layer cannot continue after a read has timed out.
	brokenByTimeout bool
}

// New returns a link with no layers yet.
func New(conn net.Conn) *Conn {
	c := &Conn{socket: socket{Conn: conn, resumable: isResumable(conn)}}
	c.push(&c.socket, readBufferSize)
	return c
}

// Reader returns the incoming stream. Adding a layer replaces it.
func (c *Conn) Reader() *bufio.Reader { return c.in }

// StartTLS adds a TLS layer made by role, which is [tls.Client] or
// [tls.Server], and does the handshake.
func (c *Conn) StartTLS(role func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) (*tls.Conn, error) {
	conn := role(c.below(), config)
	c.push(conn, readBufferSize)
	err := conn.Handshake()
	flushErr := c.Flush() // after a failure this sends the alert that tells the peer why
	return conn, cmp.Or(err, flushErr)
}

// StartDeflate adds a zlib layer that compresses at level, from 0 to 9.
func (c *Conn) StartDeflate(level int) error {
	conn, err := newDeflateConn(c.top, c.in, level)
	if err != nil {
		return err
	}
	c.push(conn, inflatedBufferSize)
	c.brokenByTimeout = true
	return nil
}

// Authenticate runs a handshake over the layers so far. If that returns another
// connection than it was given, the result becomes a layer.
func (c *Conn) Authenticate(handshake func(net.Conn) (net.Conn, error)) error {
	below := c.below()
	layer, err := handshake(below)
	err = cmp.Or(err, c.Flush()) // after a failure this sends the message that tells the peer why
	if err == nil && layer != below {
		c.push(layer, readBufferSize)
		c.brokenByTimeout = true
	}
	return err
}

// SetLimit sets when reads and writes time out. The zero time means never.
func (c *Conn) SetLimit(t time.Time) { c.SetIdleLimit(t, 0) }

// SetIdleLimit is like SetLimit, but a socket that is a [ProgressReporter] continues
// after t, until its peer has accepted no data for idle.
func (c *Conn) SetIdleLimit(t time.Time, idle time.Duration) {
	c.socket.idleLimit = idle
	c.socket.setLimit(t)
}

// A ProgressReporter is a socket that knows how long its peer has accepted no data. A
// dialer returns one if a slow call is better than a failed one, as it is for a sink.
type ProgressReporter interface {
	SendIdleTime() (idle time.Duration, known bool)
}

// Limit returns the time last given to SetLimit.
func (c *Conn) Limit() time.Time { return c.socket.limit }

// Queue passes message through the layers. It is written by the next Flush or
// read, and must not change until then.
func (c *Conn) Queue(message []byte) error {
	if c.top == &c.socket && len(c.socket.pending) == 0 {
		c.socket.pending = message
		return nil
	}
	_, err := c.top.Write(message)
	return err
}

// Flush writes what is queued.
func (c *Conn) Flush() error { return c.socket.flush() }

// CanResume reports whether sending a message of this size and reading its
// response can be interrupted by a timeout and then resumed.
func (c *Conn) CanResume(size int) bool {
	return c.socket.resumable && !c.brokenByTimeout && (c.top == &c.socket || size < maxPending/2)
}

// Received returns the number of bytes read from the socket.
func (c *Conn) Received() int64 { return c.socket.received.Load() }

// Readable reports, without waiting, whether the peer has closed or written
// to a connection that should be silent. It may miss a close.
func (c *Conn) Readable() bool { return c.in.Buffered() > 0 || readable(c.socket.Conn) }

// Close closes the socket at once. TLS and deflate send no closing message, which
// could block, and which framed messages do not need.
func (c *Conn) Close() error { return c.socket.Close() }

func (c *Conn) push(layer net.Conn, bufferSize int) {
	c.top, c.in = layer, bufio.NewReaderSize(layer, bufferSize)
}

// below returns the stream for a new layer, with any bytes already buffered.
func (c *Conn) below() net.Conn { return &bufferedConn{Conn: c.top, in: c.in} }

type bufferedConn struct {
	net.Conn
	in *bufio.Reader
}

func (c *bufferedConn) Read(p []byte) (int, error) { return c.in.Read(p) }
