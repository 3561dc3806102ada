package tail

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
)

// The rules in this file decide whether a file holds a stream that is already known. A
// false match skips lines, and a missed match repeats them. Equal bytes alone are not
// enough, since two logs can start with the same banner. So the shorter the content, the
// more the inode, the name and the times must agree too.

// candidates returns the streams that f may hold, by its inode, name or first bytes.
func (t *Follower) candidates(f *file) []*stream {
	found := slices.Concat(t.index.byInode[f.id.Inode], t.relatedStreams(f.path))
	if f.fingerprint.distinctive() {
		for _, key := range stems(filepath.Base(f.path)) {
			found = append(found, t.index.byHead[headKey{key, f.fingerprint.Head}]...)
		}
	}
	return found
}

// A match is a file that holds all of a stream, or its start.
type match struct {
	file   *file
	stream *stream
	length int64 // how many bytes they have in common
}

// rank orders matches of equal length. Holding the whole stream counts most, then
// having its inode, and then being on its device.
func (m match) rank() (rank int) {
	if m.length == m.stream.seen.Pos {
		rank += 4
	}
	if m.file.id.Inode == m.stream.id.Inode {
		rank += 2
	}
	if m.file.id.Device == m.stream.id.Device {
		rank++
	}
	return rank
}

// matchFiles attaches each stream that needs a file to the best match among files. It
// adds to undecided the files that cannot be compared yet.
//
// With unmovedOnly it accepts only a file that has a stream's last path and inode, and all
// its content. That is true of nearly every file at a start, and is cheap to check.
func (t *Follower) matchFiles(files []*file, undecided set[*file], unmovedOnly bool) {
	var matches []match
	var pending []*stream // a file that will soon be compared may hold them
	for _, f := range files {
		if f.stream != nil || t.files[f.id] != f {
			continue
		}
		streams := t.streamsToCompare(f, unmovedOnly)
		found, err := t.matchesOf(f, streams)
		if err != nil {
			undecided.add(f)
			if f.err == nil {
				pending = append(pending, streams...)
			}
			continue
		}
		delete(undecided, f)
		matches = append(matches, found...)
	}
	slices.SortStableFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(b.length, a.length), cmp.Compare(b.rank(), a.rank()), cmp.Compare(b.stream.serial, a.stream.serial))
	})
	taken := set[*stream]{}
	for _, m := range matches {
		whole := m.length == m.stream.seen.Pos || m.stream.unverified
		switch {
		case m.file.stream != nil, taken.has(m.stream), !whole && unmovedOnly:
		case !whole && slices.Contains(pending, m.stream):
			undecided.add(m.file) // an archive with all of the stream would be the better match
		default:
			taken.add(m.stream)
			t.applyMatch(m)
		}
	}
}

// streamsToCompare returns the candidates that could move to f: those that are absent,
// and those whose own file has no name, if f has one.
func (t *Follower) streamsToCompare(f *file, unmovedOnly bool) (found []*stream) {
	candidates := t.index.byInode[f.id.Inode]
	if !unmovedOnly {
		candidates = t.candidates(f)
	}
	for _, s := range candidates {
		needsFile := s.file == nil || s.file.unnamed && !f.unnamed
		if t.streams.has(s) && needsFile && (s.path == f.path || !unmovedOnly) && !slices.Contains(found, s) {
			found = append(found, s)
		}
	}
	return found
}

// matchesOf returns a match for each of streams that f holds. It fails if it cannot tell yet.
func (t *Follower) matchesOf(f *file, streams []*stream) (matches []match, err error) {
	if len(streams) == 0 {
		return nil, nil
	}
	// f may be a copy that was still being written when it was last examined.
	if readable := t.examine(f); !readable {
		return nil, errUndecided
	}
	for _, s := range streams {
		if s.file != nil {
			t.examine(s.file)
		}
		length, err := t.sharedLength(f, s)
		if errors.Is(err, errMismatch) {
			continue
		}
		if err != nil {
			return nil, err
		}
		matches = append(matches, match{f, s, length})
	}
	return matches, nil
}

// sharedLength returns how much of s is in f, or [errMismatch] if f does not hold s.
func (t *Follower) sharedLength(f *file, s *stream) (int64, error) {
	sameInode := s.id.Inode == f.id.Inode
	switch {
	case s.empty() || s.unverified:
		return 0, t.checkByName(f, s)
	case f.archive != nil && s.archived && sameInode && s.stat.equal(f.stat):
		return s.seen.Pos, nil // the same archive, unchanged
	case f.archive != nil && f.archive.marks == nil:
		if !sameInode && writtenLongBefore(f, s) {
			return 0, errMismatch // not worth decompressing
		}
		return 0, t.requestInspection(f)
	case f.empty() || !f.fingerprint.agrees(s.seen):
		return 0, errMismatch
	case f.fingerprint.Pos < s.seen.Pos:
		return f.fingerprint.Pos, t.checkShortCopy(f, s)
	case !t.mayHoldWhole(f, s):
		return 0, errMismatch
	}
	err := t.verify(f, s.seen.mark)
	if err == nil && mayBeRewritten(f, s) {
		err = t.verifyEveryByte(f, s, s.seen.Pos)
	}
	return s.seen.Pos, err
}

// isLastFile reports whether f is the file that s was last in, and not a new one that has
// reused its inode number.
func isLastFile(f *file, s *stream) bool {
	return s.id.Inode == f.id.Inode && mayBeSameFile(s.created, f.created)
}

