// Package deadletter keeps the events that an agent cannot deliver, in a file of
// JSON lines that can be replayed, or sent again by millrace send --json.
package deadletter

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/event"
	"example.com/millrace/internal/filesys"
)

// A Letter is a dead letter: an event, and the reason why it could not be delivered.
type Letter struct {
	Event  event.Event
	Reason string
	Stage  Stage
}

// ErrFull means that a file has reached its limit.
var ErrFull = component.WithSummary(errors.New("the dead-letter file is full"), "the dead-letter file is full")

// A File is a dead-letter file. It is open only while it is being written or
// replayed, so an operator may move it away. It is safe for concurrent use.
type File struct {
	Path string
	// Limit is the size from which Append refuses, if it is positive. The batch that
	// reaches it is written in full, so that any batch fits in an empty file.
	Limit int64
	// InStores counts the dead letters that writers have put in a store instead.
	InStores atomic.Int64

	mu     sync.Mutex // held for every change
	cached atomic.Pointer[cachedUsage]
}

// Append returns nil once the named component's dead letters are on disk. It fails with
// [ErrFull] at the limit, unless overfill is set.
func (f *File) Append(component string, deadLetters []Letter, overfill bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !overfill && f.IsFull() {
		return fmt.Errorf("%w: %s has reached its limit of %d bytes; "+
			"free space with millrace replay, or move the file away", ErrFull, f.Path, f.Limit)
	}
	file, err := os.OpenFile(f.Path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	err = f.change(file, len(deadLetters), func() error { return appendTo(file, component, deadLetters) })
	return errors.Join(err, file.Close())
}

func appendTo(file *os.File, component string, deadLetters []Letter) error {
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	if endsInTornLine(file, end) {
		_ = w.WriteByte('\n')
	}
	writeLines(w, component, deadLetters)
	err = errors.Join(w.Flush(), file.Sync())
	if err == nil && end == 0 {
		err = filesys.SyncDir(filepath.Dir(file.Name()))
	}
	if err != nil {
		// The caller will retry with the same dead letters.
		return errors.Join(err, file.Truncate(end))
	}
	return nil
}

// A lineBuffer cannot fail, or else reports its error later.
type lineBuffer interface {
	io.Writer
	AvailableBuffer() []byte
}

func writeLines(w lineBuffer, component string, deadLetters []Letter) {
	now := time.Now().UTC().Format(time.RFC3339Nano)
	for _, letter := range deadLetters {
		fields := []event.Header{{Key: "component", Value: component}, {Key: "time", Value: now}, {Key: "reason", Value: letter.Reason}}
		if letter.Stage != "" {
			fields = append(fields, event.Header{Key: "stage", Value: string(letter.Stage)})
		}
		line := eventjson.Append(w.AvailableBuffer(), letter.Event, fields...)
		_, _ = w.Write(append(line, '\n'))
	}
}

// endsInTornLine reports whether a crash cut the last line short, so that it
// would spoil the next one too.
func endsInTornLine(file *os.File, end int64) bool {
	var last [1]byte
	n, _ := file.ReadAt(last[:], end-1)
	return n == 1 && last[0] != '\n'
}
