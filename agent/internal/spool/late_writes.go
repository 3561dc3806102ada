package spool

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/seglog"
)

// If the system cannot tell whether a file is open for writing, the file is watched
// after it is finished, and what is added to it is read. One that is to be deleted
// is moved to a hidden directory for that time.
const (
	// maxWatched bounds the memory. Above it, the least recently changed files are dropped.
	maxWatched = 100_000
	// checkCostPerFile is how much each file adds to the interval between checks, so
	// that idle files cost 20 stat calls a second in all.
	checkCostPerFile = 50 * time.Millisecond

	// Hidden files take up no more than the free space divided by spaceDivisor. Those
	// that changed within recentTime are kept regardless: deleting a file that a writer
	// has open frees nothing.
	spaceDivisor = 10
	recentTime   = 5 * time.Minute
)

// A watchedFile is a finished file that a writer may still have open.
type watchedFile struct {
	name       string // its current name
	origin     string // the name under which it was read
	delete     bool   // whether it is deleted when the watch ends
	stamp      stamp  // when it was last read to its end
	checkpoint checkpoint

	since time.Time // when it last changed
	due   time.Time // when to check it next
}

func freeSpace(dir string) (int64, error) { return seglog.OS{}.Free(dir) }

func (s *Spool) hiddenDir() string {
	return trackerPrefix + url.QueryEscape(s.cfg.Reader) + ".deleting"
}

// moveAndWatch records the watch before the rename, so that a crash leaves no file unwatched.
func (s *Spool) moveAndWatch(e *entry, at checkpoint, to string) error {
	s.watched.add(&watchedFile{name: to, origin: e.name, delete: s.cfg.Delete, stamp: e.stamp, checkpoint: at, since: e.since})
	err := os.Rename(s.path(e.name), s.path(to))
	if err != nil {
		s.watched.remove(to)
	}
	return err
}

// deleteLater moves a file to the hidden directory. If that fails, as it does across
// file systems, it adds the suffix. If that fails too, as on a full disk, the file stays
// where it is until it has been unchanged for recentTime.
func (s *Spool) deleteLater(e *entry, at checkpoint) error {
	if hidden, ok := s.hiddenName(e); ok {
		if err := s.moveAndWatch(e, at, hidden); err == nil {
			return nil
		}
	}
	renamed, err := s.unusedName(e.name, s.cfg.Suffix)
	if err == nil {
		err = s.moveAndWatch(e, at, renamed)
	}
	if err == nil || time.Since(e.since) < recentTime {
		return err
	}
	if err := os.Remove(s.path(e.name)); err != nil {
		return err
	}
	s.reportUnwatched(e.name, "it cannot be renamed")
	return nil
}

// reportUnwatched reports a possible loss: a writer may still have the file open.
func (s *Spool) reportUnwatched(name, cause string) {
	s.cfg.Health.ReportLoss(component.Loss{Reason: lossUnwatched},
		"stopped watching a finished file before deleteDelay had passed; anything that a writer still adds to it is lost",
		"path", s.path(name), "cause", cause)
}

func (s *Spool) hiddenName(e *entry) (name string, ok bool) {
	_ = os.Mkdir(s.path(s.hiddenDir()), dirMode) // it usually exists
	if !s.hasType(s.hiddenDir(), fs.ModeDir) || s.hasType(e.name, fs.ModeSymlink) {
		return "", false // a relative link would break there
	}
	name, err := s.unusedName(filepath.Join(s.hiddenDir(), strconv.FormatInt(time.Now().UnixMicro(), 10)), "")
	return name, err == nil
}

// hasType does not follow a link.
func (s *Spool) hasType(name string, kind fs.FileMode) bool {
	info, err := os.Lstat(s.path(name))
	return err == nil && info.Mode().Type() == kind
}

