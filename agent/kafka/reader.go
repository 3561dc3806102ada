package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/internal/pace"
)

const (
	// maxSpanRecords is the most records that are decoded together.
	maxSpanRecords = 1024
	// revokeTimeout is how long a rebalance waits for events in flight. It is short because
	// it delays the whole group.
	revokeTimeout = 3 * time.Second
)

// A reader is a member of a consumer group. It fills a queue with what it is assigned,
// and commits the queue's safe offsets. It may join again after it has left.
type reader struct {
	subscription
	format              *format
	health              *component.Health
	queue               *queue
	catalog             *catalog
	getTime, commitTime millisCounter

	commitLock  background.Semaphore // held during a commit, to keep commits in order
	discoverNow pace.Signal          // requests an immediate check of the topics
	// missingSince has the topics that were present, and that the latest metadata omits. Only
	// discover uses it.
	missingSince map[string]time.Time

	// join sets these fields, and they are valid until leave.
	client *client
	// direct is outside the group, so its fetches do not queue behind the long polls of
	// client.
	direct      *client
	committer   sync.WaitGroup
	stopCommits context.CancelFunc
}

func (r *reader) configure(setup *component.Setup, servers []string, defaultReset string, f *format) error {
	if err := r.subscription.configure(setup, servers, defaultReset); err != nil {
		return err
	}
	r.format, r.health = f, setup.Health
	r.queue, r.catalog = newQueue(), newCatalog(&r.subscription, setup)
	r.commitLock, r.discoverNow = make(background.Semaphore, 1), pace.NewSignal()
	r.getTime.millis, r.commitTime.millis = setup.Counters.Counter("KafkaEventGetTimer"), setup.Counters.Counter("KafkaCommitTimer")
	f.log, f.malformed = setup.Log, setup.Counters.Counter("KafkaMalformedCount")
	return nil
}

// join connects to the cluster, checks access to the topics and the group, and starts
// committing offsets. If it succeeds, the caller must call leave.
func (r *reader) join(ctx context.Context) (err error) {
	r.direct, err = r.newClient(kgo.BrokerMaxReadBytes(r.maxResponseBytes()))
	if err != nil {
		return err
	}
	r.client, err = r.newClient(append(r.consumerOptions(),
		kgo.AdjustFetchOffsetsFn(func(ctx context.Context, starts startOffsets) (startOffsets, error) {
			return starts, r.callRecovering(func() error { return r.onAssigned(ctx, starts) })
		}),
		kgo.OnPartitionsRevoked(func(ctx context.Context, _ *kgo.Client, partitions map[string][]int32) {
			r.goroutines.Run(func() { r.onRevoked(ctx, inAssignment(partitions)) })
		}),
		kgo.OnPartitionsLost(func(ctx context.Context, _ *kgo.Client, partitions map[string][]int32) {
			r.goroutines.Run(func() { r.onLost(ctx, inAssignment(partitions)) })
		}))...)
	if err != nil {
		r.direct.close()
		return err
	}
	if err := r.callRecovering(func() error { return r.discover(ctx, r.createTopics) }); err != nil {
		r.disconnect()
		return err
	}
	commits, stop := context.WithCancel(context.WithoutCancel(ctx))
	r.stopCommits = stop
	r.goroutines.Go(&r.committer, func() { r.commitLoop(commits) })
	return nil
}

// leave commits offsets a last time and leaves the group, if the brokers respond before ctx
// ends. It does not wait for events in flight.
func (r *reader) leave(ctx context.Context) {
	defer r.committer.Wait()
	defer r.disconnect()
	defer r.stopCommits()
	ctx, cancel := context.WithTimeout(ctx, r.requestTimeout)
	defer cancel()
	revoked := r.queue.revoke(allPartitions)
	// The library would retry an unreachable cluster until the deadline.
	_, unreachable := r.client.describe(ctx, false)
	if unreachable != nil {
		cancel()
	}
	r.commitRevoked(ctx, revoked)
	_ = r.client.LeaveGroupContext(ctx) // on failure, the session timeout removes the member
	r.saveOffsets(ctx)
}

func (r *reader) disconnect() {
	r.client.close()
	r.direct.close()
	r.queue.revoke(allPartitions)
}

func allPartitions(partitionID) bool { return true }

func inAssignment(partitions map[string][]int32) func(partitionID) bool {
	return func(id partitionID) bool { return slices.Contains(partitions[id.topic], id.number) }
}

// onRevoked commits the offsets at which the next owner of the partitions will start.
func (r *reader) onRevoked(ctx context.Context, selected func(partitionID) bool) {
	wait, cancel := context.WithTimeout(ctx, min(revokeTimeout, r.rebalanceTimeout/2))
	defer cancel()
	revoked := r.queue.revoke(selected)
	r.queue.waitForTransactions(wait, revoked)
	r.commitRevoked(ctx, revoked)
}

