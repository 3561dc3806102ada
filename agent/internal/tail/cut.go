package tail

import (
	"bytes"
	"log/slog"
	"time"

	"example.com/millrace/agent/internal/javaregex"
	"example.com/millrace/agent/internal/lines"
)

// Multiline joins lines into records. The zero value makes a record of each.
type Multiline struct {
	Pattern *javaregex.Regexp
	Starts  bool          // Pattern finds a record's first line, not its others
	Timeout time.Duration // how long the last record of a file waits for more
}

// A Record is a line, several joined by LF, or a piece of one over the limit.
type Record struct {
	Body   []byte
	Offset int64 // of its first byte in the file
	Piece  int   // counts from 1, and is 0 for a record that is whole
}

// An ending says what to make of the end of the text in hand.
type ending int

const (
	mayGoOn    ending = iota
	recordEnds        // no line will join the last
	fileEnds          // nor will an unfinished line be finished
)

// A cutter cuts the text of one read into batches.
type cutter struct {
	Multiline
	limit int
	log   *slog.Logger

	lines  *lines.Reader
	ending ending
	base   int64 // the file's offset of the text

	ahead lines.Line // the next line, if ready
	ready bool

	used  int // bytes of the text in the records so far
	piece int // as in a mark, after those records

	bodies  []byte
	records []Record
}

func (c *cutter) reset(text []byte, base int64, piece int, end ending) {
	c.lines, c.ending, c.base = lines.Window(text, c.limit, end == fileEnds), end, base
	c.used, c.piece = 0, piece
	c.step()
}

func (c *cutter) step() {
	line, err := c.lines.Next()
	c.ahead, c.ready = line, err == nil
}

// batch returns up to n records, whose bodies share one new allocation.
func (c *cutter) batch(n int) []Record {
	clear(c.records)
	c.bodies, c.records = c.bodies[:0], c.records[:0]
	for len(c.records) < n && c.ready {
		c.cut()
	}
	own := c.bodies
	if cap(own) > 2*readSize {
		c.bodies = nil // too large to keep for reuse
	} else {
		own = bytes.Clone(own)
	}
	for i := range c.records {
		size := len(c.records[i].Body)
		c.records[i].Body, own = own[:size:size], own[size:]
	}
	return c.records
}

// cut adds the record that starts with the line ahead, unless it may go on.
func (c *cutter) cut() {
	start, last := len(c.bodies), c.ahead
	c.bodies = append(c.bodies, last.Text...)
	c.step()
	record := Record{Offset: c.base + int64(c.used)}
	switch {
	case last.Split:
		c.piece++
		record.Piece = c.piece
	case c.piece > 0:
		record.Piece, c.piece = c.piece+1, 0
	case c.Pattern != nil:
		// The limit counts line endings too, so that a record fits in one read.
		for c.ready && !c.ahead.Split && int(c.ahead.End)-c.used <= c.limit && c.continues(c.ahead.Text) {
			last = c.ahead
			c.bodies = append(append(c.bodies, '\n'), last.Text...)
			c.step()
		}
		if !c.ready && c.ending == mayGoOn {
			c.bodies = c.bodies[:start]
			return
		}
	}
	record.Body, c.used = c.bodies[start:], int(last.End)
	c.records = append(c.records, record)
}

func (c *cutter) continues(line []byte) bool {
	found, err := c.Pattern.Match(line)
	if err != nil {
		c.log.Warn("a line starts a new event, because the multi-line pattern failed on it", "error", err)
		return false
	}
	return found != c.Starts
}

const byteOrderMark = "\uFEFF"

func isUTF16(text []byte) bool {
	return bytes.HasPrefix(text, []byte("\xFF\xFE")) || bytes.HasPrefix(text, []byte("\xFE\xFF"))
}

// minHole is a run of zeros that no text encoding would produce.
const minHole = 8

// padding returns how many bytes at m are not text: a byte order mark, or the
// hole left by a writer that keeps its offset when its file is truncated. text
// starts m.span() bytes before m.
func padding(m mark, text []byte) int {
	if m.Pos == 0 && bytes.HasPrefix(text, []byte(byteOrderMark)) {
		return len(byteOrderMark)
	}
	zeros := len(text) - len(bytes.TrimLeft(text, "\x00"))
	if m.Piece > 0 || zeros < max(minHole, m.span()) {
		return 0
	}
	return zeros - m.span()
}
