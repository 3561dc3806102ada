package spool

import (
	"context"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"time"
)

// errChanged means that a file is no longer as it was listed.
var errChanged = errors.New("the file has changed")

// errUnfinished means that a file has been read, except for a last line that may still grow.
var errUnfinished = errors.New("the last line is unfinished")

// A stamp is a file's size and modification time, which show when it has changed.
type stamp struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"` // in Unix nanoseconds
}

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

// time returns when the file last changed. A time in the future, from another
// machine's clock, counts as now.
func (s stamp) time() time.Time {
	now := time.Now()
	return now.Add(-max(now.Sub(time.Unix(0, s.Modified)), 0))
}

const sampleSize = 4096

// A sample is the checksum of a part of a file. Samples tell a file that has grown
// from a new file of the same name. Unlike an inode, they survive a move to another disk.
type sample struct {
	At   int64  `json:"at"`
	Size uint16 `json:"size"`
	CRC  uint32 `json:"crc32"`
}

func sampleOf(at int64, data []byte) sample {
	return sample{at, uint16(len(data)), crc32.ChecksumIEEE(data)}
}

// A file is an open file whose reads fail with errChanged once it changes. So no format
// mistakes the end of what has been written so far for the end of a record.
type file struct {
	ctx   context.Context
	os    *os.File
	info  fs.FileInfo
	stamp stamp
	head  []byte // the first bytes
	last  sample // the furthest bytes read
}

func openFile(ctx context.Context, path string, listed stamp) (*file, error) {
	opened, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errChanged
	} else if err != nil {
		return nil, err
	}
	f := &file{ctx: ctx, os: opened, stamp: listed, head: make([]byte, min(listed.Size, sampleSize))}
	if _, err := f.ReadAt(f.head, 0); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *file) close() { _ = f.os.Close() } // it was only read

// ReadAt implements [io.ReaderAt].
func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	n, readErr := f.os.ReadAt(p, offset)
	var err error
	if f.info, err = f.os.Stat(); err != nil {
		return 0, err
	}
	if stampOf(f.info) != f.stamp {
		return 0, errChanged
	}
	if end := offset + int64(n); n > 0 && end > f.last.At+int64(f.last.Size) {
		tail := p[max(n-sampleSize, 0):n]
		f.last = sampleOf(end-int64(len(tail)), tail)
	}
	return n, readErr
}

// samples returns samples of what has been read.
func (f *file) samples() [2]sample { return [2]sample{sampleOf(0, f.head), f.last} }

// matches reports whether f has the bytes from which the samples were taken.
func (f *file) matches(samples [2]sample) (bool, error) {
	for _, want := range samples {
		if want.At < 0 || want.At > f.stamp.Size-int64(want.Size) {
			return false, nil
		}
		data := make([]byte, want.Size)
		if _, err := f.ReadAt(data, want.At); err != nil {
			return false, err
		}
		if sampleOf(want.At, data) != want {
			return false, nil
		}
	}
	return true, nil
}
