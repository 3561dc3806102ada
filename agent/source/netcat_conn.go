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
	// answerTimeout is how long a sender may leave its answers unread.
	answerTimeout = 10 * time.Second
	// linger is how long a sender gets to read why its connection is ending.
	linger = time.Second

	okLine = "OK\n"
)

var okLines = bytes.Repeat([]byte(okLine), maxLineBatch)

// A netcatConn serves one sender.
type netcatConn struct {
	*session
	source *netcat

	cutter  lineCutter
	answers io.Writer // nil once the sender takes no more
}

func (c *netcatConn) serve() {
	s := c.source
	c.cutter, c.answers = lineCutter{maxChars: s.maxLength - 1}, c.conn
	if s.encoding != nil {
		c.cutter.decoder = s.encoding.NewDecoder()
		c.answers = transform.NewWriter(c.conn, encoding.ReplaceUnsupported(s.encoding.NewEncoder()))
	}

	var err error
	for err == nil {
		err = c.receive()
	}
	switch {
	case errors.Is(err, io.EOF):
	case errors.Is(err, errStopping) && c.cutter.uncut == 0:
	case errors.Is(err, errTooLong):
		c.refuse(s.tooLong)
	default:
		c.refuse(err)
	}
}

// receive waits for text, and stores and answers all that came with it.
func (c *netcatConn) receive() error {
	buf := c.borrowBuffer()
	defer c.returnBuffer()
	n, err := c.read(buf)
	if errors.Is(err, errStopping) {
		c.cutter.uncut += int(c.discardFor(finalReadWait))
		return err
	}
	// A sender that closes with responses unread resets the connection, so a
	// failure ends the last line just as EOF does.
	ended := err != nil
	if err := c.cutter.cut(buf[:n], ended, c.store); err != nil || !ended {
		return err
	}
	return io.EOF
}

func (c *netcatConn) store(events []event.Event) {
	n := len(events)
	outcome := c.source.drops.put(c.putting, c.out, events)
	if outcome == nil {
		if c.source.ack {
			c.answer(okLines[:n*len(okLine)])
		}
		return
	}
	if c.putting.Err() != nil && !errors.Is(outcome, errFailed) {
		outcome = errStopping
	}
	c.answer(bytes.Repeat(failedLine(outcome), n))
}

func failedLine(cause error) []byte {
	return []byte("FAILED: " + strings.Join(strings.Fields(cause.Error()), " ") + "\n")
}

// answer gives up on a sender that does not listen, whose lines are still wanted.
func (c *netcatConn) answer(text []byte) {
	if c.answers == nil {
		return
	}
	_ = c.conn.SetWriteDeadline(time.Now().Add(answerTimeout)) // if it is closed, the write says so
	_, err := c.answers.Write(text)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.source.log.Warn("a sender reads no answers, and gets no more: consider ack-every-event = false",
			"peer", c.conn.RemoteAddr().String())
	}
	if err != nil {
		c.endAnswers()
	}
}

func (c *netcatConn) endAnswers() {
	c.answers = nil
	if half, ok := c.conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // it fails only if the sender is gone
	}
}

// refuse tells the sender why its next line is not taken. Most senders do not
// read that, so the line and all after it count as lost.
func (c *netcatConn) refuse(cause error) {
	c.source.readFail.Add(1)
	c.answer(failedLine(cause))
	c.endAnswers()
	// Closing with text unread would reset the connection, and destroy the answers.
	wait := linger
	if c.running.Err() != nil {
		wait = finalReadWait
	}
	loss := component.Loss{Reason: lossLine, Bytes: int64(c.cutter.uncut) + c.discardFor(wait)}
	if errors.Is(cause, errStopping) {
		loss.Reason = lossStopped
	}
	c.source.health.ReportLoss(loss, "refused a line and closed its connection", "peer", c.conn.RemoteAddr().String(), "error", cause)
}
