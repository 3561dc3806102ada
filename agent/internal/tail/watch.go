package tail

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"runtime"
	"time"

	"github.com/fsnotify/fsnotify"
)

// maxNotices is how many notifications are taken between two turns.
const maxNotices = 1024

// A watcher has the system announce changes in folders.
type watcher struct {
	log      *slog.Logger
	system   *fsnotify.Watcher // nil, like the channels, if there is none
	events   <-chan fsnotify.Event
	errors   <-chan error
	complete bool // everything since the last reset is watched
}

func newWatcher(log *slog.Logger) watcher {
	// Elsewhere, watching a folder takes a descriptor for each file in it, or
	// says nothing of a file until its writer closes it.
	if runtime.GOOS != "linux" {
		return watcher{}
	}
	system, err := fsnotify.NewBufferedWatcher(maxNotices)
	if err != nil {
		log.Warn("cannot watch for changes, so the folders are polled", "error", err)
		return watcher{}
	}
	return watcher{log: log, system: system, events: system.Events, errors: system.Errors}
}

func (w *watcher) reset() { w.complete = w.system != nil }

func (w *watcher) add(path string) {
	if w.system == nil {
		return
	}
	// What is absent or forbidden is reported by the scan, and tried at the next.
	if err := w.system.Add(path); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		w.complete = false
		w.log.Warn("cannot watch a path, so the folders are polled", "path", path, "error", err)
	}
}

func (w *watcher) close() error {
	if w.system == nil {
		return nil
	}
	return w.system.Close()
}

// await waits for a notification, a tick or the end of ctx.
func (t *Follower) await(ctx context.Context, tick <-chan time.Time) {
	select {
	case e := <-t.watcher.events:
		t.notice(e)
		t.collect()
	case err := <-t.watcher.errors:
		t.overlooked(err)
	case <-tick:
	case <-ctx.Done():
	}
}

// collect takes the notifications that have come.
func (t *Follower) collect() {
	for range maxNotices {
		select {
		case e := <-t.watcher.events:
			t.notice(e)
		case err := <-t.watcher.errors:
			t.overlooked(err)
		default:
			return
		}
	}
}

func (t *Follower) overlooked(err error) {
	t.opts.Log.Debug("notifications were lost, so the folders are scanned", "error", err)
	t.stale = true
}

func (t *Follower) notice(e fsnotify.Event) {
	switch f := t.byPath[e.Name]; {
	case f != nil && e.Op == fsnotify.Write:
		t.enqueue(f)
	case f != nil, e.Has(fsnotify.Create) && t.groupOf(e.Name) != nil && !t.store.owns(e.Name):
		t.stale = true
	}
}
