// Package hdfs has the sink that writes events to files in HDFS, in S3 or on a local
// disk, in directories chosen by their timestamps and headers.
//
// The sink chooses each event's file, encodes the event, and decides when to roll. A
// [fileWriter] does the rest: the [appender] commits each transaction's part of a file,
// and the [uploader] commits only finished files.
package hdfs

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"path"
	"sync/atomic"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/agent/internal/bucketpath"
	"example.com/millrace/event"
)

// SinkType returns the hdfs sink, for a [component.Registry].
func SinkType() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name:    "hdfs",
		Aliases: []string{"org.apache.flume.sink.hdfs.HDFSEventSink"},
		Help: "Writes events to files in HDFS, in S3 or on a local disk, in directories chosen by their timestamps and headers. " +
			"It commits only what is on disk, and never replaces a file. After a crash, it repairs and renames the files that it left open. " +
			"See [HDFS](hdfs.md) and [S3](s3.md).",
		InFlume: component.FlumeBatchSize(100, "hdfs.batchSize"),
		New:     func() component.Sink { return newSink() },
	}
}

type sink struct {
	settings
	serializer component.Serializer
	// wholeFiles is set if the format or the destination cannot commit part of a file.
	wholeFiles           bool
	hasWholeFileDefaults bool // whether that has changed the default of a roll key
	// lastRefusal is when the path of a whole file was last refused. It outlives a restart of the sink.
	lastRefusal atomic.Pointer[time.Time]

	objects *objectStore // nil unless the path is in S3
	writer  fileWriter

	// lockSlot guards the fields below against the timers. It is held while calls wait, and a
	// timer that waited for a sync.Mutex would stop the fake clock of testing/synctest.
	lockSlot background.Semaphore
	buckets  map[string]*bucket
	recent   list.List // of buckets, most recently used first
	key      []byte

	// halvings is how many times the batch size is halved, while a batch needs more open
	// files than the system allows.
	halvings atomic.Int32
}

func newSink() *sink {
	return &sink{settings: settings{rollSize: notSet, rollCount: notSet}, lockSlot: make(background.Semaphore, 1)}
}

// A fileWriter takes a sink's encoded files to their destination, from Open to Close.
type fileWriter interface {
	// These are the sink's methods of the same names.
	write(ctx context.Context, batch *component.Batch) error
	sync(ctx context.Context) error
	close(ctx context.Context) error

	// The sink calls these with its lock held.

	// newFile begins the next file of b. The sink sets its encoder.
	newFile(b *bucket) *fileEncoder
	// added notes that e has been encoded in b's open file.
	added(b *bucket, e *event.Event) error
	// endFile takes over a file that gets no more events.
	endFile(w *fileEncoder) error
}

// A bucket is a directory and a prefix. It has at most one open file.
type bucket struct {
	key     string
	series  *series
	element *list.Element // in the sink's recent
	open    *fileEncoder  // nil between files
}

func (s *sink) lock() { s.lockSlot <- struct{}{} }

func (s *sink) unlock() { s.lockSlot.Release() }

func (s *sink) BatchSize() int { return max(1, s.batchSize>>s.halvings.Load()) }

func (s *sink) Open(ctx context.Context) error {
	s.lock()
	defer s.unlock()
	s.buckets = map[string]*bucket{}
	s.recent.Init()
	if s.objects != nil {
		if err := s.objects.connect(ctx); err != nil {
			return err
		}
		s.writer = newUploader(s, s.objects)
		return nil
	}
	store, err := openStore(ctx, &s.storeSettings)
	switch {
	case err != nil:
		return err
	case s.wholeFiles:
		s.writer = newUploader(s, store)
	default:
		s.writer = &appender{sink: s, store: store}
	}
	return nil
}

func (s *sink) Write(ctx context.Context, batch *component.Batch) error {
	return s.writer.write(ctx, batch)
}

func (s *sink) Sync(ctx context.Context) error { return s.writer.sync(ctx) }

func (s *sink) Close(ctx context.Context) error { return s.writer.close(ctx) }

func (s *sink) writeEvents(batch *component.Batch) error {
	for i := range batch.Events {
		if err := s.writeEvent(batch, &batch.Events[i]); err != nil {
			return err
		}
	}
	return nil
}

// writeEvent encodes e, or refuses it if it can never be written. An error is the sink's failure.
func (s *sink) writeEvent(batch *component.Batch, e *event.Event) error {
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
	names, err := s.naming.seriesOf(e)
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
		w = s.writer.newFile(b)
		w.created = time.Now()
		w.encoder, err = s.serializer.NewEncoder(w)
		if err != nil {
			return err
		}
		b.open = w
	}
	if err := w.encoder.Encode(e); err != nil {
		return err
	}
	w.events++
	w.bodyBytes += int64(len(e.Body))
	if w.keepsEvents {
		w.kept = append(w.kept, batchEvent{batch, *e})
	}
	return s.writer.added(b, e)
}

// roll closes the bucket's file, with any events that the transaction has in it.
func (s *sink) roll(b *bucket) error {
	w := b.open
	if w == nil {
		return nil
	}
	if err := s.writer.endFile(w); err != nil {
		return err
	}
	b.open = nil
	if w.rollTimer != nil {
		w.rollTimer.Stop()
	}
	return nil
}

// removeBucket closes the bucket's file, without the events of an open transaction.
func (s *sink) removeBucket(b *bucket) {
	if b.open != nil {
		b.open.inTransaction = false
		_ = s.roll(b) // an uploader reports the failure itself, and an appender sends nothing
	}
	delete(s.buckets, b.key)
	s.recent.Remove(b.element)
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
	s.lock()
	defer s.unlock()
	// A file in a transaction is scheduled again at the commit.
	if b.open == w && !w.inTransaction && !w.rollAt.After(time.Now()) {
		s.removeBucket(b)
	}
}
