package hdfs

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"math"
	"path"
	"strings"
	"syscall"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/pace"
)

// The reasons for losses.
const (
	lossOutputDeleted   = "output_deleted"
	lossOutputTruncated = "output_truncated"
)

// The delays between attempts at repairing and renaming a file.
const (
	firstRetryDelay = 100 * time.Millisecond
	maxRetryDelay   = 30 * time.Second
	// pollInterval applies while the cluster recovers a block, for up to recoveryTime.
	pollInterval = time.Second
	recoveryTime = time.Minute
	// failuresWhileClosing is how many attempts may fail before Close leaves a file to the
	// next start, so that a dead cluster does not use up the whole stop timeout.
	failuresWhileClosing = 3
)

// finish closes the file, truncates uncommitted data and gives it its final
// name. It gives up only when the sink closes, and the journal then keeps the file for
// the next run.
func (f *file) finish(ctx context.Context) {
	if !f.listed {
		return
	}
	s := f.store
	f.endWriting(ctx)
	if f.clean {
		f.recompress(ctx)
	}
	delays := pace.Jittered(firstRetryDelay, maxRetryDelay)
	closing, failures := s.running.Done(), 0
	for {
		err := s.finishSlots.Do(ctx, func() error { return f.tryFinish(ctx) })
		if err == nil {
			s.journal.remove(f.entry)
			s.unfinished.remove(f.entry)
			s.misplaced.remove(f.entry)
			return
		}
		f.clean = false // the attempt may have partly succeeded
		delay := delays.NextBackOff()
		if errors.Is(err, errPending) && delays.GetElapsedTime() < recoveryTime {
			delay = min(delay, pollInterval)
		} else {
			s.unfinished.add(f.entry, err)
			failures++
		}
		if closing == nil && failures >= failuresWhileClosing && !f.retryWhileClosing(err) {
			return
		}
		select {
		case <-time.After(delay):
		case <-closing:
			closing, failures = nil, 0
			delays.Reset()
		case <-ctx.Done():
			return
		}
	}
}

// retryWhileClosing reports whether Close keeps retrying a file that fails with err. With
// no deadline it waits for a cluster that is down, but does not retry a refusal.
func (f *file) retryWhileClosing(err error) bool {
	_, refused := f.fs.refusal(f.Path, err)
	return !f.store.hasDeadline && !refused
}

// endWriting leaves the file closed, or ready for its lease to be recovered.
func (f *file) endWriting(ctx context.Context) {
	defer f.abandon()
	if !f.created {
		return
	}
	if !f.clean {
		f.record(f.committed.bytes, math.MaxInt64)
	}
	if !f.closed {
		f.closeErr = f.store.finishSlots.Do(ctx, func() error { return f.close(ctx) })
	}
	f.store.counts.Closed.Add(1)
	if f.closeErr == nil {
		return
	}
	if f.clean && ctx.Err() == nil && !errors.Is(f.closeErr, errPending) {
		f.store.counts.Failed.Add(1)
		f.store.log.Warn("closing a file failed; recovering its lease", "file", f.url(), "error", f.closeErr)
	}
	f.clean = false
}

// close is attempted only once. The HDFS client discards its record of the last block in
// the first attempt, so after a failure only lease recovery is reliable.
func (f *file) close(ctx context.Context) error {
	f.closed = true
	return f.call(ctx, func(ctx context.Context) error { return f.out.close(ctx) })
}

// tryFinish makes one attempt to repair and rename a file that is no longer written to.
func (f *file) tryFinish(ctx context.Context) error {
	e, clean := f.entry, f.clean
	uncommitted := f.created && f.committed.bytes == 0
	var size int64 // a call that timed out may still set it
	err := f.call(ctx, func(ctx context.Context) (err error) {
		if !uncommitted {
			size, err = repair(ctx, f.fs, e, clean)
		}
		if err == nil && size == 0 && e.Offset == 0 {
			return f.fs.remove(ctx, e.Path)
		}
		return err
	})
	switch {
	case isMissing(err):
		return f.reportMissing(ctx)
	case err != nil:
		return err
	case size < e.Offset:
		// What is left may end in the middle of a record, so it is neither renamed nor removed.
		f.store.health.ReportLoss(component.Loss{Reason: lossOutputTruncated, Bytes: e.Offset - size},
			"file is shorter than its committed length; it keeps its in-use name", "file", e.url(), "size", size)
		return nil
	case size == 0:
		return nil
	}
	// A missing path in this step may be the destination, so the next attempt checks the file again.
	err = f.call(ctx, func(ctx context.Context) error { return publish(ctx, f.fs, e) })
	if _, refused := f.fs.refusal(e.Path, err); !refused && !isMissing(err) {
		f.maybeRenamed = true
	}
	return err
}

func isMissing(err error) bool {
	return isAny(err, fs.ErrNotExist, syscall.ENOTDIR)
}

// reportMissing reports a file that is no longer at its in-use path, unless it had
// no committed data or is already at its final path.
func (f *file) reportMissing(ctx context.Context) error {
	e := f.entry
	if e.Offset == 0 {
		return nil
	}
	err := f.call(ctx, func(ctx context.Context) error { return checkFree(ctx, f.fs, e.Final) })
	switch {
	case errors.Is(err, fs.ErrExist):
	case err != nil && !isMissing(err):
		return err
	case f.maybeRenamed: // a consumer may have moved it after the rename
		f.store.log.Warn("file not found under its in-use or final name; it may have been renamed and then moved or deleted", "file", e.url())
	default:
		f.store.health.ReportLoss(component.Loss{Reason: lossOutputDeleted, Events: f.committed.events, Bytes: f.committed.bytes},
			"another program moved or deleted a file that was in use", "file", e.url())
	}
	return nil
}

// repair makes sure that a file is closed, truncates any partial write, and returns the
// size of the valid data. It does not truncate a file that has no valid data.
func repair(ctx context.Context, in fileSystem, e entry, closed bool) (size int64, err error) {
	if !closed {
		if err := in.recoverLease(ctx, e.Path); err != nil {
			return 0, err
		}
	}
	info, err := in.stat(ctx, e.Path)
	if err != nil {
		return 0, err
	}
	size = e.validSize(info.Size())
	if size > 0 && size < info.Size() {
		err = in.truncate(ctx, e.Path, size)
	}
	return size, err
}

// publish renames a file to its final name. Another agent would need the same in-use name
// to reach that final name, so it cannot take the name between the check and the rename.
func publish(ctx context.Context, in fileSystem, e entry) error {
	if e.Final == e.Path {
		return nil
	}
	final := e.Final
	if err := checkFree(ctx, in, final); errors.Is(err, fs.ErrExist) {
		final = withRandomSuffix(final)
	} else if err != nil {
		return err
	}
	if path.Dir(final) != path.Dir(e.Path) {
		if err := in.makeDir(ctx, path.Dir(final)); err != nil {
			return err
		}
	}
	return in.rename(ctx, e.Path, final)
}

// withRandomSuffix makes a name unique. It keeps the extension, from which readers choose
// a codec, and shortens the rest if the name would be too long.
func withRandomSuffix(file string) string {
	dir, name := path.Split(file)
	extension := path.Ext(name)
	stem, ending := strings.TrimSuffix(name, extension), "-"+rand.Text()[:8]+extension
	stem = stem[:min(len(stem), max(0, maxNameBytes-len(ending)))]
	return dir + strings.ToValidUTF8(stem, "") + ending
}
