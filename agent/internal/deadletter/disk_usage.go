package deadletter

import (
	"io/fs"
	"os"
	"time"
)

// Usage is what a file holds.
type Usage struct {
	Events, Bytes int64
}

// A cachedUsage is a file's usage, with the file's metadata at the time that it was
// counted.
type cachedUsage struct {
	Usage
	of fs.FileInfo
}

func (t *cachedUsage) matches(info fs.FileInfo) bool {
	return t != nil && os.SameFile(t.of, info) && t.of.Size() == info.Size() && t.of.ModTime().Equal(info.ModTime())
}

// Usage reads the file only if someone else has changed it. While the file is busy, it
// returns the cached values and does not wait.
func (f *File) Usage() Usage {
	if f.mu.TryLock() {
		f.recount()
		f.mu.Unlock()
	}
	return f.cachedUsage()
}

func (f *File) cachedUsage() Usage {
	if t := f.cached.Load(); t != nil {
		return t.Usage
	}
	return Usage{}
}

// recentUsageWait is far more than a disk that works needs to check the file.
const recentUsageWait = 250 * time.Millisecond

// RecentUsage is like Usage, but returns the cached values if the disk is slow or hung.
// Only one call at a time can be waiting for the disk, since it holds the file's lock.
func (f *File) RecentUsage() Usage {
	result := make(chan Usage, 1)
	go func() { result <- f.Usage() }()
	select {
	case usage := <-result:
		return usage
	case <-time.After(recentUsageWait):
		return f.cachedUsage()
	}
}

// WasFull is like IsFull, by [File.RecentUsage].
func (f *File) WasFull() bool { return f.Limit > 0 && f.RecentUsage().Bytes >= f.Limit }

// IsFull reports whether the file has reached its limit.
func (f *File) IsFull() bool {
	info, err := os.Stat(f.Path)
	return err == nil && f.Limit > 0 && info.Size() >= f.Limit
}

func (f *File) recount() {
	info, err := os.Stat(f.Path)
	if err != nil || !info.Mode().IsRegular() {
		f.cached.Store(nil)
		return
	}
	if f.cached.Load().matches(info) {
		return
	}
	t := &cachedUsage{Usage: Usage{Bytes: info.Size()}, of: info}
	if file, err := os.Open(f.Path); err == nil {
		// Append reports a file that cannot be used.
		_ = eachLine(file, info.Size(), func(line) error { t.Events++; return nil })
		_ = file.Close()
	}
	f.cached.Store(t)
}

// change runs write, which adds the given number of dead letters to file, and updates
// the cached usage. The caller holds mu.
func (f *File) change(file *os.File, deadLetters int, write func() error) error {
	before, err := file.Stat()
	if err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	if after, err := file.Stat(); err == nil {
		if t := f.cached.Load(); t.matches(before) {
			f.cached.Store(&cachedUsage{Usage: Usage{Events: t.Events + int64(deadLetters), Bytes: after.Size()}, of: after})
		}
	}
	return nil
}
