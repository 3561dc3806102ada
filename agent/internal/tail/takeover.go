package tail

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
)

// candidates returns the streams that f may hold, by its inode, name or first bytes.
func (t *Follower) candidates(f *file) []*stream {
	found := slices.Concat(t.index.byInode[f.id.Inode], t.relatives(f.path))
	if f.print.distinctive() {
		for key := range stems(filepath.Base(f.path)) {
			found = append(found, t.index.byHead[headKey{key, f.print.Head}]...)
		}
	}
	return found
}

// A claim is the evidence that a file holds a stream.
type claim struct {
	file   *file
	stream *stream
	length int64 // that they have in common
	rank   int   // among claims of one length: by the whole stream, its inode, its device
}

// takeOver gives each homeless stream to the file with the best claim to it. With
// inPlace it considers only streams that are under their last path, which at a start
// spares nearly all files a comparison with their relatives.
func (t *Follower) takeOver(files []*file, undecided set[*file], candidates func(*file) []*stream, inPlace bool) {
	var claims []claim
	for _, f := range files {
		if f.stream != nil || t.files[f.id] != f {
			continue
		}
		homeless := slices.DeleteFunc(slices.Clone(candidates(f)), func(s *stream) bool {
			return !t.homeless(s, f) || inPlace && s.path != f.path
		})
		found, err := t.claimsOf(f, homeless)
		if err != nil {
			undecided.add(f)
			continue
		}
		delete(undecided, f)
		claims = append(claims, found...)
	}
	slices.SortStableFunc(claims, func(a, b claim) int {
		return cmp.Or(cmp.Compare(b.length, a.length), cmp.Compare(b.rank, a.rank), cmp.Compare(b.stream.serial, a.stream.serial))
	})
	taken := set[*stream]{}
	for _, c := range claims {
		if c.file.stream == nil && !taken.has(c.stream) && (!inPlace || c.length == c.stream.seen.Pos || c.stream.unverified) {
			taken.add(c.stream)
			t.grant(c)
		}
	}
}

// homeless reports whether f would be a better place for s than the one it has.
func (t *Follower) homeless(s *stream, f *file) bool {
	return t.streams.has(s) && (s.file == nil || s.file.unnamed && !f.unnamed)
}

// claimsOf fails if it cannot yet tell which of streams f holds.
func (t *Follower) claimsOf(f *file, streams []*stream) (claims []claim, err error) {
	if len(streams) == 0 {
		return nil, nil
	}
	// A copy is whole once its original is gone, but need not have been when last examined.
	if !t.examine(f) {
		return nil, errUndecided
	}
	for _, s := range streams {
		if s.file != nil {
			t.examine(s.file)
		}
		length, err := t.sharedLength(f, s)
		if errors.Is(err, errRewritten) {
			continue
		}
		if err != nil {
			return nil, err
		}
		c := claim{file: f, stream: s, length: length}
		for _, holds := range []bool{length == s.seen.Pos, s.id.Inode == f.id.Inode, s.id.Device == f.id.Device} {
			c.rank *= 2
			if holds {
				c.rank++
			}
		}
		claims = append(claims, c)
	}
	return claims, nil
}

// sharedLength returns how much of s is in f, or [errRewritten] if f does not hold s.
func (t *Follower) sharedLength(f *file, s *stream) (int64, error) {
	sameInode := s.id.Inode == f.id.Inode
	switch {
	case s.empty() || s.unverified:
		return 0, t.checkByName(f, s)
	case f.archive != nil && s.archived && sameInode && s.stamp.equal(f.stamp):
		return s.seen.Pos, nil
	case f.archive != nil && f.archive.marks == nil:
		if !sameInode && f.stamp.Modified.Before(s.stamp.Modified.Add(-longestCopy)) {
			return 0, errRewritten
		}
		return 0, t.requestInspection(f)
	case f.empty() || !f.print.agrees(s.seen):
		return 0, errRewritten
	case f.print.Pos < s.seen.Pos:
		return f.print.Pos, t.checkShortCopy(f, s)
	case !t.mayHoldWhole(f, s):
		return 0, errRewritten
	}
	return s.seen.Pos, t.verify(f, s.seen.mark)
}

