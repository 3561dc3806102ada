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

// A Format is a way to write an event.
type Format int

// The formats.
const (
	Raw     Format = iota // the body as it is
	Escaped               // the body, made safe for a terminal
	JSON                  // the headers and the body, as package eventjson writes them
)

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
	if err := p.Err(); err != nil {
		return err
	}
	for _, e := range events {
		// A bufio.Writer keeps its first error for Flush.
		_, _ = p.out.Write(p.text(e))
		_ = p.out.WriteByte('\n')
	}
	if err := p.out.Flush(); err != nil {
		p.fail(fmt.Errorf("cannot write the events: %w", err))
	}
	return p.Err()
}

func (p *Printer) text(e event.Event) []byte {
	switch p.format {
	case Escaped:
		p.line = console.AppendEscaped(p.buffer(e), e.Body)
	case JSON:
		p.line = eventjson.Append(p.buffer(e), e)
	default:
		return e.Body
	}
	return p.line
}

// buffer returns an empty buffer that is likely to hold the text of e.
func (p *Printer) buffer(e event.Event) []byte {
	return slices.Grow(p.line[:0], len(e.Body)+len(e.Body)/8)
}

// Failed returns a channel that is closed when a write fails.
func (p *Printer) Failed() <-chan struct{} { return p.failed.Done() }

// Err returns the failure of a write, or nil. It does not wait for one that is
// blocked.
func (p *Printer) Err() error { return context.Cause(p.failed) }
