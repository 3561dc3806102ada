package sink

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

const fileBufferSize = 256 << 10

// An eventFile is a file that keeps only committed events. After an error other
// than a refused event it can only be closed, since its encoder's state and the
// effect of a failed sync are unknown.
type eventFile struct {
	disk    disk
	path    string
	out     diskFile
	buffer  *bufio.Writer
	encoder component.Encoder

	hasEvents       bool
	size, committed int64 // bytes in out
	writeFailed     bool
}

func createEventFile(d disk, path string) (*eventFile, error) {
	out, err := d.create(path)
	if err != nil {
		return nil, err
	}
	f := &eventFile{disk: d, path: path, out: out}
	f.buffer = bufio.NewWriterSize(f, fileBufferSize)
	return f, nil
}

// Write receives the buffer's output. It checks the length first, since writing past the end
// of a file that was truncated would fill the gap with zeros.
func (f *eventFile) Write(p []byte) (n int, err error) {
	err = f.checkLength()
	if err == nil {
		n, err = f.out.Write(p)
	}
	f.size += int64(n)
	f.writeFailed = f.writeFailed || err != nil
	return n, err
}

func (f *eventFile) checkLength() error {
	info, err := f.out.Stat()
	if err == nil && info.Size() != f.size {
		return fmt.Errorf("another program changed the length of %s", info.Name())
	}
	return err
}

// encode sets refused if the serializer refuses e and the file is intact.
func (f *eventFile) encode(e *event.Event) (refused bool, err error) {
	start := f.length()
	if err := f.encoder.Encode(e); err != nil {
		return !f.writeFailed && f.length() == start && !errors.Is(err, component.ErrNotYet), err
	}
	f.hasEvents = true
	return false, nil
}

func (f *eventFile) length() int64 { return f.size + int64(f.buffer.Buffered()) }

// commit makes everything written so far durable, along with the file's name.
func (f *eventFile) commit() error {
	if !f.hasEvents {
		return nil
	}
	if err := f.encoder.Flush(); err != nil {
		return err
	}
	if err := f.buffer.Flush(); err != nil {
		return err
	}
	if err := f.out.Sync(); err != nil {
		return err
	}
	if err := f.checkUntouched(); err != nil {
		return err
	}
	if f.isEmpty() {
		if err := f.disk.syncDir(filepath.Dir(f.path)); err != nil {
			return err
		}
	}
	f.committed = f.size
	return nil
}

func (f *eventFile) isEmpty() bool { return f.committed == 0 }

// checkUntouched fails if another program has moved, deleted or resized the file.
// A write would succeed in all those cases.
func (f *eventFile) checkUntouched() error {
	return errors.Join(f.checkPath(), f.checkLength())
}

// checkPath fails if the path no longer leads to this file.
func (f *eventFile) checkPath() error {
	ours, err := f.out.Stat()
	if err != nil {
		return err
	}
	named, err := os.Stat(f.path)
	if errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(ours, named) {
		return fmt.Errorf("%s was moved or deleted while it was open", f.path)
	}
	return err
}

// A closedFile is one that was closed in the middle of a transaction.
type closedFile struct {
	path  string
	info  fs.FileInfo // as it was closed
	start int64       // its length before the transaction
}

// finish is commit for a file that must be closed before its transaction ends.
func (f *eventFile) finish() (closedFile, error) {
	start := f.committed
	if err := f.commit(); err != nil {
		return closedFile{}, err
	}
	info, err := f.out.Stat()
	return closedFile{path: f.path, info: info, start: start}, err
}

// undo takes the transaction's events out of the file, unless another program has
// moved or changed it.
func (c closedFile) undo() error {
	switch info, err := os.Stat(c.path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || !os.SameFile(info, c.info) || info.Size() != c.info.Size():
		return err
	case c.start == 0:
		return os.Remove(c.path)
	}
	return os.Truncate(c.path, c.start)
}

// close truncates the file to its last commit, and removes it if nothing was committed.
func (f *eventFile) close() error {
	stillOurs := f.checkPath() == nil
	err := errors.Join(f.truncateToCommit(), f.out.Close())
	if f.isEmpty() && stillOurs {
		err = errors.Join(err, os.Remove(f.path))
	}
	return err
}

func (f *eventFile) truncateToCommit() error {
	if f.size == f.committed && !f.writeFailed {
		return nil
	}
	// Truncate would pad a file that another program has shortened.
	if info, err := f.out.Stat(); err != nil || info.Size() <= f.committed {
		return err
	}
	if err := f.out.Truncate(f.committed); err != nil {
		return fmt.Errorf("truncating to the last commit, at byte %d: %w", f.committed, err)
	}
	return f.out.Sync()
}
