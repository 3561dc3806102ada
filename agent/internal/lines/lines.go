// Package lines splits a stream of bytes into lines, in bounded memory and with
// no allocation per line.
//
// A line ends at LF or CRLF, or at the end of the stream. Every other byte is
// kept, a lone CR included, and the text need not be UTF-8.
package lines

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"
	"unicode/utf8"
)

// MaxSize is the longest line that becomes one event, if no limit is configured.
const MaxSize = 8 << 20

// SplitHeader marks each event that is a piece of a longer line. Its value is the
// number of the piece, from 1.
const SplitHeader = "line.split"

const (
	// readSize is the most that is read at once, so that little is held beyond
	// the current line.
	readSize = 64 << 10
	// lookahead is how many bytes past the limit are needed to see whether a line
	// ends at the limit, or a character spans it.
	lookahead = utf8.UTFMax - 1
	// growth is the factor by which the buffer grows. It is large because each
	// discarded buffer adds to peak memory.
	growth = 16

	maxEmptyReads = 100
)

// A Line is one line, or one piece of a line that is over the limit.
type Line struct {
	// Text has no line ending. It is valid until the next call of Next.
	Text []byte
	// Number counts from 1. The pieces of a line share it.
	Number int64
	// End is the count of bytes read up to the end of this line or piece, its
	// ending included: the offset at which to resume.
	End int64
	// Split means that the line is over the limit, and continues in the next piece.
	Split bool
}

// A Reader reads lines. It does not read from its source while a whole line is buffered.
type Reader struct {
	src   io.Reader
	limit int

	buf     []byte
	start   int   // buf[start:] has not been returned
	scanned int   // that many bytes of it hold no LF
	ended   int64 // lines returned to their end
	offset  int64 // of buf[start] in the stream
	err     error // from src, to be returned after the whole lines before it
}

// NewReader returns a reader of lines of up to limit bytes, not counting their
// endings. It holds at most the limit and three bytes, or 64 KiB if that is more.
// The limit must be positive.
func NewReader(src io.Reader, limit int) *Reader {
	if limit < 1 {
		panic("lines: the limit must be positive")
	}
	return &Reader{src: src, limit: limit, buf: make([]byte, 0, readSize)}
}

// Window returns a reader of a part of a stream that is already in memory. Its lines
// are slices of text. Unless isLast is set, a final line with no ending is not
// returned, and [Reader.Next] ends with [io.ErrUnexpectedEOF].
func Window(text []byte, limit int, isLast bool) *Reader {
	r := &Reader{buf: text, limit: limit, err: io.ErrUnexpectedEOF}
	if isLast {
		r.err = io.EOF
	}
	return r
}

// All yields the lines of text, as slices of it with no spare capacity.
func All(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for r := Window(text, len(text), true); ; {
			if line, err := r.Next(); err != nil || !yield(line.Text) {
				return
			}
		}
	}
}

// Next returns the next line, or [io.EOF] after the last. A line over the limit
// comes in pieces, split between UTF-8 characters unless the limit is smaller than
// one. If reading fails, the unfinished line before the failure is not returned.
func (r *Reader) Next() (Line, error) {
	for {
		window := r.buf[r.start:]
		window = window[:min(len(window), r.limit+lookahead)]
		if i := bytes.IndexByte(window[r.scanned:], '\n'); i >= 0 {
			end := r.scanned + i
			return r.take(bytes.TrimSuffix(window[:end], []byte{'\r'}), end+1), nil
		}
		r.scanned = len(window)

		switch {
		case len(window) == r.limit+lookahead, len(window) > 0 && errors.Is(r.err, io.EOF):
			return r.take(window, len(window)), nil
		case r.err != nil:
			return Line{}, r.err
		}
		r.fill()
	}
}

// take returns text, which is size bytes with its ending, or as much as fits.
func (r *Reader) take(text []byte, size int) Line {
	line := Line{Number: r.ended + 1, Split: len(text) > r.limit}
	if line.Split {
		size = Fit(text, r.limit)
		text = text[:size]
	} else {
		r.ended++
	}
	r.start, r.scanned, r.offset = r.start+size, 0, r.offset+int64(size)
	line.Text, line.End = slices.Clip(text), r.offset
	return line
}

// Fit returns how many bytes of text fit in limit without splitting a character.
func Fit(text []byte, limit int) int {
	if len(text) <= limit {
		return len(text)
	}
	for i := limit - 1; i > 0 && i > limit-utf8.UTFMax; i-- {
		if _, size := utf8.DecodeRune(text[i:]); i+size > limit {
			return i
		}
	}
	return limit
}

// fill reads more, or sets r.err.
func (r *Reader) fill() {
	if r.start > 0 {
		r.buf, r.start = r.buf[:copy(r.buf, r.buf[r.start:])], 0
	}
	held := len(r.buf)
	if held == cap(r.buf) {
		r.buf = append(make([]byte, 0, min(growth*held, r.limit+lookahead)), r.buf...)
	}
	for range maxEmptyReads {
		n, err := r.src.Read(r.buf[held:min(held+readSize, cap(r.buf))])
		r.buf, r.err = r.buf[:held+n], err
		if n > 0 || err != nil {
			return
		}
	}
	r.err = io.ErrNoProgress
}
