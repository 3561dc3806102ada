package deadletter

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/event"
	"example.com/millrace/internal/filesys"
)

// ErrChanged means that someone has rewritten a file that was being replayed.
var ErrChanged = errors.New("the dead-letter file was changed during the replay")

// A Reader reads the dead letters that a file held when it was opened, and erases those
// that have been delivered. Erasing overwrites a line with spaces, so it needs no free
// space, and the file itself records the progress if a replay is interrupted.
//
// A file has one Reader at a time. Dead letters may be appended meanwhile.
type Reader struct {
	owner   *File
	file    *os.File
	size    int64
	decoder eventjson.Decoder
	erased  bool // whether Erase has been called
}

// An Entry is a dead letter that has been read from a file.
type Entry struct {
	Event event.Event
	Stage Stage
	line  line
}

// Open begins a replay. It fails with [fs.ErrNotExist] if there is no file.
func (f *File) Open() (*Reader, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	file, err := os.OpenFile(f.Path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Reader{owner: f, file: file, size: size}, nil
}

// CountByComponent counts the dead letters of each component. Invalid lines are counted
// under the empty name.
func (r *Reader) CountByComponent() (map[string]int64, error) {
	counts := map[string]int64{}
	err := eachLine(r.file, r.size, func(l line) error {
		counts[l.field(&r.decoder, "component")]++
		return nil
	})
	return counts, err
}

// Erase returns nil once entries are gone from the disk.
func (r *Reader) Erase(entries []Entry) error {
	r.owner.mu.Lock()
	defer r.owner.mu.Unlock()
	r.erased = true
	return r.owner.change(r.file, -len(entries), func() error {
		for rest := entries; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].line.offset == rest[n-1].line.end()+1 {
				n++
			}
			if err := r.blank(rest[:n]); err != nil {
				return err
			}
			rest = rest[n:]
		}
		return r.file.Sync()
	})
}

// blank overwrites lines that follow one another, and keeps their newlines.
func (r *Reader) blank(run []Entry) error {
	start := run[0].line.offset
	now := make([]byte, run[len(run)-1].line.end()-start)
	if _, err := r.file.ReadAt(now, start); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for _, entry := range run {
		// If the file has been emptied, another dead letter may have taken the line's place.
		text := now[entry.line.offset-start : entry.line.end()-start]
		if !bytes.Equal(text, entry.line.text) {
			return ErrChanged
		}
		copy(text, bytes.Repeat([]byte(" "), len(text)))
	}
	_, err := r.file.WriteAt(now, start)
	return err
}

// Close ends the replay, and frees the space of the erased lines.
func (r *Reader) Close() error {
	r.owner.mu.Lock()
	defer r.owner.mu.Unlock()
	return errors.Join(r.file.Close(), compact(r.owner.Path))
}

// compact atomically rewrites the file at path without its blank lines, or removes it if
// it has no other lines.
func compact(path string) error {
	temp := path + ".tmp"
	defer func() { _ = os.Remove(temp) }() // usually it has been renamed
	old, kept, err := copyLines(temp, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // it has been moved away
	}
	if err != nil {
		return err
	}
	// If the file was moved away during the copy, its dead letters must not reappear.
	if !filesys.IsAt(path, old) {
		return nil
	}
	if kept == 0 {
		err = os.Remove(path)
	} else {
		err = os.Rename(temp, path)
	}
	return errors.Join(err, filesys.SyncDir(filepath.Dir(path)))
}

func copyLines(to, from string) (old fs.FileInfo, kept int, err error) {
	src, err := os.Open(from)
	if err != nil {
		return nil, 0, err
	}
	defer src.Close()
	if old, err = src.Stat(); err != nil {
		return nil, 0, err
	}
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, old.Mode())
	if err != nil {
		return nil, 0, err
	}
	w := bufio.NewWriter(dst)
	err = eachLine(src, old.Size(), func(l line) error {
		kept++
		_, _ = w.Write(l.text) // an error stays, for the next call
		return w.WriteByte('\n')
	})
	return old, kept, errors.Join(err, w.Flush(), dst.Sync(), dst.Close())
}
