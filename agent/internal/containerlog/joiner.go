package containerlog

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"time"

	"example.com/millrace/agent/internal/lines"
)

// maxKeptBytes bounds the memory that a Joiner keeps between calls.
const maxKeptBytes = 1 << 20

// maxRecordTimeouts is the longest time that a record spans, in units of [Joiner.RecordTimeout].
const maxRecordTimeouts = 10

// An Origin says where and when a record was written.
type Origin struct {
	Stream Stream
	Millis int64 // the Unix time of its first entry; 0 if Stream is Malformed
}

// A Joiner makes records of entries. A record is a line of output, several joined by LF, or
// a piece of one. A Joiner keeps nothing between calls but a buffer, so one serves many files.
type Joiner struct {
	// Emit gets each record. piece counts from 1, and is 0 for a record that is whole. body
	// may be part of the text given to Read. It is valid until that changes or Read is called again.
	Emit func(body []byte, piece int, origin Origin)
	// Limit is the most bytes in a record.
	Limit int
	// Continues, if set, reports whether a line belongs to the record before it.
	Continues func(line []byte) bool
	// LineTimeout is how long a partial line waits for its rest, and RecordTimeout how long
	// a record waits for more lines.
	LineTimeout, RecordTimeout time.Duration

	state   Unfinished
	emitted int    // records, in this call
	scratch []byte // copies of JSON lines, which are decoded in place
}

// Unfinished is what has been read of a file and is in no record yet. It never changes once
// a Joiner has returned it, and nil means nothing. It is stored as JSON.
type Unfinished struct {
	Streams [Malformed + 1]streamState `json:"streams"`
	IsCut   bool                       `json:"cut,omitempty"` // what is read next does not continue it
}

type streamState struct {
	Record *fragment `json:"record,omitempty"` // whole lines, which the next may continue
	Line   *fragment `json:"line,omitempty"`   // the start of the line after those
	Pieces int       `json:"pieces,omitempty"` // how many of that line have been delivered
}

// A fragment is text that may grow. Its versions share an array, which is only appended to.
type fragment struct {
	Text  []byte `json:"text"`
	First int64  `json:"first"` // the times of its first and last entries, in Unix milliseconds
	Last  int64  `json:"last"`

	borrowed bool // Text is part of the caller's buffer, or of scratch
}

func newFragment(text []byte, first, last int64) *fragment {
	return &fragment{Text: slices.Clip(text), First: first, Last: last, borrowed: true}
}

func (f *fragment) add(text []byte, millis int64) {
	f.Text, f.Last, f.borrowed = append(f.Text, text...), millis, f.borrowed && len(text) == 0
}

// copy returns a version of f, which may be nil, that refers to no buffer.
func (f *fragment) copy() *fragment {
	if f == nil {
		return nil
	}
	own := *f
	if own.borrowed {
		own.Text, own.borrowed = bytes.Clone(own.Text), false
	}
	return &own
}

func (u Unfinished) copy() Unfinished {
	for i := range u.Streams {
		s := &u.Streams[i]
		s.Record, s.Line = s.Record.copy(), s.Line.copy()
	}
	return u
}

// HasText reports whether u, which may be nil, has anything to deliver.
func (u *Unfinished) HasText() bool {
	return u != nil && slices.ContainsFunc(u.Streams[:], func(s streamState) bool { return s.Record != nil || s.Line != nil })
}

// Size returns the bytes of text in u, which may be nil.
func (u *Unfinished) Size() (bytes int) {
	if u == nil {
		return 0
	}
	for _, s := range u.Streams {
		for _, f := range [...]*fragment{s.Record, s.Line} {
			if f != nil {
				bytes += len(f.Text)
			}
		}
	}
	return bytes
}

// Cut returns the text of u, which may be nil, for the next call to deliver as it is.
func (u *Unfinished) Cut() *Unfinished {
	if !u.HasText() {
		return nil
	}
	return &Unfinished{Streams: u.Streams, IsCut: true}
}

// Read makes records of the whole lines at the start of text, until it has about n. If the
// file ends with text, a last line needs no LF. It returns the bytes that it used, and what is
// unfinished then.
func (j *Joiner) Read(before *Unfinished, text []byte, endsFile bool, n int) (used int, after *Unfinished) {
	j.begin(before)
	for used < len(text) && (used == 0 || j.emitted < n) {
		rest := text[used:]
		line, _, isWhole := bytes.Cut(rest[:min(len(rest), j.maxEntry()+1)], []byte{'\n'})
		isTooLong := len(line) > j.maxEntry()
		if !isWhole && !isTooLong && !endsFile {
			break
		}
		if isTooLong {
			line = line[:lines.Fit(line, j.Limit)]
		}
		used += len(line)
		if isWhole {
			used++
		}
		j.addLineOfFile(line, isTooLong)
	}
	return used, j.end()
}

// maxEntry leaves space for the time and the tags of an entry whose text is at the limit.
func (j *Joiner) maxEntry() int { return j.Limit + 128 }

// Expire is like Read, for a file to which nothing has been added for the given time.
func (j *Joiner) Expire(before *Unfinished, quiet time.Duration) (after *Unfinished) {
	j.begin(before)
	j.expireAll(quiet)
	return j.end()
}

