package kafka

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/pace"
)

const (
	// commitInterval is the shortest time between two commits.
	commitInterval = 50 * time.Millisecond
	// saveInterval is how often the group's offsets are copied to the state directory.
	saveInterval = 10 * time.Second
)

// offsets holds the next offset to read, by topic and partition.
type offsets = map[string]map[int32]kgo.EpochOffset

// commitLoop commits safe offsets as they advance, until ctx ends.
func (r *reader) commitLoop(ctx context.Context) {
	defer r.health.Clear(conditionCommit)
	for pace.Sleep(ctx, commitInterval) {
		select {
		case <-r.queue.offsetAdvanced:
		case <-time.After(checkInterval): // to retry, and to detect deleted offsets
		case <-ctx.Done():
			return
		}
		err := r.commit(ctx)
		switch {
		case err == nil:
			r.health.Clear(conditionCommit)
		case isStaleMembership(err), ctx.Err() != nil: // the rebalance commits again
		default:
			r.health.Raise(component.Condition{
				Kind: conditionCommit, Summary: "offsets cannot be committed", Err: fmt.Errorf("group %s: %w", r.group, err),
				NextStep: "Check the group's coordinator, and that the ACLs allow READ on the group. Until then a restart repeats events.",
			})
		}
	}
}

func (r *reader) commitRevoked(ctx context.Context, revoked []*partition) {
	if err := r.commit(ctx, revoked...); err != nil && len(revoked) > 0 {
		r.log.Warn("offset commit failed; some events may be delivered again", "group", r.group, "error", err)
	}
}

// commit commits the safe offsets of the assigned partitions, and of those just revoked.
func (r *reader) commit(ctx context.Context, revoked ...*partition) error {
	ctx, cancel := context.WithTimeout(ctx, r.requestTimeout)
	defer cancel()
	return r.commitLock.Do(ctx, func() error {
		if err := r.detectDeletedOffsets(ctx); err != nil {
			return err
		}
		return r.sendCommits(ctx, r.queue.offsetsToCommit(revoked...))
	})
}

func (r *reader) sendCommits(ctx context.Context, commits map[*partition]kgo.EpochOffset) error {
	if len(commits) == 0 {
		return nil
	}
	began := time.Now()
	defer func() { r.commitTime.add(time.Since(began)) }()
	request, identities := offsets{}, map[string]topicIdentity{}
	for p, offset := range commits {
		if request[p.topic] == nil {
			request[p.topic], identities[p.topic] = map[int32]kgo.EpochOffset{}, p.identity
		}
		request[p.topic][p.number] = offset
	}
	ctx = kgo.PreCommitFnContext(ctx, func(req *kmsg.OffsetCommitRequest) error {
		return r.callRecovering(func() error {
			for _, t := range req.Topics {
				metadata := identities[t.Topic].String()
				for i := range t.Partitions {
					t.Partitions[i].Metadata = &metadata
				}
			}
			return nil
		})
	})
	var (
		resp *kmsg.OffsetCommitResponse
		err  error
	)
	r.client.CommitOffsetsSync(ctx, request, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failure error) {
		resp, err = response, failure
	})
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	if err == nil {
		r.queue.confirm(commits)
	}
	return err
}

func (r *reader) groupOffsets(ctx context.Context) (kadm.OffsetResponses, error) {
	ctx, cancel := context.WithTimeout(ctx, r.requestTimeout)
	defer cancel()
	return kadm.NewClient(r.client.Client).FetchOffsets(ctx, r.group)
}

func (r *reader) saveLoop(ctx context.Context) error {
	for pace.Sleep(ctx, saveInterval) {
		r.saveOffsets(ctx)
	}
	return nil
}

// saveOffsets keeps a copy of the group's offsets, because Kafka expires those of a group
// that has no members. If they cannot be fetched the previous copy stays, which can cause
// duplicates but no loss.
func (r *reader) saveOffsets(ctx context.Context) {
	if stored, err := r.groupOffsets(ctx); err == nil {
		r.catalog.recordOffsets(stored)
	}
}

// detectDeletedOffsets detects a recreated topic on brokers before 2.8, which have no topic
// IDs. The only sign is that the group's offsets are gone, so it must run before each
// commit.
func (r *reader) detectDeletedOffsets(ctx context.Context) error {
	expected := r.queue.withCommittedOffset(func(p *partition) bool { return p.assigned && !p.identity.hasID() })
	if len(expected) == 0 {
		return nil
	}
	stored, err := r.groupOffsets(ctx)
	if err != nil {
		return err
	}
	for _, id := range expected {
		if offset, ok := stored.Lookup(id.topic, id.number); !ok || offset.Err == nil && offset.At < 0 {
			r.topicDeleted(id.topic)
		}
	}
	return nil
}
