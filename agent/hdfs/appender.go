package hdfs

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/event"
)

// An appender buffers a transaction's bytes in memory, and appends them to each file as
// one chunk. The chunk's offset and length are first recorded in a journal. So after any
// failure the file can be truncated to its last valid length, with no knowledge of its format.
type appender struct {
	*sink
	store *store
	tx    *transaction // guarded by the sink's lock
}

func (a *appender) write(ctx context.Context, batch *component.Batch) error {
	a.lock()
	defer a.unlock()
	if a.tx == nil {
		a.tx = a.store.begin()
	}
	defer cancelAfter(ctx, a.tx.cancel)()
	if err := a.writeEvents(batch); err != nil {
		return a.fail(err)
	}
	return nil
}

func (a *appender) newFile(b *bucket) *fileEncoder {
	return &fileEncoder{file: a.store.newFile(b.series), keepsEvents: true}
}

func (a *appender) added(b *bucket, _ *event.Event) error {
	if !b.open.inTransaction {
		b.open.inTransaction = true
		a.tx.buckets = append(a.tx.buckets, b)
	}
	return nil
}

func (a *appender) endFile(w *fileEncoder) error {
	if w.inTransaction {
		return a.tx.send(w, true)
	}
	a.store.finishLater(w.file)
	return nil
}

// manyFiles is the number of buckets at which a failure gets the advice to lower the limit.
const manyFiles = 100

// fail rolls back, and adds any advice to err.
func (a *appender) fail(err error) error {
	if isAny(err, errNoDataNodes, syscall.EMFILE, syscall.ENFILE) {
		// The headers of a single batch can need more files than can be open at once.
		if len(a.buckets) > 1 && a.BatchSize() > 1 {
			a.halvings.Add(1)
		}
		if len(a.buckets) >= manyFiles {
			err = fmt.Errorf("%w; %d buckets are in use, so try a lower %s", err, len(a.buckets), keyMaxOpenFiles)
		}
	}
	a.rollBack()
	return err
}

// rollBack undoes the open transaction and closes every file. What broke one
// file has usually broken the others, which would each fail a transaction in turn.
func (a *appender) rollBack() {
	if a.tx != nil {
		a.tx.end()
		a.tx = nil
	}
	for _, b := range a.buckets {
		a.removeBucket(b)
	}
}

func (a *appender) sync(ctx context.Context) error {
	a.lock()
	defer a.unlock()
	tx := a.tx
	if tx == nil {
		return nil
	}
	defer cancelAfter(ctx, tx.cancel)()
	open, err := a.sendOpen()
	if err == nil {
		err = tx.commit()
	}
	if err != nil {
		return a.fail(err)
	}
	tx.end()
	a.tx = nil
	a.halvings.Store(max(0, a.halvings.Load()-1))
	now := time.Now()
	for _, b := range open {
		b.open.file.commit()
		if b.open.file.refused {
			a.removeBucket(b)
		} else {
			a.scheduleRoll(b, now)
		}
	}
	return nil
}

// sendOpen sends the transaction's events in the files that stay open.
func (a *appender) sendOpen() (sent []*bucket, err error) {
	for _, b := range a.tx.buckets {
		if w := b.open; w != nil && w.inTransaction {
			if err := a.tx.send(w, false); err != nil {
				return nil, err
			}
			w.inTransaction = false
			sent = append(sent, b)
		}
	}
	return sent, nil
}

func (a *appender) close(ctx context.Context) error {
	a.lock()
	defer a.unlock()
	if a.tx != nil {
		a.tx.cancel() // so that the rollback does not wait for its writes
	}
	a.rollBack()
	return a.store.close(ctx)
}
