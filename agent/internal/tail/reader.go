package tail

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/containerlog"
)

// A turn ends at the first of these limits.
const (
	turnBytes  = 256 << 10
	turnEvents = 4000
	// turnTime keeps a round of many files short when the channel is the bottleneck.
	turnTime = 10 * time.Millisecond
)

const (
	// minReadSize is for a stream whose last turn used little of what it read.
	minReadSize = 16 << 10
	// readGrowthFactor multiplies the size of a read that held no whole record. It is large because
	// each larger read starts again from the beginning of that record.
	readGrowthFactor = 6
)

// errEdited means that a file has a stream's fingerprint, but not the bytes before
// its read position.
var errEdited = errors.New("the part of the file that was already read has changed")

// A reader is the state of the goroutine that reads the streams.
type reader struct {
	buf      []byte
	splitter splitter
	joiner   containerlog.Joiner // its settings never change, so any goroutine may read them
	joined   recordBuffer        // gets what joiner emits

	// Archives are read one after another, as a decompressor can take much memory.
	decompressor  *decompressor
	decompressing *stream
}

func newReader(opts *Options) *reader {
	r := &reader{
		buf:      make([]byte, turnBytes),
		splitter: splitter{Multiline: opts.Multiline, limit: opts.MaxRecord, log: opts.Log},
		joiner:   containerlog.Joiner{Limit: opts.MaxRecord, LineTimeout: opts.PartialTimeout, RecordTimeout: opts.Multiline.Timeout},
	}
	r.joiner.Emit = func(body []byte, piece int, origin containerlog.Origin) {
		r.joined.add(Record{Piece: piece, Origin: origin}, body)
	}
	if opts.Multiline.Pattern != nil {
		r.joiner.Continues = r.splitter.continues
	}
	return r
}

// isBusyWithAnother reports whether an archive other than that of s has more to read.
func (r *reader) isBusyWithAnother(s *stream) bool {
	return r.decompressing != nil && r.decompressing != s && r.decompressing.queued
}

// openArchive returns the decompressor for s, which is the same as in its last turn if possible.
func (r *reader) openArchive(s *stream) *decompressor {
	if r.decompressing != s || r.decompressor.archive != s.file.archive {
		r.decompressing, r.decompressor = s, &decompressor{archive: s.file.archive}
	}
	return r.decompressor
}

func (r *reader) closeArchive() { r.decompressor, r.decompressing = nil, nil }

// A chunk is text that has been read from a stream, and how much of it has been used.
type chunk struct {
	stream *stream
	epoch  int
	at     mark   // the start of what is unused
	end    mark   // of the stream
	text   []byte // starts at.span() bytes before at
	batch  Batch
}

// emptyChunk returns a chunk at the read position of s.
func (s *stream) emptyChunk() chunk {
	return chunk{stream: s, epoch: s.epoch, at: s.read, end: s.seen.mark, batch: Batch{Group: s.group.Name, Path: s.name}}
}

func (c *chunk) unused() []byte { return c.text[c.at.span():] }

// partial reports whether the stream goes on after the text.
func (c *chunk) partial() bool { return c.at.Pos+int64(len(c.unused())) < c.end.Pos }

// use moves past n bytes.
func (c *chunk) use(n int) {
	next := c.at.advanced(c.text, n)
	c.at, c.text = next, c.text[c.at.span()+n-next.span():]
}

// advance returns the move of the read position past what has been used.
func (c *chunk) advance() advance { return advance{stream: c.stream, epoch: c.epoch, to: c.at} }

// A turnState is a copy of what a turn needs from a stream, so that it can read without the lock.
type turnState struct {
	chunk
	file     *file
	encoding encoding
	ending   ending // of the stream
	held     bool   // the next generation may continue its last record
	joins    bool   // it may continue the last record of the generation before
	readSize int

	handle  *os.File
	release func()
}

func (ts *turnState) textEnding() ending {
	if ts.partial() {
		return mayContinue
	}
	return ts.ending
}