// onLost drops partitions without a commit, since other members may already own them.
func (r *reader) onLost(ctx context.Context, selected func(partitionID) bool) {
	r.queue.revoke(selected)
	// Wait for any commit in progress, which must not be sent with the next generation ID.
	_ = r.commitLock.Do(ctx, func() error { return nil }) // it fails only once the client is closed
}

// run fills the queue, and runs the extra tasks concurrently. It returns nil once ctx ends,
// or else the first error.
func (r *reader) run(parent context.Context, more ...func(context.Context) error) error {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	var tasks sync.WaitGroup
	for _, task := range append(more, r.pollLoop, r.refetchLoop, r.watch, r.saveLoop, r.lagLoop) {
		r.goroutines.Go(&tasks, func() {
			defer fail(errPanicked)
			fail(task(ctx))
		})
	}
	tasks.Wait()
	if parent.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}

func (r *reader) pollLoop(ctx context.Context) error {
	for ctx.Err() == nil && r.queue.waitForDemand(ctx) {
		if err := r.poll(ctx); err != nil {
			return err
		}
	}
	return nil
}

// poll moves fetched records into the queue. Rebalances are blocked until it returns.
func (r *reader) poll(ctx context.Context) (err error) {
	began := time.Now()
	defer r.client.AllowRebalance()
	r.client.PollFetches(ctx).EachPartition(func(fetched kgo.FetchTopicPartition) {
		id := partitionID{fetched.Topic, fetched.Partition}
		if p, position := r.queue.position(id); p != nil && len(fetched.Records) > 0 {
			// The library silently skips to the log start if the first offset has expired.
			if start := min(fetched.LogStartOffset, fetched.Records[0].Offset); start > position {
				r.reportLoss(expired, id, position, start-position)
				r.queue.add(p, payload{}, at(start), fetched.HighWatermark)
			}
			r.add(p, fetched.FetchPartition)
		}
		if fetched.Err != nil && err == nil {
			err = r.handleFetchError(ctx, id, fetched.Err)
		}
	})
	r.getTime.add(time.Since(began))
	return err
}

func (r *reader) add(p *partition, fetched kgo.FetchPartition) {
	for records := range slices.Chunk(fetched.Records, maxSpanRecords) {
		next := offsetAfter(records[len(records)-1])
		r.queue.add(p, r.decode(records), next, fetched.HighWatermark)
	}
}

func offsetAfter(r *kgo.Record) kgo.EpochOffset {
	return kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset + 1}
}

// decode converts records to events, and overwrites the slice. It omits transaction markers,
// which are fetched only so that offsets advance past them.
func (r *reader) decode(records []*kgo.Record) payload {
	records = slices.DeleteFunc(records, func(r *kgo.Record) bool { return r.Attrs.IsControl() })
	if len(records) == 0 {
		return payload{}
	}
	after := make([]kgo.EpochOffset, len(records))
	for i, record := range records {
		after[i] = offsetAfter(record)
	}
	return payload{r.format.decode(records), after}
}

// handleFetchError returns nil if reading can continue.
func (r *reader) handleFetchError(ctx context.Context, id partitionID, err error) error {
	_, fromBroker := errors.AsType[*kerr.Error](err)
	truncation, isTruncation := errors.AsType[*kgo.ErrDataLoss](err)
	p, position := r.queue.position(id)
	switch {
	case isStaleMembership(err):
		r.log.Warn("removed from the consumer group; rejoining", "group", r.group, "error", err)
		return nil
	case id.topic == "":
		return fmt.Errorf("group %s: %w", r.group, err)
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		r.discoverNow.Send()
		return nil
	case errors.Is(err, kerr.OffsetOutOfRange) && r.reset == noReset:
		err = fmt.Errorf("cannot reset the offset, because %s is none: %w", keyReset, err)
	case fromBroker && !errors.Is(err, kerr.OffsetOutOfRange):
	case p == nil:
		return nil
	case isTruncation:
		r.reportLoss(truncated, id, truncation.ResetTo, 0)
		r.queue.rewind(p, at(truncation.ResetTo))
		return nil
	default:
		err = r.skipUnreadable(ctx, p, position)
	}
	if err != nil {
		return fmt.Errorf("topic %s, partition %d: %w", id.topic, id.number, err)
	}
	return nil
}

func isStaleMembership(err error) bool {
	return errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.RebalanceInProgress)
}

// skipUnreadable fetches directly at an offset where the group's client failed. It reports
// any loss, and moves the client to the next readable offset.
func (r *reader) skipUnreadable(ctx context.Context, p *partition, position int64) error {
	result, err := r.fetch(ctx, p, position)
	if err != nil || result.loss == deleted {
		return err
	}
	if result.loss != nil {
		r.reportLoss(result.loss, p.partitionID, position, max(0, result.next-position))
	}
	if result.next < position {
		r.queue.rewind(p, at(result.next))
	}
	r.add(p, result.FetchPartition)
	r.queue.add(p, payload{}, at(result.next), result.HighWatermark)
	r.client.SetOffsets(offsets{p.topic: {p.number: at(result.next)}})
	return nil
}
