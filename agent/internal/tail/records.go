package tail

import (
	"bytes"
	"log/slog"
	"time"

	"example.com/millrace/agent/internal/containerlog"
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
	// Origin is set in place of Offset in a container's log.
	containerlog.Origin
}

// An ending says whether more can follow the text that was read.
type ending int

const (
	mayContinue ending = iota // the last line and the last record may both continue
	recordEnds                // the last record is complete, but an unfinished line may continue
	fileEnds                  // nothing will follow
)

// A splitter splits the text of one read into batches of records.
type splitter struct {
	Multiline
	limit int
	log   *slog.Logger

	text     []byte // decoded
	lines    *lines.Reader
	encoding encoding
	ending   ending
	base     int64 // the stream's offset of the text
	size     int   // of the text before decoding

	ahead lines.Line // the next line, if ready
	ready bool

	// After the records so far:
	used     int // bytes of text
	consumed int // the same, before decoding
	piece    int // as in a mark

	// Of the batch so far:
	records []Record
	bodies  [][]byte // parts of text or of joined
	joined  []byte
}

// reset starts on raw, which is the bytes of a stream from the mark at.
func (c *splitter) reset(raw []byte, e encoding, at mark, end ending) {
	c.text = e.decode(raw, end == fileEnds)
	c.lines = lines.Window(c.text, c.limit, end == fileEnds)
	c.encoding, c.ending, c.base, c.size = e, end, at.Pos, len(raw)
	c.used, c.consumed, c.piece = 0, 0, at.Piece
	c.step()
}

// release drops the text, which may be large.
func (c *splitter) release() { c.text, c.lines, c.ahead, c.ready = nil, nil, lines.Line{}, false }

func (c *splitter) step() {
	line, err := c.lines.Next()
	c.ahead, c.ready = line, err == nil
}

// batch returns up to n records, whose bodies share one new allocation.
func (c *splitter) batch(n int) []Record {
	clear(c.records)
	c.bodies, c.joined, c.records = c.bodies[:0], c.joined[:0], c.records[:0]
	for len(c.records) < n && c.ready {
		c.nextRecord()
	}
	own := bytes.Join(c.bodies, nil)
	for i, body := range c.bodies {
		c.records[i].Body, own = own[:len(body):len(body)], own[len(body):]
	}
	clear(c.bodies)
	if cap(c.joined) > 2*turnBytes {
		c.joined = nil // too large to keep for reuse
	}
	return c.records
}

// nextRecord adds the record that starts with the line ahead, unless it may go on.
func (c *splitter) nextRecord() {
	body, end, split := c.ahead.Text, c.ahead.End, c.ahead.Split
	c.step()
	record := Record{Offset: c.base + int64(c.consumed)}
	switch {
	case split:
		c.piece++
		record.Piece = c.piece
	case c.piece > 0:
		record.Piece, c.piece = c.piece+1, 0
	case c.Pattern != nil:
		start := len(c.joined)
		c.joined = append(c.joined, body...)
		// The limit counts line endings too, so that a record fits in one read.
		for c.ready && !c.ahead.Split && int(c.ahead.End)-c.used <= c.limit && c.continues(c.ahead.Text) {
			c.joined, end = append(append(c.joined, '\n'), c.ahead.Text...), c.ahead.End
			c.step()
		}
		if !c.ready && c.ending == mayContinue {
			return
		}
		body = c.joined[start:]
	}
	c.consumed = min(c.size, c.consumed+c.encoding.length(c.text[c.used:end]))
	c.used, c.bodies, c.records = int(end), append(c.bodies, body), append(c.records, record)
}

func (c *splitter) continues(line []byte) bool {
	found, err := c.Pattern.Match(line)
	if err != nil {
		c.log.Warn("multiline.pattern failed on a line; starting a new event with that line", "error", err)
		return false
	}
	return found != c.Starts
}
