//go:build kubernetes

package kubernetes

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// maxEntry is where containerd splits a line.
	maxEntry = 16 << 10
	// maxFiles is the kubelet's containerLogMaxFiles.
	maxFiles = 5
)

var streams = [2]string{"stdout", "stderr"}

func criEntry(stream, text string, partial bool) []byte {
	tag := "F"
	if partial {
		tag = "P"
	}
	return fmt.Appendln(nil, time.Now().UTC().Format(time.RFC3339Nano), stream, tag, text)
}

// lineText is the text of a line, so that its receiver can tell whether it is whole.
func lineText(pod string, stream, n int) string {
	size := 60 + n*37%200
	if n%500 == 7 {
		size = 3*maxEntry + n%1000
	}
	return fmt.Sprint(pod, " ", stream, " ", n, " ") + strings.Repeat(string(rune('a'+n%26)), size)
}

// A container writes its log as containerd does, and has it rotated as the kubelet does.
type container struct {
	pod, dir string
	rate     int // lines for each step

	restarts int
	file     *os.File
	size     int
	started  [2]int    // lines of each stream
	rest     [2]string // of the line that is being written
	files    []*logFile
}

// A logFile is one generation of a log.
type logFile struct {
	path     string
	from, to [2]int // the lines of which it has any part
	rotated  bool
	deleted  time.Time
}

func (c *container) livePath() string { return filepath.Join(c.dir, fmt.Sprint(c.restarts, ".log")) }

func (c *container) open() (err error) {
	f := &logFile{path: c.livePath(), from: c.started, to: c.started}
	for stream, rest := range c.rest {
		if rest != "" {
			f.from[stream]--
		}
	}
	c.files, c.size = append(c.files, f), 0
	if err := os.MkdirAll(c.dir, 0o750); err != nil {
		return err
	}
	c.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return err
}

// write adds entries until that many lines have begun. It may stop within a line.
func (c *container) write(lines int) error {
	var entries []byte
	for turn := 0; lines > 0; turn++ {
		stream := (c.started[0] + c.started[1] + turn) % 5 / 4
		if c.rest[stream] == "" {
			c.rest[stream] = lineText(c.pod, stream, c.started[stream])
			c.started[stream]++
			lines--
		}
		entries = c.appendEntry(entries, stream)
	}
	return c.flush(entries)
}

func (c *container) appendEntry(entries []byte, stream int) []byte {
	text := c.rest[stream]
	n := min(len(text), maxEntry)
	c.rest[stream] = text[n:]
	return append(entries, criEntry(streams[stream], text[:n], n < len(text))...)
}

func (c *container) flush(entries []byte) error {
	c.files[len(c.files)-1].to = c.started
	n, err := c.file.Write(entries)
	c.size += n
	return err
}

// exit finishes the lines that have begun.
func (c *container) exit() error {
	var entries []byte
	for stream := range streams {
		for c.rest[stream] != "" {
			entries = c.appendEntry(entries, stream)
		}
	}
	err := errors.Join(c.flush(entries), c.file.Close())
	c.file = nil
	return err
}

func (c *container) restart() error {
	if err := c.exit(); err != nil {
		return err
	}
	c.restarts++
	return c.open()
}

// rotate deletes the excess rotated files, compresses the others, and renames the live one.
func (c *container) rotate() error {
	var rotated []*logFile
	for _, f := range c.files {
		if f.rotated && f.deleted.IsZero() && strings.HasPrefix(f.path, c.livePath()) {
			rotated = append(rotated, f)
		}
	}
	var errs []error
	for i, f := range rotated {
		if i < len(rotated)-(maxFiles-2) {
			f.deleted = time.Now()
			errs = append(errs, os.Remove(f.path))
		} else if !strings.HasSuffix(f.path, ".gz") {
			errs = append(errs, compress(f.path))
			f.path += ".gz"
		}
	}
	live := c.files[len(c.files)-1]
	live.path, live.rotated = live.path+time.Now().Format(".20060102-150405"), true
	errs = append(errs, os.Rename(c.livePath(), live.path))
	// The runtime goes on with the renamed file until it is told to reopen.
	errs = append(errs, c.write(1), c.file.Close(), c.open())
	return errors.Join(errs...)
}

func compress(path string) error {
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(path + ".tmp")
	if err != nil {
		return err
	}
	packer, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // the level is valid
	_, err = io.Copy(packer, in)
	return errors.Join(err, packer.Close(), out.Close(), os.Rename(out.Name(), path+".gz"), os.Remove(path))
}

func (c *container) removePod() error {
	for _, f := range c.files {
		if f.deleted.IsZero() {
			f.deleted = time.Now()
		}
	}
	return os.RemoveAll(filepath.Dir(c.dir))
}
