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

// A stream is the content of one generation of a log, whichever file holds it. An empty
// file has an empty stream, which only records that the file is followed.
type stream struct {
	serial uint64
	logInfo
	firstModified time.Time // its file's modification time when it was first seen, or file.firstEntry
	encoding      encoding

	file *file // nil while it is absent

	// As of the last time that it was in a file:
	id        fileID
	created   int64
	path      string
	stat      fileStat
	archived  bool        // that file is an archive
	rotated   bool        // its writer has switched to a new file, or soon will
	seen      fingerprint // of the whole content
	knownSize int64       // the greatest size seen, less what has been reported lost

	// read is where the next turn starts. safe is where a new process would start.
	read, safe   mark
	pending      []pendingBatch // the batches from safe to read
	epoch        int            // is incremented when read moves back, which ends a turn in progress
	awaitsEnding bool           // all that is unread is an unfinished line or record
	queued       bool
	readSize     int // bytes to read in its next turn, or 0 for turnBytes

	// unverified means that the position came with no fingerprint, as Flume's do.
	unverified bool
	// unobserved means that lines may have been added while the file was not being followed.
	unobserved  bool
	absence     absence
	absentSince time.Time // also set in a short copy, until the loss of its end is reported
	absentIn    int       // the round of identify in which it became absent

	// The adjacent generations, while a multi-line record may span the rotation.
	previous, next *stream
	lastRecord     *chunk // held back, since next may have more lines of it
}

func (s *stream) empty() bool { return s.seen.Pos == 0 && !s.unverified }

func (s *stream) unread() bool { return s.read.Pos < s.seen.Pos }

// inShortCopy reports whether s is in a copy that ends before what was seen or read of it.
func (s *stream) inShortCopy() bool { return s.seen.Pos < max(s.knownSize, s.read.Pos) }

// isRelatedPath reports whether path may be named after the first or the last path of s.
func (s *stream) isRelatedPath(path string) bool {
	return related(s.origin, path) || related(s.path, path)
}

// lastSeen returns why and when s disappeared from the directories. s must be absent, or
// in a file with no name.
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

// assignSerial gives s a serial number if it has none, and keeps other streams from getting it.
func (t *Follower) assignSerial(s *stream) {
	t.lastSerial = max(t.lastSerial, s.serial)
	if s.serial == 0 {
		t.lastSerial++
		s.serial = t.lastSerial
	}
}

// attach records that f holds s.
func (t *Follower) attach(s *stream, f *file) {
	if old := s.file; old != nil {
		// Only what a writer still adds to the old file is read from there.
		old.stream, old.undecided, old.skip = nil, false, old.fingerprint.Pos
		t.offerToClose(old)
	}
	s.file, f.stream, f.skip = f, s, 0
	s.absence, s.absentSince, s.unobserved, s.unverified = "", time.Time{}, false, false
	if s.firstModified.IsZero() {
		s.firstModified = cmp.Or(f.firstEntry, f.stat.Modified)
	}
	delete(t.unidentified, f)
	t.updatePath(s)
	t.updateContent(s)
	t.index.add(s)
	if s.inShortCopy() {
		s.absence, s.absentSince = truncated, t.now()
	}
	if f.unfinished {
		t.reportDamage(f)
	}
	if s.unread() && f.handle == nil {
		t.changed.add(f) // examining it opens it
	}
	t.offerToClose(f)
}

// updatePath updates the path of s from its file, and decides whether it has been rotated.
func (t *Follower) updatePath(s *stream) {
	f, before, wasRotated := s.file, s.logInfo, s.rotated
	moved := s.path != f.path || s.id != f.id
	if moved && !s.rotated && s.path != "" {
		s.origin = s.path
	}
	if f.matched {
		s.group, s.name = f.group, f.name
	}
	s.id, s.path, f.logInfo = f.id, f.path, s.logInfo
	// A writer may go on with a renamed file, until another file has taken its old name.
	replaced := f.path != s.origin && (wasRotated || t.byPath[s.origin] != nil)
	if !f.unmounted { // the writer may continue once the file system is back
		s.rotated = !f.matched || f.archive != nil || replaced
	}
	if moved || s.rotated != wasRotated || s.logInfo != before {
		t.index.add(s)
		t.markDirty(s)
		t.enqueue(s)
	}
}

// updateContent updates s from what its file holds.
func (t *Follower) updateContent(s *stream) {
	f := s.file
	s.seen, s.stat, s.created, s.archived = f.fingerprint, f.stat, f.created, f.archive != nil
	s.knownSize = max(s.knownSize, s.seen.Pos)
	if f.encoding != utf8Text {
		s.encoding = f.encoding
	}
	t.markDirty(s)
	t.enqueue(s)
}

// noteGrowth handles an append to the file of s.
func (t *Follower) noteGrowth(s *stream) {
	if s.empty() || s.read.Pos > s.seen.Pos && s.file.fingerprint.Pos > s.seen.Pos {
		t.detach(s, missing) // the new content may belong to another stream
		return
	}
	t.updateContent(s)
}

// detach makes s absent.
func (t *Follower) detach(s *stream, why absence) {
	f := s.file
	f.stream, s.file = nil, nil
	s.absence, s.absentSince, s.absentIn = why, t.now(), t.round
	f.undecided = true
	t.unidentified.add(f)
	t.index.add(s)
	t.markDirty(s)
}

// forget drops s and its positions.
func (t *Follower) forget(s *stream) {
	if s.file != nil {
		t.detach(s, missing)
	}
	t.unlink(s.previous)
	t.unlink(s)
	s.epoch++
	for _, streams := range []set[*stream]{t.streams, t.unsafe, t.waiting, t.dirty} {
		delete(streams, s)
	}
	t.index.outdated = true
	t.forgotten = append(t.forgotten, s.serial)
	t.unsaved.Send()
}

// markDirty notes that s must be saved.
func (t *Follower) markDirty(s *stream) {
	t.dirty.add(s)
	t.exportDue.Store(true)
	t.unsaved.Send()
}

// relatedStreams returns the streams of which path, by its name, may be a rotation or a copy.
func (t *Follower) relatedStreams(path string) (found []*stream) {
	for _, key := range stems(path) {
		for _, s := range t.index.byStem[key] {
			if t.streams.has(s) {
				found = append(found, s)
			}
		}
	}
	slices.SortFunc(found, func(a, b *stream) int { return cmp.Compare(a.serial, b.serial) })
	return slices.Compact(found)
}
