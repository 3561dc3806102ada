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
	"example.com/millrace/internal/pace"
)

const (
	// spanRecords is the most records that are decoded together.
	spanRecords = 1024
	// revokeWait is how long a rebalance waits for events that are in flight. The
	// whole group waits too.
	revokeWait = 3 * time.Second
)

// A reader is a member of a consumer group. It fills a queue with what it is assigned,
// and commits the queue's safe offsets. It may join again after it has left.
type reader struct {
	*subscription
	format              *format
	health              *component.Health
	queue               *queue
	catalog             *catalog
	getTime, commitTime stopwatch

	committing chan struct{} // held during a commit, so that none overtakes another
	lookNow    pace.Signal   // asks for the topics to be looked at

	// These belong to one membership.
	client *client
	// direct has no group. Its fetches need not wait behind those of client.
	direct      *client
	committer   sync.WaitGroup
	stopCommits context.CancelFunc
}

func newReader(sub *subscription, f *format, setup *component.Setup) *reader {
	r := &reader{
		subscription: sub, format: f, health: setup.Health, queue: newQueue(), catalog: newCatalog(sub, setup),
		committing: make(chan struct{}, 1), lookNow: pace.NewSignal(),
	}
	r.getTime.millis, r.commitTime.millis = setup.Counters.Counter("KafkaEventGetTimer"), setup.Counters.Counter("KafkaCommitTimer")
	f.log, f.malformed = sub.log, setup.Counters.Counter("KafkaMalformedCount")
	return r
}

// join returns nil once the cluster has answered and has let the reader see its
// topics and its group. It commits from then on, until leave, which must follow.
func (r *reader) join(ctx context.Context) (err error) {
	r.direct, err = r.newClient(kgo.BrokerMaxReadBytes(r.largestResponse()))
	if err != nil {
		return err
	}
	r.client, err = r.newClient(append(r.consuming(),
		kgo.AdjustFetchOffsetsFn(func(ctx context.Context, starts startOffsets) (startOffsets, error) {
			return starts, r.guard(func() error { return r.assigned(ctx, starts) })
		}),
		kgo.OnPartitionsRevoked(func(ctx context.Context, _ *kgo.Client, partitions map[string][]int32) {
			r.goroutines.Run(func() { r.revoked(ctx, among(partitions)) })
		}),
		kgo.OnPartitionsLost(func(ctx context.Context, _ *kgo.Client, partitions map[string][]int32) {
			r.goroutines.Run(func() { r.lost(ctx, among(partitions)) })
		}))...)
	if err != nil {
		r.direct.close()
		return err
	}
	if err := r.guard(func() error { return r.discover(ctx, r.createTopics) }); err != nil {
		r.disconnect()
		return err
	}
	commits, stop := context.WithCancel(context.WithoutCancel(ctx))
	r.stopCommits = stop
	r.goroutines.Go(&r.committer, func() { r.keepCommitting(commits) })
	return nil
}

// leave commits for the last time and lets the others take over, if the brokers
// answer before ctx ends. It does not wait for events in flight.
func (r *reader) leave(ctx context.Context) {
	defer r.committer.Wait()
	defer r.disconnect()
	defer r.stopCommits()
	ctx, cancel := context.WithTimeout(ctx, r.requestTimeout)
	defer cancel()
	revoked := r.queue.revoke(everyPartition)
	// The library would try a lost cluster until the deadline.
	_, unreachable := r.client.describe(ctx, false)
	if unreachable != nil {
		cancel()
	}
	r.commitRevoked(ctx, revoked)
	_ = r.client.LeaveGroupContext(ctx) // the group notices anyway, after the session timeout
}

func (r *reader) disconnect() {
	r.client.close()
	r.direct.close()
	r.queue.revoke(everyPartition)
}

func everyPartition(partitionID) bool { return true }

func among(partitions map[string][]int32) func(partitionID) bool {
	return func(id partitionID) bool { return slices.Contains(partitions[id.topic], id.number) }
}

