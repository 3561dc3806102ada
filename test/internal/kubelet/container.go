// Package kubelet writes container logs as containerd does, and rotates them as the kubelet does.
package kubelet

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

// Streams names the streams, by their number.
var Streams = [2]string{"stdout", "stderr"}

// Entry returns one entry of a log in the CRI format.
func Entry(stream, text string, partial bool) []byte {
	tag := "F"
	if partial {
		tag = "P"
	}
	return fmt.Appendln(nil, time.Now().UTC().Format(time.RFC3339Nano), stream, tag, text)
}

// LineText is the text of a line, so that its receiver can tell whether it is whole.
func LineText(pod string, stream, n int) string {
	size := 60 + n*37%200
	if n%500 == 7 {
		size = 3*maxEntry + n%1000
	}
	return fmt.Sprint(pod, " ", stream, " ", n, " ") + strings.Repeat(string(rune('a'+n%26)), size)
}

// A Container logs numbered lines. Set Pod and Dir, and then call Open.
type Container struct {
	Pod, Dir string

	Size    int    // of the live file
	Started [2]int // lines of each stream
	Files   []*File

	restarts int
	file     *os.File
	rest     [2]string // of the line that is being written
}

// A File is one generation of a log.
type File struct {
	From, To [2]int // the lines of which it has any part
	Deleted  time.Time

	path    string
	rotated bool
}

// Running reports whether the container is between Open and Exit.
func (c *Container) Running() bool { return c.file != nil }

func (c *Container) livePath() string { return filepath.Join(c.Dir, fmt.Sprint(c.restarts, ".log")) }

// Open begins a live file.
func (c *Container) Open() (err error) {
	f := &File{path: c.livePath(), From: c.Started, To: c.Started}
	for stream, rest := range c.rest {
		if rest != "" {
			f.From[stream]--
		}
	}
	c.Files, c.Size = append(c.Files, f), 0
	if err := os.MkdirAll(c.Dir, 0o750); err != nil {
		return err
	}
	c.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return err
}

// Write adds entries until that many lines have begun. It may stop within a line.
func (c *Container) Write(lines int) error {
	var entries []byte
	for turn := 0; lines > 0; turn++ {
		stream := (c.Started[0] + c.Started[1] + turn) % 5 / 4
		if c.rest[stream] == "" {
			c.rest[stream] = LineText(c.Pod, stream, c.Started[stream])
			c.Started[stream]++
			lines--
		}
		entries = c.appendEntry(entries, stream)
	}
	return c.flush(entries)
}

func (c *Container) appendEntry(entries []byte, stream int) []byte {
	text := c.rest[stream]
	n := min(len(text), maxEntry)
	c.rest[stream] = text[n:]
	return append(entries, Entry(Streams[stream], text[:n], n < len(text))...)
}

func (c *Container) flush(entries []byte) error {
	c.Files[len(c.Files)-1].To = c.Started
	n, err := c.file.Write(entries)
	c.Size += n
	return err
}

// Exit finishes the lines that have begun.
func (c *Container) Exit() error {
	var entries []byte
	for stream := range Streams {
		for c.rest[stream] != "" {
			entries = c.appendEntry(entries, stream)
		}
	}
	err := errors.Join(c.flush(entries), c.file.Close())
	c.file = nil
	return err
}

// Restart ends this run of the container, and begins the next in a new file.
func (c *Container) Restart() error {
	if err := c.Exit(); err != nil {
		return err
	}
	c.restarts++
	return c.Open()
}

// Rotate deletes the excess rotated files, compresses the others, and renames the live one.
func (c *Container) Rotate() error {
	var rotated []*File
	for _, f := range c.Files {
		if f.rotated && f.Deleted.IsZero() && strings.HasPrefix(f.path, c.livePath()) {
			rotated = append(rotated, f)
		}
	}
	var errs []error
	for i, f := range rotated {
		if i < len(rotated)-(maxFiles-2) {
			f.Deleted = time.Now()
			errs = append(errs, os.Remove(f.path))
		} else if !strings.HasSuffix(f.path, ".gz") {
			errs = append(errs, compress(f.path))
			f.path += ".gz"
		}
	}
	live := c.Files[len(c.Files)-1]
	live.path, live.rotated = live.path+time.Now().Format(".20060102-150405"), true
	errs = append(errs, os.Rename(c.livePath(), live.path))
	// The runtime goes on with the renamed file until it is told to reopen.
	errs = append(errs, c.Write(1), c.file.Close(), c.Open())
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

// RemovePod deletes the pod's directory.
func (c *Container) RemovePod() error {
	for _, f := range c.Files {
		if f.Deleted.IsZero() {
			f.Deleted = time.Now()
		}
	}
	return os.RemoveAll(filepath.Dir(c.Dir))
}
