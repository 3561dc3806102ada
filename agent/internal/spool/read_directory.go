package spool

import (
	"cmp"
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
	for {
		// Other failures are reported by the next save.
		if err := s.attachTracker(); errors.Is(err, filesys.ErrLocked) {
			return Backlog{}, err
		}
		done, err := s.readListing(ctx, put)
		if err != nil {
			return Backlog{}, err
		}
		if done {
			return s.reportBacklog(), nil
		}
	}
}

// Normally a listing is used to its end. With consumeOrder = youngest a new file must
// go first, so the directory is listed again, but for at most a tenth of the time.
const (
	minRelistInterval = 500 * time.Millisecond
	relistCostFactor  = 10
)

// readListing lists the directory and reads the files, and reports whether it got to the last.
func (s *Spool) readListing(ctx context.Context, put PutFunc) (done bool, err error) {
	var putErr error
	putUnlocked := func(events []event.Event, done func(error)) error {
		s.mu.Unlock()
		defer s.mu.Lock()
		putErr = put(events, done)
		return putErr
	}
	s.finishSafeFiles(ctx)
	began := time.Now()
	ready, err := s.list(ctx)
	if err != nil {
		return false, err
	}
	stale := time.Now().Add(max(minRelistInterval, relistCostFactor*time.Since(began)))
	for _, e := range ready {
		if err := s.readFile(ctx, e, putUnlocked); err != nil {
			if stop := cmp.Or(putErr, context.Cause(ctx)); stop != nil {
				return false, stop // the file is not at fault
			}
			s.handleFileError(e, err)
			continue
		}
		// Finishing files here too keeps reading from getting far ahead of renaming.
		s.finishSafeFiles(ctx)
		if s.cfg.Order == Youngest && time.Now().After(stale) {
			return false, nil
		}
	}
	return true, nil
}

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
