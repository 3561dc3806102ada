package tail

import (
	"maps"
	"slices"

	"example.com/millrace/agent/component"
)

// scan brings the files and streams up to date with the directories.
func (t *Follower) scan() {
	l := t.listAndWatch()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reconcile(l)
	t.identify()
	t.reportConditions()
	t.noteUnmatched(l)
	t.reportUnmatched()
}

// listAndWatch does the slow part of a scan, without the lock.
func (t *Follower) listAndWatch() *listing {
	dirs := t.beginScan()
	l := list(t.opts.Groups, dirs, t.store.owns)
	// What happened before a directory was watched sends no notification.
	if added := t.watcher.watchOnly(l.listed, l.parents); added {
		l = list(t.opts.Groups, dirs, t.store.owns)
		l.incomplete = t.watcher.watchOnly(l.listed, l.parents)
	}
	return l
}

// beginScan returns the directories in which streams were written or last found.
func (t *Follower) beginScan() set[string] {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stale = false
	t.index.refresh(t.streams)
	return maps.Clone(t.index.dirs)
}

// reconcile updates the table of files from l, and examines those that have changed.
func (t *Follower) reconcile(l *listing) {
	t.layout, t.stale = l.layout, t.stale || l.incomplete
	t.missedTargets = t.findMissedTargets(l)
	found, mounts := t.entriesOf(l), mountCache{}
	for _, f := range t.files {
		e, ok := found[f.id]
		switch {
		case !ok && !f.unnamed && l.failedAt(f.path):
			// The listing failed there, so the file may still exist.
		case !ok:
			t.loseName(f, mounts)
		case e.path != f.path && f.handle == nil:
			t.removeFile(f) // the inode may have been reused, so identify it again
		}
	}
	for _, e := range found {
		f := t.files[e.id]
		if f == nil {
			t.addFile(e)
			continue
		}
		t.placeFile(f, e)
		if !f.examined || !e.stat.equal(f.stat) {
			t.changed.add(f)
		}
	}
	for _, f := range t.files {
		if f.stream == nil {
			t.unidentified.add(f)
			continue
		}
		t.updatePath(f.stream)
		if !f.stream.awaitsEnding {
			t.enqueue(f.stream) // its last turn may have failed
		}
	}
	t.examineChanged()
}

// examineChanged starts with the newest, so that those get the descriptors.
func (t *Follower) examineChanged() {
	changed := slices.SortedFunc(maps.Keys(t.changed), func(a, b *file) int { return b.listed.Modified.Compare(a.listed.Modified) })
	for _, f := range changed {
		if t.changed.has(f) {
			t.examine(f)
			t.offerToClose(f)
		}
	}
}

// loseName handles a file that a scan did not find.
func (t *Follower) loseName(f *file, mounts mountCache) {
	// A listing can miss a file that is being renamed.
	t.stale = t.stale || !f.unnamed
	if f.handle == nil {
		waiting := f.undecided && f.listed.Size > 0 && !t.isRotation(f.path)
		if f.stream == nil && f.matched && (f.err != nil || waiting) {
			t.opts.Health.ReportLoss(component.Loss{Reason: lossUnseen}, "a file disappeared before it could be read", "file", f.path, "error", f.err)
		}
		t.removeFile(f)
		return
	}
	if !f.unnamed {
		t.dropName(f)
		f.unnamed, f.matched, f.active = true, false, t.now()
		t.exportDue.Store(true)
		f.unmounted = !isDeleted(f.handle) && mounts.isUnmounted(f.path, f.id)
	}
	t.changed.add(f)
}

// entriesOf returns one entry for each file that matches a group, is known already,
// or is named like a rotation.
func (t *Follower) entriesOf(l *listing) map[fileID]entry {
	found := make(map[fileID]entry, len(l.matching))
	newStems := set[string]{}
	for _, e := range l.matching {
		f := t.files[e.id]
		if f == nil || f.path != e.path {
			newStems.add(stem(e.path))
		}
		// If a file has several names, keep the one that is already in use.
		if _, twice := found[e.id]; !twice || f != nil && f.name == e.name {
			found[e.id] = e
		}
	}
	add := func(path string, wanted func(fileID) bool) {
		e, err := statEntry(path)
		if _, twice := found[e.id]; err == nil && !twice && wanted(e.id) {
			found[e.id] = e
		}
	}

	isKnownStem := func(key string) bool { return t.index.byStem[key] != nil || newStems.has(key) }
	var unrelated []string
	for _, path := range l.others {
		_, missed := t.missedTargets[path]
		if missed || t.byPath[path] != nil || slices.ContainsFunc(stems(path), isKnownStem) {
			add(path, func(fileID) bool { return true })
		} else {
			unrelated = append(unrelated, path)
		}
	}
	if t.lacksNamedFile(found) {
		t.searches = finalScans
	}
	if t.searches > 0 {
		t.searches--
		for _, path := range unrelated {
			add(path, func(id fileID) bool { return t.files[id] != nil || t.index.byInode[id.Inode] != nil })
		}
	}
	return found
}

// lacksNamedFile reports whether a file has just been renamed or deleted.
func (t *Follower) lacksNamedFile(found map[fileID]entry) bool {
	for id, f := range t.files {
		if _, ok := found[id]; !ok && !f.unnamed {
			return true
		}
	}
	return false
}

// discover opens a new file at once, since it may be gone before the next scan.
func (t *Follower) discover(path string) {
	e := t.layout.targets[path]
	if e.group == nil {
		e.group, e.name = t.layout.match(path)
	}
	if e.group == nil {
		return
	}
	t.stale = true
	found, err := statEntry(resolve(path))
	switch {
	case isAbsent(err) && !t.isRotation(path):
		t.unopened[path] = false
	case err == nil && t.files[found.id] == nil:
		found.group, found.name = e.group, e.name
		t.examine(t.addFile(found))
	}
}
