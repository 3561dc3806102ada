package source

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

const (
	// responseTimeout is how long a sender may leave its responses unread.
	responseTimeout = 10 * time.Second
	// linger is how long a sender gets to read why its connection is ending.
	linger = time.Second

	okLine = "OK\n"
)

var okLines = bytes.Repeat([]byte(okLine), maxLineBatch)

// A netcatConn serves one sender.
type netcatConn struct {
	*session
	source *netcat

	splitter  lineSplitter
	responses io.Writer // nil once the sender has stopped reading them
}

func (c *netcatConn) serve() {
	s := c.source
	c.splitter, c.responses = s.newSplitter(), c.conn
	if s.encoding != nil {
		c.responses = transform.NewWriter(c.conn, encoding.ReplaceUnsupported(s.encoding.NewEncoder()))
	}

	err := c.receiveAll(c.receive)
	lost := int64(len(c.splitter.pending))
	switch {
	case errors.Is(err, io.EOF):
	case errors.Is(err, errStopping):
		lost += c.discardFor(finalReadWait)
		if lost > 0 {
			c.refuse(err, lossStopped, lost)
		}
	default:
		c.refuse(err, lossLineRefused, lost)
	}
}

// receive reads once, stores the complete lines, and responds to each.
func (c *netcatConn) receive(buf []byte) error {
	n, err := c.read(buf)
	if errors.Is(err, errStopping) {
		return err
	}
	// A sender that closes with responses unread resets the connection, so a
	// failure ends the last line just as EOF does.
	ended := err != nil
	if err := c.splitter.split(buf[:n], ended, c.store); err != nil || !ended {
		return err
	}
	return io.EOF
}

func (c *netcatConn) store(events []event.Event) {
	n := len(events)
	err := c.source.drops.put(c.putting, c.out, events)
	if err == nil {
		if c.source.ack {
			c.respond(okLines[:n*len(okLine)])
		}
		return
	}
	if c.putting.Err() != nil && !errors.Is(err, errFailed) {
		err = errStopping
	}
	c.respond(bytes.Repeat(failedLine(err), n))
}

func failedLine(cause error) []byte {
	return []byte("FAILED: " + strings.Join(strings.Fields(cause.Error()), " ") + "\n")
}

// respond stops responding to a sender that does not read, but its lines are still stored.
func (c *netcatConn) respond(text []byte) {
	if c.responses == nil {
		return
	}
	_ = c.conn.SetWriteDeadline(time.Now().Add(responseTimeout)) // on a closed connection, the write fails too
	_, err := c.responses.Write(text)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.source.log.Warn("a sender does not read its responses, so no more are sent to it; consider ack-every-event = false",
			"peer", c.conn.RemoteAddr().String())
	}
	if err != nil {
		c.endResponses()
	}
}

func (c *netcatConn) endResponses() {
	c.responses = nil
	if half, ok := c.conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // it fails only if the sender is gone
	}
}

// refuse tells the sender why its next line is refused. Most senders do not read
// responses, so that line and all later ones count as lost. lost is what has been read of them.
func (c *netcatConn) refuse(cause error, reason string, lost int64) {
	c.source.readFail.Add(1)
	c.respond(failedLine(cause))
	c.endResponses()
	// Closing with text unread would reset the connection, and destroy the responses.
	wait := linger
	if c.running.Err() != nil {
		wait = finalReadWait
	}
	loss := component.Loss{Reason: reason, Bytes: lost + c.discardFor(wait), NextStep: nextStepAfterLoss[reason]}
	c.source.health.ReportLoss(loss, "refused a line and closed its connection", "peer", c.conn.RemoteAddr().String(), "error", cause)
}
