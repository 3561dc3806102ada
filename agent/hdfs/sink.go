// Package hdfs has the sink that writes events to files in HDFS or on a local
// disk, in folders that their times and headers choose.
//
// A transaction's bytes gather in memory, and reach each file in one piece whose
// place is first noted in a journal. So whatever goes wrong, the file can be cut
// back to where it was whole, with no knowledge of its format.
package hdfs

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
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
		Help: "Writes events to files in HDFS or on a local disk, in folders that their times and headers choose. " +
			"It commits only what is on disk, never replaces a file, and after a crash finishes the files that it left in use. " +
			"See [HDFS](hdfs.md).",
		InFlume: component.FlumeBatchSize(100, "hdfs.batchSize"),
		New:     func() component.Sink { return &sink{} },
	}
}

// How long Close waits for files to be finished. The agent allows a sink 6.5 s
// from the beginning of a stop, and interrupts one that is still writing at 5 s.
const (
	closePatience = 5 * time.Second
	hastyPatience = 800 * time.Millisecond
)

type sink struct {
	settings
	naming     naming
	serializer component.Serializer

	mu      sync.Mutex // guards the fields below against the timers
	store   *store
	buckets map[string]*bucket
	recent  list.List // of buckets, the latest used first
	tx      *transaction
	key     []byte
	hasty   bool // whether the latest transaction failed or was interrupted
}

// A bucket is a folder and a prefix. It has at most one open file.
type bucket struct {
	key    string
	series *series
	place  *list.Element
	draft  *draft // nil between files
}

func (s *sink) BatchSize() int { return s.batchSize }

func (s *sink) Open(ctx context.Context) error {
	store, err := openStore(ctx, &s.storeSettings)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store, s.buckets, s.hasty = store, map[string]*bucket{}, false
	return err
}

func (s *sink) Write(ctx context.Context, batch *component.Batch) error {
	events := batch.Events
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tx == nil {
		s.tx = s.store.begin()
	}
	defer s.tx.follow(ctx)()
	for i := range events {
		err := s.write(&events[i])
		if err == nil {
			continue
		}
		refusal, ok := errors.AsType[eventError](err)
		if !ok {
			return s.fail(err)
		}
		batch.Refuse(component.Refusal{Event: events[i], Err: refusal.error})
	}
	return nil
}

func (s *sink) write(e *event.Event) error {
	b, err := s.bucketOf(e)
	if err != nil {
		return err
	}
	if d := b.draft; d != nil && (0 < s.rollCount && s.rollCount <= d.events || 0 < s.rollSize && s.rollSize <= d.bodyBytes) {
		if err := s.seal(b); err != nil {
			return err
		}
	}
	err = s.encode(b, e)
	if err != nil && errors.Is(err, component.ErrNewFile) {
		if err = s.seal(b); err == nil {
			err = s.encode(b, e)
		}
	}
	if err != nil && errors.Is(err, component.ErrUnfit) {
		if b.draft == nil || b.draft.events == 0 {
			s.discard(b)
		}
		return eventError{err}
	}
	return err
}

func (s *sink) bucketOf(e *event.Event) (*bucket, error) {
	key, split, err := s.naming.appendKey(s.key[:0], e)
	if s.key = key; err != nil {
		return nil, noPlace(err)
	}
	if latest := s.recent.Front(); latest != nil {
		if b := latest.Value.(*bucket); b.key == string(key) {
			return b, nil
		}
	}
	if b := s.buckets[string(key)]; b != nil {
		s.recent.MoveToFront(b.place)
		return b, nil
	}

	b := &bucket{key: string(key)}
	if b.series, err = s.naming.newSeries(b.key, split); err != nil {
		return nil, noPlace(err)
	}
	if len(s.buckets) >= s.maxOpenFiles {
		oldest := s.recent.Back().Value.(*bucket)
		if err := s.seal(oldest); err != nil {
			return nil, err
		}
		s.discard(oldest)
	}
	s.buckets[b.key], b.place = b, s.recent.PushFront(b)
	return b, nil
}

// An eventError is the fault of the event that is being written.
type eventError struct{ error }

// noPlace is the error for an event that has no usable path.
func noPlace(cause error) error {
	remedies := "correct the header with an interceptor, or leave it out of " + keyPath + " and " + keyFilePrefix
	if errors.Is(cause, bucketpath.ErrTimestamp) {
		remedies = timestampRemedies
	}
	return eventError{fmt.Errorf("%w; %s", cause, remedies)}
}

