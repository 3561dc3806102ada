package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/cenkalti/backoff/v4"
)

// put implements [destination]. It writes the file under its in-use name, and renames it.
// The journal lists it as one uncommitted chunk, so that a partial file is removed after
// a failure or a crash.
func (s *store) put(ctx context.Context, names *series, content *io.SectionReader) error {
	f := s.newFile(names)
	err := f.writeWhole(ctx, content)
	if err == nil {
		s.journal.remove(f.entry)
		s.counts.closed.Add(1)
		return nil
	}
	s.counts.failed.Add(1)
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
	f.created = true
	f.store.counts.created.Add(1)
	f.record(0, content.Size())
	f.store.journal.sync()
	if err := f.share(ctx); err != nil {
		return err
	}
	return f.fillAndPublish(ctx, content)
}

// fillAndPublish writes, closes and renames a file that has just been created.
func (f *file) fillAndPublish(ctx context.Context, content *io.SectionReader) error {
	part := make([]byte, min(content.Size(), bytesPerCall))
	for left := content.Size(); left > 0; left -= int64(len(part)) {
		part = part[:min(left, bytesPerCall)]
		if _, err := io.ReadFull(content, part); err != nil {
			return err
		}
		if err := f.call(ctx, func(ctx context.Context) error { return f.out.write(ctx, part) }); err != nil {
			return err
		}
	}
	if err := f.call(ctx, f.out.sync); err != nil {
		return err
	}
	if err := f.closeAndWait(ctx); err != nil {
		return err
	}
	e := f.entry
	if err := f.call(ctx, func(ctx context.Context) error { return publish(ctx, f.fs, e) }); err != nil {
		return err
	}
	f.out.abandon()
	return nil
}

// closeAndWait also waits for a cluster that is slow to complete the last block.
func (f *file) closeAndWait(ctx context.Context) error {
	f.closeErr = f.close(ctx)
	if !errors.Is(f.closeErr, errPending) {
		return f.closeErr
	}
	path := f.Path
	return f.call(ctx, func(ctx context.Context) error {
		return retryOn(ctx, errPending, backoff.NewConstantBackOff(pollInterval), func() error { return f.fs.recoverLease(ctx, path) })
	})
}
