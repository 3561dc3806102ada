package channel

import (
	"os"
	"path/filepath"
	"sync/atomic"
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
	logStore
	atOpen       seglog.Status
	oldestAtOpen time.Time // zero if that is unknown

	handedOut int64
	exhausted bool
	gone      atomic.Int64 // committed or damaged
}

func newSavedStore(c *core, log *seglog.Log) *savedStore {
	s := &savedStore{logStore: logStore{c, log, c.stateDir}, atOpen: log.Status()}
	if info, err := os.Stat(filepath.Join(s.dir, oldestFile)); err == nil {
		s.oldestAtOpen = info.ModTime()
	}
	return s
}

func (s *savedStore) read() (seglog.Batch, error) {
	if s.exhausted {
		return seglog.Batch{}, nil
	}
	batch, err := s.logStore.read()
	s.exhausted = err == nil && len(batch.Events) == 0
	s.handedOut += int64(len(batch.Events))
	if s.exhausted {
		s.gone.Add(s.atOpen.Events - s.handedOut) // those were damaged
	}
	return batch, err
}

func (s *savedStore) commit(first uint64, count int) error {
	if err := s.logStore.commit(first, count); err != nil {
		return err
	}
	s.gone.Add(int64(count))
	return nil
}

// close leaves the log open, for the saver.
func (*savedStore) close() error { return nil }

// left returns the share of the events that are still to be delivered.
func (s *savedStore) left() float64 {
	return float64(max(0, s.atOpen.Events-s.gone.Load())) / float64(max(1, s.atOpen.Events))
}

func (s *savedStore) bytes() int64 { return int64(float64(s.atOpen.Bytes) * s.left()) }

func (s *savedStore) oldest() time.Time {
	latest := s.log.Oldest() // the log knows only that they are no younger
	if s.oldestAtOpen.IsZero() || s.oldestAtOpen.After(latest) {
		return latest
	}
	return s.oldestAtOpen.Add(time.Duration(float64(latest.Sub(s.oldestAtOpen)) * (1 - s.left())))
}