// mayBeRewritten reports whether f could differ from s although their fingerprints agree.
// Finding out means reading all of f, so a file that has only grown or is unchanged is
// trusted, and so is a copy that a rotation made.
func mayBeRewritten(f *file, s *stream) bool {
	switch {
	case f.archive != nil:
		return false
	case isLastFile(f, s):
		return f.fingerprint.Pos == s.seen.Pos && !f.stat.Modified.Equal(s.stat.Modified)
	case f.path == s.path && f.stat.equal(s.stat):
		return false
	}
	return !isRotationOf(s.origin, f.path)
}

// writtenLongBefore reports whether f was last written too long before s to be a copy of it.
func writtenLongBefore(f *file, s *stream) bool {
	return f.stat.Modified.Before(s.stat.Modified.Add(-copyTimeout))
}

// mayHoldWhole assumes that f starts with all the bytes of s. It reports whether f
// then holds s, rather than another log that starts with the same bytes.
func (t *Follower) mayHoldWhole(f *file, s *stream) bool {
	sameInode := isLastFile(f, s)
	why, since := s.lastSeen()
	away := t.now().Sub(since)
	switch {
	case s.read.Pos > s.seen.Pos && f.fingerprint.Pos > s.seen.Pos:
		// s was last in a copy that lacks its end. Such a copy does not grow.
		return false
	case why == missing && (sameInode || f.path == s.path && f.stat.equal(s.stat)):
		// The file is back, perhaps with another inode number after a mount.
		return true
	case f.path == s.origin:
		// A new file under the log's own name is usually the next generation. But rsync and
		// sed -i replace a file with a longer copy, and a mount may change its inode number.
		// A file of the same length is new: a job has written the same output again.
		return s.seen.distinctive() && f.fingerprint.Pos != s.seen.Pos &&
			(why == missing || away < rotationTimeout && s.id.Inode != f.id.Inode)
	case s.seen.distinctive():
		// A file with an unrelated name that comes much later is a new log with the same text.
		return away < copyTimeout || s.isRelatedPath(f.path)
	}
	// The bytes could be only a banner, so both the name and the time must fit.
	return isCopyName(f, s) && !writtenLongBefore(f, s)
}

// isCopyName reports whether the name of f suggests that it is a copy of s. A name such
// as app-2.log could also be another live log's, so it needs a further sign of a rotation.
func isCopyName(f *file, s *stream) bool {
	if isRotationOf(s.origin, f.path) {
		return true
	}
	return s.isRelatedPath(f.path) && (!f.matched || f.archive != nil || s.absence == truncated)
}

// checkShortCopy returns nil if f, which is shorter than s, is a copy of its start. That
// happens when the writer adds lines between a copy and the truncation.
func (t *Follower) checkShortCopy(f *file, s *stream) error {
	if s.file != nil || f.path == s.origin || len(f.fingerprint.Samples) == 0 || !isCopyName(f, s) {
		return errMismatch
	}
	// A copy dates from before the write that it lacks, though its archive may be newer. A
	// file that could be only a banner must date from just before.
	lead := s.stat.Modified.Sub(f.stat.Modified)
	newer := lead < -mtimeResolution
	if newer && f.archive == nil || !f.fingerprint.distinctive() && (newer || lead > copyTimeout) {
		return errMismatch
	}
	if f.archive != nil || s.read.Pos > f.fingerprint.Pos {
		return nil // there is no mark to check, so the samples must do
	}
	return t.verify(f, s.read)
}

// checkByName returns nil if f is the file of s, which has no fingerprint because it is
// empty or its position came from Flume. f must have the same inode. If its name is
// different, that must look like a rotation, and a line must end at the position.
func (t *Follower) checkByName(f *file, s *stream) error {
	switch {
	case s.id.Inode != f.id.Inode || f.path != s.path && !related(s.path, f.path):
		return errMismatch
	case s.empty():
		return nil
	case (f.archive != nil) != (uncompressed(s.path) != s.path):
		return errMismatch // only one of them is compressed, so the inode has been reused
	case f.archive != nil && f.archive.marks == nil:
		return t.requestInspection(f)
	case f.archive != nil, s.read.Pos == f.fingerprint.Pos, s.read.Pos < f.fingerprint.Pos && f.path == s.path:
		return nil
	case s.read.Pos < f.fingerprint.Pos && t.lineStart(f, s.read.Pos) == s.read.Pos:
		return nil
	}
	return errMismatch
}

// applyMatch attaches the stream of m to its file.
func (t *Follower) applyMatch(m match) {
	f, s := m.file, m.stream
	switch {
	case s.empty() && (!f.empty() || s.id == f.id && !s.stat.equal(f.stat)):
		// An empty stream shows which log f belongs to. What has been written to f since
		// may still be a copy of another stream, so f stays unidentified.
		if !f.matched || isRotationOf(s.origin, f.path) {
			f.origin = s.origin
		}
		if !f.matched {
			f.group, f.name = s.group, s.name
		}
		t.forget(s)
		return
	case s.unverified && f.archive != nil:
		// Flume or an earlier release listed this archive, and read its lines before
		// they were compressed.
		s.read, s.safe, s.knownSize = f.fingerprint.mark, f.fingerprint.mark, 0
	case s.unverified:
		at, err := t.markAt(f, s.read.Pos)
		if err != nil {
			t.noteReadResult(f, err)
			return
		}
		s.read, s.safe = at, at
	case f.archive != nil && f.archive.marks == nil:
		f.fingerprint = s.seen // the archive is unchanged, so it was not inspected
	}
	t.attach(s, f)
}
