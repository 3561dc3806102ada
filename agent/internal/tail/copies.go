package tail

import (
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"strings"
	"time"
)

const (
	// longestCopy is the most time allowed from a copy to the truncation after it.
	longestCopy = time.Minute
	// maxSearches ends the search for a copy among names that never hold still.
	maxSearches = 32
)

// restart handles a file that was truncated, or whose inode has gone to another.
// If a copy was made first, the copy takes over the position.
func (t *Follower) restart(f *file) {
	t.opts.Log.Info("a file was truncated or replaced", "file", f.path, "offset", f.Pos)
	r := rotation{cmp.Or(f.former, f.path), f.group, f.verified}
	if s, m, ok := t.findCopy(f); ok {
		t.adopt(s, r, m)
		r.since = s.info.ModTime()
	} else if f.Pos < f.extent {
		t.warnTruncated(f)
	}
	f.mark, f.former, f.rotated, f.held, f.size, f.extent = mark{}, "", false, time.Time{}, -1, 0
	t.reshaped, t.stale = true, true
	if f.outside {
		t.forget(f)
	}
	// The names differ if it has been renamed since, or if its inode is another log's now.
	t.findMissed(r, rotation{f.path, f.group, r.since})
}

func (t *Follower) warnTruncated(f *file) {
	t.opts.Log.Warn("a file was truncated before it was read to its end, so lines are lost unless a copy matches a group",
		"file", f.path, "bytes", f.extent-f.Pos)
}

// handOver lets the file that has taken the name of f, which is gone, go on from
// f's position if it is a copy of f. Less than a sample could be a mere banner.
func (t *Follower) handOver(f, successor *file) {
	if f.rotated || f.Pos < sample || successor.Pos > 0 || t.acquire(successor) != nil {
		return
	}
	if fits, _ := f.fits(successor.handle); !fits {
		return
	}
	t.advance(successor, f.mark)
	f.rotated, f.size, f.extent = true, -1, 0
	// Only what a writer still adds to the old file is read from there.
	if f.handle != nil && t.look(f) == nil {
		if end, err := markAt(f.handle, f.size); err == nil {
			if copied, _ := end.fits(successor.handle); copied {
				t.advance(f, end)
			}
		}
	}
	f.unseen = false
}

// warnOfCopies reports what may be copies of a file that was saved at its top.
// They are not read: with no fingerprint or telling name, they could be any file.
func (t *Follower) warnOfCopies(s savedFile) {
	if now, err := sight(s.Path); err != nil || now.info.ModTime().Equal(s.Modified) {
		return
	}
	for _, c := range sightAll(t.folder.relatives(s.Path)) {
		if t.files[c.id] == nil && !t.store.owns(c.path) && c.info.Size() > 0 && c.info.ModTime().After(s.Modified) {
			t.opts.Log.Warn("a file may be a copy made during the stop, and is not read unless a group matches it",
				"file", c.path, "original", s.Path, "bytes", c.info.Size())
		}
	}
}

// findCopy returns the newest unread copy of what f used to hold, and the mark
// at which to go on in it.
func (t *Follower) findCopy(f *file) (newest sighting, at mark, found bool) {
	// A search can overlook a copy that is being renamed, so failure counts only
	// once two in a row have met the same files under the same names.
	var before map[fileID]string
	for range maxSearches {
		met := map[fileID]string{}
		for _, s := range sightAll(t.folder.relatives(f.path)) {
			known := t.files[s.id]
			if known == f || found && !s.info.ModTime().After(newest.info.ModTime()) {
				continue
			}
			handle, err := openAs(s.path, s.id)
			if err != nil {
				continue
			}
			met[s.id] = s.path
			if m, ok := f.markIn(handle, s, known); ok {
				newest, at, found = s, m, true
			}
			_ = handle.Close() // it was only read
		}
		if found || before != nil && maps.Equal(met, before) {
			break
		}
		before = met
	}
	return newest, at, found
}

