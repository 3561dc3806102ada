package fakedisk

import (
	"bytes"
	"io"
	"maps"
	"slices"
	"syscall"
)

// sectorSize is smaller than any real disk's, so that small records are torn too.
const sectorSize = 64

// An inode is a file's contents, as programs see them and as the disk has them.
type inode struct {
	cached, stored []byte
	dirty          map[int]bool // sectors
}

func resized(data []byte, size int) []byte {
	if size <= len(data) {
		return data[:size]
	}
	return append(data, make([]byte, size-len(data))...)
}

// flush writes out the size and the dirty sectors that survive, and forgets the
// rest.
func (n *inode) flush(survives func() bool) {
	if survives() {
		n.stored = resized(n.stored, len(n.cached))
	}
	size := min(len(n.stored), len(n.cached))
	for _, sector := range slices.Sorted(maps.Keys(n.dirty)) {
		if at := sector * sectorSize; at < size && survives() {
			copy(n.stored[at:], n.cached[at:min(at+sectorSize, size)])
		}
	}
	n.dirty = nil
}

type file struct {
	disk *Disk
	path string
	node *inode
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.do(Read, f.path, func(error) error {
		n, _ = bytes.NewReader(f.node.cached).ReadAt(p, offset)
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

// WriteAt writes part of p when it fails.
func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.do(Write, f.path, func(fault error) error {
		node, at := f.node, int(offset)
		n = len(p)
		if fault != nil {
			n = f.disk.random.IntN(len(p) + 1)
		}
		if growth, free := int64(at+n-len(node.cached)), max(0, f.disk.size-f.disk.used()); growth > free {
			n, fault = max(0, n-int(growth-free)), syscall.ENOSPC
		}
		node.cached = resized(node.cached, max(len(node.cached), at+n))
		copy(node.cached[at:], p[:n])
		if node.dirty == nil {
			node.dirty = map[int]bool{}
		}
		for sector := at / sectorSize; sector*sectorSize < at+n; sector++ {
			node.dirty[sector] = true
		}
		return fault
	})
	return n, err
}

func (f *file) Truncate(size int64) error {
	return f.disk.do(Truncate, f.path, func(error) error {
		f.node.cached = resized(f.node.cached, int(size))
		return nil
	})
}

// Sync fails as Linux does: some sectors are never written, yet stay readable,
// and the next Sync succeeds without them.
func (f *file) Sync() error {
	return f.disk.do(Sync, f.path, func(fault error) error {
		f.node.flush(func() bool { return fault == nil || f.disk.random.IntN(2) == 0 })
		return fault
	})
}

func (f *file) Deleted() bool {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return f.disk.names[f.path] != f.node
}

func (f *file) Close() error { return nil }
