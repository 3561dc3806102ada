package tail

import (
	"slices"
	"time"

	"example.com/millrace/agent/internal/containerlog"
)

// In a container's log the parts of a line are interleaved with another output's lines, so
// there may be no position before which every line is whole. The position therefore moves
// past the start of a line, and that start travels with it, in [mark.Unfinished]. It is
// saved with the position, and passed to the next generation at a rotation.

func (o *Options) newJoiner(out *recordBuffer) containerlog.Joiner {
	j := containerlog.Joiner{Limit: o.MaxRecord, LineTimeout: o.PartialTimeout, RecordTimeout: o.Multiline.Timeout}
	j.Emit = func(body []byte, piece int, origin containerlog.Origin) {
		out.add(Record{Piece: piece, Origin: origin}, body)
	}
	if o.Multiline.Pattern != nil {
		j.Continues = (&splitter{Multiline: o.Multiline, log: o.Log}).continues
	}
	return j
}

func (t *Follower) noteFirstEntry(f *file, head []byte) {
	if t.opts.ContainerLogs && (f.stream == nil || f.stream.empty()) {
		f.firstEntry = containerlog.StartTime(head)
	}
}

// sendContainerLog is like [Follower.send], for a container's log.
func (t *Follower) sendContainerLog(turn *turnState, text []byte, partial bool, deliver Deliver) (turnResult, error) {
	began, events, at := t.now(), 0, turn.from
	for {
		consumed := int(at.Pos - turn.from.Pos)
		rest := text[turn.from.span()+consumed-at.span():]
		t.reader.joined.reset()
		used, unfinished := t.reader.joiner.Read(at.Unfinished, rest[at.span():], !partial && turn.ending == fileEnds, t.opts.BatchSize)
		if used == 0 {
			return turnResult{more: partial && consumed > 0}, nil
		}
		at = at.advanced(rest, used)
		at.Unfinished = unfinished
		turn.batch.Records = t.reader.joined.finish()
		delivered, err := t.commitAndDeliver(turn.batch, deliver, turn.advance(at))
		events += len(turn.batch.Records)
		if err != nil || !delivered || events >= turnEvents || t.now().Sub(began) >= turnTime {
			return turnResult{more: true, used: consumed + used}, err
		}
	}
}

// prepareContainerTurn passes on what is unfinished, to or from s, and reports whether s may
// be read now.
func (t *Follower) prepareContainerTurn(s *stream, deliver Deliver, last bool) (bool, error) {
	t.mu.Lock()
	if s.read.Unfinished != nil && t.changed.has(s.file) {
		t.examine(s.file)
	}
	batch, quiet, isDue := Batch{Group: s.group.Name, Path: s.name}, t.quietFor(s), t.isUnfinishedDue(s)
	move := advance{stream: s, epoch: s.epoch, to: s.read}
	handover, ready := t.handOver(s, last)
	t.mu.Unlock()

	if isDue {
		t.reader.joined.reset()
		move.to.Unfinished = t.reader.joiner.Expire(move.to.Unfinished, quiet)
		batch.Records, handover = t.reader.joined.finish(), []advance{move}
	}
	if handover == nil {
		return ready, nil
	}
	_, err := t.commitAndDeliver(batch, deliver, handover...)
	return err == nil, err
}

// handOver reports whether s may be read, which it may once the generations before it have
// been. If the last of those ends within a record, it returns the advances that move it to s.
func (t *Follower) handOver(s *stream, last bool) (advances []advance, ready bool) {
	if !s.isUnstarted() {
		return nil, true
	}
	earlier := t.generationsBefore(s)
	ready = !t.awaitsGeneration(s)
	for _, other := range earlier {
		if other.file != nil && !other.archived {
			t.examine(other.file) // for its writer's last lines
		}
		if t.hasMoreToRead(other) {
			t.enqueue(other)
			ready = false
		}
	}
	if n := len(earlier); n > 0 && earlier[n-1].canHandOver() {
		previous := earlier[n-1]
		from, to := previous.read, s.read
		from.Unfinished, to.Unfinished = nil, from.Unfinished
		advances = []advance{
			{stream: previous, epoch: previous.epoch, to: from},
			// If s became safe first, a restart would find the record's start and not its end.
			{stream: s, epoch: s.epoch, to: to, after: slices.Clone(previous.pending)},
		}
	}
	if !ready && !last {
		t.waiting.add(s)
		return nil, false
	}
	return advances, true
}

func (s *stream) isUnstarted() bool { return s.file != nil && s.unread() && s.read == mark{} }

// unsafeText returns what was unfinished at the safe position of s, or has been handed over since.
func (s *stream) unsafeText() *containerlog.Unfinished {
	text := s.safe.Unfinished
	for _, batch := range s.pending {
		if batch.end.Pos == 0 {
			text = batch.end.Unfinished
		}
	}
	return text
}

// canHandOver is false for an absent stream, since lines may have followed those that were read.
func (s *stream) canHandOver() bool { return s.read.Unfinished != nil && s.file != nil && !s.unread() }

// hasMoreToRead reports whether s has unread lines that are worth waiting for.
func (t *Follower) hasMoreToRead(s *stream) bool {
	if s.file != nil {
		return s.unread() && s.file.err == nil
	}
	return (s.knownSize > s.read.Pos || s.unobserved) && t.now().Sub(s.absentSince) < rotationTimeout
}

// awaitsGeneration reports whether a file that is not yet identified may hold a generation of s.
func (t *Follower) awaitsGeneration(s *stream) bool {
	for f := range t.unidentified {
		if (f.path == s.origin || isRotationOf(s.origin, f.path)) && t.now().Sub(f.active) < copyTimeout {
			return true
		}
	}
	return false
}

func (t *Follower) quietFor(s *stream) time.Duration {
	if s.file == nil {
		return t.now().Sub(s.absentSince)
	}
	return t.now().Sub(s.file.active)
}

// isUnfinishedDue reports whether s ends within a record that has waited long enough.
func (t *Follower) isUnfinishedDue(s *stream) bool {
	switch f := s.file; {
	case s.read.Unfinished == nil || t.quietFor(s) < t.reader.joiner.Timeout(s.read.Unfinished) || t.awaitsGeneration(s):
		return false
	case f == nil:
		return !t.stale && !t.hasMoreToRead(s)
	case t.changed.has(f) || s.unread() && !s.awaitsEnding:
		return false
	}
	generations := t.generationsOf(s)
	next := slices.Index(generations, s) + 1
	return next == len(generations) || !generations[next].isUnstarted()
}

// enqueueUnfinished gives a turn to each stream whose last record has waited long enough,
// even if it is absent.
func (t *Follower) enqueueUnfinished() {
	for s := range t.streams {
		if !s.queued && t.isUnfinishedDue(s) {
			s.queued, t.queue.caughtUp = true, append(t.queue.caughtUp, s)
			t.readable.Send()
		}
	}
}