// revoked hands partitions over. The next owner starts where this commit says.
func (r *reader) revoked(ctx context.Context, chosen func(partitionID) bool) {
	wait, cancel := context.WithTimeout(ctx, min(revokeWait, r.rebalanceTimeout/2))
	defer cancel()
	revoked := r.queue.revoke(chosen)
	r.queue.waitForTransactions(wait, revoked)
	r.commitRevoked(ctx, revoked)
}

// lost drops partitions that others may own already.
func (r *reader) lost(ctx context.Context, chosen func(partitionID) bool) {
	r.queue.revoke(chosen)
	// A commit that is under way must not be sent as from the next generation.
	_ = r.betweenCommits(ctx, func() error { return nil }) // it fails only once the client is closed
}

// run fills the queue, with any further tasks beside it. It returns nil once ctx
// ends, or else the first failure.
func (r *reader) run(parent context.Context, more ...func(context.Context) error) error {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	var tasks sync.WaitGroup
	for _, task := range append(more, r.keepPolling, r.keepReloading, r.watch) {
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

func (r *reader) keepPolling(ctx context.Context) error {
	for ctx.Err() == nil && r.queue.awaitDemand(ctx) {
		if err := r.poll(ctx); err != nil {
			return err
		}
	}
	return nil
}

// poll moves what the client has fetched into the queue. No partition can be
// taken away meanwhile.
func (r *reader) poll(ctx context.Context) (err error) {
	began := time.Now()
	defer r.client.AllowRebalance()
	r.client.PollFetches(ctx).EachPartition(func(fetched kgo.FetchTopicPartition) {
		id := partitionID{fetched.Topic, fetched.Partition}
		if p, position := r.queue.position(id); p != nil && len(fetched.Records) > 0 {
			// The library moves a first offset into the log's range without a word.
			if start := min(fetched.LogStartOffset, fetched.Records[0].Offset); start > position {
				r.reportLoss(expired, p, position, start-position)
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
	for records := range slices.Chunk(fetched.Records, spanRecords) {
		next := offsetAfter(records[len(records)-1])
		r.queue.add(p, r.decode(records), next, fetched.HighWatermark)
	}
}

func offsetAfter(r *kgo.Record) kgo.EpochOffset {
	return kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset + 1}
}

// decode overwrites records. Transaction markers are fetched only so that offsets
// pass them, and are left out.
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

// handleFetchError returns nil if reading can go on.
func (r *reader) handleFetchError(ctx context.Context, id partitionID, err error) error {
	_, fromBroker := errors.AsType[*kerr.Error](err)
	truncation, isTruncation := errors.AsType[*kgo.ErrDataLoss](err)
	p, position := r.queue.position(id)
	switch {
	case isStaleMembership(err):
		r.log.Warn("the group has dropped this member, which is joining again", "group", r.group, "error", err)
		return nil
	case id.topic == "":
		return fmt.Errorf("group %s: %w", r.group, err)
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		r.lookNow.Send()
		return nil
	case errors.Is(err, kerr.OffsetOutOfRange) && r.reset == noReset:
		err = fmt.Errorf("%s is none: %w", keyReset, err)
	case fromBroker && !errors.Is(err, kerr.OffsetOutOfRange):
	case p == nil:
		return nil
	case isTruncation:
		r.reportLoss(truncated, p, truncation.ResetTo, 0)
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

// skipUnreadable tries once more where the client could not fetch, and moves it on.
func (r *reader) skipUnreadable(ctx context.Context, p *partition, position int64) error {
	result, err := r.fetch(ctx, p, position)
	if err != nil || result.gap == deleted {
		return err
	}
	if result.gap != nil {
		r.reportLoss(result.gap, p, position, max(0, result.next-position))
	}
	if result.next < position {
		r.queue.rewind(p, at(result.next))
	}
	r.add(p, result.FetchPartition)
	r.queue.add(p, payload{}, at(result.next), result.HighWatermark)
	r.client.SetOffsets(offsets{p.topic: {p.number: at(result.next)}})
	return nil
}
