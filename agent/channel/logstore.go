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
	*seglog.Log
	channel *core
	dir     string
}

// openLog opens a log that reports to the channel's logger and health.
func (c *core) openLog(dir string, opts seglog.Options) (*logStore, error) {
	opts.Logger, opts.Go, opts.OnDamage = c.log, c.goroutines.Go, c.reportDamage
	opts.OnMissing = func(events int64) {
		c.health.ReportLoss(component.Loss{Reason: damagedRecord, Events: events},
			"segments with undelivered events are missing", "directory", dir)
	}
	log, err := seglog.Open(dir, opts)
	if err != nil {
		return nil, err
	}
	return &logStore{Log: log, channel: c, dir: dir}, nil
}

// openSaved opens the log that an earlier run has left in dir. It returns nil if there
// is none.
func (c *core) openSaved(dir string, opts seglog.Options) (saved *logStore, err error) {
	exists, err := seglog.Exists(opts.FS, dir)
	if exists {
		saved, err = c.openLog(dir, opts)
	}
	if err != nil {
		return nil, fmt.Errorf("opening saved events: %w", err)
	}
	if exists {
		c.log.Info("found events saved on disk; delivering them before new ones", "events", saved.Status().Events, "directory", dir)
	}
	return saved, nil
}

func (c *core) reportDamage(damage seglog.Damage) {
	c.damagedRecords.Add(1)
	c.damagedEvents.Add(damage.Events)
	c.limiter.release(amount{events: damage.Events})
	loss := component.Loss{Reason: damagedRecord, Events: damage.Events}
	damage.Events = 0 // ReportLoss already logs the count
	c.health.ReportLoss(loss, "skipping a damaged record", damage.Details()...)
}

// Commit also frees the events' capacity.
func (s *logStore) Commit(first uint64, count int) error {
	if err := s.Log.Commit(first, count); err != nil {
		return err
	}
	s.channel.limiter.release(amount{events: int64(count)})
	return nil
}

// Close also removes the directory, if nothing is left in it. It may be called again.
func (s *logStore) Close() error {
	err := s.Log.Close()
	if errors.Is(err, seglog.ErrClosed) {
		return nil
	}
	if s.Status().Events == 0 {
		recordOldest(s.dir, time.Time{})
	}
	filesys.RemoveIfEmpty(s.dir)
	return err
}

// closeIfDrained closes the log if all of its events are committed, and reports whether
// they are.
func (s *logStore) closeIfDrained() bool {
	if s.Status().Events > 0 {
		return false
	}
	if err := s.Close(); err != nil {
		s.channel.log.Warn("cannot remove saved events that have been delivered", "error", err)
	}
	return true
}

// A drainingStore is a log of a file channel that takes no puts, such as a memory
// channel's save. It is closed once all of its events are committed.
type drainingStore struct{ *logStore }

func (s drainingStore) Read() (seglog.Batch, error) {
	defer s.closeIfDrained() // its last events may prove to be damaged
	return s.logStore.Read()
}

func (s drainingStore) Reread(first uint64, count int) (seglog.Batch, error) {
	defer s.closeIfDrained()
	return s.logStore.Reread(first, count)
}

func (s drainingStore) Commit(first uint64, count int) error {
	defer s.closeIfDrained()
	return s.logStore.Commit(first, count)
}
