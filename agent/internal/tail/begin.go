package tail

import (
	"errors"
	"slices"
)

// beginIfNew gives f a new stream, unless it is a copy or is not wanted.
func (t *Follower) beginIfNew(f *file) error {
	family, wanted := t.lineageOf(f)
	if !wanted || f.archive.refused() || f.unnamed && f.archive == nil && f.print.Pos <= f.skip {
		return nil
	}
	if f.stamp.Modified.IsZero() || f.err != nil || t.changed.has(f) {
		return errUndecided
	}
	if f.archive != nil && f.archive.marks == nil {
		return t.requestInspection(f)
	}
	original, err := t.originalOf(f)
	switch {
	case err != nil:
		return err
	case original == nil:
	case f.path == original.origin && f.archive == nil:
		// It replaces a file that is read through its descriptor, and lacks that one's end.
		f.skip = f.print.Pos
	case !f.matched || f.archive != nil || original.archived:
		return nil
	case t.awaitsTruncation(f, original):
		return errUndecided
	}
	return t.begin(f, family)
}

// lineageOf returns the log that new content in f would belong to, if any.
func (t *Follower) lineageOf(f *file) (lineage, bool) {
	if f.group != nil {
		return f.lineage, true
	}
	// With no fingerprint to go by, the name must vouch for it, and so must a rotation.
	for _, s := range t.relatives(f.path) {
		written := f.stamp.Modified
		hasRotated := f.archive != nil || s.rotated || s.file == nil || written.Before(s.begun.Add(longestCopy))
		if hasRotated && !f.empty() && isRotationOf(s.origin, f.path) && written.After(t.horizons[s.group.Name]) {
			return s.lineage, true
		}
	}
	return lineage{}, false
}

// mayBeRotation reports whether f is named like a recent rotation of a followed file.
func (t *Follower) mayBeRotation(f *file) bool {
	return slices.ContainsFunc(t.relatives(f.path), func(s *stream) bool {
		return isRotationOf(s.origin, f.path) && f.listed.Modified.After(t.horizons[s.group.Name])
	})
}

// originalOf returns the stream in another file that starts with all that f holds.
func (t *Follower) originalOf(f *file) (*stream, error) {
	if f.empty() {
		return nil, nil
	}
	checked := set[string]{}
	for _, s := range t.relatives(f.path) {
		if !checked.has(s.origin) && isRotationOf(s.origin, f.path) && t.hasUnlistedFile(s.origin) {
			t.stale = true // f may be a copy of that file
			return nil, errUndecided
		}
		checked.add(s.origin)
		isCopy, err := t.isCopyOf(f, s)
		if err != nil {
			return nil, err
		}
		if isCopy {
			return s, nil
		}
		// f has not had the chance to take over a stream that left its file just now.
		if s.file == nil && s.absentIn == t.round {
			return nil, errUndecided
		}
	}
	return nil, nil
}

// hasUnlistedFile reports whether a file has come to path since the last listing.
func (t *Follower) hasUnlistedFile(path string) bool {
	e, err := statEntry(path)
	return err == nil && t.files[e.id] == nil && resolve(path) == path && !t.layout.failedAt(path)
}

func (t *Follower) isCopyOf(f *file, s *stream) (bool, error) {
	original := s.file
	switch {
	case original == nil || s.rotated && !f.print.agrees(s.seen):
		return false, nil
	case f.path == s.origin && !t.replaces(f, s):
		return false, nil // the next generation may start with the same banner
	case s.archived:
		return f.print.mark == s.seen.mark || f.print.Pos < s.seen.Pos && f.path == uncompressed(original.path), nil
	}
	err := t.verify(original, f.print.mark)
	if err == nil {
		return true, nil
	}
	// A truncation would have spoiled the comparison. An unreadable file holds up no other.
	compared := errors.Is(err, errRewritten) && t.examine(original)
	if !compared && original.err == nil {
		return false, errUndecided
	}
	return false, nil
}

// replaces reports whether f, which has the name that s was written under, may be a
// copy that has taken the place of its file.
func (t *Follower) replaces(f *file, s *stream) bool {
	return s.file.unnamed && f.print.distinctive() && t.mayHoldWhole(f, s)
}

// awaitsTruncation reports whether f, a copy of original, should wait any longer for
// that to be truncated or deleted. After that it is read as a log of its own.
func (t *Follower) awaitsTruncation(f *file, original *stream) bool {
	patience := settleTime
	if isRotationOf(original.origin, f.path) {
		patience = longestCopy
	}
	return t.now().Sub(f.active) < patience
}

// begin makes a new stream of what f holds.
func (t *Follower) begin(f *file, family lineage) error {
	s := &stream{lineage: family}
	if f.hasNUL {
		s.encoding = t.encodingOfLog(family.origin)
	}
	switch {
	case f.skip > 0 && f.archive != nil:
		s.read = f.print.mark
	case f.skip > 0:
		var err error
		s.read, err = t.markAt(f, t.lineStart(f, min(f.skip, f.print.Pos)))
		if err != nil {
			t.noteOutcome(f, err)
			return errUndecided
		}
	case f.group == nil:
		t.opts.Log.Info("reading a file that was rotated before it was seen", "file", f.path)
	}
	s.safe = s.read
	t.addStream(s)
	t.attach(s, f)
	return nil
}

// encodingOfLog returns that of an earlier generation, since a writer that keeps its
// file open through a truncation writes no new byte order mark.
func (t *Follower) encodingOfLog(origin string) encoding {
	for _, s := range t.relatives(origin) {
		if s.origin == origin && s.encoding != utf8Text {
			return s.encoding
		}
	}
	return utf8Text
}
