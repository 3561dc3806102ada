package hdfs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/agent/internal/membudget"
	"example.com/millrace/event"
)

const (
	// stagingMemory is shared by a sink's open files and their encoders.
	stagingMemory = 32 << 20
	// keepEventsTime is how long after a refused path new files keep their events. It
	// outlasts any open file, so a path that stays refused renews it in time.
	keepEventsTime = 2 * component.MaxDeferTime
	// keptEventBytes is the memory of a kept event, besides its headers and body.
	keptEventBytes = 128
)

// A destination stores whole files. It is safe for concurrent use.
type destination interface {
	// put returns nil once content is durable under an unused name of the series. Readers
	// never see part of it under that name. The error wraps errPathRefused if the files of
	// other buckets may still be accepted.
	put(ctx context.Context, names *series, content *io.SectionReader) error
	close(ctx context.Context) error
}

var errPathRefused = errors.New("the destination refuses this path")

// A converter is a serializer whose encoders write an intermediate format.
type converter interface {
	// Convert writes the file for all that one encoder wrote. It is safe for concurrent use.
	Convert(ctx context.Context, dst io.Writer, encoded io.Reader) error
}

// An uploader stages each file locally until it is rolled, and then stores it whole. It
// defers every batch, and finishes one when all the files with its events are stored.
//
// After any failure it is closed, and the agent writes the open batches again.
type uploader struct {
	*sink
	destination destination
	dir         string // for staged files
	maxMemory   int

	ctx     context.Context // ends all uploads; its cause is the first failure
	cancel  context.CancelCauseFunc
	slots   background.Semaphore // bounds the rolled files, and so their memory and descriptors
	uploads sync.WaitGroup

	// The sink's lock guards these.
	batch        *openBatch // the one being written
	touched      []*bucket  // by that batch
	memory       int        // of the open files
	tinyInARow   int        // syncs that found only tiny files
	warnedOfTiny time.Time
}

// An openBatch counts what a deferred batch is waiting for.
type openBatch struct {
	waiting atomic.Int32
	finish  func(error)
}

func (b *openBatch) release(err error) {
	if b.waiting.Add(-1) == 0 || err != nil {
		b.finish(err)
	}
}

func newUploader(s *sink, to destination) *uploader {
	u := &uploader{
		sink: s, destination: to, dir: filepath.Join(s.stateDir, "staging"),
		maxMemory: membudget.Share(stagingMemory, 8), slots: make(background.Semaphore, s.concurrency),
	}
	u.ctx, u.cancel = context.WithCancelCause(context.Background())
	_ = os.RemoveAll(u.dir) // a crash may have left files, which only use space
	return u
}

func (u *uploader) interrupt() { u.cancel(nil) }

func (u *uploader) write(ctx context.Context, batch *component.Batch) error {
	// A timer may hold the lock while it waits for a slot.
	defer cancelAfter(ctx, u.interrupt)()
	u.lock()
	defer u.unlock()
	u.batch = &openBatch{finish: batch.Defer()}
	u.batch.waiting.Store(1)
	err := cmp.Or(context.Cause(u.ctx), errPanicked)
	defer func() {
		u.batch.release(err)
		if err != nil {
			u.cancel(err)
		}
	}()
	if u.ctx.Err() == nil {
		err = u.stage(batch)
	}
	return err
}

// stage writes the batch to staged files, and rolls those that are then full.
func (u *uploader) stage(batch *component.Batch) error {
	u.touched = u.touched[:0]
	if err := u.writeEvents(batch); err != nil {
		return err
	}
	now := time.Now()
	for _, b := range u.touched {
		switch w := b.open; {
		case w == nil:
		case u.isFull(w) || w.staged.keptBytes > u.maxMemory/4:
			if err := u.roll(b); err != nil {
				return err
			}
		default:
			u.scheduleRoll(b, now)
		}
	}
	return nil
}

func (u *uploader) newFile(b *bucket) *fileEncoder {
	refused := u.lastRefusal.Load()
	keepsEvents := refused != nil && time.Since(*refused) < keepEventsTime
	return &fileEncoder{staged: &stagedFile{names: b.series, dir: u.dir}, keepsEvents: keepsEvents}
}

