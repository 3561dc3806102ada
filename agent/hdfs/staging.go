package hdfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// spillSize is how many bytes one file buffers before it moves them to the disk.
const spillSize = 1 << 20

// A stagedFile holds the bytes of an unfinished file: the first part in a local file, and
// the rest in memory. It keeps no descriptor open, and is never synced, since its events
// are still in their channel. Only one goroutine uses it at a time.
type stagedFile struct {
	names   *series
	batches []*openBatch

	dir     string
	path    string // in dir; empty until the first spill
	spilled int64
	buffer  []byte
	// encoderBytes estimates the encoder's memory, as the size of the events that it has
	// been given since it last wrote anything.
	encoderBytes int
	keptBytes    int // of the events that its fileEncoder keeps
	counted      int // the memory that the uploader's total includes
}

func (f *stagedFile) Write(p []byte) (int, error) {
	if len(f.buffer)+len(p) > cap(f.buffer) { // append would grow a large buffer by only a quarter
		f.buffer = append(make([]byte, 0, max(2*cap(f.buffer), len(f.buffer)+len(p))), f.buffer...)
	}
	f.buffer, f.encoderBytes = append(f.buffer, p...), 0
	if len(f.buffer) < spillSize {
		return len(p), nil
	}
	return len(p), f.spill()
}

func (f *stagedFile) memory() int { return cap(f.buffer) + f.encoderBytes + f.keptBytes }

// spill moves the buffered bytes to the disk. It keeps the buffer's capacity.
func (f *stagedFile) spill() error {
	if len(f.buffer) == 0 {
		return nil
	}
	file, err := f.openForAppend()
	if err == nil {
		_, err = file.Write(f.buffer)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot write an unfinished file to the local staging directory: %w", err)
	}
	f.spilled += int64(len(f.buffer))
	f.buffer = f.buffer[:0]
	return nil
}

// openForAppend never creates the file a second time, which would lose its start.
func (f *stagedFile) openForAppend() (*os.File, error) {
	if f.path != "" {
		return os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(f.dir, "")
	if err == nil {
		f.path = file.Name()
	}
	return file, err
}

// read calls use with all of the file's bytes.
func (f *stagedFile) read(use func(*io.SectionReader) error) error {
	if f.path == "" {
		return use(io.NewSectionReader(bytes.NewReader(f.buffer), 0, int64(len(f.buffer))))
	}
	if err := f.spill(); err != nil {
		return err
	}
	f.buffer = nil
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case info.Size() != f.spilled:
		return fmt.Errorf("%s: %w", f.path, errReplaced)
	}
	return use(io.NewSectionReader(file, 0, f.spilled))
}

// convert replaces the file's bytes with what c makes of them.
func (f *stagedFile) convert(ctx context.Context, c converter) error {
	out := stagedFile{dir: f.dir}
	err := f.read(func(encoded *io.SectionReader) error { return c.Convert(ctx, &out, encoded) })
	f.discard()
	f.path, f.spilled, f.buffer = out.path, out.spilled, out.buffer
	return err
}

func (f *stagedFile) discard() {
	if f.path != "" {
		_ = os.Remove(f.path) // the next Open tries again
	}
}
