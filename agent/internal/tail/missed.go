package tail

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"
)

// A rotation is a sign that the file at path has been rotated at least once.
type rotation struct {
	path  string
	group *Group
	since time.Time // when the last file that is known to have had the name was written
}

// adopt makes s, which came of r, go on from m.
func (t *Follower) adopt(s sighting, r rotation, m mark) {
	if stale := t.files[s.id]; stale != nil && stale.path != s.path {
		t.forget(stale)
	}
	heir := t.files[s.id]
	if heir == nil {
		heir = t.add(s.id, s.path, r.group)
		heir.outside = t.groupOf(s.path) == nil
	}
	heir.mark, heir.former, heir.rotated, heir.size, heir.extent = m, r.path, true, -1, 0
	heir.group, heir.verified = cmp.Or(t.groupOf(s.path), r.group), s.info.ModTime()
	t.enqueue(heir)
}

// catchUp is for after a time in which nothing was read. A file that was at its top
// has no fingerprint that would show a copy-and-truncate.
func (t *Follower) catchUp() {
	var rotations []rotation
	for _, f := range t.files {
		if f.Pos > 0 || f.rotated || f.outside {
			continue
		}
		if now, err := sight(f.path); err != nil || !now.info.ModTime().Equal(f.modified) {
			rotations = append(rotations, rotation{f.path, f.group, f.modified})
		}
	}
	t.findMissed(rotations...)
}

// findMissed takes up the files that were both written and rotated out of the
// groups while nobody was looking. With no fingerprint, the name must vouch for them.
func (t *Follower) findMissed(rotations ...rotation) {
	// One listing serves a folder, and the earliest sign serves a name.
	slices.SortFunc(rotations, func(a, b rotation) int {
		return cmp.Or(cmp.Compare(a.path, b.path), a.since.Compare(b.since))
	})
	var listed string
	for _, r := range slices.CompactFunc(rotations, func(a, b rotation) bool { return a.path == b.path }) {
		if dir := filepath.Dir(r.path); dir != listed {
			t.folder.list(dir)
			listed = dir
		}
		for _, path := range t.folder.listedRelatives(r.path) {
			if !slices.Contains(originalsOf(path), r.path) || t.groupOf(path) != nil {
				continue
			}
			if s, err := sight(path); err == nil && t.wasMissed(s, r) {
				t.opts.Log.Info("reading a file that was rotated before it was seen", "file", path)
				t.adopt(s, r, mark{})
			}
		}
	}
}

func (t *Follower) wasMissed(s sighting, r rotation) bool {
	if written := s.info.ModTime(); s.info.Size() == 0 || written.Before(r.since) || !written.After(t.horizon) {
		return false
	}
	// An inode that is known under another log's name has come from a deleted file.
	if known := t.files[s.id]; known != nil && (known.handle != nil || related(r.path, cmp.Or(known.former, known.path))) {
		return false
	}
	handle, err := openAs(s.path, s.id)
	if err != nil {
		return false
	}
	defer handle.Close()
	if known := t.files[s.id]; known != nil && known.Pos > 0 {
		if read, err := known.fits(handle); read || err != nil {
			return false
		}
	}
	// While the original still has these bytes, the truncation is yet to come.
	live, _, err := openFile(r.path)
	if err != nil {
		return true
	}
	defer live.Close()
	whole, err := markAt(handle, s.info.Size())
	unfinished, _ := whole.fits(live)
	return err == nil && !unfinished
}
