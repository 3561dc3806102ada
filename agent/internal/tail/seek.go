package tail

import (
	"errors"
	"fmt"

	"example.com/millrace/agent/component"
)

// lossSkipped is the reason for a [component.Loss] that an operator asked for.
const lossSkipped = "file_skipped"

var errNotRunning = errors.New("the source is not running")

// Rewind reads the file at path again from its beginning. It returns the offsets before and
// after. It may be called at any time, and fails if t is nil or closed.
func (t *Follower) Rewind(path string) (from, to int64, err error) {
	return t.seek(path, t.seekToStart)
}

func (t *Follower) seekToStart(s *stream) (from, to int64, err error) {
	t.collectAcks()
	// Unfinished text may have begun in an earlier file, so it would not be read again.
	from, s.safe = s.read.Pos, mark{Unfinished: s.unsafeText().Cut()}
	t.unlink(s.previous)
	t.rewind(s, 0)
	t.markDirty(s)
	t.opts.Log.Info("reading a file again from the beginning, as requested", "file", s.path, "offset", from)
	return from, 0, nil
}

// Skip is like Rewind, but passes over the whole lines that are unread, and reports them
// as lost.
func (t *Follower) Skip(path string) (from, to int64, err error) {
	return t.seek(path, t.seekToEnd)
}

func (t *Follower) seekToEnd(s *stream) (from, to int64, err error) {
	from, end := s.read.Pos, s.seen.mark
	if !s.archived {
		end, err = t.markAt(s.file, t.lineStart(s.file, s.seen.Pos))
	}
	if err != nil || end.Pos <= from {
		return from, from, err
	}
	lost := end.Pos - from + int64(s.read.Unfinished.Size()) // a record whose end is skipped goes too
	// The skip is saved like an acknowledged batch, after those that are in flight.
	r := &receipt{unsaved: t.unsaved}
	s.read, s.pending = end, append(s.pending, pendingBatch{end, r})
	s.epoch++
	t.unsafe.add(s)
	r.done(nil)
	t.unlink(s.previous)
	t.unlink(s)
	t.enqueue(s)
	t.opts.Health.ReportLoss(component.Loss{Reason: lossSkipped, Bytes: lost, NextStep: "If the lines are wanted after all, run millrace source rewind."},
		"the unread lines of a file were skipped, as requested", "file", s.path, "offset", from)
	return from, end.Pos, nil
}

// seek calls move for the stream in the file at path, with what has just been added to it.
func (t *Follower) seek(path string, move func(*stream) (from, to int64, err error)) (from, to int64, err error) {
	if t == nil {
		return 0, 0, errNotRunning
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return 0, 0, errNotRunning
	}
	f := t.byPath[resolve(path)]
	if f != nil {
		t.examine(f)
		if f.err != nil {
			return 0, 0, f.err
		}
	}
	if f == nil || f.stream == nil {
		return 0, 0, fmt.Errorf("%s is not being followed", path)
	}
	return move(f.stream)
}
