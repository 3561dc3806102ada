package tail

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/fsnotify/fsnotify"

	"example.com/millrace/agent/component"
)

const (
	// maxEvents is how many notifications are taken at once.
	maxEvents = 1024
	// The pause after a scan is scanPauseFactor times its duration, so that a directory that
	// changes constantly leaves time for reading.
	scanPauseFactor = 4
	// sweepInterval is how often to look for idle files and lost streams.
	sweepInterval = time.Second
)

// A watcher receives the system's notifications of changes in directories.
type watcher struct {
	system *fsnotify.Watcher // nil, like the channels, if there is none
	events <-chan fsnotify.Event
	errors <-chan error
	err    error // why some directory is not watched
}

func newWatcher() watcher {
	// Elsewhere, watching a directory takes a descriptor for each file in it, or
	// reports no write to a file until its writer closes it.
	if runtime.GOOS != "linux" {
		return watcher{}
	}
	system, err := fsnotify.NewBufferedWatcher(maxEvents)
	if err != nil {
		return watcher{err: err}
	}
	return watcher{system: system, events: system.Events, errors: system.Errors}
}

// complete reports whether every directory is watched.
func (w *watcher) complete() bool { return w.system != nil && w.err == nil }

// watchOnly watches the directories in the sets, and reports whether any is new.
func (w *watcher) watchOnly(listed, parents set[string]) (added bool) {
	if w.system == nil {
		return false
	}
	watched := set[string]{}
	for _, dir := range w.system.WatchList() {
		watched.add(dir)
		if !listed.has(dir) && !parents.has(dir) {
			_ = w.system.Remove(dir) // it may be gone already
		}
	}
	w.err = nil
	for _, dirs := range []set[string]{listed, parents} {
		for dir := range dirs {
			// A watched one is added again, as a mount may have covered it. What is absent
			// or forbidden is reported by the scan.
			err := w.system.Add(dir)
			switch {
			case err == nil:
				added = added || !watched.has(dir)
			case !isAbsent(err) && !errors.Is(err, fs.ErrPermission):
				w.err = fmt.Errorf("watch %s: %w", dir, err)
			}
		}
	}
	return added
}

func (w *watcher) close() error {
	if w.system == nil {
		return nil
	}
	return w.system.Close()
}

// scanLoop keeps the files up to date with the directories until ctx ends.
func (t *Follower) scanLoop(ctx context.Context) {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	pause := time.NewTimer(0)
	defer pause.Stop()
	scanned, swept, paused := time.Now(), time.Now(), true
	for {
		poll := false
		select {
		case <-ctx.Done():
			return
		case e := <-t.watcher.events:
			t.handleEvents(e)
		case err := <-t.watcher.errors:
			t.opts.Log.Debug("file notifications were lost; scanning the directories", "error", err)
			poll = true
		case <-t.identifiable:
			t.identifyUnlessStale()
		case <-pause.C:
			paused = false
		case now := <-ticker.C:
			poll = !t.watcher.complete() || now.Sub(scanned) >= t.opts.PollInterval
			sweep := now.Sub(swept) >= sweepInterval
			if sweep {
				swept = now
			}
			t.tick(sweep)
		}
		stale := t.markStaleIf(poll)
		if stale && !paused {
			began := time.Now()
			t.scan()
			scanned, paused = time.Now(), true
			pause.Reset(min(scanPauseFactor*scanned.Sub(began), t.opts.PollInterval))
		}
	}
}

// markStaleIf asks for a scan if poll is set, and reports whether one is needed for any reason.
func (t *Follower) markStaleIf(poll bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if poll {
		t.stale = true
		clear(t.unopened) // the rest of their notifications may have been lost
	}
	return t.stale
}

// tick does the periodic work. sweep adds the part that is done once in each sweepInterval.
func (t *Follower) tick(sweep bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.examineChanged()
	if !t.stale {
		t.identify()
	}
	t.enqueueWaiting()
	if t.opts.ContainerLogs {
		t.enqueueUnfinished()
	}
	if !sweep {
		return
	}
	for f := range t.open {
		if f.unnamed { // writes to it send no notification
			t.changed.add(f)
		}
	}
	t.closeIdle()
	t.reportUnmatched()
	t.sweep()
}

func (t *Follower) identifyUnlessStale() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.stale {
		t.identify()
	}
}

// handleEvents handles first, and the notifications that have come after it.
func (t *Follower) handleEvents(first fsnotify.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.handleEvent(first)
	for range min(len(t.watcher.events), maxEvents) {
		t.handleEvent(<-t.watcher.events)
	}
}

func (t *Follower) handleEvent(e fsnotify.Event) {
	if t.store.owns(e.Name) {
		return
	}
	if handled := t.handleUnopened(e); handled {
		return
	}
	switch f := t.byPath[e.Name]; {
	case e.Has(fsnotify.Create):
		t.discover(e.Name)
		t.stale = t.stale || len(t.relatedStreams(e.Name)) > 0 || t.mayHoldFiles(e.Name)
	case f != nil && e.Op == fsnotify.Write:
		t.handleWrite(f)
	case f != nil, t.layout.groups[e.Name] != nil, t.layout.failed[e.Name] != nil:
		t.stale = true
	case !e.Has(fsnotify.Write):
		group, _ := t.layout.match(e.Name) // a link
		t.stale = t.stale || group != nil
	}
}

func (t *Follower) handleWrite(f *file) {
	t.changed.add(f)
	switch s := f.stream; {
	case s != nil && !s.empty() && f.handle != nil:
		t.push(&t.queue.caughtUp, s) // its turn examines it
	case s != nil && s.queued, s == nil && f.group == nil:
		// The next tick is soon enough.
	default:
		ok := t.examine(f)
		if !ok && s != nil {
			s.unobserved = !t.isRotation(f.path)
		} else if f.stream == nil {
			t.identifiable.Send()
		}
	}
}

// handleUnopened reports the loss of a file that was created, written and deleted before
// it could be opened. It returns whether e was about such a file.
func (t *Follower) handleUnopened(e fsnotify.Event) bool {
	written, found := t.unopened[e.Name]
	switch {
	case !found:
		return false
	case e.Has(fsnotify.Write):
		t.unopened[e.Name] = true
		return true
	case e.Has(fsnotify.Remove) && written:
		t.opts.Health.ReportLoss(component.Loss{Reason: lossUnseen}, "a file was deleted before it could be opened", "file", e.Name)
	case e.Op == fsnotify.Chmod:
		return true
	}
	delete(t.unopened, e.Name)
	return false
}

// mayHoldFiles reports whether path, which is new, may lead to a group's directory.
func (t *Follower) mayHoldFiles(path string) bool {
	if !t.layout.parents.has(filepath.Dir(path)) {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
