package tail

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"example.com/millrace/agent/internal/background"
	"example.com/millrace/internal/pace"
)

const (
	// saveInterval is the least time between two saves.
	saveInterval = 50 * time.Millisecond
	// After a failure, the next save waits for retryInterval, plus retryPauseFactor times the
	// duration of the failed one.
	retryInterval    = time.Second
	retryPauseFactor = 20
	// exportBytes limits the cost of the position file, which only Flume needs. The pause
	// between its writes is one interval longer for each exportBytes of its size.
	exportBytes = 256 << 10
	// unfinishedBytes does the same for containers' unfinished text, which each save repeats.
	unfinishedBytes = 256 << 10
)

// saveLoop saves the safe positions soon after each change, until ctx ends.
func (t *Follower) saveLoop(ctx context.Context) {
	for background.Wait(ctx, t.unsaved) {
		began := time.Now()
		err := t.save()
		pause := t.savePause()
		t.opts.Health.Update(positionsNotSaved, err)
		if err != nil {
			pause = retryInterval + retryPauseFactor*time.Since(began)
			t.unsaved.Send()
		}
		pace.Sleep(ctx, pause)
	}
}

func (t *Follower) savePause() time.Duration {
	return saveInterval * time.Duration(1+t.savedText/unfinishedBytes)
}

// save writes what has changed since the last save. Calls must not overlap.
func (t *Follower) save() error {
	whole := t.store.needsRewrite()
	changes := t.takeChanges(whole)
	if !whole {
		if len(changes.Files)+len(changes.Forgotten) == 0 {
			return nil
		}
		_, err := t.store.append(changes)
		return err
	}
	if err := t.store.rewrite(changes); err != nil {
		return err
	}
	if t.store.hasPositionFile() {
		return nil
	}
	return t.export() // load ignores the state if there is no position file
}

// takeChanges returns the streams that have changed, or all of them if whole is set.
func (t *Follower) takeChanges(whole bool) state {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.collectAcks()
	changes, streams := state{Forgotten: t.forgotten}, slices.Collect(maps.Keys(t.dirty))
	if whole {
		changes, streams = state{FirstStarts: maps.Clone(t.firstStarts)}, t.streamsToSave()
	}
	changes.Files, t.savedText = make([]savedStream, 0, len(streams)), 0
	for _, s := range streams {
		changes.Files = append(changes.Files, s.saved())
		t.savedText += s.safe.Unfinished.Size()
	}
	t.dirty, t.forgotten = set[*stream]{}, nil
	return changes
}

func (t *Follower) streamsToSave() []*stream {
	return slices.AppendSeq(slices.Collect(maps.Keys(t.streams)), maps.Keys(t.ungrouped))
}

// exportLoop keeps Flume's position file up to date, until ctx ends.
func (t *Follower) exportLoop(ctx context.Context) {
	for pace.Sleep(ctx, t.exportPause()) {
		if t.store.needsRewrite() {
			t.unsaved.Send() // the saver reports why, and recreates a deleted directory
			continue
		}
		var err error
		if t.exportDue.Load() || !t.store.hasPositionFile() {
			err = t.export()
		}
		t.opts.Health.Update(positionFileOutdated, err)
	}
}

// exportPause estimates the size of the position file, since it may not have been written yet.
func (t *Follower) exportPause() time.Duration {
	const entryBytes = 100
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.opts.ExportInterval * time.Duration(1+len(t.files)*entryBytes/exportBytes)
}

// export writes Flume's position file.
func (t *Follower) export() error {
	positions := t.takePositions()
	slices.SortFunc(positions, func(a, b position) int { return cmp.Compare(a.File, b.File) })
	data, err := json.Marshal(positions)
	if err == nil {
		err = t.store.export(data)
	}
	if err != nil {
		t.exportDue.Store(true)
	}
	return err
}

// takePositions returns an entry for each file that a group matches.
func (t *Follower) takePositions() []position {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exportDue.Store(false)
	positions := make([]position, 0, len(t.files))
	for _, f := range t.files {
		if !f.matched {
			continue
		}
		p := position{Inode: javaLong(f.id.Inode), File: f.name}
		switch {
		case f.archive != nil:
			p.Pos = javaLong(f.stat.Size) // Flume would send its compressed bytes
		case f.stream != nil:
			p.Pos = javaLong(min(f.stream.safe.Pos, f.fingerprint.Pos))
		}
		positions = append(positions, p)
	}
	return positions
}