func (j *Joiner) expireAll(quiet time.Duration) {
	for stream := range Malformed + 1 {
		j.expire(stream, quiet)
	}
}

// Timeout returns the shortest time for which [Joiner.Expire] would emit a record.
func (j *Joiner) Timeout(u *Unfinished) time.Duration {
	timeout := time.Duration(math.MaxInt64)
	for stream := range u.Streams {
		timeout = min(timeout, j.timeoutOf(&u.Streams[stream]))
	}
	return timeout
}

func (j *Joiner) timeoutOf(s *streamState) time.Duration {
	switch {
	case s.Line != nil:
		return j.LineTimeout // the line may turn out to continue the record
	case s.Record != nil:
		return j.RecordTimeout
	}
	return math.MaxInt64
}

func (j *Joiner) begin(before *Unfinished) {
	j.state, j.emitted, j.scratch = Unfinished{}, 0, j.scratch[:0]
	if before != nil {
		j.state = before.copy()
	}
	if j.state.IsCut {
		j.expireAll(math.MaxInt64)
		j.state = Unfinished{}
	}
}

func (j *Joiner) end() (after *Unfinished) {
	if j.state != (Unfinished{}) {
		after = new(j.state.copy())
	}
	j.state = Unfinished{}
	if cap(j.scratch) > maxKeptBytes {
		j.scratch = nil
	}
	return after
}

func (j *Joiner) parse(line []byte) (entry, bool) {
	if len(line) == 0 || line[0] != '{' {
		return parseCRI(line)
	}
	j.scratch = append(j.scratch, line...)
	return parseDocker(j.scratch[len(j.scratch)-len(line):])
}

// addLineOfFile takes a line, or a piece of one that goes on.
func (j *Joiner) addLineOfFile(line []byte, goesOn bool) {
	malformed := &j.state.Streams[Malformed]
	if goesOn {
		j.emitPiece(Malformed, line, 0)
		return
	}
	e, ok := j.parse(line)
	if !ok || malformed.Pieces > 0 {
		j.addLine(Malformed, line, 0, 0)
		return
	}
	millis := e.time.UnixMilli()
	// One stream may stay quiet while the other keeps the file busy.
	other := Stdout + Stderr - e.stream
	if waiting := cmp.Or(j.state.Streams[other].Line, j.state.Streams[other].Record); waiting != nil {
		j.expire(other, e.time.Sub(time.UnixMilli(waiting.Last)))
	}
	j.addEntry(&e, millis)
}

func (j *Joiner) addEntry(e *entry, millis int64) {
	s := &j.state.Streams[e.stream]
	text, first := e.text, millis
	if s.Line != nil {
		s.Line.add(text, millis)
		text, first = s.Line.Text, s.Line.First
	}
	for len(text) > j.Limit {
		n := lines.Fit(text, j.Limit)
		j.emitPiece(e.stream, text[:n], first)
		text, s.Line = text[n:], nil
	}
	switch {
	case !e.partial:
		s.Line = nil
		j.addLine(e.stream, text, first, millis)
	case s.Line == nil && len(text) > 0:
		s.Line = newFragment(text, first, millis)
	}
}

// addLine takes a whole line of output, or the last piece of one.
func (j *Joiner) addLine(stream Stream, line []byte, first, last int64) {
	s := &j.state.Streams[stream]
	line = bytes.TrimSuffix(line, []byte{'\r'})
	switch {
	case s.Pieces > 0:
		j.emitPiece(stream, line, first)
		s.Pieces = 0
	case j.Continues == nil || stream == Malformed:
		j.endRecord(stream) // one may be left from before a reload
		j.emit(line, 0, Origin{stream, first})
	case s.Record != nil && j.hasSpace(s.Record, line, first) && j.Continues(line):
		s.Record.add([]byte{'\n'}, last)
		s.Record.add(line, last)
	default:
		j.endRecord(stream)
		s.Record = newFragment(line, first, last)
	}
}

// hasSpace also limits the time that a record spans. One pattern serves all containers, so
// some may write only lines that continue a record, which would otherwise wait for hours.
func (j *Joiner) hasSpace(record *fragment, line []byte, millis int64) bool {
	return len(record.Text)+len(line) < j.Limit && (millis-record.First)/maxRecordTimeouts <= j.RecordTimeout.Milliseconds()
}

// expire delivers what a stream has, if it has been quiet for too long.
func (j *Joiner) expire(stream Stream, quiet time.Duration) {
	s := &j.state.Streams[stream]
	if quiet < j.timeoutOf(s) {
		return
	}
	j.endRecord(stream)
	if s.Line != nil {
		j.emitPiece(stream, s.Line.Text, s.Line.First)
		s.Line = nil
	}
}

func (j *Joiner) endRecord(stream Stream) {
	if s := &j.state.Streams[stream]; s.Record != nil {
		j.emit(s.Record.Text, 0, Origin{stream, s.Record.First})
		s.Record = nil
	}
}

func (j *Joiner) emitPiece(stream Stream, text []byte, millis int64) {
	j.endRecord(stream)
	s := &j.state.Streams[stream]
	s.Pieces++
	j.emit(text, s.Pieces, Origin{stream, millis})
}

func (j *Joiner) emit(body []byte, piece int, origin Origin) {
	j.emitted++
	j.Emit(body, piece, origin)
}
