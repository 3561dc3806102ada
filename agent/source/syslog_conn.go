package source

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"sync"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/source/internal/syslog"
	"example.com/millrace/event"
	"example.com/millrace/internal/rpc/tlsconfig"
)

// A syslogConn serves one sender.
type syslogConn struct {
	*session
	server      *syslogServer
	parser      syslog.Parser
	portHeaders event.Headers

	framer        syslog.Framer
	senderHeaders func() event.Headers
	pending       []byte // an incomplete message
	isTruncated   bool   // the connection ended within a line
}

// A syslogBatch is the memory for one put, which idle connections do not hold.
type syslogBatch struct {
	messages []syslog.Message
	events   []event.Event
}

var syslogBatches = sync.Pool{New: func() any { return new(syslogBatch) }}

func (c *syslogConn) serve() {
	s := c.server
	peer := c.conn.RemoteAddr().(*net.TCPAddr)
	c.framer = syslog.Framer{Limit: s.eventSize, Charset: c.parser.Charset}
	// Computed at the first message, so that a sender whom the IP filter denies causes no lookup.
	c.senderHeaders = sync.OnceValue(func() event.Headers {
		return slices.Concat(c.portHeaders, s.clients.headers(c.reading, peer.AddrPort().Addr()))
	})

	err := c.receiveAll(c.receive)
	if errors.Is(err, errStopping) {
		if unread := c.discardFor(finalReadWait); unread > 0 {
			s.health.ReportLoss(component.Loss{Reason: lossStopped, Bytes: unread}, "the source stopped while a sender was still writing", "peer", peer.String())
		}
	}
	if c.isTruncated || c.framer.IsMidMessage() {
		s.health.ReportLoss(component.Loss{Reason: lossTruncated}, "a connection ended in the middle of a message", "peer", peer.String())
	}
	if c.isWorthLogging(err) {
		s.log.Warn("a connection failed", "peer", peer.String(), "error", tlsconfig.Explain(err))
	}
}

// receive reads once and stores the complete messages. If it returns an error,
// it has stored any incomplete message too.
func (c *syslogConn) receive(buf []byte) error {
	held := 0
	if len(c.pending) <= len(buf)/2 {
		held = copy(buf, c.pending)
	}
	n, err := c.read(buf[held:])
	text := buf[:held+n]
	if held < len(c.pending) {
		c.pending = append(c.pending, text...)
		text = c.pending
	}

	rest := c.store(text, err)
	switch {
	case cap(c.pending) > 4*max(len(rest), len(c.small)):
		c.pending = bytes.Clone(rest)
	case len(rest) < len(text) || held == len(c.pending):
		c.pending = append(c.pending[:0], rest...)
	}
	return err
}

// store puts the messages in text and returns the rest. end is the read error
// that ended the connection, or nil.
func (c *syslogConn) store(text []byte, end error) (rest []byte) {
	batch := syslogBatches.Get().(*syslogBatch)
	add := func(m syslog.Message) {
		m.Origin = c.senderHeaders()
		batch.messages = append(batch.messages, m)
		if len(batch.messages) == c.server.batchSize {
			c.put(batch)
		}
	}
	rest = c.framer.Split(text, false, add)
	if end != nil {
		rest = c.framer.Split(rest, true, func(m syslog.Message) {
			// Only an orderly close shows that a line with no ending is complete.
			if !errors.Is(end, io.EOF) {
				m.Part, c.isTruncated = max(m.Part, syslog.Start), true
			}
			add(m)
		})
	}
	if len(batch.messages) > 0 {
		c.put(batch)
	}
	syslogBatches.Put(batch)
	return rest
}

// put leaves batch empty.
func (c *syslogConn) put(batch *syslogBatch) {
	s := c.server
	events := s.parse(&c.parser, batch.events, batch.messages)
	_ = s.drops.put(c.putting, c.out, events) // syslog has no response
	clear(events)
	clear(batch.messages)
	batch.events, batch.messages = events[:0], batch.messages[:0]
}
