// Package hdfs has the sink that writes events to files in HDFS or on a local
// disk, in directories chosen by their timestamps and headers.
//
// A transaction's bytes are buffered in memory, and appended to each file as one chunk.
// The chunk's offset and length are first recorded in a journal. So after any failure
// the file can be truncated to its last valid length, with no knowledge of its format.
package hdfs

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"path"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/bucketpath"
	"example.com/millrace/event"
)

// SinkType returns the hdfs sink, for a [component.Registry].
func SinkType() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name:    "hdfs",
		Aliases: []string{"org.apache.flume.sink.hdfs.HDFSEventSink"},
		Help: "Writes events to files in HDFS or on a local disk, in directories chosen by their timestamps and headers. " +
			"It commits only what is on disk, and never replaces a file. After a crash, it repairs and renames the files that it left open. " +
			"See [HDFS](hdfs.md).",
		InFlume: component.FlumeBatchSize(100, "hdfs.batchSize"),
		New:     func() component.Sink { return &sink{} },
	}
}

type sink struct {
	settings
	naming     naming
	serializer component.Serializer

	mu      sync.Mutex // guards the fields below against the timers
	store   *store
	buckets map[string]*bucket
	recent  list.List // of buckets, most recently used first
	tx      *transaction
	key     []byte

	// halvings is how many times the batch size is halved, while a batch needs more open
	// files than the system allows.
	halvings atomic.Int32
}

// A bucket is a directory and a prefix. It has at most one open file.
type bucket struct {
	key     string
	series  *series
	element *list.Element // in the sink's recent
	open    *fileEncoder  // nil between files
}

func (s *sink) BatchSize() int { return max(1, s.batchSize>>s.halvings.Load()) }

func (s *sink) Open(ctx context.Context) error {
	store, err := openStore(ctx, &s.storeSettings)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store, s.buckets = store, map[string]*bucket{}
	s.recent.Init()
	return err
}

func (s *sink) Write(ctx context.Context, batch *component.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tx == nil {
		s.tx = s.store.begin()
	}
	defer s.tx.cancelAfter(ctx)()
	for i := range batch.Events {
		if err := s.write(batch, &batch.Events[i]); err != nil {
			return s.fail(err)
		}
	}
	return nil
}

// write encodes e, or refuses it if it can never be written. An error is the sink's failure.
func (s *sink) write(batch *component.Batch, e *event.Event) error {
	b, err := s.bucketOf(e)
	if err != nil {
		batch.Refuse(component.Refusal{Event: *e, Err: withPathAdvice(err)})
		return nil
	}
	if len(s.buckets) > s.maxOpenFiles {
		oldest := s.recent.Back().Value.(*bucket)
		if err := s.roll(oldest); err != nil {
			return err
		}
		s.removeBucket(oldest)
	}
	if b.open != nil && s.isFull(b.open) {
		if err := s.roll(b); err != nil {
			return err
		}
	}
	err = s.encode(b, batch, e)
	if err != nil && errors.Is(err, component.ErrNewFile) {
		if err := s.roll(b); err != nil {
			return err
		}
		err = s.encode(b, batch, e)
	}
	if err != nil && errors.Is(err, component.ErrUnfit) {
		if b.open == nil || b.open.events == 0 {
			s.removeBucket(b)
		}
		batch.Refuse(component.Refusal{Event: *e, Err: err})
		return nil
	}
	return err
}

func (s *sink) isFull(w *fileEncoder) bool {
	return 0 < s.rollCount && s.rollCount <= w.events || 0 < s.rollSize && s.rollSize <= w.bodyBytes
}

// bucketOf finds or adds the bucket of e. It fails only if e has no usable path.
func (s *sink) bucketOf(e *event.Event) (*bucket, error) {
	key, split, err := s.naming.appendKey(s.key[:0], e)
	s.key = key
	if err != nil {
		return nil, err
	}
	if latest := s.recent.Front(); latest != nil {
		if b := latest.Value.(*bucket); b.key == string(key) {
			return b, nil
		}
	}
	if b := s.buckets[string(key)]; b != nil {
		s.recent.MoveToFront(b.element)
		return b, nil
	}

	b := &bucket{key: string(key)}
	b.series, err = s.naming.newSeries(b.key, split)
	if err != nil {
		return nil, err
	}
	s.buckets[b.key], b.element = b, s.recent.PushFront(b)
	return b, nil
}

// Locate returns the final name of e's file, with a star for its number.
func (s *sink) Locate(e *event.Event) (string, error) {
	key, split, err := s.naming.appendKey(nil, e)
	var names *series
	if err == nil {
		names, err = s.naming.newSeries(string(key), split)
	}
	if err != nil {
		return "", withPathAdvice(err)
	}
	return s.root + path.Clean(names.dir+names.prefix+".*"+names.ending), nil
}

