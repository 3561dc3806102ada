package sloghandler

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"example.com/millrace/event"
	"example.com/millrace/producer"
)

// The values that [WriterOptions] have where they are not positive.
const (
	DefaultMaxLineBytes = 1 << 20
	DefaultSyncTimeout  = 5 * time.Second
)

// WriterOptions configure a [Writer].
type WriterOptions struct {
	// Headers are added to each event, after [TimestampHeader].
	Headers map[string]string
	// MaxLineBytes bounds a line, without its ending. A longer one is not split:
	// all of it goes to Fallback.
	MaxLineBytes int
	// SyncTimeout bounds the wait in Sync and Close.
	SyncTimeout time.Duration
	// Fallback gets the lines that the producer does not accept. The default is
	// standard error. It must not write back to the Writer.
	Fallback io.Writer
}

// A Writer makes an event of each line written to it, without the LF or CRLF.
// It is safe for concurrent use, though lines written in pieces by several
// goroutines will mix.
type Writer struct {
	producer    *producer.Producer
	fallback    io.Writer
	maxLine     int
	syncTimeout time.Duration
	counts      counts

	mu      sync.Mutex    // guards the rest
	headers event.Headers // the timestamp first
	clock   clock
	partial []byte // the start of a line
	tooLong bool   // whether the current line is going to the fallback
}

// NewWriter returns a writer that sends through p. opts may be nil.
func NewWriter(p *producer.Producer, opts *WriterOptions) *Writer {
	if opts == nil {
		opts = new(WriterOptions)
	}
	w := &Writer{
		producer:    p,
		fallback:    opts.Fallback,
		maxLine:     cmp.Or(max(opts.MaxLineBytes, 0), DefaultMaxLineBytes),
		syncTimeout: cmp.Or(max(opts.SyncTimeout, 0), DefaultSyncTimeout),
		headers:     append(event.Headers{{}}, event.New(nil, opts.Headers).Headers...),
	}
	if w.fallback == nil {
		w.fallback = os.Stderr
	}
	return w
}

// Write sends the lines that data completes, and keeps what follows the last. It
// never waits for an agent, consumes all of data, and returns an error only if
// the fallback does.
func (w *Writer) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var err error
	for piece := range bytes.Lines(data) {
		err = cmp.Or(err, w.add(piece))
	}
	return len(data), err
}

// add takes the next piece of a line, which ends the line if it ends in LF.
func (w *Writer) add(piece []byte) error {
	ends := piece[len(piece)-1] == '\n'
	switch {
	case w.tooLong:
		w.tooLong = !ends
		return w.useFallback(piece)
	case len(w.partial)+len(piece)-len("\r\n") > w.maxLine:
		w.tooLong = !ends
		w.counts.tooLarge.Add(1)
		return errors.Join(w.useFallback(w.takePartial()), w.useFallback(piece))
	case ends && len(w.partial) == 0:
		return w.send(piece)
	}
	w.partial = append(w.partial, piece...)
	if !ends {
		return nil
	}
	return w.send(w.takePartial())
}

// takePartial empties w.partial, and returns what it held until the next add.
func (w *Writer) takePartial() []byte {
	line := w.partial
	w.partial = line[:0]
	if cap(line) > maxKeptBuffer {
		w.partial = nil
	}
	return line
}

// send gives a whole line, which ends in LF, to the producer or the fallback.
func (w *Writer) send(line []byte) error {
	body := bytes.TrimSuffix(line[:len(line)-1], []byte("\r"))
	if len(body) > w.maxLine {
		w.counts.tooLarge.Add(1)
		return w.useFallback(line)
	}
	w.headers[0] = w.clock.header(time.Now())
	if err := w.producer.TrySend(event.Event{Headers: w.headers, Body: body}); err != nil {
		w.counts.refused(err)
		return w.useFallback(line)
	}
	return nil
}

func (w *Writer) useFallback(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	_, err := w.fallback.Write(data)
	return w.counts.fallbackResult(err)
}

// Sync ends an unfinished line, and then waits until the producer has stored
// what it holds, for at most [WriterOptions.SyncTimeout]. zap calls it before it
// exits on a fatal line.
func (w *Writer) Sync() error {
	err := w.endLine()
	ctx, cancel := context.WithTimeout(context.Background(), w.syncTimeout)
	defer cancel()
	return errors.Join(err, w.producer.Flush(ctx))
}

func (w *Writer) endLine() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.partial) == 0 && !w.tooLong {
		return nil
	}
	return w.add([]byte("\n"))
}

// Close is Sync, for loggers such as zerolog that close their writer before they
// exit. The producer stays open.
func (w *Writer) Close() error { return w.Sync() }

// Stats counts the lines that went to the fallback.
func (w *Writer) Stats() Stats { return w.counts.snapshot() }
