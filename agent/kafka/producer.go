package kafka

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/tlskeys"
	"example.com/millrace/event"
)

// A pendingRecord is an event that is waiting to be produced.
type pendingRecord struct {
	event     event.Event
	topic     *topic
	partition int32
	size      int
	sent      bool
	batch     *component.Batch // for a sink, the one that the event came in
	// refusal is why the cluster rejected the record, if it did.
	refusal error
}

// recordOverhead is the approximate size of a record in a batch, excluding its content.
const recordOverhead = 12

// A producer writes records. Only newRecord is safe for concurrent use. It connects on first
// use, and again after a failure.
type producer struct {
	producerSettings
	format     *format
	idempotent bool
	sendTime   millisCounter

	client  *client
	cluster string // the cluster ID
	rounds  atomic.Int64
	buffers *buffers
}

// connect creates a client and contacts the cluster, unless the producer is already
// connected.
func (p *producer) connect(ctx context.Context) (err error) {
	if p.client != nil {
		return nil
	}
	p.client, err = p.newClient(append(p.producerOptions(), kgo.RecordPartitioner(partitioner{p.batchBytes, &p.rounds, p.goroutines}))...)
	if err == nil {
		p.cluster, err = p.client.clusterID(ctx)
	}
	if err != nil {
		p.disconnect()
		return err
	}
	p.buffers = &buffers{encoder: encoder{format: p.format}}
	return nil
}

// disconnect closes the client, so that no record of a failed write is sent later.
func (p *producer) disconnect() {
	if p.client != nil {
		p.client.close()
		p.client, p.buffers = nil, nil
	}
}

// newRecord prepares e for a topic. An error means that e can never be written.
func (p *producer) newRecord(e *event.Event, to *topic) (pendingRecord, error) {
	record := pendingRecord{event: *e, topic: to, partition: p.partition, size: p.format.size(e) + recordOverhead}
	if record.size > p.requestBytes {
		return pendingRecord{}, fmt.Errorf("a record of %d bytes is larger than %s, which is %d", record.size, keyRequestSize, p.requestBytes)
	}
	if p.partitionHeader == "" {
		return record, nil
	}
	if text, ok := e.Headers.Get(p.partitionHeader); ok {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil || n < 0 {
			return pendingRecord{}, fmt.Errorf("header %s is %.40q, which is not a partition number", p.partitionHeader, text)
		}
		record.partition = int32(n)
	}
	return record, nil
}

// checkTargets sets the refusal of each record whose topic or partition is missing or
// forbidden. It returns an error instead if the configuration names that target.
func (p *producer) checkTargets(ctx context.Context, pending []pendingRecord) error {
	if err := p.connect(ctx); err != nil {
		return err
	}
	lacksTarget := func(rec *pendingRecord) bool {
		return rec.topic.partitions == 0 || rec.partition >= rec.topic.partitions
	}
	now, stale := time.Now(), map[string]*topic{}
	for i := range pending {
		if rec := &pending[i]; lacksTarget(rec) && (now.Sub(rec.topic.seenAt) > recheckAfter || rec.topic.partitions == 0 && rec.topic.unusable == nil) {
			stale[rec.topic.name] = rec.topic
		}
	}
	if err := p.lookUp(ctx, stale); err != nil {
		return err
	}
	for i := range pending {
		rec := &pending[i]
		if !lacksTarget(rec) {
			continue
		}
		cause, configured := rec.topic.unusable, rec.topic.configured
		if cause == nil {
			cause, configured = fmt.Errorf("partition %d does not exist", rec.partition), rec.partition == p.partition
		}
		rec.refusal = fmt.Errorf("topic %s: %w", rec.topic.name, cause)
		if configured {
			return rec.refusal
		}
	}
	return nil
}

