package source

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"example.com/millrace/agent/internal/lines"
	"example.com/millrace/event"
)

// maxLineBatch bounds the events made at once from a run of very short lines.
const maxLineBatch = 2048

var (
	errTooLong = errors.New("the line is too long")
	errUTF16   = errors.New("the text starts with the byte order mark of UTF-16: send UTF-8, or set encoding = UTF-16")
)

// A lineCutter makes events of the lines in a stream that arrives in pieces.
// Between pieces it holds only the unfinished line.
type lineCutter struct {
	maxChars int                   // in a line, without its ending
	decoder  transform.Transformer // nil for UTF-8

	undecoded    []byte // the start of a character
	pending      []byte // the start of a line
	pendingChars int
	begun        bool
	// uncut counts the bytes of text that are in no event yet.
	uncut int
}

// cut passes the lines that piece completes to emit, in batches, and keeps no
// reference to piece. If final is set, the stream ends there. After an error the
// cutter is of no more use.
func (c *lineCutter) cut(piece []byte, final bool, emit func([]event.Event)) error {
	piece, err := c.decode(piece, final)
	if err != nil {
		return err
	}
	c.uncut += len(piece)
	whole := len(piece)
	if !final {
		whole = bytes.LastIndexByte(piece, '\n') + 1
	}
	if whole > 0 || final {
		text := slices.Concat(c.pending, piece[:whole])
		c.pending, c.pendingChars = nil, 0
		if err := c.emitLines(text, emit); err != nil {
			return err
		}
	}
	c.pending = append(c.pending, piece[whole:]...)
	c.pendingChars += countChars(piece[whole:])

	// A CR may prove to be part of the ending, and a first character to be a mark.
	spare := 0
	if bytes.HasSuffix(c.pending, []byte{'\r'}) {
		spare++
	}
	if !c.begun && bytes.HasPrefix(c.pending, []byte(byteOrderMark[:min(len(c.pending), len(byteOrderMark))])) {
		spare++
	}
	if c.pendingChars > c.maxChars+spare || len(c.pending) > (c.maxChars+spare)*utf8.UTFMax {
		return errTooLong
	}
	return nil
}

const byteOrderMark = "\uFEFF"

// emitLines gives the events text, of which they are slices.
func (c *lineCutter) emitLines(text []byte, emit func([]event.Event)) (err error) {
	size := len(text)
	if !c.begun {
		if bytes.HasPrefix(text, []byte("\xFF\xFE")) || bytes.HasPrefix(text, []byte("\xFE\xFF")) {
			return errUTF16
		}
		text, c.begun = bytes.TrimPrefix(text, []byte(byteOrderMark)), true
	}
	events := make([]event.Event, 0, min(bytes.Count(text, []byte{'\n'})+1, maxLineBatch))
	rest := text
	defer func() { c.uncut -= size - len(rest) }()
	for body := range lines.All(text) {
		if len(body) > c.maxChars && (len(body) > c.maxChars*utf8.UTFMax || countChars(body) > c.maxChars) {
			err = errTooLong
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
	return err
}

// countChars gives the same total wherever the text is cut.
func countChars(text []byte) (n int) {
	for _, b := range text {
		if utf8.RuneStart(b) {
			n++
		}
	}
	return n
}

func (c *lineCutter) decode(piece []byte, final bool) ([]byte, error) {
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