// removeInside follows no link out of the spool, since those who drop files
// there can also change the hidden directory and the watch list.
func (s *Spool) removeInside(name string) error {
	root, err := os.OpenRoot(s.cfg.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Remove(name)
}

// adoptHiddenFiles makes sure that hidden files are deleted even if the watch list
// was lost. One that then changes is read from the beginning.
func (s *Spool) adoptHiddenFiles() {
	if !s.hasType(s.hiddenDir(), fs.ModeDir) {
		return
	}
	items, _ := os.ReadDir(s.path(s.hiddenDir())) // the next start tries again
	for _, item := range items {
		name := filepath.Join(s.hiddenDir(), item.Name())
		if s.watched.files[name] != nil {
			continue
		}
		if info, err := item.Info(); err == nil && info.Mode().IsRegular() {
			s.watched.add(&watchedFile{name: name, origin: name, delete: true, stamp: stampOf(info), since: stampOf(info).time()})
		}
	}
}

// listWatched adds the watched files that have changed to l.
func (s *Spool) listWatched(l *listing) {
	round := time.Duration(len(s.watched.files)) * checkCostPerFile
	for name, w := range s.watched.files {
		if s.known[name] == nil && w.due.After(l.now) {
			continue
		}
		w.due = l.now.Add(min(l.now.Sub(w.since)/4, round))
		info, err := os.Stat(s.path(name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			s.watched.remove(name)
		case err != nil:
			s.listFailure(l, name, err)
		case info.Mode().IsRegular() && (stampOf(info) != w.stamp || s.known[name] != nil):
			s.progress.restore(name, w.checkpoint)
			e, _ := s.entryOf(l, name, info)
			s.add(l, e)
		}
	}
}

// expireWatched ends the watch of files that are beyond the limits of time, number
// or space, the least recently changed first.
func (s *Spool) expireWatched(ctx context.Context) {
	var hiddenBytes int64
	var anyExpired bool
	for _, w := range s.watched.files {
		if w.delete {
			hiddenBytes += w.stamp.Size
			anyExpired = anyExpired || time.Since(w.since) >= s.cfg.DeleteDelay
		}
	}
	var free int64
	if hiddenBytes > 0 {
		free, _ = s.freeSpace(s.cfg.Dir) // if it is unknown, assume that there is none
	}
	keep := len(s.watched.files)
	if keep > maxWatched {
		keep = maxWatched * 9 / 10 // so that the sort below is rare
	} else if !anyExpired && hiddenBytes <= free/spaceDivisor {
		return
	}

	oldestFirst := slices.SortedFunc(maps.Values(s.watched.files), func(a, b *watchedFile) int {
		return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.name, b.name))
	})
	for _, w := range oldestFirst {
		if ctx.Err() != nil {
			return
		}
		age := time.Since(w.since)
		isDue, tooMany := age >= s.cfg.DeleteDelay, len(s.watched.files) > keep
		tooLarge := age >= recentTime && hiddenBytes > free/spaceDivisor
		expired := tooMany || w.delete && (isDue || tooLarge)
		if !expired {
			continue
		}
		if ended := s.endWatch(w); !ended {
			continue
		}
		if w.delete {
			hiddenBytes, free = hiddenBytes-w.stamp.Size, free+w.stamp.Size
		}
		switch {
		case isDue:
		case tooMany:
			s.reportUnwatched(w.origin, "too many files are watched")
		default:
			s.reportUnwatched(w.origin, "the disk is short of space")
		}
	}
}

// endWatch stops watching a file, and deletes it if w.delete is set. It returns false
// if the file has more to read, or cannot be deleted.
func (s *Spool) endWatch(w *watchedFile) bool {
	if s.known[w.name] != nil {
		return false
	}
	info, err := os.Stat(s.path(w.name))
	if err == nil && stampOf(info) != w.stamp {
		w.due = time.Time{}
		return false
	}
	if err == nil && w.delete {
		err = s.removeInside(w.name)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.cfg.Log.Error("cannot delete or examine a finished file", "path", s.path(w.name), "error", err)
		return false
	}
	s.watched.remove(w.name)
	return true
}
