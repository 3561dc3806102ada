package tail

import (
	"cmp"
	"slices"
)

// linkToPrevious links s, if none of it has been read, to the generation before it.
// Until they are unlinked, the earlier one holds back its last record, since s may continue it.
func (t *Follower) linkToPrevious(s *stream) {
	if t.opts.Multiline.Pattern == nil || t.opts.ContainerLogs || s.previous != nil || s.read.Pos > maxPadding || !s.unread() {
		return
	}
	earlier := t.generationsBefore(s)
	if len(earlier) == 0 {
		return
	}
	if latest := earlier[len(earlier)-1]; latest.knownSize > latest.read.Pos && latest.encoding == s.encoding {
		t.unlink(latest)
		latest.next, s.previous = s, latest
	}
}

// generationsOf returns the streams of the log that s belongs to, the oldest first.
func (t *Follower) generationsOf(s *stream) []*stream {
	found := slices.DeleteFunc(t.relatedStreams(s.origin), func(other *stream) bool { return other.origin != s.origin || other.empty() })
	slices.SortFunc(found, compareGenerations)
	return found
}

func (t *Follower) generationsBefore(s *stream) []*stream {
	return slices.DeleteFunc(t.generationsOf(s), func(other *stream) bool { return compareGenerations(other, s) >= 0 })
}

func compareGenerations(a, b *stream) int {
	switch aLive, bLive := a.file != nil && !a.rotated, b.file != nil && !b.rotated; {
	case aLive == bLive:
		return cmp.Or(a.firstModified.Compare(b.firstModified), cmp.Compare(a.serial, b.serial))
	case aLive:
		return 1
	}
	return -1
}

// unlink removes the link from s, which may be nil, to the generation after it.
func (t *Follower) unlink(s *stream) {
	if s == nil || s.next == nil {
		return
	}
	next := s.next
	s.next, s.lastRecord, next.previous = nil, nil, nil
	t.enqueue(s)
	t.enqueue(next)
}

// sendJoined is like send, for the start of a stream that is linked to the one before. If
// it starts in the middle of a record, that record is delivered whole.
func (t *Follower) sendJoined(turn *turnState, deliver Deliver) (turnResult, error) {
	c, end := &t.reader.splitter, turn.textEnding()
	c.reset(turn.unused(), turn.encoding, turn.at, end)
	if !c.ready && end == mayContinue {
		return turnResult{}, nil
	}
	if !c.ready || !c.continues(c.ahead.Text) {
		return turnResult{more: true, unlink: true}, nil
	}
	held := t.heldBefore(turn.stream)
	if held == nil {
		return turnResult{wait: true}, nil
	}

	start := held.unused()
	c.reset(slices.Concat(start, turn.unused()), turn.encoding, held.at, end)
	held.batch.Records = c.batch(1)
	if len(held.batch.Records) == 0 {
		return turnResult{}, nil
	}
	if c.consumed <= len(start) { // the record is at the limit
		return turnResult{more: true, unlink: true}, nil
	}
	held.use(len(start))
	turn.use(c.consumed - len(start))
	if _, err := t.commitAndDeliver(held.batch, deliver, held.advance(), turn.advance()); err != nil {
		return turnResult{}, err
	}
	return turnResult{more: true, unlink: true}, nil
}

// heldBefore returns the last record of the generation before s, if it has been read that far.
func (t *Follower) heldBefore(s *stream) *chunk {
	t.mu.Lock()
	defer t.mu.Unlock()
	previous := s.previous
	if previous == nil {
		return nil
	}
	if f := t.files[previous.id]; f != nil && f.err != nil {
		t.unlink(previous) // a file that cannot be read must not block another
		return nil
	}
	held := previous.lastRecord
	if held == nil || held.epoch != previous.epoch || held.at != previous.read || held.end.Pos != previous.seen.Pos {
		t.enqueue(previous)
		return nil
	}
	return held
}
