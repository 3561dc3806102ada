package source

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/event"
)

// maxLineBatch bounds the number of events in a batch of very short lines.
const maxLineBatch = 2048

var errUTF16 = errors.New("the text starts with the byte order mark of UTF-16: send UTF-8, or set encoding = UTF-16")

// A lineSplitter makes events of the lines in a stream that arrives in pieces.
// Between pieces it holds only the unfinished line.
type lineSplitter struct {
	maxChars int                   // in a line, without its ending
	decoder  transform.Transformer // nil for UTF-8

	undecoded    []byte // an incomplete character
	pending      []byte // an incomplete line or, after an error, all the text that is in no event
	pendingChars int
	started      bool // whether the first line, with any byte order mark, has been consumed
}

// split passes the lines that piece completes to emit, in batches, and keeps no
// reference to piece. If final is set, the stream ends there. After an error the
// splitter must not be used again.
func (c *lineSplitter) split(piece []byte, final bool, emit func([]event.Event)) error {
	piece, err := c.decode(piece, final)
	if err != nil {
		return err
	}
	whole := len(piece)
	if !final {
		whole = bytes.LastIndexByte(piece, '\n') + 1
	}
	if whole > 0 || final {
		c.pending, err = c.emitLines(slices.Concat(c.pending, piece[:whole]), emit)
		c.pendingChars = 0
	}
	c.pending = append(c.pending, piece[whole:]...)
	if err != nil {
		return err
	}
	c.pendingChars += countChars(piece[whole:])

	// A final CR may turn out to be part of the line ending, and the first character to be
	// a byte order mark. Neither would count towards the limit.
	slack := 0
	if bytes.HasSuffix(c.pending, []byte{'\r'}) {
		slack++
	}
	if !c.started && bytes.HasPrefix(c.pending, []byte(byteOrderMark[:min(len(c.pending), len(byteOrderMark))])) {
		slack++
	}
	if c.pendingChars > c.maxChars+slack || len(c.pending) > (c.maxChars+slack)*utf8.UTFMax {
		return c.tooLong()
	}
	return nil
}

func (c *lineSplitter) tooLong() error {
	//nolint:staticcheck // senders may match on Flume's exact text
	return fmt.Errorf("Event exceeds the maximum length (%d chars, including newline)", c.maxChars+1)
}

const byteOrderMark = "\uFEFF"

// emitLines takes ownership of text: the events' bodies are slices of it. With an
// error it returns the text from the bad line on.
func (c *lineSplitter) emitLines(text []byte, emit func([]event.Event)) (refused []byte, err error) {
	if !c.started {
		if bytes.HasPrefix(text, []byte("\xFF\xFE")) || bytes.HasPrefix(text, []byte("\xFE\xFF")) {
			return text, errUTF16
		}
		text, c.started = bytes.TrimPrefix(text, []byte(byteOrderMark)), true
	}
	events := make([]event.Event, 0, min(bytes.Count(text, []byte{'\n'})+1, maxLineBatch))
	rest := text
	for body := range lines.All(text) {
		if len(body) > c.maxChars && (len(body) > c.maxChars*utf8.UTFMax || countChars(body) > c.maxChars) {
			refused, err = rest, c.tooLong()
			break
		}
		_, rest, _ = bytes.Cut(rest[len(body):], []byte{'\n'})
		events = append(events, event.Event{Body: body})
		if len(events) == maxLineBatch {
			emit(events)
			events = events[:0]
		}
	}
	if len(events) > 0 {
		emit(events)
	}
	return refused, err
}

// countChars counts the first bytes of characters, so that a character that spans two
// pieces is counted once.
func countChars(text []byte) (n int) {
	for _, b := range text {
		if utf8.RuneStart(b) {
			n++
		}
	}
	return n
}

func (c *lineSplitter) decode(piece []byte, final bool) ([]byte, error) {
	if c.decoder == nil {
		return piece, nil
	}
	src := slices.Concat(c.undecoded, piece)
	dst := make([]byte, (len(src)+1)*utf8.UTFMax)
	written, read, err := c.decoder.Transform(dst, src, final)
	if errors.Is(err, transform.ErrShortSrc) {
		err = nil
	}
	c.undecoded = bytes.Clone(src[read:])
	return dst[:written], err
}
