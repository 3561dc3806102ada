package channel

import (
	"os"
	"path/filepath"
	"time"

	"example.com/millrace/internal/seglog"
)

// oldestFile is an empty file beside a save log. Its modification time is when the oldest
// event there was put, which the log does not record. That takes no space on a full disk.
const oldestFile = "oldest.v1"

// recordOldest removes the file if oldest is zero. It ignores errors, which only make the
// events seem younger after a restart.
func recordOldest(dir string, oldest time.Time) {
	path := filepath.Join(dir, oldestFile)
	if oldest.IsZero() {
		_ = os.Remove(path)
		return
	}
	if err := os.Chtimes(path, oldest, oldest); err != nil {
		_ = os.WriteFile(path, nil, 0o600)
		_ = os.Chtimes(path, oldest, oldest)
	}
}

// A savedStore holds the events that were in the save log when a memory channel opened. It
// estimates their size and age as if they were of one size and had arrived at a steady rate.
type savedStore struct {
	*logStore
	end          uint64 // the number after its last event
	atOpen       seglog.Status
	oldestAtOpen time.Time // zero if that is unknown
}

func newSavedStore(log *logStore) *savedStore {
	s := &savedStore{logStore: log, end: log.End(), atOpen: log.Status()}
	if info, err := os.Stat(filepath.Join(s.dir, oldestFile)); err == nil {
		s.oldestAtOpen = info.ModTime()
	}
	return s
}

// left returns the share of the events that are still to be delivered.
func (s *savedStore) left() float64 {
	return float64(s.UncommittedBelow(s.end)) / float64(max(1, s.atOpen.Events))
}

func (s *savedStore) bytes() int64 { return int64(float64(s.atOpen.Bytes) * s.left()) }

func (s *savedStore) Oldest() time.Time {
	latest := s.Log.Oldest() // the log knows only that they are no younger
	if s.oldestAtOpen.IsZero() || s.oldestAtOpen.After(latest) {
		return latest
	}
	return s.oldestAtOpen.Add(time.Duration(float64(latest.Sub(s.oldestAtOpen)) * (1 - s.left())))
}
