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
	if os.Chtimes(path, oldest, oldest) != nil && os.WriteFile(path, nil, 0o600) == nil {
		_ = os.Chtimes(path, oldest, oldest)
	}
}

// A savedBacklog estimates the size and age of the events that a memory channel found in
// its save log, as if they were of one size and had arrived at a steady rate.
type savedBacklog struct {
	log    *seglog.Log
	atOpen seglog.Status
	oldest time.Time // at the open, or zero if that is unknown
	gone   atomic.Int64
}

func newSavedBacklog(log *seglog.Log, dir string) *savedBacklog {
	b := &savedBacklog{log: log, atOpen: log.Status()}
	if info, err := os.Stat(filepath.Join(dir, oldestFile)); err == nil {
		b.oldest = info.ModTime()
	}
	return b
}

// left returns the share of the events that are still to be delivered.
func (b *savedBacklog) left() float64 {
	return float64(max(0, b.atOpen.Events-b.gone.Load())) / float64(max(1, b.atOpen.Events))
}

func (b *savedBacklog) bytes() int64 { return int64(float64(b.atOpen.Bytes) * b.left()) }

// Oldest implements aged.
func (b *savedBacklog) Oldest() time.Time {
	left, latest := b.left(), b.log.Oldest() // the log knows only that they are no younger
	if left == 0 || latest.IsZero() || b.oldest.IsZero() {
		return time.Time{}
	}
	return b.oldest.Add(time.Duration(float64(latest.Sub(b.oldest)) * (1 - left)))
}
