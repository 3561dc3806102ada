package tail

import (
	"bytes"
	"cmp"
	"slices"
	"time"
)

// restore makes the first scan, with the positions that were saved.
func (t *Follower) restore() error {
	before, err := t.store.load()
	if err != nil {
		return err
	}
	if t.horizon = before.horizon; t.horizon.IsZero() {
		t.horizon = time.Now()
	}
	l := t.list()
	byInode := map[uint64][]sighting{}
	for _, s := range slices.Concat(l.matching, sightAll(l.others)) {
		byInode[s.id.Inode] = append(byInode[s.id.Inode], s)
	}
	followed := map[string]bool{}
	for _, s := range before.files {
		followed[s.Path] = true
		t.resume(s, byInode[s.Inode])
	}
	for _, p := range before.positions {
		followed[p.File] = true
		t.inherit(p, byInode[p.Inode])
	}
	// This is done before any reading, so that copies are known for what they are.
	for _, f := range t.files {
		if t.acquire(f) == nil {
			if fits, err := f.fits(f.handle); err == nil && !fits {
				t.restart(f)
			}
		}
	}
	t.catchUp()
	if t.opts.SkipToEnd && !before.damaged {
		for _, s := range l.matching {
			// A new file under a name that was followed came by rotation.
			if t.files[s.id] == nil && !followed[s.path] {
				t.skip(t.add(s.id, s.path, s.group), s.info.Size())
			}
		}
	}
	t.reconcile(l)
	for _, s := range before.files {
		if s.Pos == 0 && t.groupOf(s.Path) != nil {
			t.warnOfCopies(s)
		}
	}
	return t.save()
}

// resume takes up a file from our own state. sightings have its inode.
func (t *Follower) resume(s savedFile, sightings []sighting) {
	group := t.groupOf(s.Path)
	outside := group == nil
	if i := slices.IndexFunc(t.opts.Groups, func(g Group) bool { return g.Name == s.Group }); outside && s.Rotated && i >= 0 {
		group = &t.opts.Groups[i]
	}
	if group == nil {
		return
	}
	// A device can have another number after a reboot.
	if len(sightings) > 0 && !slices.ContainsFunc(sightings, func(now sighting) bool { return now.id == s.fileID }) {
		if i := slices.IndexFunc(sightings, func(now sighting) bool { return related(s.Path, now.path) }); i >= 0 {
			s.fileID = sightings[i].id
		}
	}
	f := t.add(s.fileID, s.Path, group)
	f.mark, f.rotated, f.outside, f.modified = s.mark, s.Rotated, outside, s.Modified
	f.verified = s.Modified
	f.former, f.extent, f.unseen = s.Former, s.Size, !s.Rotated && !s.Missing
}

// inherit takes up a file from Flume's position. With no fingerprint to go by,
// a file under another name must look like a rotation, and have a line end there.
func (t *Follower) inherit(p position, sightings []sighting) {
	group := t.groupOf(p.File)
	i := slices.IndexFunc(sightings, func(s sighting) bool { return related(p.File, s.path) })
	if group == nil || i < 0 {
		return
	}
	s := sightings[i]
	f := t.add(s.id, s.path, group)
	f.former, f.outside = p.File, s.group == nil
	if err := t.acquire(f); err != nil {
		t.fail(f.path, err)
		return
	}
	m, err := markAt(f.handle, p.Pos)
	if err == nil && (s.path == p.File || p.Pos == s.info.Size() || lineStart(f, p.Pos) == p.Pos) {
		f.mark = m
	} else if f.outside {
		t.forget(f)
	}
}

// skip moves f past its last whole line.
func (t *Follower) skip(f *file, size int64) {
	if t.acquire(f) == nil {
		if m, err := markAt(f.handle, lineStart(f, size)); err == nil {
			f.mark = m
		}
	}
}

// lineStart returns the offset after the last LF before end.
func lineStart(f *file, end int64) int64 {
	buf := make([]byte, 4*sample)
	for end > 0 {
		start := max(0, end-int64(len(buf)))
		n, _ := f.handle.ReadAt(buf[:end-start], start) // a failure errs towards reading more
		if i := bytes.LastIndexByte(buf[:n], '\n'); i >= 0 {
			return start + int64(i) + 1
		}
		end = start
	}
	return 0
}

// save writes the positions of what has been delivered.
func (t *Follower) save() error {
	files, positions := make([]savedFile, 0, len(t.files)), make([]position, 0, len(t.files))
	for _, f := range t.files {
		files = append(files, savedFile{
			fileID: f.id, mark: f.mark, Path: f.path, Group: f.group.Name, Former: f.former,
			Rotated: f.rotated, Missing: f.missing() && !f.unseen, Size: f.extent, Modified: f.modified,
		})
		if !f.outside && !f.missing() {
			positions = append(positions, position{f.id.Inode, f.Pos, f.path})
		}
	}
	slices.SortFunc(positions, func(a, b position) int { return cmp.Compare(a.File, b.File) })
	err := t.store.save(saved{files: files, positions: positions, horizon: t.horizon})
	t.moved, t.reshaped = err != nil, false
	return err
}