func (u *uploader) added(b *bucket, e *event.Event) error {
	f := b.open.staged
	if n := len(f.batches); n == 0 || f.batches[n-1] != u.batch {
		u.batch.waiting.Add(1)
		f.batches, u.touched = append(f.batches, u.batch), append(u.touched, b)
	}
	if b.open.keepsEvents {
		f.keptBytes += e.Size() + keptEventBytes
	}
	f.encoderBytes += e.Size()
	u.count(f, f.memory())
	if u.memory > u.maxMemory {
		return u.freeMemory()
	}
	return nil
}

func (u *uploader) count(f *stagedFile, memory int) {
	u.memory += memory - f.counted
	f.counted = memory
}

// freeMemory moves the largest files to the disk, until half of the memory is free. It
// rolls those that keep their events.
func (u *uploader) freeMemory() error {
	open := slices.DeleteFunc(slices.Collect(maps.Values(u.buckets)), func(b *bucket) bool { return b.open == nil })
	slices.SortFunc(open, func(a, b *bucket) int { return cmp.Compare(b.open.staged.counted, a.open.staged.counted) })
	for _, b := range open {
		if u.memory <= u.maxMemory/2 {
			break
		}
		w := b.open
		if w.keepsEvents {
			if err := u.roll(b); err != nil {
				return err
			}
			continue
		}
		if err := w.encoder.Flush(); err != nil {
			return err
		}
		if err := w.staged.spill(); err != nil {
			return err
		}
		w.staged.buffer, w.staged.encoderBytes = nil, 0
		u.count(w.staged, 0)
	}
	return nil
}

// endFile begins to store a file, once there is a free slot.
func (u *uploader) endFile(w *fileEncoder) error {
	f := w.staged
	u.count(f, 0)
	done := func(err error) {
		f.discard()
		for _, batch := range f.batches {
			batch.release(err)
		}
		f.batches = nil
	}
	if w.events == 0 {
		done(nil)
		return nil
	}
	err := u.ctx.Err()
	if err == nil {
		err = u.slots.Acquire(u.ctx)
	}
	if err != nil {
		done(context.Cause(u.ctx))
		return context.Cause(u.ctx)
	}
	u.goroutines.Go(&u.uploads, func() {
		defer u.slots.Release()
		err := errPanicked
		defer func() {
			if err != nil {
				u.cancel(err)
				err = context.Cause(u.ctx)
			}
			done(err)
		}()
		err = u.upload(w)
	})
	return nil
}

// upload stores a file, or refuses its events.
//
// Files do not usually keep their events, so the first refusal of a path is a failure. When
// the events are written again, all files keep them, since any number of paths may be refused.
func (u *uploader) upload(w *fileEncoder) error {
	if err := w.encoder.Flush(); err != nil {
		return err
	}
	f := w.staged
	if c, ok := u.serializer.(converter); ok {
		if err := f.convert(u.ctx, c); err != nil {
			return err
		}
	}
	err := f.read(func(content *io.SectionReader) error { return u.destination.put(u.ctx, f.names, content) })
	if !errors.Is(err, errPathRefused) {
		return err
	}
	u.lastRefusal.Store(new(time.Now()))
	if !w.keepsEvents {
		return err
	}
	refuseAll(w.kept, err)
	return nil
}

func (u *uploader) sync(ctx context.Context) error {
	defer cancelAfter(ctx, u.interrupt)()
	u.lock()
	defer u.unlock()
	var files int
	var bodyBytes int64
	for _, b := range u.buckets {
		if b.open != nil {
			files, bodyBytes = files+1, bodyBytes+b.open.bodyBytes
		}
		u.removeBucket(b)
	}
	u.noteEarlyFinish(files, bodyBytes)
	u.uploads.Wait()
	return context.Cause(u.ctx)
}

// close discards the files that are not stored.
func (u *uploader) close(ctx context.Context) error {
	u.interrupt()
	u.lock()
	defer u.unlock()
	for _, b := range u.buckets {
		u.removeBucket(b)
	}
	u.uploads.Wait()
	return u.destination.close(ctx)
}
