package tail

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"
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
	// growth is steep because a long record is read again at each step.
	growth = 6
)

// errMisplaced means that a file has a stream's fingerprint, but not the bytes before
// its read position.
var errMisplaced = errors.New("the file was changed in the middle")

// A reader is the buffers of the goroutine that takes the turns.
type reader struct {
	buf    []byte
	cutter cutter

	// Archives are read one after another, as a decompressor can take much memory.
	unpacker  *unpacker
	unpacking *stream
	archive   *archive
}

func newReader(opts Options) reader {
	return reader{
		buf:    make([]byte, turnBytes),
		cutter: cutter{Multiline: opts.Multiline, limit: opts.MaxRecord, log: opts.Log},
	}
}

func (r *reader) closeArchive() {
	r.unpacker, r.unpacking, r.archive = nil, nil, nil
}

// A view is what a turn needs to know of a stream, so that it can go on without the lock.
type view struct {
	stream   *stream
	file     *file
	epoch    int
	from     mark
	end      mark
	encoding encoding
	ending   ending // at end
	held     bool   // the next generation may continue its last record
	joins    bool   // it may continue the last record of the generation before
	readSize int
	batch    Batch

	handle  *os.File
	release func()
}

func (v *view) advance(to mark) advance { return advance{v.stream, v.epoch, to} }

// An outcome is how a turn ended.
type outcome struct {
	more bool        // the stream can go on at once
	wait bool        // it may be able to at the next tick
	used int         // bytes, if a limit ended it before the end of what it had read
	rest *heldRecord // the record at its end, if that is held
	err  error       // from reading
}

// turn delivers the next records of s, and reports whether it has more. Only deliver's
// errors are returned: a file's own must not hold up the others. last means that s
// will never be opened again.
func (t *Follower) turn(ctx context.Context, s *stream, deliver Deliver, last bool) (bool, error) {
	v := t.beginTurn(ctx, s, last)
	if v == nil {
		return false, nil
	}
	defer v.release()
	o, err := t.readAndSend(v, deliver)
	t.endTurn(v, o)
	return o.more, err
}

