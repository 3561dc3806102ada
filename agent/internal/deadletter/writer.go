package deadletter

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
)

// RetryInterval is how often a writer retries while the file is full.
const RetryInterval = 500 * time.Millisecond

// A Writer adds one component's dead letters to a file, and counts and logs them.
type Writer struct {
	*File
	component string
	log       *slog.Logger
	count     *atomic.Int64
}

// Writer returns a Writer for component, which is a role and a name, such as "sink k1".
func (f *File) Writer(component string, log *slog.Logger, counters *component.Counters) *Writer {
	return &Writer{File: f, component: component, log: log, count: counters.Counter("DeadLetterCount")}
}

// Write returns nil once the dead letters, of which there must be some, are in the file.
// With overfill, the file's limit is ignored.
func (w *Writer) Write(deadLetters []Letter, overfill bool) error {
	if err := w.Append(w.component, deadLetters, overfill); err != nil {
		return component.WithNextStep(fmt.Errorf("cannot dead-letter an event: %w", err),
			"Make space for dead letters: free the disk of the state directory, run millrace replay, or raise --dead-letter-limit.")
	}
	w.report(deadLetters, w.Path)
	return nil
}

func (w *Writer) report(deadLetters []Letter, file string) {
	w.count.Add(int64(len(deadLetters)))
	w.log.Error("events written to the dead-letter file", "events", len(deadLetters), "file", file, "reason", deadLetters[0].Reason)
}