// A turnResult is how a turn ended.
type turnResult struct {
	more   bool   // more can be read now
	wait   bool   // try again at the next tick
	unlink bool   // the stream does not continue the generation before, or no longer does
	used   int    // bytes delivered, if a limit ended the turn early
	rest   *chunk // the stream's last record, if it is held for the next generation
	err    error  // from reading
}

// turn delivers the next records of s, and reports whether it has more. Only deliver's
// errors are returned: one unreadable file must not stop the others. last means that
// s will never be opened again.
func (t *Follower) turn(ctx context.Context, s *stream, deliver Deliver, last bool) (bool, error) {
	if t.opts.ContainerLogs {
		if ready, err := t.prepareContainerTurn(s, deliver, last); !ready {
			return false, err
		}
	}
	turn := t.beginTurn(ctx, s, last)
	if turn == nil {
		return false, nil
	}
	defer turn.release()
	defer t.reader.splitter.release()
	result, err := t.readAndSend(turn, deliver)
	t.endTurn(turn, result)
	return result.more, err
}

// beginTurn returns nil if s has nothing to read now.
func (t *Follower) beginTurn(ctx context.Context, s *stream, last bool) *turnState {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := s.file
	if f == nil {
		return nil
	}
	if t.changed.has(f) || !f.examined && f.err != nil {
		wasQueued := s.queued
		s.queued = true // so that examine does not queue s for what this turn will read
		ok := t.examine(f)
		s.queued = wasQueued
		if !ok {
			return nil
		}
	}
	if s.file != f || !s.unread() {
		t.offerToClose(f)
		return nil
	}
	if f.archive != nil && t.reader.isBusyWithAnother(s) && !last {
		t.waiting.add(s)
		return nil
	}
	handle, release, err := t.borrow(f)
	if err != nil {
		t.noteReadResult(f, err)
		return nil
	}
	if f.archive != nil {
		t.reader.openArchive(s).use(ctx, handle)
	}
	return &turnState{
		chunk: s.emptyChunk(), file: f, encoding: s.encoding,
		ending: t.endingOf(s, last), held: s.next != nil && !last, joins: s.previous != nil && !last,
		readSize: cmp.Or(s.readSize, turnBytes), handle: handle, release: release,
	}
}

func (t *Follower) endingOf(s *stream, last bool) ending {
	quiet := t.now().Sub(s.file.active)
	switch {
	case last, s.archived, s.rotated && quiet >= min(rotationTimeout, t.opts.IdleTimeout):
		return fileEnds
	case quiet >= t.opts.Multiline.Timeout:
		return recordEnds
	default:
		return mayContinue
	}
}

func (t *Follower) endTurn(turn *turnState, result turnResult) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := turn.stream
	s.readSize = 0
	if result.unlink {
		t.unlink(s.previous)
	}
	if t.reader.decompressing == s && !result.more {
		t.reader.closeArchive()
		t.enqueueWaiting()
	}
	switch {
	case errors.Is(result.err, errEdited) && s.epoch == turn.epoch && s.file == turn.file:
		t.opts.Log.Info("the part of a file that was already read has changed; reading the file from the beginning", "file", s.path)
		t.forget(s)
	case result.err != nil:
		if t.files[turn.file.id] == turn.file {
			t.noteReadResult(turn.file, result.err)
		}
		if turn.file.err == nil {
			t.waiting.add(s)
		}
	case !s.unread():
		t.unlink(s)
	case result.more:
		if result.used > 0 {
			s.readSize = min(max(2*result.used, minReadSize), turnBytes)
		}
		t.push(&t.queue.behind, s)
	case result.rest != nil && s.next != nil:
		s.lastRecord = result.rest
		t.enqueue(s.next)
	case result.wait || turn.held || s.rotated || turn.ending == mayContinue && t.opts.Multiline.Pattern != nil:
		t.waiting.add(s)
	default:
		s.awaitsEnding = !s.queued
	}
	if s.previous != nil && s.read.Pos > maxPadding {
		t.unlink(s.previous)
	}
}

