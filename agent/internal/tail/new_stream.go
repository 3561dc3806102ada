package tail

import (
	"errors"
	"slices"
)

// addStreamIfNew gives f a new stream, unless it is a copy or belongs to no followed log.
// Its only error is [errUndecided].
func (t *Follower) addStreamIfNew(f *file) error {
	log, wanted := t.logOf(f)
	if !wanted || f.archive.refused() || f.unnamed && f.archive == nil && f.fingerprint.Pos <= f.skip {
		return nil
	}
	if f.stat.Modified.IsZero() || f.err != nil || t.changed.has(f) {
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
		// f is not a copy.
	case f.path == original.origin && f.archive == nil:
		// f is a shorter copy that replaced its original. The original is still open and
		// will be read to its end, so only what is added to f is new.
		f.skip = f.fingerprint.Pos
	case !f.matched || f.archive != nil || original.archived:
		return nil
	case t.awaitsTruncation(f, original):
		return errUndecided
	}
	return t.addNewStream(f, log)
}

// logOf returns the log that new content in f would belong to, if any.
func (t *Follower) logOf(f *file) (logInfo, bool) {
	if f.group != nil {
		return f.logInfo, true
	}
	if log, missed := t.missedTargets[f.path]; missed {
		return log, !f.empty() && f.stat.Modified.After(t.firstStarts[log.group.Name])
	}
	// No group matches f, and its content is unknown. It is read only if it is named like a
	// rotation of a followed log, and there is a sign that this log has been rotated.
	for _, s := range t.relatedStreams(f.path) {
		written := f.stat.Modified
		hasRotated := t.opts.ContainerLogs || f.archive != nil || s.rotated || s.file == nil || written.Before(s.firstModified.Add(copyTimeout))
		if hasRotated && !f.empty() && isRotationOf(s.origin, f.path) && written.After(t.firstStarts[s.group.Name]) {
			return s.logInfo, true
		}
	}
	return logInfo{}, false
}

// mayBeRotation reports whether f is named like a recent rotation of a followed file.
func (t *Follower) mayBeRotation(f *file) bool {
	return slices.ContainsFunc(t.relatedStreams(f.path), func(s *stream) bool {
		return isRotationOf(s.origin, f.path) && f.listed.Modified.After(t.firstStarts[s.group.Name])
	})
}

// originalOf returns the stream in another file that starts with all that f holds.
func (t *Follower) originalOf(f *file) (*stream, error) {
	if f.empty() {
		return nil, nil
	}
	checked := set[string]{}
	for _, s := range t.relatedStreams(f.path) {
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
		// s became absent after matchFiles ran, so f must be compared with it in the next round.
		if s.file == nil && s.absentIn == t.round {
			return nil, errUndecided
		}
	}
	return nil, nil
}

// hasUnlistedFile reports whether a file has appeared at path since the last listing.
func (t *Follower) hasUnlistedFile(path string) bool {
	e, err := statEntry(path)
	return err == nil && t.files[e.id] == nil && resolve(path) == path && !t.layout.failedAt(path)
}

func (t *Follower) isCopyOf(f *file, s *stream) (bool, error) {
	original := s.file
	switch {
	case original == nil || s.rotated && !f.fingerprint.agrees(s.seen):
		return false, nil
	case f.path == s.origin && !t.replaces(f, s):
		return false, nil // the next generation may start with the same banner
	case s.archived:
		return f.fingerprint.mark == s.seen.mark || f.fingerprint.Pos < s.seen.Pos && f.path == uncompressed(original.path), nil
	}
	err := t.verify(original, f.fingerprint.mark)
	if err == nil && f.path == s.origin {
		err = t.verifyEveryByte(f, s, f.fingerprint.Pos)
	}
	if err == nil {
		return true, nil
	}
	// If the original was truncated just now, examine makes s absent, and originalOf waits
	// for the next round. If the original cannot be read, f must not wait for it.
	compared := errors.Is(err, errMismatch) && t.examine(original)
	if !compared && original.err == nil {
		return false, errUndecided
	}
	return false, nil
}

// replaces reports whether f, which has the name that s was written under, may be a
// copy that has taken the place of its file. Such a copy is shorter because the writer went
// on with the original, so it is not the newer of the two.
func (t *Follower) replaces(f *file, s *stream) bool {
	return s.file.unnamed && f.fingerprint.distinctive() && !f.stat.Modified.After(s.stat.Modified) && t.mayHoldWhole(f, s)
}

// awaitsTruncation reports whether f, a copy of original, should still wait for the
// original to be truncated or deleted. After the wait, f is read as a separate log.
func (t *Follower) awaitsTruncation(f *file, original *stream) bool {
	timeout := rotationTimeout
	if isRotationOf(original.origin, f.path) {
		timeout = copyTimeout
	}
	return t.now().Sub(f.active) < timeout
}

// addNewStream makes a new stream of what f holds.
func (t *Follower) addNewStream(f *file, log logInfo) error {
	s := &stream{logInfo: log}
	if f.hasNUL {
		s.encoding = t.encodingOfLog(log.origin)
	}
	switch {
	case f.skip > 0 && f.archive != nil:
		s.read = f.fingerprint.mark
	case f.skip > 0:
		var err error
		s.read, err = t.markAt(f, t.lineStart(f, min(f.skip, f.fingerprint.Pos)))
		if err != nil {
			t.noteReadResult(f, err)
			return errUndecided
		}
	case f.group == nil:
		t.opts.Log.Info("reading a file that was rotated before this source found it", "file", f.path)
	}
	s.safe = s.read
	t.assignSerial(s)
	t.streams.add(s)
	t.attach(s, f)
	return nil
}

// encodingOfLog returns the encoding of an earlier generation, since a writer that keeps
// its file open through a truncation writes no new byte order mark.
func (t *Follower) encodingOfLog(origin string) encoding {
	for _, s := range t.relatedStreams(origin) {
		if s.origin == origin && s.encoding != utf8Text {
			return s.encoding
		}
	}
	return utf8Text
}