func (s *sink) encode(b *bucket, e *event.Event) (err error) {
	d := b.draft
	if d == nil {
		d = &draft{file: s.store.newFile(entry{Root: s.root}), begun: time.Now()}
		d.file.series, d.file.number = b.series, b.series.next()
		if d.encoder, err = s.serializer.NewEncoder(d); err != nil {
			return err
		}
		b.draft = d
	}
	if err := d.encoder.Encode(e); err != nil {
		return err
	}
	d.events++
	d.bodyBytes += int64(len(e.Body))
	if !d.touched {
		d.touched = true
		s.tx.touched = append(s.tx.touched, b)
	}
	return nil
}

// seal ends the bucket's file, with any events that the transaction has in it.
func (s *sink) seal(b *bucket) error {
	d := b.draft
	if d == nil {
		return nil
	}
	if !d.touched {
		s.store.finishLater(d.file)
	} else if err := s.tx.send(d, true); err != nil {
		return err
	}
	if b.draft = nil; d.timer != nil {
		d.timer.Stop()
	}
	return nil
}

// discard forgets a bucket, and ends its file at the last commit.
func (s *sink) discard(b *bucket) {
	if b.draft != nil {
		b.draft.touched = false
		_ = s.seal(b) // only sending can fail
	}
	delete(s.buckets, b.key)
	s.recent.Remove(b.place)
}

// manyFiles is how many open files can be the cause of a failure.
const manyFiles = 100

// fail ends every file, and adds any advice to err.
func (s *sink) fail(err error) error {
	if n := len(s.buckets); n >= manyFiles && (errors.Is(err, errNoRoom) || errors.Is(err, syscall.EMFILE)) {
		err = fmt.Errorf("%w; %d buckets are in use, so try a lower %s", err, n, keyMaxOpenFiles)
	}
	s.closeAll()
	return err
}

// closeAll takes back the open transaction and ends every file. What broke one
// file has usually broken the others, which would each fail a transaction in turn.
func (s *sink) closeAll() {
	if s.tx != nil {
		s.tx.end()
		s.tx, s.hasty = nil, true
	}
	for _, b := range s.buckets {
		s.discard(b)
	}
}

func (s *sink) Sync(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	tx := s.tx
	if tx == nil {
		return nil
	}
	defer tx.follow(ctx)()
	open, err := s.sendOpen()
	if err == nil {
		err = tx.commit()
	}
	if err != nil {
		return s.fail(err)
	}
	tx.end()
	s.tx, s.hasty = nil, ctx.Err() != nil
	now := time.Now()
	for _, b := range open {
		s.schedule(b, now)
	}
	return nil
}

// sendOpen sends the transaction's events in the files that stay open.
func (s *sink) sendOpen() (sent []*bucket, err error) {
	for _, b := range s.tx.touched {
		if d := b.draft; d != nil && d.touched {
			if err := s.tx.send(d, false); err != nil {
				return nil, err
			}
			d.touched = false
			sent = append(sent, b)
		}
	}
	return sent, nil
}

// schedule sets the time at which a file that was just written ends.
func (s *sink) schedule(b *bucket, now time.Time) {
	d := b.draft
	if s.rollInterval > 0 {
		d.due = d.begun.Add(s.rollInterval)
	}
	if idle := now.Add(s.idleTimeout); s.idleTimeout > 0 && (s.rollInterval <= 0 || idle.Before(d.due)) {
		d.due = idle
	}
	switch {
	case d.due.IsZero():
	case !d.due.After(now):
		s.discard(b)
	case d.timer == nil:
		d.timer = time.AfterFunc(d.due.Sub(now), func() { s.expire(b, d) })
	default:
		d.timer.Reset(d.due.Sub(now))
	}
}

func (s *sink) expire(b *bucket, d *draft) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A file in a transaction is scheduled again at the commit.
	if b.draft == d && !d.touched && !d.due.After(time.Now()) {
		s.discard(b)
	}
}

func (s *sink) Close(context.Context) error {
	s.mu.Lock()
	if s.tx != nil {
		s.tx.stop()
	}
	s.closeAll()
	s.mu.Unlock() // no timer has anything left to do
	if s.hasty {
		return s.store.close(hastyPatience)
	}
	return s.store.close(closePatience)
}
