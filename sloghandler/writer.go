package sloghandler

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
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
	// Headers are added to each event, after [TimestampHeader]. A [LevelHeader] among
	// them replaces that of the lines.
	Headers map[string]string
	// MaxLineBytes bounds an event, without its last line ending. A longer one is not split:
	// all of it goes to Fallback.
	MaxLineBytes int
	// SyncTimeout bounds the wait in Sync and Close.
	SyncTimeout time.Duration
	// Fallback gets the lines that the producer does not accept or a flush cannot
	// send, and a copy of each error. The default is standard error. It must not
	// write back to the Writer.
	Fallback io.Writer
	// DisableErrorCopy is as in [Options]. Set it if the logger writes to standard
	// error too.
	DisableErrorCopy bool
}

// A Writer makes an event of each line written to it, without the LF or CRLF.
//
// It reads the level of a line in the JSON and console formats of zap, zerolog and
// slog, and sets [LevelHeader] to TRACE, DEBUG, INFO, WARN, ERROR, DPANIC, PANIC or
// FATAL. A console line with a level stays one event with the lines that follow it in
// the same write, such as its stack trace, up to the next record.
//
// It is safe for concurrent use, though lines written in pieces by several
// goroutines will mix.
type Writer struct {
	sender       *sender
	fallback     io.Writer
	maxLine      int
	syncTimeout  time.Duration
	copiesErrors bool
	setsLevel    bool

	mu      sync.Mutex    // guards the rest
	headers event.Headers // the timestamp first, and with capacity for the level
	clock   clock
	partial []byte // the start of a line
	tooLong bool   // whether the current line is going to the fallback
	fatal   bool   // whether the current write may be the program's last
}

// NewWriter returns a writer that sends through p. opts may be nil.
func NewWriter(p *producer.Producer, opts *WriterOptions) *Writer {
	if opts == nil {
		opts = new(WriterOptions)
	}
	_, hasLevel := opts.Headers[LevelHeader]
	w := &Writer{
		fallback:     opts.Fallback,
		maxLine:      cmp.Or(max(opts.MaxLineBytes, 0), DefaultMaxLineBytes),
		syncTimeout:  cmp.Or(max(opts.SyncTimeout, 0), DefaultSyncTimeout),
		copiesErrors: !opts.DisableErrorCopy,
		setsLevel:    !hasLevel,
		headers:      slices.Grow(append(event.Headers{{}}, event.New(nil, opts.Headers).Headers...), 1),
	}
	w.sender = newSender(p, w.rescue)
	if w.fallback == nil {
		w.fallback = os.Stderr
	}
	return w
}

// Write sends the lines that data completes, and keeps what follows the last. It
// consumes all of data, and returns an error only if the fallback does. It waits only
// for a line from log.Fatal or log.Panic, or one whose level is above ERROR.
func (w *Writer) Write(data []byte) (int, error) {
	fatal, err := w.write(data, calledByLogFatal())
	if fatal {
		w.sender.flushFatal(w.syncTimeout)
	}
	return len(data), err
}

// write reports whether the program may be about to end.
func (w *Writer) write(data []byte, fromLogFatal bool) (fatal bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fatal = fromLogFatal
	for len(data) > 0 {
		var length int
		if w.inLine() {
			length = lineLength(data)
		} else {
			length = recordLength(data)
		}
		err = cmp.Or(err, w.add(data[:length]))
		data = data[length:]
	}
	return w.fatal, err
}

// inLine reports whether a line has begun and not ended.
func (w *Writer) inLine() bool { return len(w.partial) > 0 || w.tooLong }

// add takes the next piece of a record, which ends the record if it ends in LF.
func (w *Writer) add(piece []byte) error {
	ends := piece[len(piece)-1] == '\n'
	switch {
	case w.tooLong:
		w.tooLong = !ends
		return w.useFallback(piece)
	case len(w.partial)+len(piece)-len("\r\n") > w.maxLine:
		w.tooLong = !ends
		w.sender.counts.tooLarge.Add(1)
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

// send gives a whole record, which ends in LF, to the producer or the fallback.
func (w *Writer) send(line []byte) error {
	body := bytes.TrimSuffix(line[:len(line)-1], []byte("\r"))
	if len(body) > w.maxLine {
		w.sender.counts.tooLarge.Add(1)
		return w.useFallback(line)
	}
	w.headers[0] = w.clock.header(time.Now())
	e, level := event.Event{Headers: w.headers, Body: body}, levelOf(body)
	if level != "" && w.setsLevel {
		e.Headers = append(e.Headers, event.Header{Key: LevelHeader, Value: string(level)})
	}
	w.fatal = w.fatal || level.isFatal()
	copied := w.copiesErrors && (w.fatal || level == "ERROR")
	accepted := w.sender.send(e, copied)
	if accepted && !copied {
		return nil
	}
	return w.useFallback(line)
}

func (w *Writer) rescue(e event.Event) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return writeBody(w.fallback, e)
}

func (w *Writer) useFallback(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	_, err := w.fallback.Write(data)
	return w.sender.counts.fallbackResult(err)
}

// Sync ends an unfinished line, and then waits until the lines so far are stored
// or in a spool, for at most [WriterOptions.SyncTimeout]. If that fails, it gives the
// rest to the fallback and returns the cause.
func (w *Writer) Sync() error {
	err := w.endLine()
	return errors.Join(err, w.sender.flush(w.syncTimeout))
}

func (w *Writer) endLine() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.inLine() {
		return nil
	}
	w.fatal = false
	return w.add([]byte("\n"))
}

// Close is Sync, for loggers such as zerolog that close their writer before they
// exit. The producer stays open.
func (w *Writer) Close() error { return w.Sync() }

// Stats counts the lines that went to the fallback.
func (w *Writer) Stats() Stats { return w.sender.counts.snapshot() }
