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

// A recordBuffer collects one batch of records, whose bodies are parts of other buffers.
type recordBuffer struct {
	records []Record
	bodies  [][]byte
}

func (b *recordBuffer) reset() {
	clear(b.records)
	b.records, b.bodies = b.records[:0], b.bodies[:0]
}

func (b *recordBuffer) add(r Record, body []byte) {
	b.records, b.bodies = append(b.records, r), append(b.bodies, body)
}

// finish returns the records, with their bodies copied to one new allocation. The slice is
// valid until reset.
func (b *recordBuffer) finish() []Record {
	own := bytes.Join(b.bodies, nil)
	for i, body := range b.bodies {
		b.records[i].Body, own = own[:len(body):len(body)], own[len(body):]
	}
	clear(b.bodies)
	return b.records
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
	out    recordBuffer // its bodies are parts of text or of joined
	joined []byte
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
	c.out.reset()
	c.joined = c.joined[:0]
	for len(c.out.records) < n && c.ready {
		c.nextRecord()
	}
	if cap(c.joined) > 2*turnBytes {
		c.joined = nil // too large to keep for reuse
	}
	return c.out.finish()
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
	c.used = int(end)
	c.out.add(record, body)
}

func (c *splitter) continues(line []byte) bool {
	found, err := c.Pattern.Match(line)
	if err != nil {
		c.log.Warn("multiline.pattern failed on a line; starting a new event with that line", "error", err)
		return false
	}
	return found != c.Starts
}