// readAndSend increases the size of its read until it has a whole record, or the rest
// of the stream.
func (t *Follower) readAndSend(turn *turnState, deliver Deliver) (turnResult, error) {
	// A record is complete at the latest when a line at the limit follows it, and
	// UTF-16 may take twice the bytes.
	maxSize := 4 * (t.opts.MaxRecord + sampleSize)
	for size := turn.readSize; ; size = max(size, min(readGrowthFactor*size, maxSize)) {
		if err := t.read(turn, size); err != nil {
			return turnResult{err: err}, nil //nolint:nilerr // only deliver's errors end the run
		}
		if n := turn.encoding.padding(turn.at, turn.text); n > 0 {
			turn.use(n)
			_, err := t.commitAndDeliver(turn.batch, deliver, turn.advance())
			return turnResult{more: true}, err
		}
		send := t.send
		if turn.joins {
			send = t.sendJoined
		}
		result, err := send(turn, deliver)
		if err != nil || !turn.partial() || result.more || result.wait {
			return result, err
		}
	}
}

// read sets the text of turn to at most size bytes.
func (t *Follower) read(turn *turnState, size int) (err error) {
	span := turn.at.span()
	start := turn.at.Pos - int64(span)
	size = int(min(int64(size), turn.end.Pos-start))
	buf := t.reader.buf
	if size > len(buf) {
		buf = make([]byte, size)
	}
	turn.text = buf[:size]

	if t.reader.decompressing == turn.stream {
		_, err = t.reader.decompressor.ReadAt(turn.text, start)
	} else {
		_, err = turn.handle.ReadAt(turn.text, start)
		if err == nil {
			err = turn.end.verify(turn.handle)
		}
	}
	switch {
	case errors.Is(err, io.EOF):
		return errMismatch
	case err == nil && checksum(turn.text[:span]) != turn.at.Tail:
		return errEdited
	}
	return err
}

// send delivers the records in the text of turn.
func (t *Follower) send(turn *turnState, deliver Deliver) (turnResult, error) {
	nextBatch := t.nextBatch
	if t.opts.ContainerLogs {
		nextBatch = t.nextContainerBatch
	}
	began, start, events := t.now(), turn.at.Pos, 0
	for batches := 1; ; batches++ {
		if found := nextBatch(turn, batches == 1); !found {
			break
		}
		delivered, err := t.commitAndDeliver(turn.batch, deliver, turn.advance())
		events += len(turn.batch.Records)
		if err != nil || !delivered || batches == t.opts.BatchesPerTurn || events >= turnEvents || t.now().Sub(began) >= turnTime {
			return turnResult{more: true, used: int(turn.at.Pos - start)}, err
		}
	}
	if !turn.partial() && turn.held && turn.encoding.endsLine(turn.unused()) {
		rest := turn.chunk
		rest.text = bytes.Clone(rest.text)
		return turnResult{rest: &rest}, nil
	}
	return turnResult{more: turn.partial() && turn.at.Pos > start}, nil
}

// nextBatch fills the batch of turn from its text, and reports whether it used any.
func (t *Follower) nextBatch(turn *turnState, first bool) bool {
	c := &t.reader.splitter
	if first {
		end := turn.textEnding()
		if turn.held && turn.encoding.endsLine(turn.unused()) {
			end = mayContinue
		}
		c.reset(turn.unused(), turn.encoding, turn.at, end)
	}
	before := c.consumed
	records := c.batch(t.opts.BatchSize)
	// The next turn can fill a short batch.
	if len(records) == 0 || turn.partial() && !first && len(records) < t.opts.BatchSize {
		return false
	}
	turn.use(c.consumed - before)
	turn.batch.Records, turn.at.Piece = records, c.piece
	return true
}

// commitAndDeliver moves the read positions and delivers the batch, and reports whether it did. It
// does neither if the advances are out of date.
func (t *Follower) commitAndDeliver(batch Batch, deliver Deliver, advances ...advance) (delivered bool, err error) {
	r := t.commit(advances...)
	if r == nil {
		return false, nil
	}
	if len(batch.Records) == 0 {
		r.done(nil)
		return true, nil
	}
	defer func() { // deliver may also panic
		if !delivered {
			t.rollBack(advances...)
			r.done(component.ErrDiscarded) // after a skip, rollBack leaves the batch pending
		}
	}()
	batch.Done = r.done
	err = deliver(batch)
	return err == nil, err
}
