package tail

import (
	"cmp"
	"slices"
	"time"

	"example.com/millrace/internal/seglog"
)

// restore loads the streams from previous or from the store, and makes the first scan.
// Every stream starts out absent, so that scan finds each as it would at any time.
func (t *Follower) restore(previous *Follower) error {
	if err := t.store.open(); err != nil {
		return err
	}
	var before loaded
	var followed []Group
	if previous != nil && t.store.continues(previous.store) {
		t.resume(previous)
		before.FirstStarts, followed = previous.firstStarts, previous.opts.Groups
	} else {
		var err error
		before, err = t.store.load()
		if err != nil {
			return err
		}
	}
	for _, saved := range before.Files {
		s := saved.stream()
		if before.Version == 1 {
			upgrade(s)
		}
		t.addRestored(s)
	}
	t.setFirstStarts(before)
	t.firstScan(before, followed)

	err := t.save()
	if err == nil && before.damaged {
		err = t.export()
	}
	if seglog.IsDiskFull(err) {
		t.unsaved.Send() // the saver reports it, and keeps trying
		return nil
	}
	return err
}

// resume copies the streams of previous, with their read positions and their
// batches in flight, and the descriptors of deleted files.
func (t *Follower) resume(previous *Follower) {
	t.unsaved = previous.unsaved
	for _, old := range previous.streamsToSave() {
		s := old.saved().stream()
		s.read, s.pending = old.read, slices.Clone(old.pending)
		t.addRestored(s)
		if len(s.pending) > 0 {
			t.unsafe.add(s)
		}
		if t.streams.has(s) && old.file != nil && old.file.handle != nil {
			t.inherit(old.file, s)
		}
	}
}

// inherit adopts the descriptor of old, which holds s. old keeps it too, in case
// this follower fails to open.
func (t *Follower) inherit(old *file, s *stream) {
	f := *old
	f.logInfo, f.stream, f.closable = s.logInfo, s, false
	f.counted = t.descriptors.TryAcquire()
	s.file, s.absence, s.absentSince, s.unobserved = &f, "", time.Time{}, old.stream.unobserved
	t.files[f.id] = &f
	t.open.add(&f)
	t.enqueue(s)
}

// upgrade fills in what version 1 of the state did not record.
func upgrade(s *stream) {
	if s.rotated && s.origin != s.path {
		s.name = s.origin
	}
	s.path, s.origin = resolve(s.path), resolve(s.origin)
	s.seen.mark, s.seen.Piece, s.stat.Size = s.safe, 0, s.knownSize
	if uncompressed(s.path) != s.path { // the position counts compressed bytes
		s.seen, s.unverified = fingerprint{}, true
	}
}

// addRestored adds s as an absent stream. If no group matches s, its position is still
// kept for a time, since the configuration may have a mistake that will be corrected.
func (t *Follower) addRestored(s *stream) {
	t.assignSerial(s)
	if s.absence == "" {
		s.absence, s.absentSince = missing, t.now()
	}
	i := slices.IndexFunc(t.opts.Groups, func(g Group) bool { return g.Matches(s.name) || g.Matches(s.path) })
	if i < 0 && s.rotated && s.name == s.path && s.origin == s.path {
		// Version 1 may not have recorded the name that the group matched.
		i = slices.IndexFunc(t.opts.Groups, func(g Group) bool { return g.Name == s.group.Name })
	}
	switch {
	case i >= 0:
		s.group = &t.opts.Groups[i]
		t.streams.add(s)
	case t.now().Sub(s.absentSince) < keepUnmounted:
		t.ungrouped.add(s)
	}
}

// setFirstStarts records the first start of each new group. Flume and version 1 of the state
// did not record which rotations they had read, so the time of their last save is used.
func (t *Follower) setFirstStarts(before loaded) {
	start := t.now()
	if before.Version != stateVersion && !before.written.IsZero() {
		start = before.written
	}
	if t.opts.ContainerLogs && !t.opts.SkipToEnd {
		start = time.Unix(0, 0) // all that the kubelet has kept is wanted
	}
	for s := range t.ungrouped {
		t.firstStarts[s.group.Name] = cmp.Or(before.FirstStarts[s.group.Name], start)
	}
	for _, g := range t.opts.Groups {
		t.firstStarts[g.Name] = cmp.Or(before.FirstStarts[g.Name], start)
	}
}

// firstScan is a scan that also applies SkipToEnd. followed are the groups of the follower
// that this one resumes from: a file that they match and that has no position was
// created during the reload, so it is not skipped.
func (t *Follower) firstScan(before loaded, followed []Group) {
	l := t.listAndWatch()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reconcile(l)
	if t.opts.SkipToEnd && !before.damaged {
		for _, f := range t.files {
			wasFollowed := slices.ContainsFunc(followed, func(g Group) bool { return g.Matches(f.name) })
			if f.matched && !wasFollowed && !t.cameByRotation(f) {
				f.skip = f.listed.Size
			}
		}
	}
	t.identify()
	t.reportConditions()
}

// cameByRotation reports whether f has the name of a file that was followed, or is a
// recent rotation of one.
func (t *Follower) cameByRotation(f *file) bool {
	return slices.ContainsFunc(t.relatedStreams(f.path), func(s *stream) bool {
		return f.path == s.origin || f.path == s.path || f.id == s.id && s.empty()
	}) || t.mayBeRotation(f)
}
