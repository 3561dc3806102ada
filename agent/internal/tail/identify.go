package tail

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// longestCopy is the most time allowed from a copy to the truncation after it.
const longestCopy = time.Minute

// errUndecided means that a file cannot be identified yet, but will be soon.
var errUndecided = errors.New("the file cannot be identified yet")

// identify decides what each unidentified file holds. That is, by preference:
//
//  1. a stream that is absent, or whose file has no name: the file takes it over;
//  2. a copy of a stream that is still in its own file: the file is not read;
//  3. a new stream, if the file matches a group or is a rotation of one that does.
//
// A file that gets no stream is considered again at each scan.
func (t *Follower) identify() {
	if len(t.unidentified) == 0 {
		return
	}
	t.round++
	// An original has a shorter name than its copies, and must be known before them.
	files := slices.SortedFunc(maps.Keys(t.unidentified), func(a, b *file) int {
		return cmp.Or(cmp.Compare(len(a.path), len(b.path)), a.stamp.Modified.Compare(b.stamp.Modified), cmp.Compare(a.path, b.path))
	})
	clear(t.unidentified)
	undecided := set[*file]{}
	t.takeOver(files, undecided, func(f *file) []*stream { return t.index.byInode[f.id.Inode] }, true)
	t.takeOver(files, undecided, t.candidates, false)

	var found []*stream
	for _, f := range files {
		if t.files[f.id] != f {
			continue
		}
		if f.stream == nil && !undecided.has(f) && errors.Is(t.beginIfNew(f), errUndecided) {
			undecided.add(f)
		}
		switch {
		case f.stream != nil:
			found = append(found, f.stream)
		case undecided.has(f) && f.err == nil:
			t.unidentified.add(f)
		default:
			delete(t.unidentified, f)
		}
		f.undecided = t.unidentified.has(f)
		t.offerToClose(f)
	}
	for _, s := range found {
		t.linkToPrevious(s)
	}
	t.queue.sortNewest(len(found))
	t.examineChanged()
}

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

// verify is [mark.verify] for the content of f. Any failure to read is [errUndecided].
func (t *Follower) verify(f *file, m mark) error {
	m.Piece = 0
	if m == f.print.mark && f.archive != nil {
		return nil
	}
	if f.archive != nil {
		found, known := f.archive.marks[m.Pos]
		switch {
		case !known && m.Pos < f.print.Pos:
			return t.requestInspection(f)
		case found != m:
			return errRewritten
		}
		return nil
	}
	err := t.withHandle(f, func(handle *os.File) error { return m.verify(handle) })
	if err != nil && !errors.Is(err, errRewritten) {
		t.noteOutcome(f, err)
		return errUndecided
	}
	return err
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
			return
		}
		s.read, s.safe = m, m
	case f.archive != nil && f.archive.marks == nil:
		f.print = s.seen
	}
	t.attach(s, f)
}

func (t *Follower) markAt(f *file, pos int64) (m mark, err error) {
	err = t.withHandle(f, func(handle *os.File) error {
		content, err := newSampler(handle)
		if err == nil {
			m, err = content.markAt(pos)
		}
		return err
	})
	return m, err
}

// beginIfNew gives f a new stream, unless it is a copy or is not wanted.
func (t *Follower) beginIfNew(f *file) error {
	family, wanted := t.lineageOf(f)
	if !wanted || f.unnamed && f.archive == nil && f.print.Pos <= f.skip {
		return nil
	}
	if f.stamp.Modified.IsZero() || f.err != nil || t.changed.has(f) {
		return errUndecided
	}
	if f.archive != nil && f.archive.marks == nil {
		return t.requestInspection(f)
	}
	if f.archive != nil && f.archive.refusal != nil {
		return nil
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
	for _, s := range t.relatives(f.path) {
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

func (t *Follower) isCopyOf(f *file, s *stream) (bool, error) {
	original := s.file
	switch {
	case original == nil || s.rotated && !f.print.agrees(s.seen):
		return false, nil
	case f.path == s.origin && !(original.unnamed && f.print.distinctive() && t.mayHoldWhole(f, s)):
		return false, nil // the next generation may start with the same banner
	case s.archived:
		return f.print.mark == s.seen.mark || f.print.Pos < s.seen.Pos && f.path == uncompressed(original.path), nil
	}
	err := t.verify(original, f.print.mark)
	if !errors.Is(err, errRewritten) {
		if original.err != nil {
			return false, nil // an unreadable file must hold up no other
		}
		return err == nil, err
	}
	// A truncation would have spoiled the comparison.
	if !t.examine(original) && original.err == nil {
		return false, errUndecided
	}
	return false, nil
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
	if f.unfinished {
		t.reportDamage(f)
	}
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