// mayHoldWhole reports whether f, if it starts with all the bytes of s, is s rather
// than a log that begins alike.
func (t *Follower) mayHoldWhole(f *file, s *stream) bool {
	sameInode := s.id.Inode == f.id.Inode
	why, since := s.lastSeen()
	away := t.now().Sub(since)
	switch {
	case s.read.Pos > s.seen.Pos && f.print.Pos > s.seen.Pos:
		return false // a copy that was cut short does not grow
	case why == missing && (sameInode || f.path == s.path && f.stamp.equal(s.stamp)):
		return true
	case f.path == s.origin:
		// rsync and sed -i replace a file with a longer copy, and a mount may renumber it.
		return s.seen.distinctive() && (why == missing || away < settleTime && !sameInode)
	case s.seen.distinctive():
		return away < longestCopy || related(s.origin, f.path) || related(s.path, f.path)
	}
	return isCopyName(f, s) && !f.stamp.Modified.Before(s.stamp.Modified.Add(-longestCopy))
}

// isCopyName reports whether the name of f suggests that it is a copy of s.
func isCopyName(f *file, s *stream) bool {
	if isRotationOf(s.origin, f.path) {
		return true
	}
	return (related(s.origin, f.path) || related(s.path, f.path)) && (!f.matched || f.archive != nil || s.absence == truncated)
}

// checkShortCopy returns nil if f is a copy of s to which the writer went on adding,
// as it may between a copy and the truncation.
func (t *Follower) checkShortCopy(f *file, s *stream) error {
	if s.file != nil || f.path == s.origin || len(f.print.Samples) == 0 || !isCopyName(f, s) {
		return errRewritten
	}
	lead := s.stamp.Modified.Sub(f.stamp.Modified)
	if !f.print.distinctive() && (lead < -clockGrain || lead > longestCopy) {
		return errRewritten
	}
	if f.archive != nil || s.read.Pos > f.print.Pos {
		return nil
	}
	return t.verify(f, s.read)
}

// checkByName returns nil if f is the file of s, which has no fingerprint. A file under
// another name must look like a rotation, and have a line end at the position.
func (t *Follower) checkByName(f *file, s *stream) error {
	switch {
	case s.id.Inode != f.id.Inode || f.path != s.path && !related(s.path, f.path):
		return errRewritten
	case s.empty():
		return nil
	case (f.archive != nil) != (uncompressed(s.path) != s.path):
		return errRewritten
	case f.archive != nil && f.archive.marks == nil:
		return t.requestInspection(f)
	case f.archive != nil, s.read.Pos == f.print.Pos, s.read.Pos < f.print.Pos && f.path == s.path:
		return nil
	case s.read.Pos < f.print.Pos && t.lineStart(f, s.read.Pos) == s.read.Pos:
		return nil
	}
	return errRewritten
}

// grant acts on a claim that has won.
func (t *Follower) grant(c claim) {
	f, s := c.file, c.stream
	switch {
	case s.empty() && (!f.empty() || s.id == f.id && !s.stamp.equal(f.stamp)):
		// It says that f is followed, but nothing about what f now holds.
		if !f.matched || isRotationOf(s.origin, f.path) {
			f.origin = s.origin
		}
		if !f.matched {
			f.group, f.name = s.group, s.name
		}
		t.forget(s)
		return
	case s.unverified && f.archive != nil:
		// Flume or an earlier release has had it, and its lines before they were compressed.
		s.read, s.safe, s.extent = f.print.mark, f.print.mark, 0
	case s.unverified:
		m, err := t.markAt(f, s.read.Pos)
		if err != nil {
			t.noteOutcome(f, err)
			return
		}
		s.read, s.safe = m, m
	case f.archive != nil && f.archive.marks == nil:
		f.print = s.seen
	}
	t.attach(s, f)
}
