// Package eventprint is a server's handler that writes each event as a line.
package eventprint

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"example.com/millrace/agent/internal/console"
	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/event"
)

// A Format appends the text of an event. With a nil Format, the body is written as it is.
type Format func(dst []byte, e event.Event) []byte

// Escaped is the body, made safe for a terminal.
func Escaped(dst []byte, e event.Event) []byte { return console.AppendEscaped(dst, e.Body) }

// JSON is the headers and the body, as package eventjson writes them.
func JSON(dst []byte, e event.Event) []byte { return eventjson.Append(dst, e) }

const bufferSize = 256 << 10

// A Printer writes the events of each call, with no other call's among them, before the
// server responds to it. Once a write has failed it refuses every call, since the output
// may end in half a line.
type Printer struct {
	format Format
	failed context.Context // ends when a write fails, with that error as its cause
	fail   context.CancelCauseFunc

	mu   sync.Mutex // guards out and line
	out  *bufio.Writer
	line []byte // an event's text, if it differs from the body
}

// New returns a printer that writes to w.
func New(w io.Writer, format Format) *Printer {
	failed, fail := context.WithCancelCause(context.Background())
	return &Printer{format: format, failed: failed, fail: fail, out: bufio.NewWriterSize(w, bufferSize)}
}

// HandleEvents returns nil once the events are written.
func (p *Printer) HandleEvents(_ context.Context, events []event.Event) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range events {
		text := e.Body
		if p.format != nil {
			p.line = p.format(slices.Grow(p.line[:0], len(e.Body)+len(e.Body)/8), e)
			text = p.line
		}
		// After an error, a bufio.Writer writes nothing more, and every Flush returns it.
		_, _ = p.out.Write(text)
		_ = p.out.WriteByte('\n')
	}
	if err := p.out.Flush(); err != nil {
		p.fail(fmt.Errorf("cannot write the events: %w", err))
	}
	return p.Err()
}

// Failed returns a channel that is closed when a write fails.
func (p *Printer) Failed() <-chan struct{} { return p.failed.Done() }

// Err returns the failure of a write, or nil. It does not wait for one that is
// blocked.
func (p *Printer) Err() error { return context.Cause(p.failed) }
