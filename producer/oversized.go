package producer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"example.com/millrace/event"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/plural"
	"example.com/millrace/internal/seglog"
	"example.com/millrace/rpcclient"
)

// oversizedDir is the directory of an oversizedLog, inside the spool's.
const oversizedDir = "oversized"

// maxKeptInARow is how many events are kept apart at full speed with none stored. After
// that the agent's limit is probably wrong, and most events should wait for it to be fixed.
const maxKeptInARow = 100

// oversizedEvents are those that a memoryQueue keeps for Close to return.
type oversizedEvents struct {
	records []record // each with a page of its own, and no callback
	cost    int
	cause   error // why the last one cannot be stored
}

// keepOversized allows these events limits of their own, so that they do not fill the buffer.
func (q *memoryQueue) keepOversized(b *batch, cause error) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	o := &q.oversized
	switch {
	case q.closed:
		return ErrClosed
	case len(o.records) >= q.limiter.maxEvents || o.cost >= q.limiter.maxBytes:
		return errors.New("oversized events have reached MaxEvents or MaxBytes")
	}
	r := b.pending()[0]
	r.data, r.done = ownSpan(slices.Clone(new(decoder).bytesOf(r.data))), nil
	o.records, o.cost, o.cause = append(o.records, r), o.cost+r.cost, cause
	return nil
}

func (q *memoryQueue) undeliverable() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.oversized.err()
}

func (o *oversizedEvents) err() error {
	if o.cause == nil {
		return nil
	}
	return fmt.Errorf("producer: %s can never be delivered: %w", plural.Count(len(o.records), "event"), o.cause)
}

// An oversizedLog keeps a spool's oversized events for a later run. Left in the spool, one
// would keep all the space after it from being freed. It is safe for concurrent use.
type oversizedLog struct {
	dir      string
	options  seglog.Options
	maxBytes int64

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
	if o.log.Status().Bytes >= o.maxBytes {
		return errors.New("the stored oversized events have reached SpoolMaxBytes")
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

func (s *spoolQueue) keepOversized(b *batch, _ error) error {
	if err := s.oversized.add(b.copyOfFirst()); err != nil {
		return fmt.Errorf("writing to %s: %w", s.oversized.dir, err)
	}
	return nil
}

func (*spoolQueue) undeliverable() error { return nil }

// restoreOversized does not fail the producer, since the events stay where they are.
func (s *spoolQueue) restoreOversized(limit int) {
	left, err := s.oversized.restore(s.disk, limit)
	switch {
	case err != nil:
		s.log.Error("the producer cannot retry its oversized events, and is keeping them", "directory", s.oversized.dir, "error", err)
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

// errOverLimit describes the first pending event of b, for which countSendable is zero.
func (w *worker) errOverLimit(b *batch) error {
	return fmt.Errorf("producer: %w: an earlier run spooled an event of %d bytes, and %s is now %d",
		rpcclient.ErrTooLarge, b.copyOfFirst().Size(), rpcclient.KeyMaxEventSize, w.maxEventSize)
}

// removeOversized gives the first pending event of b, which cause says can never be stored,
// to [Config.OnRejected]. Failing that, the queue keeps it apart. It returns 1, or 0 if the
// event must stay for now.
func (w *worker) removeOversized(b *batch, cause error) (removed int) {
	if w.giveUp(b, cause) {
		return 1
	}
	if err := w.queue.keepOversized(b, cause); err != nil {
		w.log.Error("the producer can neither deliver an oversized event nor store it separately, so later events are waiting; raise the size limit that it exceeds, or set OnRejected",
			"cause", cause, "error", err)
		w.backOff()
		return 0
	}
	w.log.Error("the producer is storing an oversized event separately, and delivering the other events; raise the size limit that it exceeds, or set OnRejected", "error", cause)
	w.remove(b, 1, cause)
	w.keptInARow++
	if w.keptInARow >= maxKeptInARow {
		w.backOff()
	}
	return 1
}
