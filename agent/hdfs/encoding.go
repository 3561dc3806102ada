package hdfs

import (
	"bytes"
	"sync"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// A fileEncoder serializes the events of one file, on the sink's own goroutine. It buffers
// a transaction's bytes, so that they are appended as one chunk of known length.
type fileEncoder struct {
	encoder component.Encoder
	file    *file       // an appender's
	staged  *stagedFile // an uploader's

	pending       *bytes.Buffer // nil between transactions
	inTransaction bool          // whether the open transaction has events in the file

	// keepsEvents is whether events stay in memory, so that they can be dead-lettered if the
	// file system refuses their path. An appender keeps those of a file's first chunk.
	keepsEvents bool
	kept        []batchEvent

	events, bodyBytes int64
	created           time.Time
	rollTimer         *time.Timer
	rollAt            time.Time
}

// A batchEvent is an event, with the batch through which it can be refused.
type batchEvent struct {
	batch *component.Batch
	event event.Event
}

// refuseAll reports that the destination refuses the path of these events.
func refuseAll(events []batchEvent, err error) {
	for _, e := range events {
		e.batch.Refuse(component.Refusal{Event: e.event, Err: err, ByDestination: true})
	}
}

// A chunk is what one transaction adds to one file.
type chunk struct {
	data                        *bytes.Buffer
	totalEvents, totalBodyBytes int64 // in the file, including this chunk's
	// firstEvents is set for a file's first chunk only, so that its events can be refused
	// if the file system refuses the path.
	firstEvents []batchEvent
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Write receives the encoder's output.
func (w *fileEncoder) Write(p []byte) (int, error) {
	if w.staged != nil {
		return w.staged.Write(p)
	}
	if w.pending == nil {
		w.pending = buffers.Get().(*bytes.Buffer)
	}
	return w.pending.Write(p)
}

// flush returns the buffered bytes. Once they are appended, the file is valid in its format.
func (w *fileEncoder) flush() (chunk, error) {
	err := w.encoder.Flush()
	c := chunk{data: w.pending, totalEvents: w.events, totalBodyBytes: w.bodyBytes, firstEvents: w.kept}
	if c.data == nil {
		c.data = new(bytes.Buffer)
	}
	w.pending, w.kept, w.keepsEvents = nil, nil, false
	return c, err
}