// markIn returns the mark that corresponds to f's, if s is an unread copy of f.
// known is the file with the inode of s, if there is one.
func (f *file) markIn(handle io.ReaderAt, s sighting, known *file) (mark, bool) {
	if known != nil && known.Pos > 0 {
		if read, _ := known.fits(handle); read {
			return mark{}, false
		}
	}
	// An old rotation may well begin with the same banner.
	if f.Pos < sample && f.modified.Sub(s.info.ModTime()) > longestCopy {
		return mark{}, false
	}
	if s.info.Size() >= f.Pos {
		fits, _ := f.fits(handle)
		return f.mark, fits
	}
	// Lines written after the copy were read, so all of the copy was. Only the
	// head can show that, so the name and the time must agree as well.
	m, err := markAt(handle, s.info.Size())
	return m, err == nil && m.Pos >= sample && m.Head == f.Head &&
		strings.HasPrefix(s.path, f.path) && f.modified.Sub(s.info.ModTime()) <= longestCopy
}

// awaitsOriginal reports whether the unread file f, which starts with text,
// looks like the fresh copy of a file that is about to be truncated. If that
// has happened already, f takes over the original's position.
func (t *Follower) awaitsOriginal(f *file, text []byte) bool {
	var head uint32
	for i := range min(len(text), sample) {
		head = crc32.Update(head, castagnoli, text[i:i+1])
		for _, other := range t.byHead[head] {
			if other.Head != head || other.span() != i+1 || other.missing() || !related(other.path, f.path) {
				continue
			}
			// A rotated file will not be truncated, but may have been before it was renamed.
			// If it has moved again, only the next scan can show that.
			if t.mirrors(f, other) && (!other.rotated || other.handle == nil && t.stale) {
				return t.hold(f, other)
			}
			if f.Pos > 0 {
				return false
			}
			// If f was truncated meanwhile, it was the original, and text is in the copy.
			if now, err := checksumAt(f.handle, 0, i+1); now != head || errors.Is(err, io.EOF) {
				return true
			}
		}
	}
	// A copy that has only just begun is too short to have its original's head.
	if original := t.namesake(f); original != nil && 0 < len(text) && len(text) < original.span() {
		return t.mirrors(f, original) && t.hold(f, original)
	}
	return false
}

// namesake returns the live file whose name, with a rotation's suffix, is f's.
func (t *Follower) namesake(f *file) *file {
	for _, name := range originalsOf(f.path) {
		if original := t.byPath[name]; original != nil && !original.rotated {
			return original
		}
	}
	return nil
}

// hold reports whether f should wait any longer for it or its twin to be
// truncated. It waits longest if their names are those that logrotate gives.
func (t *Follower) hold(f, twin *file) bool {
	if f.held.IsZero() {
		f.held = time.Now()
	}
	patience := settle
	if strings.HasPrefix(f.path, twin.path) || strings.HasPrefix(twin.path, f.path) {
		patience = longestCopy
	}
	return time.Since(f.held) < patience && time.Since(f.modified) < patience
}

// mirrors reports whether f and original agree where the shorter ends. It
// restarts an original that has been truncated.
func (t *Follower) mirrors(f, original *file) bool {
	handle := original.handle
	if handle == nil {
		var err error
		if handle, err = openAs(original.path, original.id); err != nil {
			t.stale = true
			return errors.Is(err, fs.ErrNotExist) // until a scan has found it
		}
		defer handle.Close()
	}
	alike := false
	if info, err := handle.Stat(); err == nil {
		if m, err := markAt(handle, min(info.Size(), f.size)); err == nil {
			alike, _ = m.fits(f.handle)
		}
	}
	// This comes last, as a truncation would spoil the comparison.
	if intact, err := original.fits(handle); err == nil && !intact {
		t.restart(original)
		return false
	}
	return alike
}
