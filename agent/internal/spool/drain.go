package spool

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
	"example.com/millrace/internal/filesys"
)

// Backlog counts what a call of [Spool.Drain] left unread or unfinished, apart
// from files that only wait for their acknowledgements.
type Backlog struct {
	Unsettled int // files that may still be being written
	Failed    int // files and directories that failed
}

// ErrCannotList means that the spool directory is missing or unreadable. The
// spool works again once it is back.
var ErrCannotList = errors.New("cannot list the spool directory")

// Drain passes the events of each file that is ready to put. A batch never spans
// files. It fails only if put does, ctx ends, another reader has taken the tracker,
// or with [ErrCannotList].
func (s *Spool) Drain(ctx context.Context, put PutFunc) (Backlog, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Between calls, new files wait for the next poll and not for the reader, so they are no lag.
	defer func() { s.listedAt = time.Time{} }()
	putUnlocked := func(events []event.Event, done func(error)) error {
		s.mu.Unlock()
		defer s.mu.Lock()
		return put(events, done)
	}
	for {
		// Other failures are reported by the next save.
		if err := s.attachTracker(); errors.Is(err, filesys.ErrLocked) {
			return Backlog{}, err
		}
		backlog, done, err := s.pass(ctx, putUnlocked)
		if done || err != nil {
			return backlog, err
		}
	}
}

// Normally a listing is used to its end. With consumeOrder = youngest a new file must
// go first, so the directory is listed again, but for at most a tenth of the time.
const (
	minRelistInterval = 500 * time.Millisecond
	relistCostFactor  = 10
)

// pass works through one listing, and reports whether it got to the end.
func (s *Spool) pass(ctx context.Context, put PutFunc) (backlog Backlog, done bool, err error) {
	s.finishSafeFiles(ctx)
	began := time.Now()
	ready, err := s.list(ctx)
	if err != nil {
		return backlog, false, err
	}
	stale := time.Now().Add(max(minRelistInterval, relistCostFactor*time.Since(began)))
	for _, e := range ready {
		err := s.readFile(ctx, e, put)
		if stop, ok := errors.AsType[stopError](err); ok {
			return backlog, false, stop.error
		}
		if err != nil {
			s.handleFileError(e, err)
			continue
		}
		// Finishing files here too keeps reading from getting far ahead of renaming.
		s.finishSafeFiles(ctx)
		if s.cfg.Order == Youngest && time.Now().After(stale) {
			return backlog, false, nil
		}
	}
	return s.reportBacklog(), true, nil
}

// A stopError carries an error that was not caused by the file being read.
type stopError struct{ error }

// lastLineWait is how long a file that may still grow must be unchanged before a
// last line with no ending counts as whole.
const lastLineWait = time.Minute

// handleFileError decides when to retry a file that could not be read or finished.
func (s *Spool) handleFileError(e *entry, err error) {
	_, unreadable := errors.AsType[*fs.PathError](err)
	_, renameFailed := errors.AsType[*os.LinkError](err)
	switch {
	case errors.Is(err, errChanged), errors.Is(err, component.ErrDiscarded):
		e.state = unsettled
	case errors.Is(err, errOpenForWriting):
		if !e.writerLogged {
			s.cfg.Log.Info("a file is still open for writing; waiting for its writer to close it", "path", s.path(e.name))
		}
		e.state, e.writerLogged, e.hasUnread = unsettled, true, false
	case errors.Is(err, errUnfinished):
		e.state, e.due, e.hasUnread = unsettled, e.since.Add(lastLineWait), false
	case unreadable, renameFailed:
		s.retryLater(e, err)
	default:
		s.reportUnread(e, lossMalformed, "a file is malformed; skipping the rest of it until it changes", "error", err)
		s.markFailed(e, malformed, err)
	}
}
