package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/tlskeys"
	"example.com/millrace/event"
)

// A pendingRecord is an event on its way to a topic.
type pendingRecord struct {
	event     event.Event
	topic     *topic
	partition int32
	size      int
	sent      bool
	batch     *component.Batch // for a sink, the one that the event came in
	// refusal is why the cluster does not take it.
	refusal error
}

// recordOverhead is about what a record takes in a batch, apart from its content.
const recordOverhead = 12

// A producer writes records, for one goroutine at a time, though any may address them.
// It connects when it is first needed, and again after a failure.
type producer struct {
	*producerSettings
	format     *format
	idempotent bool
	sendTime   stopwatch

	client  *client
	cluster string // its id
	rounds  atomic.Int64
	buffers *buffers
}

func newProducer(settings *producerSettings, f *format, counters *component.Counters) *producer {
	p := &producer{producerSettings: settings, format: f, idempotent: settings.wantsIdempotence()}
	p.sendTime.millis = counters.Counter("KafkaEventSendTimer")
	return p
}

// connect returns nil if the producer has a client that has reached the cluster.
func (p *producer) connect(ctx context.Context) (err error) {
	if p.client != nil {
		return nil
	}
	p.client, err = p.newClient(append(p.producing(p.idempotent), kgo.RecordPartitioner(partitioner{p.batchBytes, &p.rounds, p.goroutines}))...)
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

// disconnect makes sure that nothing of a failed write is sent later.
func (p *producer) disconnect() {
	if p.client != nil {
		p.client.close()
		p.client, p.buffers = nil, nil
	}
}

// address makes a record of e. An error means that e can never be written.
func (p *producer) address(e *event.Event, to *topic) (pendingRecord, error) {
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
			return pendingRecord{}, fmt.Errorf("header %s is %.40q, which is not a partition's number", p.partitionHeader, text)
		}
		record.partition = int32(n)
	}
	return record, nil
}

// checkTargets refuses the records whose topic or partition cannot be used. It writes nothing.
func (p *producer) checkTargets(ctx context.Context, pending []pendingRecord) error {
	if err := p.connect(ctx); err != nil {
		return err
	}
	lacksTarget := func(c *pendingRecord) bool { return c.topic.partitions == 0 || c.partition >= c.topic.partitions }
	now, stale := time.Now(), map[string]*topic{}
	for i := range pending {
		if c := &pending[i]; lacksTarget(c) && (now.Sub(c.topic.seenAt) > recheckAfter || c.topic.partitions == 0 && c.topic.unusable == nil) {
			stale[c.topic.name] = c.topic
		}
	}
	if err := p.lookUp(ctx, stale); err != nil {
		return err
	}
	for i := range pending {
		c := &pending[i]
		if !lacksTarget(c) {
			continue
		}
		fault, configured := c.topic.unusable, c.topic.configured
		if fault == nil {
			fault, configured = fmt.Errorf("it has no partition %d", c.partition), c.partition == p.partition
		}
		c.refusal = fmt.Errorf("topic %s: %w", c.topic.name, fault)
		if configured {
			return c.refusal
		}
	}
	return nil
}

// deliver returns nil once each of the checked records is acknowledged or has a refusal.
func (p *producer) deliver(ctx context.Context, pending []pendingRecord) error {
	began := time.Now()
	err := p.sendAll(ctx, pending)
	// Before Kafka 2.8, idempotence takes a permission that Flume never needed. A topic
	// in a message format before 0.11 cannot have it at all.
	unavailable := errors.Is(err, kerr.ClusterAuthorizationFailed) || errors.Is(err, kerr.UnsupportedForMessageFormat)
	if unavailable && p.idempotent && p.idempotence != tlskeys.On {
		p.log.Warn("the cluster does not allow idempotent writes, so they are turned off", "error", err)
		p.idempotent = false
		p.disconnect()
		err = p.connect(ctx)
		if err == nil {
			err = p.sendAll(ctx, pending)
		}
	}
	if err != nil {
		p.disconnect()
	}
	p.sendTime.add(time.Since(began))
	return err
}

func (p *producer) sendAll(ctx context.Context, pending []pendingRecord) error {
	if err := p.tryNewTopics(ctx, pending); err != nil {
		return err
	}
	now := time.Now()
	group, bytes, limit := p.buffers.group[:0], 0, p.bufferBytes
	for i := range pending {
		c := &pending[i]
		if c.sent || c.refusal != nil {
			continue
		}
		if t := c.topic; t.roundBytes > 0 && now.Before(t.limitedUntil) {
			limit = min(limit, t.roundBytes)
		}
		if len(group) == roundRecords || len(group) > 0 && bytes+c.size > limit {
			if _, err := p.send(ctx, group); err != nil {
				return err
			}
			group, bytes = group[:0], 0
		}
		group, bytes = append(group, c), bytes+c.size
	}
	p.buffers.group = group
	_, err := p.send(ctx, group)
	return err
}

// tryNewTopics sends ahead the first record for each topic that is new or has failed. While
// one topic cannot be written, retries then do not repeat the others' records.
func (p *producer) tryNewTopics(ctx context.Context, pending []pendingRecord) error {
	var first []*pendingRecord
	chosen := map[*topic]bool{}
	for i := range pending {
		if c := &pending[i]; !c.topic.writable && !c.sent && c.refusal == nil && !chosen[c.topic] && len(first) < roundRecords {
			first, chosen[c.topic] = append(first, c), true
		}
	}
	_, err := p.send(ctx, first)
	return err
}

// limitFor is how long a topic's limit on batches is believed.
const limitFor = 5 * time.Minute

// send writes group, and reports whether that worked at the first try. A broker
// refuses whole batches, so what it refuses is halved until the fault is with one
// record, or turns out to be the size of the batch.
func (p *producer) send(ctx context.Context, group []*pendingRecord) (clean bool, err error) {
	if len(group) == 0 {
		return true, nil
	}
	refused, refusal, err := p.produce(ctx, group)
	switch {
	case err != nil || len(refused) == 0:
		return true, err
	case len(refused) == 1:
		c := refused[0]
		c.refusal = fmt.Errorf("topic %s refuses a record of %d bytes: %w", c.topic.name, c.size, refusal)
		return false, nil
	}
	clean, largest := true, 0
	for _, half := range [][]*pendingRecord{refused[:len(refused)/2], refused[len(refused)/2:]} {
		ok, err := p.send(ctx, half)
		if err != nil {
			return false, err
		}
		bytes := 0
		for _, c := range half {
			bytes += c.size
		}
		clean, largest = clean && ok, max(largest, bytes)
	}
	if clean {
		until := time.Now().Add(limitFor)
		for _, c := range refused {
			c.topic.roundBytes, c.topic.limitedUntil = largest, until
		}
	}
	return false, nil
}
