package tail

import (
	"cmp"
	"slices"
	"time"
)

// An absence says why a stream is in no file.
type absence string

const (
	missing   absence = "missing" // its file cannot be found, and may return
	deleted   absence = "deleted"
	truncated absence = "truncated"
)

// A stream is the content of one generation of a log, wherever that is now. An empty
// file has an empty stream, which only records that the file is followed.
type stream struct {
	serial uint64
	lineage
	begun    time.Time // its modification time when it was first seen
	encoding encoding

	file *file // nil while it is absent

	// As of the last time that it was in a file:
	id       fileID
	path     string
	stamp    stamp
	archived bool        // that file is an archive
	rotated  bool        // its writer has moved on, or soon will
	seen     fingerprint // of the whole content
	extent   int64       // how far it is known to go, less what has been reported lost

	// read is where the next turn starts, and safe where a new process would.
	read, safe mark
	pending    []pendingBatch // between the two
	epoch      int            // rises when read goes back, which ends a turn
	keptBack   bool           // all that is unread is an unfinished line or record
	queued     bool
	readSize   int // for its next turn, or 0 for the most

	// unverified means that the position came with no fingerprint, as Flume's do.
	unverified bool
	// unobserved means that lines may have been added while nothing could see them.
	unobserved  bool
	absence     absence
	absentSince time.Time
	absentIn    int // the round of identify in which it became absent

	// Generations that may share a record of several lines.
	previous, next *stream
	lastRecord     *heldRecord
}

func (s *stream) empty() bool { return s.seen.Pos == 0 && !s.unverified }

func (s *stream) unread() bool { return s.read.Pos < s.seen.Pos }

// short reports whether s is in a copy that ends before what was seen or read of it.
func (s *stream) short() bool { return s.seen.Pos < max(s.extent, s.read.Pos) }

// lastSeen returns why and since when s, which is absent or in a file with no name, has
// not been under any name.
func (s *stream) lastSeen() (absence, time.Time) {
	switch f := s.file; {
	case f == nil:
		return s.absence, s.absentSince
	case f.handle != nil && isDeleted(f.handle):
		return deleted, f.active
	default:
		return missing, f.active
	}
}

func (t *Follower) addStream(s *stream) {
	t.lastSerial = max(t.lastSerial, s.serial)
	if s.serial == 0 {
		t.lastSerial++
		s.serial = t.lastSerial
	}
	t.streams.add(s)
}

// attach makes f the place of s.
func (t *Follower) attach(s *stream, f *file) {
	if old := s.file; old != nil {
		// Only what a writer still adds to the old file is read from there.
		old.stream, old.undecided, old.skip = nil, false, old.print.Pos
		t.offerToClose(old)
	}
	s.file, f.stream, f.skip = f, s, 0
	s.absence, s.absentSince, s.unobserved, s.unverified = "", time.Time{}, false, false
	if s.begun.IsZero() {
		s.begun = f.stamp.Modified
	}
	delete(t.unidentified, f)
	t.locate(s)
	t.copyContent(s)
	t.index.add(s)
	delete(t.incomplete, s)
	if s.short() {
		s.absence, s.absentSince = truncated, t.now()
		t.incomplete.add(s)
	}
	if f.unfinished {
		t.reportDamage(f)
	}
	if s.unread() && f.handle == nil {
		t.changed.add(f) // which opens it
	}
	t.offerToClose(f)
}

// locate updates s from the name that its file has.
func (t *Follower) locate(s *stream) {
	f, before, wasRotated := s.file, s.lineage, s.rotated
	moved := s.path != f.path || s.id != f.id
	if moved && !s.rotated && s.path != "" {
		s.origin = s.path
	}
	if f.matched {
		s.group, s.name = f.group, f.name
	}
	s.id, s.path, f.lineage = f.id, f.path, s.lineage
	// A new name alone does not show that the writer has moved on.
	succeeded := f.path != s.origin && (wasRotated || t.byPath[s.origin] != nil)
	if !f.unmounted { // its writer may go on when it returns
		s.rotated = !f.matched || f.archive != nil || succeeded
	}
	if moved || s.rotated != wasRotated || s.lineage != before {
		t.index.add(s)
		t.touch(s)
		t.enqueue(s)
	}
}

// copyContent updates s from what its file holds.
func (t *Follower) copyContent(s *stream) {
	f := s.file
	s.seen, s.stamp, s.archived = f.print, f.stamp, f.archive != nil
	s.extent = max(s.extent, s.seen.Pos)
	if f.encoding != utf8Text {
		s.encoding = f.encoding
	}
	t.touch(s)
	t.enqueue(s)
}

// noteGrowth handles a change of the file of s that kept all that was in it.
func (t *Follower) noteGrowth(s *stream) {
	if s.empty() || s.read.Pos > s.seen.Pos && s.file.print.Pos > s.seen.Pos {
		t.detach(s, missing) // what has come may be another stream's
		return
	}
	t.copyContent(s)
}

// detach makes s absent.
func (t *Follower) detach(s *stream, why absence) {
	f := s.file
	f.stream, s.file = nil, nil
	s.absence, s.absentSince, s.absentIn = why, t.now(), t.round
	f.undecided = true
	t.unidentified.add(f)
	t.index.add(s)
	t.incomplete.add(s)
	t.touch(s)
}

// forget drops s and its positions.
func (t *Follower) forget(s *stream) {
	if s.file != nil {
		t.detach(s, missing)
	}
	t.unlink(s.previous)
	t.unlink(s)
	s.epoch++
	for _, streams := range []set[*stream]{t.streams, t.incomplete, t.unsafe, t.waiting, t.dirty} {
		delete(streams, s)
	}
	t.index.outdated = true
	t.forgotten = append(t.forgotten, s.serial)
	t.unsaved.send()
}

// touch notes that s must be saved.
func (t *Follower) touch(s *stream) {
	t.dirty.add(s)
	t.exportDue = true
	t.unsaved.send()
}

// relatives returns the streams after whose names path may have been named.
func (t *Follower) relatives(path string) (found []*stream) {
	for key := range stems(path) {
		for _, s := range t.index.byStem[key] {
			if t.streams.has(s) {
				found = append(found, s)
			}
		}
	}
	slices.SortFunc(found, func(a, b *stream) int { return cmp.Compare(a.serial, b.serial) })
	return slices.Compact(found)
}