// withPathAdvice adds the fix to the error of an event that has no usable path.
func withPathAdvice(cause error) error {
	advice := "correct the header with an interceptor, or remove it from " + keyPath + " and " + keyFilePrefix
	switch {
	case errors.Is(cause, bucketpath.ErrNoTimestamp):
		advice = "to use the arrival time for such events, give the source a timestamp interceptor with preserveExisting = true"
	case errors.Is(cause, bucketpath.ErrTimestamp):
		advice = "make the sender use milliseconds, or extract the time from the body with a regex_extractor or json_header interceptor"
	}
	return fmt.Errorf("%w; %s", cause, advice)
}

func (s *sink) encode(b *bucket, batch *component.Batch, e *event.Event) (err error) {
	w := b.open
	if w == nil {
		w = &fileEncoder{file: s.store.newFile(b.series), created: time.Now()}
		w.encoder, err = s.serializer.NewEncoder(w)
		if err != nil {
			return err
		}
		b.open = w
	}
	if err := w.encode(batch, e); err != nil {
		return err
	}
	if !w.inTransaction {
		w.inTransaction = true
		s.tx.buckets = append(s.tx.buckets, b)
	}
	return nil
}

// roll closes the bucket's file, with any events that the transaction has in it.
func (s *sink) roll(b *bucket) error {
	w := b.open
	if w == nil {
		return nil
	}
	if !w.inTransaction {
		s.store.finishLater(w.file)
	} else if err := s.tx.send(w, true); err != nil {
		return err
	}
	b.open = nil
	if w.rollTimer != nil {
		w.rollTimer.Stop()
	}
	return nil
}

// removeBucket closes the bucket's file, and discards its uncommitted events.
func (s *sink) removeBucket(b *bucket) {
	if b.open != nil {
		b.open.inTransaction = false
		_ = s.roll(b) // only sending can fail
	}
	delete(s.buckets, b.key)
	s.recent.Remove(b.element)
}

// manyFiles is the number of buckets at which a failure gets the advice to lower the limit.
const manyFiles = 100

// fail rolls back, and adds any advice to err.
func (s *sink) fail(err error) error {
	if isAny(err, errNoDataNodes, syscall.EMFILE, syscall.ENFILE) {
		// The headers of a single batch can need more files than can be open at once.
		if len(s.buckets) > 1 && s.BatchSize() > 1 {
			s.halvings.Add(1)
		}
		if len(s.buckets) >= manyFiles {
			err = fmt.Errorf("%w; %d buckets are in use, so try a lower %s", err, len(s.buckets), keyMaxOpenFiles)
		}
	}
	s.rollBack()
	return err
}

// rollBack undoes the open transaction and closes every file. What broke one
// file has usually broken the others, which would each fail a transaction in turn.
func (s *sink) rollBack() {
	if s.tx != nil {
		s.tx.end()
		s.tx = nil
	}
	for _, b := range s.buckets {
		s.removeBucket(b)
	}
}

func (s *sink) Sync(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	tx := s.tx
	if tx == nil {
		return nil
	}
	defer tx.cancelAfter(ctx)()
	open, err := s.sendOpen()
	if err == nil {
		err = tx.commit()
	}
	if err != nil {
		return s.fail(err)
	}
	tx.end()
	s.tx = nil
	s.halvings.Store(max(0, s.halvings.Load()-1))
	now := time.Now()
	for _, b := range open {
		s.scheduleRoll(b, now)
	}
	return nil
}

// sendOpen sends the transaction's events in the files that stay open.
func (s *sink) sendOpen() (sent []*bucket, err error) {
	for _, b := range s.tx.buckets {
		if w := b.open; w != nil && w.inTransaction {
			if err := s.tx.send(w, false); err != nil {
				return nil, err
			}
			w.inTransaction = false
			sent = append(sent, b)
		}
	}
	return sent, nil
}

// scheduleRoll sets the time at which a file that was just written is rolled.
func (s *sink) scheduleRoll(b *bucket, now time.Time) {
	w := b.open
	if s.rollInterval > 0 {
		w.rollAt = w.created.Add(s.rollInterval)
	}
	if idle := now.Add(s.idleTimeout); s.idleTimeout > 0 && (s.rollInterval <= 0 || idle.Before(w.rollAt)) {
		w.rollAt = idle
	}
	switch {
	case w.file.refused:
		s.removeBucket(b)
	case w.rollAt.IsZero():
	case !w.rollAt.After(now):
		s.removeBucket(b)
	case w.rollTimer == nil:
		w.rollTimer = s.goroutines.AfterFunc(w.rollAt.Sub(now), func() { s.rollIfDue(b, w) })
	default:
		w.rollTimer.Reset(w.rollAt.Sub(now))
	}
}

func (s *sink) rollIfDue(b *bucket, w *fileEncoder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A file in a transaction is scheduled again at the commit.
	if b.open == w && !w.inTransaction && !w.rollAt.After(time.Now()) {
		s.removeBucket(b)
	}
}

func (s *sink) Close(ctx context.Context) error {
	s.interrupt()
	return s.store.close(ctx)
}

// interrupt closes every file without waiting for the open transaction's writes.
func (s *sink) interrupt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tx != nil {
		s.tx.cancel()
	}
	s.rollBack()
}
