package hdfs

import (
	"context"
	"slices"
	"sync"

	"example.com/millrace/agent/component"
)

// A transaction holds the writes between two calls of Sync.
type transaction struct {
	store  *store
	ctx    context.Context
	cancel context.CancelFunc

	buckets []*bucket // those written to; a bucket's file may have been rolled since
	sent    []*file

	appends sync.WaitGroup
	// failure records the first error as its cause. It is separate from ctx, because
	// canceling the other appends would close their sessions.
	failure context.Context
	fail    context.CancelCauseFunc

	ended     chan struct{}
	committed bool // set before ended is closed
}

func (s *store) begin() *transaction {
	t := &transaction{store: s, ended: make(chan struct{})}
	t.ctx, t.cancel = context.WithCancel(s.ctx)
	t.failure, t.fail = context.WithCancelCause(context.Background())
	return t
}

// cancelAfter calls cancel a grace period after ctx ends, unless stop is called first. The
// grace period lets a healthy transaction commit during shutdown. A rollback would have
// to truncate files, which takes HDFS several seconds.
func cancelAfter(ctx context.Context, cancel func()) (stop func()) {
	later, release := component.Outlive(ctx, 0.5)
	unwatch := context.AfterFunc(later, cancel)
	return func() {
		unwatch()
		release()
	}
}

// send begins to append what w holds to its file, once there is a free slot. If
// that is the file's last chunk, t takes over the file, unless send fails.
func (t *transaction) send(w *fileEncoder, last bool) error {
	c, err := w.flush()
	if err != nil {
		return err
	}
	s, f := t.store, w.file
	if err := s.writeSlots.Acquire(t.ctx); err != nil {
		return err
	}
	if err := context.Cause(t.failure); err != nil {
		s.writeSlots.Release()
		return err
	}
	t.sent = append(t.sent, f)
	t.appends.Add(1)
	s.goroutines.Go(&s.workers, func() {
		failure := errPanicked // a file is finished after a panic too
		s.goroutines.Run(func() { failure = t.append(f, c) })
		if failure != nil {
			t.fail(failure)
		}
		t.appends.Done()
		// Closing within the slot bounds the connections to DataNodes, however many
		// files a transaction fills.
		if last && failure == nil && !f.refused {
			f.closeErr = f.close(s.ctx)
		}
		s.writeSlots.Release()
		if last {
			<-t.ended
			if t.committed {
				f.commit()
			}
			f.finish(s.ctx)
		}
	})
	return nil
}

// append writes c to f, or refuses its events. An error fails t.
func (t *transaction) append(f *file, c chunk) error {
	err := f.append(t.ctx, c)
	switch {
	case err == nil:
		// After an error, a late call may still read the buffer.
		c.data.Reset()
		buffers.Put(c.data)
	case len(c.firstEvents) > 0 && f.isRefusalOfEvents(err):
		// A file with commits fails the transaction instead, and the next one begins a new file.
		f.refused = true
		refuseAll(c.firstEvents, err)
		return nil
	}
	return err
}

// commit waits until everything that was sent is durable, with the journal's entries for
// new files. The caller then commits the files that stay open.
func (t *transaction) commit() error {
	t.appends.Wait()
	if err := context.Cause(t.failure); err != nil {
		return err
	}
	if err := t.store.list.confirm(t.ctx, t.sent); err != nil {
		return err
	}
	if slices.ContainsFunc(t.sent, func(f *file) bool { return f.committed.chunks == 0 }) {
		_ = t.store.journal.sync() // monitor reports a failure
	}
	t.committed = true
	return nil
}

// end waits for the appends, after which the sink owns the open files again.
func (t *transaction) end() {
	t.appends.Wait()
	t.cancel()
	close(t.ended)
}
