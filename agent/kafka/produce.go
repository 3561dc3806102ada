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

// roundRecords is the most records in a round: those that await acknowledgement together.
const roundRecords = 16384

// buffers are the memory that one client's rounds reuse. After a failed round the
// client may still refer to them.
type buffers struct {
	encoder
	records []kgo.Record
	group   []*pendingRecord
}

func (b *buffers) load(group []*pendingRecord) []kgo.Record {
	b.reset()
	b.records = slices.Grow(b.records[:0], len(group))[:len(group)]
	now := time.Now().Round(0).Truncate(time.Millisecond)
	for i, c := range group {
		b.records[i] = kgo.Record{Topic: c.topic.name, Partition: c.partition, Timestamp: now}
		b.encode(&b.records[i], &c.event)
	}
	return b.records
}

// A round collects the results of its records.
type round struct {
	size     int64
	left     atomic.Int64
	done     chan struct{}
	failures map[*kgo.Record]error
}

// finish is called for one record at a time.
func (r *round) finish(record *kgo.Record, err error) {
	if err != nil {
		r.failures[record] = err
	}
	if r.left.Add(-1) == 0 {
		close(r.done)
	}
}

// produce sends group as one round. It returns the records that were in or behind a
// batch with a record at fault, and one such fault.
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
		for _, c := range group {
			c.topic.doubt()
		}
		return nil, nil, err
	}

	for i, c := range group {
		c.sent = len(r.failures) == 0 || r.failures[&records[i]] == nil
		c.topic.writable = c.topic.writable || c.sent
	}
	for i, c := range group {
		if c.sent {
			continue
		}
		switch failure := r.failures[&records[i]]; {
		case c.topic.forbids(failure):
			c.refusal = fmt.Errorf("topic %s: %w", c.topic.name, failure)
		case p.blamesRecord(failure):
			refused, refusal = append(refused, c), failure
		default:
			c.topic.doubt()
			if err == nil {
				err = fmt.Errorf("topic %s: %w", c.topic.name, p.explain(ctx, c.topic, failure))
			}
		}
	}
	return refused, refusal, err
}

// explain adds the cause to an error that an old message format may have brought about.
func (p *producer) explain(ctx context.Context, to *topic, err error) error {
	if errors.Is(err, kerr.UnknownServerError) || errors.Is(err, kerr.UnsupportedForMessageFormat) || errors.Is(err, kerr.UnsupportedCompressionType) {
		if cause := p.checkMessageFormat(ctx, p.client, to.name); cause != nil {
			return fmt.Errorf("%w: %w", cause, err)
		}
	}
	return err
}

// blamesRecord reports whether err is about a batch's content.
func (p *producer) blamesRecord(err error) bool {
	if errors.Is(err, kerr.InvalidTimestamp) {
		return p.format.timestampHeader != "" // or else a clock is wrong
	}
	// Before 2.4, Kafka calls a record corrupt that lacks the key for a compacted topic.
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

	if cl.Flush(ctx) == nil {
		select {
		case <-r.done:
			return nil
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// watchRound says why a slow round should be given up: the whole cluster is gone, so
// that another sink should take over, or nothing has been acknowledged for timeout.
// A pause that a quota imposes counts as progress.
func watchRound(ctx context.Context, cl *client, r *round, progressAt time.Time, timeout time.Duration) error {
	cl.heard.Store(false)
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
	late := fmt.Errorf("the brokers did not acknowledge a write within %v", timeout)
	if cause := cl.connectErr.Load(); cause != nil {
		return fmt.Errorf("%w: %w", late, *cause)
	}
	return late
}