// deliver sends the checked records of all the batches together. It returns nil once each
// record is acknowledged or has a refusal.
func (p *producer) deliver(ctx context.Context, batches ...[]pendingRecord) error {
	began := time.Now()
	err := p.sendAll(ctx, batches)
	// Before Kafka 2.8, idempotence needs a permission that Flume never needed. A topic
	// in a message format before 0.11 cannot have it at all.
	unavailable := errors.Is(err, kerr.ClusterAuthorizationFailed) || errors.Is(err, kerr.UnsupportedForMessageFormat)
	if unavailable && p.idempotent && p.idempotence != tlskeys.On {
		p.log.Warn("the cluster does not allow idempotent writes; disabling them", "error", err)
		p.idempotent = false
		p.disconnect()
		err = p.connect(ctx)
		if err == nil {
			err = p.sendAll(ctx, batches)
		}
	}
	if err != nil {
		p.disconnect()
	}
	p.sendTime.add(time.Since(began))
	return err
}

// unsent yields the records that are neither sent nor refused.
func unsent(batches [][]pendingRecord) iter.Seq[*pendingRecord] {
	return func(yield func(*pendingRecord) bool) {
		for _, batch := range batches {
			for i := range batch {
				if rec := &batch[i]; !rec.sent && rec.refusal == nil && !yield(rec) {
					return
				}
			}
		}
	}
}

func (p *producer) sendAll(ctx context.Context, batches [][]pendingRecord) error {
	if err := p.sendFirstRecords(ctx, batches); err != nil {
		return err
	}
	now := time.Now()
	group, bytes, limit := p.buffers.group[:0], 0, p.bufferBytes
	for rec := range unsent(batches) {
		if t := rec.topic; t.roundBytes > 0 && now.Before(t.limitedUntil) {
			limit = min(limit, t.roundBytes)
		}
		if len(group) == maxRoundRecords || len(group) > 0 && bytes+rec.size > limit {
			if _, err := p.send(ctx, group); err != nil {
				return err
			}
			group, bytes = group[:0], 0
		}
		group, bytes = append(group, rec), bytes+rec.size
	}
	p.buffers.group = group
	_, err := p.send(ctx, group)
	return err
}

// sendFirstRecords sends only the first record of each topic that is new or has failed. If one
// topic cannot be written, retries then do not duplicate the other topics' records.
func (p *producer) sendFirstRecords(ctx context.Context, batches [][]pendingRecord) error {
	var first []*pendingRecord
	chosen := map[*topic]bool{}
	for rec := range unsent(batches) {
		if !rec.topic.writable && !chosen[rec.topic] && len(first) < maxRoundRecords {
			first, chosen[rec.topic] = append(first, rec), true
		}
	}
	_, err := p.send(ctx, first)
	return err
}

// limitTTL is how long to remember that a topic rejected a batch size or an event.
const limitTTL = 5 * time.Minute

// send writes group, and reports whether the first attempt succeeded. A broker rejects whole
// batches, so send halves the rejected records until it isolates the bad record, or finds
// that the batch was only too large.
func (p *producer) send(ctx context.Context, group []*pendingRecord) (firstTry bool, err error) {
	if len(group) == 0 {
		return true, nil
	}
	refused, refusal, err := p.produce(ctx, group)
	switch {
	case err != nil || len(refused) == 0:
		return true, err
	case len(refused) == 1:
		rec := refused[0]
		rec.refusal = fmt.Errorf("topic %s rejected a record of %d bytes: %w", rec.topic.name, rec.size, refusal)
		return false, nil
	}
	firstTry, largest := true, 0
	for _, half := range [][]*pendingRecord{refused[:len(refused)/2], refused[len(refused)/2:]} {
		ok, err := p.send(ctx, half)
		if err != nil {
			return false, err
		}
		bytes := 0
		for _, rec := range half {
			bytes += rec.size
		}
		firstTry, largest = firstTry && ok, max(largest, bytes)
	}
	if firstTry {
		until := time.Now().Add(limitTTL)
		for _, rec := range refused {
			rec.topic.roundBytes, rec.topic.limitedUntil = largest, until
		}
	}
	return false, nil
}
