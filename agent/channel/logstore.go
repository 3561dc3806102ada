package channel

import (
	"errors"
	"fmt"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/filesys"
	"example.com/millrace/internal/seglog"
)

// damagedRecord is the loss reason for events that cannot be read back from disk.
const damagedRecord = "damaged_record"

// A logStore is a store in a segment log.
type logStore struct {
	channel *core
	log     *seglog.Log
	dir     string
}

// openLog opens a log that reports to the channel's logger and health.
func (c *core) openLog(dir string, opts seglog.Options) (*seglog.Log, error) {
	opts.Logger, opts.Go, opts.OnDamage = c.log, c.goroutines.Go, c.reportDamage
	opts.OnMissing = func(events int64) {
		c.health.ReportLoss(component.Loss{Reason: damagedRecord, Events: events},
			"segments with undelivered events are missing", "directory", dir)
	}
	return seglog.Open(dir, opts)
}

func (c *core) reportDamage(damage seglog.Damage) {
	c.damagedRecords.Add(1)
	c.damagedEvents.Add(damage.Events)
	c.limiter.release(amount{events: damage.Events})
	loss := component.Loss{Reason: damagedRecord, Events: damage.Events}
	damage.Events = 0 // ReportLoss already logs the count
	c.health.ReportLoss(loss, "skipping a damaged record", damage.Details()...)
}

func (s *logStore) read() (seglog.Batch, error) { return ignoreClosed(s.log.Read()) }

func (s *logStore) reread(first uint64, count int) (seglog.Batch, error) {
	return ignoreClosed(s.log.Reread(first, count))
}

// ignoreClosed is for a log that was closed before its channel, because it had drained.
func ignoreClosed(batch seglog.Batch, err error) (seglog.Batch, error) {
	if errors.Is(err, seglog.ErrClosed) {
		return batch, nil
	}
	return batch, err
}

func (s *logStore) oldest() time.Time { return s.log.Oldest() }

// close logs the events that it leaves on disk, since the next configuration may use
// other directories.
func (s *logStore) close() error {
	err := s.log.Close()
	if left := s.log.Status().Events; left > 0 {
		s.channel.log.Info("undelivered events stay on disk for the next start", "events", left, "directory", s.dir)
	}
	return err
}

func (s *logStore) commit(first uint64, count int) error {
	if err := s.log.Commit(first, count); err != nil {
		return err
	}
	s.channel.limiter.release(amount{events: int64(count)})
	return nil
}

// A drainingStore is a log that accepts no puts, such as a memory channel's save. Its
// directory is removed once all of its events are committed.
type drainingStore struct {
	logStore
	closed bool
}

// openBacklogs returns a store for each of dirs that holds a log, and the number
// of their events.
func (c *core) openBacklogs(opts seglog.Options, dirs ...string) (stores []store, events int64, err error) {
	for _, dir := range dirs {
		if dir == "" {
			continue
		}
		var log *seglog.Log
		exists, err := seglog.Exists(opts.FS, dir)
		if exists {
			log, err = c.openLog(dir, opts)
		}
		if err != nil {
			return nil, 0, errors.Join(fmt.Errorf("opening saved events: %w", err), closeStores(stores))
		}
		if exists {
			count := log.Status().Events
			c.log.Info("delivering saved events first", "events", count, "directory", dir)
			stores, events = append(stores, &drainingStore{logStore: logStore{c, log, dir}}), events+count
		}
	}
	return stores, events, nil
}

func (s *drainingStore) read() (seglog.Batch, error) {
	if s.closed {
		return seglog.Batch{}, nil
	}
	defer s.closeIfDrained() // its last events may prove to be damaged
	return s.logStore.read()
}

func (s *drainingStore) reread(first uint64, count int) (seglog.Batch, error) {
	defer s.closeIfDrained()
	return s.logStore.reread(first, count)
}

func (s *drainingStore) commit(first uint64, count int) error {
	defer s.closeIfDrained()
	return s.logStore.commit(first, count)
}

func (s *drainingStore) closeIfDrained() {
	if s.log.Status().Events > 0 {
		return
	}
	if err := s.close(); err != nil {
		s.channel.log.Warn("cannot remove saved events that have been delivered", "error", err)
	}
}

func (s *drainingStore) close() error {
	if s.closed {
		return nil
	}
	s.closed = true
	defer removeIfDrained(s.log, s.dir)
	return s.logStore.close()
}

// removeIfDrained removes the directory of a closed log that has no events left.
func removeIfDrained(log *seglog.Log, dir string) {
	if log.Status().Events == 0 {
		recordOldest(dir, time.Time{})
	}
	filesys.RemoveIfEmpty(dir)
}
