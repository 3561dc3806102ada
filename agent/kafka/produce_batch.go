package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/internal/pace"
)

// maxRoundRecords is the most records in one round.
const maxRoundRecords = 16384

// buffers holds the memory that one client's rounds reuse. After a failed round the client
// may still refer to it, so a new client gets new buffers.
type buffers struct {
	encoder
	records []kgo.Record
	group   []*pendingRecord
}

func (b *buffers) load(group []*pendingRecord) []kgo.Record {
	b.bytes, b.headers = b.bytes[:0], b.headers[:0]
	b.records = slices.Grow(b.records[:0], len(group))[:len(group)]
	now := time.Now().Round(0).Truncate(time.Millisecond)
	for i, rec := range group {
		b.records[i] = kgo.Record{Topic: rec.topic.name, Partition: rec.partition, Timestamp: now}
		b.encode(&b.records[i], &rec.event)
	}
	return b.records
}

// A round is a group of records that are produced and flushed together. It collects their
// results.
type round struct {
	size     int64
	left     atomic.Int64
	done     chan struct{}
	failures map[*kgo.Record]error
}

// finish records one result. The library never calls it concurrently.
func (r *round) finish(record *kgo.Record, err error) {
	if err != nil {
		r.failures[record] = err
	}
	if r.left.Add(-1) == 0 {
		close(r.done)
	}
}

// produce sends group as one round. If the broker rejects a batch for its content, produce
// returns that batch's records and the later ones of its partition, with one of their
// errors.
func (p *producer) produce(ctx context.Context, group []*pendingRecord) (refused []*pendingRecord, refusal, err error) {
	records := p.buffers.load(group)
	p.rounds.Add(1)
	r := &round{size: int64(len(records)), done: make(chan struct{}), failures: map[*kgo.Record]error{}}
	r.left.Store(r.size)
	promise := func(record *kgo.Record, err error) { p.goroutines.Run(func() { r.finish(record, err) }) }
	for i := range records {
		p.client.Produce(context.Background(), &records[i], promise) //nolint:contextcheck // closing the client ends it
	}
	if err := p.await(ctx, r); err != nil {
		for _, rec := range group {
			rec.topic.invalidate()
		}
		return nil, nil, err
	}

	for i, rec := range group {
		rec.sent = len(r.failures) == 0 || r.failures[&records[i]] == nil
		rec.topic.writable = rec.topic.writable || rec.sent
	}
	for i, rec := range group {
		if rec.sent {
			continue
		}
		switch failure := r.failures[&records[i]]; {
		case rec.topic.isForbidden(failure):
			rec.refusal = fmt.Errorf("topic %s: %w", rec.topic.name, failure)
		case p.isRecordError(failure):
			refused, refusal = append(refused, rec), failure
		default:
			rec.topic.invalidate()
			if err == nil {
				err = fmt.Errorf("topic %s: %w", rec.topic.name, p.explain(ctx, rec.topic, failure))
			}
		}
	}
	return refused, refusal, err
}

// explain adds the topic's old message format to err, if that is the likely cause.
func (p *producer) explain(ctx context.Context, to *topic, err error) error {
	if errors.Is(err, kerr.UnknownServerError) || errors.Is(err, kerr.UnsupportedForMessageFormat) || errors.Is(err, kerr.UnsupportedCompressionType) {
		if cause := p.checkMessageFormat(ctx, p.client, to.name); cause != nil {
			return fmt.Errorf("%w: %w", cause, err)
		}
	}
	return err
}

// isRecordError reports whether err is about a batch's content.
func (p *producer) isRecordError(err error) bool {
	if errors.Is(err, kerr.InvalidTimestamp) {
		return p.format.timestampHeader != "" // without the header, the cause is a wrong clock
	}
	// Before 2.4, Kafka returns CORRUPT_MESSAGE for a record without a key in a compacted
	// topic.
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) ||
		errors.Is(err, kerr.InvalidRecord) || errors.Is(err, kerr.CorruptMessage)
}

// await flushes the client until the round is done.
func (p *producer) await(ctx context.Context, r *round) error {
	cl := p.client
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cl.connectErr.Store(nil)
	began := time.Now()
	watchdog := p.goroutines.AfterFunc(min(checkInterval, p.deliveryTimeout), func() {
		defer cancel(errPanicked)
		cancel(watchRound(ctx, cl, r, began, p.deliveryTimeout))
	})
	defer watchdog.Stop()

	if err := cl.Flush(ctx); err == nil {
		select {
		case <-r.done:
			return nil
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// watchRound returns the reason to abandon a slow round: no broker is reachable, so another
// sink should take over, or nothing was acknowledged within timeout. Time spent throttled by
// a quota does not count.
func watchRound(ctx context.Context, cl *client, r *round, progressAt time.Time, timeout time.Duration) error {
	cl.responded.Store(false)
	for left := r.size; ctx.Err() == nil; {
		if now := r.left.Load(); now < left {
			left, progressAt = now, time.Now()
		}
		if cl.throttledSince(progressAt) {
			progressAt = *cl.throttledUntil.Load()
		}
		deadline := progressAt.Add(timeout)
		if !time.Now().Before(deadline) {
			break
		}
		check, cancel := context.WithDeadline(ctx, deadline)
		err := cl.checkReachable(check)
		if err != nil && check.Err() == nil {
			cancel()
			return err
		}
		pace.Sleep(check, checkInterval)
		cancel()
	}
	timedOut := fmt.Errorf("the brokers did not acknowledge a write within %v", timeout)
	if cause := cl.connectErr.Load(); cause != nil {
		return fmt.Errorf("%w: %w", timedOut, *cause)
	}
	return timedOut
}
