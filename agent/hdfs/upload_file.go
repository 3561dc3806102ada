package hdfs

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"example.com/millrace/internal/pace"
)

// put implements [destination]. It writes the file under its in-use name, and renames it.
// The journal lists it as one uncommitted chunk, so that a partial file is removed after
// a failure or a crash.
func (s *store) put(ctx context.Context, names *series, content *io.SectionReader) error {
	f := s.newFile(names)
	err := f.writeWhole(ctx, content)
	if err == nil {
		s.journal.remove(f.entry)
		s.counts.Closed.Add(1)
		return nil
	}
	s.counts.Failed.Add(1)
	err = fmt.Errorf("cannot write %s: %w", f.url(), err)
	if f.isRefusalOfEvents(err) {
		err = fmt.Errorf("%w: %w", errPathRefused, err)
	}
	s.finishLater(f)
	return err
}

func (f *file) writeWhole(ctx context.Context, content *io.SectionReader) error {
	if err := f.create(ctx); err != nil {
		return err
	}
	f.record(0, content.Size())
	_ = f.store.journal.sync() // monitor reports a failure
	if err := f.updateSharedList(ctx); err != nil {
		return err
	}
	return f.fillAndPublish(ctx, content)
}

// fillAndPublish writes, closes and renames a file that has just been created.
func (f *file) fillAndPublish(ctx context.Context, content *io.SectionReader) error {
	err := f.fill(ctx, content.Size(), func(w io.Writer) error {
		_, err := io.CopyN(w, content, content.Size())
		return err
	})
	if err != nil {
		return err
	}
	e := f.entry
	return f.call(ctx, func(ctx context.Context) error { return publish(ctx, f.fs, e) })
}

// fill writes, syncs and closes a file that has just been created. size is an estimate.
func (f *file) fill(ctx context.Context, size int64, write func(io.Writer) error) error {
	out := bufio.NewWriterSize(fileAppender{ctx, f}, int(min(size, bytesPerCall)))
	if err := write(out); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if err := f.call(ctx, f.out.sync); err != nil {
		return err
	}
	return f.closeAndWait(ctx)
}

// closeAndWait also waits for a cluster that is slow to complete the last block.
func (f *file) closeAndWait(ctx context.Context) error {
	f.closeErr = f.close(ctx)
	if !errors.Is(f.closeErr, errPending) {
		return f.closeErr
	}
	path := f.Path
	return f.call(ctx, func(ctx context.Context) error {
		return retryOn(ctx, errPending, pace.Exact(pollInterval, pollInterval), func() error { return f.fs.recoverLease(ctx, path) })
	})
}
