package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/pace"
)

// A lossKind is a reason why records are lost, with its log message and next step.
type lossKind struct{ reason, message, nextStep string }

var (
	expired = &lossKind{
		"kafka_expired", "Kafka deleted records before they were read",
		"Raise the topic's retention above the longest outage or lag that you expect.",
	}
	deleted = &lossKind{
		"kafka_topic_deleted", "a topic was deleted before all of its records were read",
		"Let the lag reach zero before you delete a topic.",
	}
	truncated = &lossKind{
		"kafka_truncated", "a partition was truncated; resuming at an earlier offset",
		"Look in the brokers' logs for an unclean leader election or a lost disk.",
	}
	skipped = &lossKind{
		"kafka_offset_reset", "the group's offset has expired or was deleted, and auto.offset.reset skips unread records",
		"Reset the group to the offset in the log while Kafka still has those records, and unset auto.offset.reset.",
	}
	damaged = &lossKind{
		"kafka_damaged_batch", "skipping a record batch that cannot be decoded",
		"Check the disk of the partition's leader, and the producer of the offset in the log.",
	}
)

func (r *reader) reportLoss(kind *lossKind, id partitionID, offset, records int64) {
	r.health.ReportLoss(component.Loss{Reason: kind.reason, Events: records, NextStep: kind.nextStep},
		kind.message, "topic", id.topic, "partition", id.number, "offset", offset)
}

// refetchLoop fetches the records of detached transactions again after a rollback.
func (r *reader) refetchLoop(ctx context.Context) error {
	defer r.health.Clear(conditionRefetch)
	backoff := pace.Jittered(50*time.Millisecond, 2*time.Second)
	for ctx.Err() == nil {
		p, from := r.queue.waitForUnloaded(ctx)
		if p == nil {
			break
		}
		err := r.refetch(ctx, p, from)
		if err == nil {
			r.health.Clear(conditionRefetch)
			backoff.Reset()
		} else if ctx.Err() == nil {
			err = fmt.Errorf("topic %s, partition %d, offset %d: %w", p.topic, p.number, from, err)
			r.health.Raise(component.Condition{
				Kind: conditionRefetch, Summary: "records that were rolled back cannot be read again", Err: err,
				NextStep: "Check that the partition has a leader that this host can reach, and that the ACLs allow READ on the topic.",
			})
			pace.Sleep(ctx, backoff.NextBackOff())
			// If the partition was revoked meanwhile, no retry will clear the condition.
			if !r.queue.hasUnloaded() {
				r.health.Clear(conditionRefetch)
			}
		}
	}
	return nil
}

func (r *reader) refetch(ctx context.Context, p *partition, from int64) error {
	result, err := r.fetch(ctx, p, from)
	switch {
	case err != nil:
		return err
	case result.next == from:
		return errors.New("the leader has no record at this offset yet")
	case result.next < from:
		result.next = math.MaxInt64
	}
	gone := r.queue.refetch(p, from, result.next, r.decode(result.Records))
	// Records that are missing for no other reason were compacted, which is not a loss.
	if result.loss != nil && gone > 0 {
		r.reportLoss(result.loss, p.partitionID, from, gone)
	}
	return nil
}

// A fetchResult has either records, or a reason why there are none.
type fetchResult struct {
	kgo.FetchPartition
	next int64 // the next offset to read, which is lower than requested if the log was truncated
	loss *lossKind
}

// fetch sends one fetch request to the partition's leader, bypassing the consumer group's
// client.
func (r *reader) fetch(ctx context.Context, p *partition, from int64) (fetchResult, error) {
	if p.deleted.Load() {
		return fetchResult{next: noOffset, loss: deleted}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*r.requestTimeout)
	defer cancel()
	raw, err := r.requestRecords(ctx, p, from)
	if err != nil {
		return fetchResult{}, err
	}
	var result fetchResult
	result.FetchPartition, result.next = kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Topic: p.topic, Partition: p.number, Offset: from, IsolationLevel: r.isolationLevel(), KeepControlRecords: true,
	}, raw, kgo.DefaultDecompressor(), nil)
	switch {
	case result.Err == nil, len(result.Records) > 0:
	case errors.Is(result.Err, kerr.OffsetOutOfRange):
		result.next, err = r.logStart(ctx, p.partitionID)
		result.loss = truncated
		if result.next > from {
			result.loss = expired
		}
	case raw.ErrorCode != 0:
		err = result.Err
	default:
		r.log.Warn("a record batch is corrupt", "topic", p.topic, "partition", p.number, "offset", from, "error", result.Err)
		result.next, result.loss = max(from+1, min(endOfFirstBatch(raw.RecordBatches), raw.HighWatermark)), damaged
	}
	return result, err
}

// endOfFirstBatch returns the offset that follows the first batch, using only its header.
func endOfFirstBatch(batches []byte) int64 {
	var header kmsg.RecordBatch
	_ = header.ReadFrom(batches) // the fields before the damage are filled in
	if header.Magic != 2 {
		return header.FirstOffset + 1 // older formats begin with their last offset
	}
	return header.FirstOffset + int64(header.LastOffsetDelta) + 1
}

func (r *reader) requestRecords(ctx context.Context, p *partition, from int64) (*kmsg.FetchResponseTopicPartition, error) {
	leader, id, err := r.direct.leaderOf(ctx, p.partitionID)
	if err != nil {
		return nil, err
	}
	if id.differs(p.identity.id) {
		return nil, kerr.UnknownTopicID
	}
	part := kmsg.NewFetchRequestTopicPartition()
	part.Partition, part.FetchOffset, part.PartitionMaxBytes = p.number, from, r.partitionBytes
	req := kmsg.NewFetchRequest()
	req.MaxBytes, req.SessionEpoch = min(r.maxBytes, maxFetchBytes), -1 // no session
	req.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic, TopicID: id, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	if r.isolation == readCommitted {
		req.IsolationLevel = 1
	}
	resp, err := req.RequestWith(ctx, leader)
	switch {
	case err != nil:
		return nil, err
	case resp.ErrorCode != 0:
		return nil, kerr.ErrorForCode(resp.ErrorCode)
	case len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1:
		return nil, errors.New("the partition is missing from the leader's response")
	}
	return &resp.Topics[0].Partitions[0], nil
}

func (c *client) leaderOf(ctx context.Context, id partitionID) (*kgo.Broker, topicID, error) {
	resp, err := c.describe(ctx, false, id.topic)
	if err != nil {
		return nil, topicID{}, err
	}
	for _, t := range resp.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, topicID{}, err
		}
		for _, p := range t.Partitions {
			if p.Partition == id.number && p.Leader >= 0 {
				return c.Broker(int(p.Leader)), t.TopicID, nil
			}
		}
	}
	return nil, topicID{}, kerr.LeaderNotAvailable
}
