package producer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"example.com/millrace/event"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/seglog"
	"example.com/millrace/rpcclient"
)

// oversizedDir is the directory of an oversizedLog, inside the spool's.
const oversizedDir = "oversized"

// An oversizedLog keeps the events that an earlier run spooled and that are over this
// run's limit. Left in the spool, one would keep all the space after it from being freed.
// It is safe for concurrent use.
type oversizedLog struct {
	dir     string
	options seglog.Options

	mu     sync.Mutex
	log    *seglog.Log // nil until it is needed
	closed bool
}

// add returns nil once e is on disk.
func (o *oversizedLog) add(e event.Event) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return ErrClosed
	}
	if o.log == nil {
		err := filesys.MakeDir(o.dir)
		if err == nil {
			o.log, err = seglog.Open(o.dir, o.options)
		}
		if err != nil {
			return err
		}
	}
	return o.log.Append([]event.Event{e})
}

// restore moves the events that are now within limit to the end of spool, and returns how
// many are left. It comes before any add.
func (o *oversizedLog) restore(spool *seglog.Log, limit int) (left int, err error) {
	if _, err := os.Stat(o.dir); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	log, err := seglog.Open(o.dir, o.options)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	for {
		batch, err := log.Read()
		if err != nil || len(batch.Events) == 0 {
			return left, err
		}
		for i, e := range batch.Events {
			if e.Size() > limit {
				left++
				continue
			}
			if err := spool.Append(batch.Events[i : i+1]); err != nil {
				return left, err
			}
			_ = log.Commit(batch.First+uint64(i), 1) // fails only if the log is closed
		}
	}
}

func (o *oversizedLog) close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	if o.log == nil {
		return nil
	}
	return o.log.Close()
}

// restoreOversized does not fail the producer, since the events stay where they are.
func (s *spoolQueue) restoreOversized(limit int) {
	left, err := s.oversized.restore(s.disk, limit)
	switch {
	case err != nil:
		s.log.Error("the producer cannot check its oversized events, and is keeping them", "directory", s.oversized.dir, "error", err)
	case left > 0:
		s.log.Warn("the producer is keeping events that are over max-event-size; raise it to have them delivered",
			"events", left, "limit", limit, "directory", s.oversized.dir)
	}
}

// countSendable returns how many records, from the first, are within the client's limit.
// Send checks that, so only an event of an earlier run can be over it.
func (w *worker) countSendable(records []record) int {
	for i := range records {
		if records[i].cost > w.maxEventSize && new(decoder).decode(records[i : i+1])[0].Size() > w.maxEventSize {
			return i
		}
	}
	return len(records)
}

// removeOversized gives the first pending event of b to [Config.OnRejected], or else moves
// it to the oversized log. It returns 1, or 0 if the event must stay for now.
func (w *worker) removeOversized(b *batch) (removed int) {
	e := w.copyOfFirst(b)
	err := fmt.Errorf("producer: %w: an earlier run spooled one of %d bytes, and %s is now %d",
		rpcclient.ErrTooLarge, e.Size(), rpcclient.KeyMaxEventSize, w.maxEventSize)
	if !w.giveUp(e, err) {
		oversized := &w.queue.(*spoolQueue).oversized
		if addErr := oversized.add(e); addErr != nil {
			w.recordFailure(fmt.Errorf("%w; moving it to %s failed: %w", err, oversized.dir, addErr))
			w.backOff()
			return 0
		}
		w.log.Error("the producer is keeping an event that is over max-event-size, and delivering the rest; raise the limit to have it delivered",
			"bytes", e.Size(), "limit", w.maxEventSize, "directory", oversized.dir)
		w.reportError(err)
	}
	w.remove(b, 1, err)
	return 1
}