// beginTurn returns nil if s has nothing to give for now.
func (t *Follower) beginTurn(ctx context.Context, s *stream, last bool) *view {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := s.file
	if f == nil {
		return nil
	}
	if t.changed.has(f) || !f.examined && f.err != nil {
		wasQueued := s.queued
		s.queued = true // this turn will serve what examine finds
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
	if f.archive != nil && !t.claimUnpacker(s, last) {
		t.waiting.add(s)
		return nil
	}
	handle, release, err := t.borrow(f)
	if err != nil {
		t.noteOutcome(f, err)
		return nil
	}
	if f.archive != nil {
		t.reader.unpacker.use(ctx, handle)
	}
	return &view{
		stream: s, file: f, epoch: s.epoch, from: s.read, end: s.seen.mark, encoding: s.encoding,
		ending: t.endingOf(s, last), held: s.next != nil && !last, joins: s.previous != nil && !last,
		readSize: cmp.Or(s.readSize, turnBytes), batch: Batch{Group: s.group.Name, Path: s.name},
		handle: handle, release: release,
	}
}

// claimUnpacker reports whether s, which is in an archive, may be read now.
func (t *Follower) claimUnpacker(s *stream, force bool) bool {
	r := &t.reader
	if r.unpacking == s && r.archive == s.file.archive {
		return true
	}
	if r.unpacking != nil && r.unpacking.queued && !force {
		return false
	}
	r.closeArchive()
	r.unpacking, r.archive = s, s.file.archive
	r.unpacker = &unpacker{format: r.archive.format, size: s.file.stamp.Size}
	return true
}

func (t *Follower) endingOf(s *stream, last bool) ending {
	quiet := t.now().Sub(s.file.active)
	switch {
	case last, s.archived, s.rotated && quiet >= min(settleTime, t.opts.IdleTimeout):
		return fileEnds
	case quiet >= t.opts.Multiline.Timeout:
		return recordEnds
	default:
		return mayGoOn
	}
}

func (t *Follower) endTurn(v *view, o outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := v.stream
	s.readSize = 0
	if t.reader.unpacking == s && !o.more {
		t.reader.closeArchive()
		t.enqueueWaiting()
	}
	switch {
	case errors.Is(o.err, errMisplaced) && s.epoch == v.epoch && s.file == v.file:
		t.opts.Log.Info("a file was changed in the middle, and is read from the top", "file", s.path)
		t.forget(s)
	case o.err != nil:
		if t.files[v.file.id] == v.file {
			t.noteOutcome(v.file, o.err)
		}
		if v.file.err == nil {
			t.waiting.add(s)
		}
	case !s.unread():
		t.unlink(s)
	case o.more:
		if o.used > 0 {
			s.readSize = min(max(2*o.used, minReadSize), turnBytes)
		}
		t.push(&t.queue.behind, s)
	case o.rest != nil && s.next != nil:
		s.lastRecord = o.rest
		t.enqueue(s.next)
	case o.wait || v.held || s.rotated || v.ending == mayGoOn && t.opts.Multiline.Pattern != nil:
		t.waiting.add(s)
	default:
		s.keptBack = !s.queued
	}
	if s.previous != nil && s.read.Pos > maxPadding {
		t.unlink(s.previous)
	}
}

// readAndSend reads more and more until it has a whole record, or all that there is.
func (t *Follower) readAndSend(v *view, deliver Deliver) (outcome, error) {
	// A record is complete at the latest when a line at the limit follows it, and
	// UTF-16 may take twice the bytes.
	enough := 4 * (t.opts.MaxRecord + sampleSize)
	for size := v.readSize; ; size = max(size, min(growth*size, enough)) {
		text, err := t.read(v, size)
		if err != nil {
			return outcome{err: err}, nil //nolint:nilerr // only deliver's errors end the run
		}
		if n := v.encoding.padding(v.from, text); n > 0 {
			if r := t.commit(v.advance(v.from.advanced(text, n))); r != nil {
				r.done(nil)
			}
			return outcome{more: true}, nil
		}
		partial := v.from.Pos+int64(len(text)-v.from.span()) < v.end.Pos
		send := t.send
		if v.joins {
			send = t.sendJoined
		}
		o, err := send(v, text, partial, deliver)
		if err != nil || !partial || o.more || o.wait {
			return o, err
		}
	}
}

// read returns up to size bytes, from v.from.span() bytes before the read position.
func (t *Follower) read(v *view, size int) ([]byte, error) {
	span := v.from.span()
	start := v.from.Pos - int64(span)
	size = int(min(int64(size), v.end.Pos-start))
	buf := t.reader.buf
	if size > len(buf) {
		buf = make([]byte, size)
	}
	text := buf[:size]

	var err error
	if t.reader.unpacking == v.stream {
		_, err = t.reader.unpacker.ReadAt(text, start)
	} else {
		_, err = v.handle.ReadAt(text, start)
		if err == nil {
			err = v.end.verify(v.handle)
		}
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil, errRewritten
	case err == nil && checksum(text[:span]) != v.from.Tail:
		return nil, errMisplaced
	}
	return text, err
}

// send delivers the records in text. partial means that the stream goes on after it.
func (t *Follower) send(v *view, text []byte, partial bool, deliver Deliver) (outcome, error) {
	fresh, end := text[v.from.span():], v.ending
	if partial || v.held && v.encoding.endsLine(fresh) {
		end = mayGoOn
	}
	c := &t.reader.cutter
	c.reset(fresh, v.encoding, v.from, end)
	defer c.release()

	began, events, at := t.now(), 0, v.from
	for batches := 1; ; batches++ {
		v.batch.Records = c.batch(t.opts.BatchSize)
		used := int(at.Pos - v.from.Pos)
		// The next turn can fill a short batch.
		if len(v.batch.Records) == 0 || partial && batches > 1 && len(v.batch.Records) < t.opts.BatchSize {
			o := outcome{more: partial && used > 0}
			if !partial && v.held && v.encoding.endsLine(fresh[used:]) {
				o.rest = holdRecord(v, at, text[v.from.span()+used-at.span():])
			}
			return o, nil
		}
		at = v.from.advanced(text, c.consumed)
		at.Piece = c.piece
		current, err := t.deliverAs(v.batch, deliver, v.advance(at))
		events += len(v.batch.Records)
		if err != nil || !current || batches == t.opts.BatchesPerTurn || events >= turnEvents || t.now().Sub(began) >= turnTime {
			return outcome{more: true, used: c.consumed}, err
		}
	}
}

// deliverAs delivers the batch that the advances cover, unless they are out of date.
func (t *Follower) deliverAs(batch Batch, deliver Deliver, advances ...advance) (taken bool, err error) {
	r := t.commit(advances...)
	if r == nil {
		return false, nil
	}
	defer func() { // deliver may also panic
		if !taken {
			t.rollBack(advances...)
		}
	}()
	batch.Done = r.done
	err = deliver(batch)
	return err == nil, err
}
