package channel

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/seglog"
)

// damagedRecord is the loss reason for events that cannot be read back from disk.
const damagedRecord = "damaged_record"

// A logStore is a store in a segment log.
type logStore struct {
	log     *seglog.Log
	limiter *limiter
	dir     string
	logger  *slog.Logger
}

func (c *core) openLog(dir string, opts seglog.Options) (*logStore, error) {
	log, err := seglog.Open(dir, c.reporting(opts, dir))
	if err != nil {
		return nil, err
	}
	c.limiter.ages.watch(log)
	return &logStore{log: log, limiter: &c.limiter, dir: dir, logger: c.log}, nil
}

// reporting returns opts with the channel's logger, goroutine starter and loss
// callbacks.
func (c *core) reporting(opts seglog.Options, dir string) seglog.Options {
	opts.Logger, opts.Go, opts.OnDamage = c.log, c.goroutines.Go, c.reportDamage
	opts.OnMissing = func(events int64) {
		c.health.ReportLoss(component.Loss{Reason: damagedRecord, Events: events},
			"segments with undelivered events are missing", "directory", dir)
	}
	return opts
}

func (c *core) reportDamage(damage seglog.Damage) {
	c.damagedRecords.Add(1)
	c.damagedEvents.Add(damage.Events)
	c.limiter.release(amount{events: damage.Events})
	loss := component.Loss{Reason: damagedRecord, Events: damage.Events}
	damage.Events = 0 // ReportLoss already logs the count
	c.health.ReportLoss(loss, "skipping a damaged record", damage.Details()...)
}

func (s *logStore) read() (seglog.Batch, error) { return s.log.Read() }

func (s *logStore) reread(first uint64, count int) (seglog.Batch, error) {
	return s.log.Reread(first, count)
}

// close logs the events that it leaves on disk, since the next configuration may use
// other directories.
func (s *logStore) close() error {
	s.limiter.ages.forget(s.log)
	err := s.log.Close()
	if left := s.log.Status().Events; left > 0 {
		s.logger.Info("undelivered events stay on disk for the next start", "events", left, "directory", s.dir)
	}
	return err
}

func (s *logStore) commit(first uint64, count int) error {
	if err := s.log.Commit(first, count); err != nil {
		return err
	}
	s.limiter.release(amount{events: int64(count)})
	return nil
}

// A drainingStore is a log that accepts no puts, such as a memory channel's save. Its
// directory is removed once all of its events are committed.
type drainingStore struct {
	*logStore // nil once closed
}

// openBacklogs returns a store for each of dirs that holds a log, and the number
// of their events.
func (c *core) openBacklogs(opts seglog.Options, dirs ...string) (stores []store, events int64, err error) {
	for _, dir := range dirs {
		if dir == "" {
			continue
		}
		var s *logStore
		exists, err := seglog.Exists(opts.FS, dir)
		if exists {
			s, err = c.openLog(dir, opts)
		}
		if err != nil {
			return nil, 0, errors.Join(fmt.Errorf("opening saved events: %w", err), closeStores(stores))
		}
		if exists {
			count := s.log.Status().Events
			c.log.Info("delivering saved events first", "events", count, "directory", dir)
			stores, events = append(stores, &drainingStore{s}), events+count
		}
	}
	return stores, events, nil
}

func (b *drainingStore) read() (seglog.Batch, error) {
	if b.logStore == nil {
		return seglog.Batch{}, nil
	}
	defer b.closeIfDrained() // its last events may prove to be damaged
	return b.logStore.read()
}

func (b *drainingStore) reread(first uint64, count int) (seglog.Batch, error) {
	defer b.closeIfDrained()
	return b.logStore.reread(first, count)
}

func (b *drainingStore) commit(first uint64, count int) error {
	defer b.closeIfDrained()
	return b.logStore.commit(first, count)
}

func (b *drainingStore) closeIfDrained() {
	if b.log.Status().Events > 0 {
		return
	}
	logger := b.logger
	if err := b.close(); err != nil {
		logger.Warn("cannot remove saved events that have been delivered", "error", err)
	}
}

func (b *drainingStore) close() error {
	if b.logStore == nil {
		return nil
	}
	err := b.logStore.close()
	if b.log.Status().Events == 0 {
		recordOldest(b.dir, time.Time{})
	}
	_ = os.Remove(b.dir) // fails, as intended, unless it is empty
	b.logStore = nil
	return err
}

// A savedStore holds the events that were in the save log when the channel opened. The
// saver, not the store, closes that log.
type savedStore struct {
	logStore
	backlog   *savedBacklog
	handedOut int64
	exhausted bool
}

func (s *savedStore) read() (seglog.Batch, error) {
	if s.exhausted {
		return seglog.Batch{}, nil
	}
	batch, err := s.log.Read()
	if errors.Is(err, seglog.ErrClosed) {
		err = nil // it was closed for being empty
	}
	s.exhausted = err == nil && len(batch.Events) == 0
	s.handedOut += int64(len(batch.Events))
	if s.exhausted {
		s.backlog.gone.Add(s.backlog.atOpen.Events - s.handedOut) // those were damaged
	}
	return batch, err
}

func (s *savedStore) commit(first uint64, count int) error {
	if err := s.logStore.commit(first, count); err != nil {
		return err
	}
	s.backlog.gone.Add(int64(count))
	return nil
}

func (s *savedStore) reread(first uint64, count int) (seglog.Batch, error) {
	batch, err := s.log.Reread(first, count)
	if errors.Is(err, seglog.ErrClosed) {
		err = nil
	}
	return batch, err
}

func (s *savedStore) close() error {
	s.limiter.ages.forget(s.backlog)
	return nil
}
