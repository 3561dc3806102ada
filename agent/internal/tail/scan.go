package tail

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A sighting is a regular file under one name.
type sighting struct {
	id    fileID
	path  string
	info  fs.FileInfo
	group *Group // nil if none matches
}

// A listing is the names in the groups' folders.
type listing struct {
	matching []sighting      // oldest first
	others   []string        // paths that no group matches
	failed   map[string]bool // folders and files that could not be examined
}

func (t *Follower) list() listing {
	l, listed := listing{failed: map[string]bool{}}, map[string]bool{}
	t.watcher.reset()
	for _, g := range t.opts.Groups {
		if listed[g.Dir] {
			continue
		}
		listed[g.Dir] = true
		t.watcher.add(g.Dir)
		entries, err := os.ReadDir(g.Dir)
		if err != nil {
			l.failed[g.Dir] = true
			t.fail(g.Dir, err)
		}
		for _, entry := range entries {
			path := filepath.Join(g.Dir, entry.Name())
			if t.store.owns(path) {
				continue
			}
			group := t.groupOf(path)
			if group == nil {
				l.others = append(l.others, path)
				continue
			}
			if entry.Type() == fs.ModeSymlink {
				t.watcher.add(path) // the folder hears nothing of the target
			}
			switch s, err := sight(path); {
			case err == nil:
				s.group = group
				l.matching = append(l.matching, s)
			case !errors.Is(err, fs.ErrNotExist):
				l.failed[path] = true
				t.fail(path, err)
			}
		}
	}
	slices.SortFunc(l.matching, func(a, b sighting) int {
		return cmp.Or(a.info.ModTime().Compare(b.info.ModTime()), cmp.Compare(a.path, b.path))
	})
	return l
}

// sight fails with [fs.ErrNotExist] unless path is a regular file.
func sight(path string) (sighting, error) {
	info, err := os.Stat(path)
	if err != nil {
		return sighting{}, err
	}
	if !info.Mode().IsRegular() {
		return sighting{}, fs.ErrNotExist
	}
	id, err := identify(path, info)
	return sighting{id: id, path: path, info: info}, err
}

// sightAll returns those of paths that can be examined.
func sightAll(paths []string) (all []sighting) {
	for _, path := range paths {
		if s, err := sight(path); err == nil {
			all = append(all, s)
		}
	}
	return all
}

// groupOf returns the first group that matches path, or nil.
func (t *Follower) groupOf(path string) *Group {
	dir, name := filepath.Dir(path), []byte(filepath.Base(path))
	for i, g := range t.opts.Groups {
		if g.Dir != dir {
			continue
		}
		if found, err := g.Pattern.Match(name); err != nil {
			t.fail(path, err)
		} else if found {
			return &t.opts.Groups[i]
		}
	}
	return nil
}

// scan brings the files up to date with the folders, and queues those that have
// changed.
func (t *Follower) scan() { t.reconcile(t.list()) }

func (t *Follower) reconcile(l listing) {
	t.stale, t.byPath = false, make(map[string]*file, len(l.matching))
	found := make(map[*file]sighting, len(l.matching))
	taken := map[string]bool{} // paths that have another file than they had
	for _, s := range l.matching {
		f := t.files[s.id]
		if f == nil || f.path != s.path {
			taken[s.path] = true
		}
		if f == nil {
			f = t.add(s.id, s.path, s.group)
			f.modified, f.verified = s.info.ModTime(), s.info.ModTime() // it may be saved before its first turn
		}
		t.byPath[s.path] = f
		// Of several links to a file, the one in use stays so.
		if _, linked := found[f]; !linked || s.path == f.path {
			found[f] = s
		}
		if f.changed(s.info) {
			t.enqueue(f)
		}
	}
	if len(found) < len(t.files) {
		t.findOutside(l.others, found)
	}
	t.byHead = make(map[uint32][]*file, len(t.files))
	var rotations []rotation
	for _, f := range t.files {
		t.index(f)
		wasRotated := f.rotated
		if s, ok := found[f]; ok {
			t.locate(f, s)
		} else if !l.failed[f.path] && !l.failed[filepath.Dir(f.path)] {
			t.miss(f)
		}
		if name := cmp.Or(f.former, f.path); (taken[name] || f.rotated != wasRotated) && t.byPath[name] != f {
			rotations = append(rotations, rotation{name, f.group, f.verified})
		}
	}
	t.findMissed(rotations...)
}

// findOutside adds to found the files that now have one of paths, which no group matches.
func (t *Follower) findOutside(paths []string, found map[*file]sighting) {
	for _, s := range sightAll(paths) {
		f := t.files[s.id]
		if _, linked := found[f]; f == nil || linked {
			continue
		}
		if f.handle != nil || f.Pos > 0 || related(f.path, s.path) {
			found[f], t.byPath[s.path] = s, f
		}
	}
}

func (t *Follower) locate(f *file, s sighting) {
	if f.path != s.path {
		switch {
		case s.group != nil && !f.couldBecome(s.path):
			f.former, f.extent = "", 0
		case !f.rotated:
			f.former = f.path
		}
		f.path, f.rotated, f.active, f.size, t.moved = s.path, false, time.Now(), -1, true
	}
	f.lost, f.outside, f.group, f.unseen = time.Time{}, s.group == nil, cmp.Or(s.group, f.group), false
	// A new name alone does not show that the writer has moved on.
	if successor := t.byPath[f.former]; !f.rotated && (f.outside || successor != nil && successor != f) {
		f.rotated, f.size, t.moved = true, -1, true
	}
	switch {
	case f.changed(s.info):
		t.enqueue(f)
	case f.outside && f.Pos == f.size && time.Since(f.active) >= t.opts.IdleTimeout:
		if f.modified.After(t.horizon) {
			t.horizon = f.modified
		}
		t.forget(f)
	}
}

// couldBecome reports whether f may have been renamed to path. With no handle and
// no fingerprint, only the names speak against a reused inode.
func (f *file) couldBecome(path string) bool {
	return f.handle != nil || f.Pos > 0 || related(f.path, path) && (f.extent > 0 || len(path) > len(f.path))
}

// miss handles a file that a scan did not find. A listing can overlook a file
// that is being renamed, so one miss proves nothing.
func (t *Follower) miss(f *file) {
	if successor := t.byPath[f.path]; successor != nil {
		t.handOver(f, successor)
	}
	switch {
	case !f.missing():
		f.lost, f.active, t.moved, t.stale = time.Now(), time.Now(), true, true
		t.enqueue(f)
	case f.handle == nil && time.Since(f.lost) >= settle:
		if unread := max(f.size, f.extent) - f.Pos; unread > 0 {
			t.opts.Log.Warn("a file went away before it was read to its end, so lines are lost", "file", f.path, "bytes", unread)
		} else if f.unseen {
			t.opts.Log.Warn("a file went away during the stop, so any lines added to it are lost", "file", f.path, "offset", f.Pos)
		}
		t.forget(f)
	}
}
