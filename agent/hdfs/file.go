package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"
)

const (
	// bytesPerCall is how much one call writes. The timeout is for each call, so a large
	// event on a slow link does not fail while it makes progress.
	bytesPerCall = 1 << 20
	// maxTakenNames is how many existing names are skipped before creating a file fails.
	maxTakenNames = 100
)

// An extent is the size of a file.
type extent struct{ bytes, chunks, events, bodyBytes int64 }

// A file is one output file, from before it is created until it has its final name.
// Only one goroutine uses it at a time.
type file struct {
	store *store
	fs    fileSystem
	caller
	series *series // nil for a file left by a previous run

	entry
	listed   bool   // whether entry is in the journal
	out      output // use it only through the caller, since a timed-out call may be using it
	created  bool
	refused  bool  // whether the file system refused its first chunk
	closed   bool  // whether close has been attempted
	closeErr error // from that attempt
	// maybeRenamed is whether a rename may have succeeded although it returned an error.
	maybeRenamed bool
	generation   int // of the shared list that first had it; 0 until then

	written, committed extent
	// clean is whether the file is known to end where it was committed.
	clean bool
}

// append writes a chunk durably, and creates the file if necessary.
func (f *file) append(ctx context.Context, c chunk) error {
	f.clean = false
	if !f.created {
		if err := f.create(ctx); err != nil {
			f.store.counts.Failed.Add(1)
			return fmt.Errorf("cannot create %s: %w", f.url(), err)
		}
	}
	f.record(f.written.bytes, int64(c.data.Len()))
	err := f.updateSharedList(ctx)
	if err == nil {
		err = f.write(ctx, c.data.Bytes())
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", f.url(), err)
	}
	if err := f.out.misplaced(); err != nil {
		f.store.misplaced.add(f.entry, err)
	}
	f.written.chunks++
	f.written.events, f.written.bodyBytes = c.totalEvents, c.totalBodyBytes
	return nil
}

func (f *file) write(ctx context.Context, data []byte) error {
	if _, err := (fileAppender{ctx, f}).Write(data); err != nil {
		return err
	}
	return f.call(ctx, f.out.sync)
}

// A fileAppender is a file as an [io.Writer]. It counts the bytes as written.
type fileAppender struct {
	ctx  context.Context
	file *file
}

func (a fileAppender) Write(data []byte) (int, error) {
	f := a.file
	for part := range slices.Chunk(data, bytesPerCall) {
		if err := f.call(a.ctx, func(ctx context.Context) error { return f.out.write(ctx, part) }); err != nil {
			return 0, err
		}
	}
	f.written.bytes += int64(len(data))
	return len(data), nil
}

// abandon frees the output, once no call is using it.
func (f *file) abandon() {
	f.afterCalls(func() {
		if f.out != nil {
			f.out.abandon()
		}
	})
}

// create skips names that are already taken, for example by another agent.
func (f *file) create(ctx context.Context) error {
	for taken := int64(0); ; taken++ {
		err := f.listAndCreate(ctx)
		if err == nil {
			f.created = true
			f.store.counts.Created.Add(1)
		}
		if !errors.Is(err, fs.ErrExist) || ctx.Err() != nil || taken == maxTakenNames {
			return err
		}
		f.Path, f.Final = f.series.names(f.series.skip(time.Now().UnixMilli(), taken*taken))
	}
}

// listAndCreate fails with fs.ErrExist if either of the file's names is taken.
func (f *file) listAndCreate(ctx context.Context) error {
	e := f.entry
	if err := f.call(ctx, func(ctx context.Context) error { return checkFree(ctx, f.fs, e.Final) }); err != nil {
		return err
	}
	isNew := f.store.journal.add(e)
	if !isNew {
		return fs.ErrExist
	}
	err := f.createOutput(ctx)
	f.listed = err == nil || errors.Is(err, errInDoubt) && !errors.Is(err, fs.ErrExist)
	if !f.listed {
		f.store.journal.remove(e)
	}
	return err
}

// createOutput creates the file at f.Path, and its directories if necessary.
func (f *file) createOutput(ctx context.Context) error {
	name := f.Path
	return f.call(ctx, func(ctx context.Context) (err error) {
		f.out, err = f.fs.create(ctx, name)
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		err = f.fs.makeDir(ctx, path.Dir(name))
		if errors.Is(err, fs.ErrExist) { // the caller would take this to mean that the file's name is taken
			return fmt.Errorf("%s is not a directory: %w", path.Dir(name), fs.ErrInvalid)
		}
		if err == nil {
			f.out, err = f.fs.create(ctx, name)
		}
		return err
	})
}

// checkFree fails with fs.ErrExist if path is taken.
func checkFree(ctx context.Context, in fileSystem, path string) error {
	_, err := in.stat(ctx, path)
	switch {
	case err == nil:
		return fs.ErrExist
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return err
}

// isRefusalOfEvents reports whether err means that the file system refuses a path that
// depends on the events, so that other buckets may still be writable.
func (f *file) isRefusalOfEvents(err error) bool {
	limited, refused := f.fs.refusal(f.Path, err)
	return refused && !errors.Is(err, errInDoubt) && f.series.isChosenByEvent(limited)
}

// commit records the file's length, so that a later run can detect missing data.
func (f *file) commit() {
	if f.refused {
		return
	}
	f.committed, f.clean = f.written, true
	f.record(f.committed.bytes, 0)
}

func (f *file) record(offset, length int64) {
	f.Offset, f.Length = offset, length
	f.store.journal.update(f.entry)
}
