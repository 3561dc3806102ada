package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

type startOffsets = map[string]map[int32]kgo.Offset

// onAssigned replaces the group's offsets in starts with the offset at which to read each
// partition. If a partition has no committed offset, it commits one before reading.
// Otherwise "latest" would be resolved again after a crash, skipping the records that
// arrived in between.
func (r *reader) onAssigned(ctx context.Context, starts startOffsets) error {
	stored, err := r.groupOffsets(ctx)
	if err != nil {
		return fmt.Errorf("fetching committed offsets: %w", err)
	}
	fromStart, fromEnd := map[string][]int32{}, map[string][]int32{}
	for topic, partitions := range starts {
		identity := r.catalog.identity(topic)
		for number, offset := range partitions {
			id, committed := partitionID{topic, number}, offset.EpochOffset()
			// A member may have committed an offset of the deleted topic after it was
			// recreated.
			stale := identity.replaces(stored[topic][number].Metadata)
			if stale || committed.Offset < 0 {
				committed = at(noOffset)
			}
			if committed.Offset == noOffset && !identity.hasID() && r.queue.hadCommittedOffset(id) {
				r.topicDeleted(topic) // as in detectDeletedOffsets
			}
			next, resumed := r.queue.resume(id, identity, committed.Offset)
			saved, wasRead := r.catalog.savedOffset(id)
			switch {
			case resumed:
				partitions[number] = kgo.NewOffset().At(next.Offset).WithEpoch(next.Epoch)
			case committed.Offset != noOffset:
				r.queue.assign(id, identity, committed, committed.Offset)
			case r.reset == noReset:
				return fmt.Errorf("no committed offset for topic %s, partition %d, with %s = none", topic, number, keyReset)
			case stale || r.catalog.isNew(id):
				fromStart[topic] = append(fromStart[topic], number)
			case wasRead && !r.explicitReset && saved != noOffset:
				r.log.Warn("the group's offset has expired or was deleted; resuming at the offset saved in the state directory",
					"group", r.group, "topic", topic, "partition", number, "offset", saved)
				r.queue.assign(id, identity, at(saved), noOffset)
				partitions[number] = kgo.NewOffset().At(saved)
			case wasRead && !r.explicitReset:
				r.log.Warn("the group's offset has expired or the topic was recreated; resuming at the oldest record",
					"group", r.group, "topic", topic, "partition", number)
				fromStart[topic] = append(fromStart[topic], number)
			case r.reset == earliest:
				fromStart[topic] = append(fromStart[topic], number)
			default:
				fromEnd[topic] = append(fromEnd[topic], number)
			}
		}
	}

	admin := kadm.NewClient(r.client.Client)
	if err := r.assignListed(ctx, admin.ListStartOffsets, fromStart, starts); err != nil {
		return err
	}
	if err := r.assignListed(ctx, r.endLister(r.client), fromEnd, starts); err != nil {
		return err
	}
	if err := r.commit(ctx); err != nil {
		return fmt.Errorf("committing the starting offsets: %w", err)
	}
	r.saveOffsets(ctx)
	return nil
}

// reportSkipped reports a loss if a partition starts after the offset that the group once had.
func (r *reader) reportSkipped(id partitionID, start int64) {
	switch saved, wasRead := r.catalog.savedOffset(id); {
	case !wasRead:
	case saved != noOffset && start > saved:
		r.reportLoss(skipped, id, saved, start-saved)
	case saved == noOffset && start > 0 && r.explicitReset && r.reset == latest:
		r.reportLoss(skipped, id, start, 0) // the amount is unknown
	}
}

type offsetLister func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error)

// endLister lists the ends of partitions, as far as the isolation level lets them be read.
func (r *reader) endLister(c *client) offsetLister {
	admin := kadm.NewClient(c.Client)
	if r.isolation == readCommitted {
		return admin.ListCommittedOffsets
	}
	return admin.ListEndOffsets
}

// assignListed starts partitions at the offsets that list gives.
func (r *reader) assignListed(ctx context.Context, list offsetLister, partitions map[string][]int32, starts startOffsets) error {
	if len(partitions) == 0 {
		return nil
	}
	listed, err := list(ctx, slices.Collect(maps.Keys(partitions))...)
	if err != nil {
		return fmt.Errorf("listing the starting offsets: %w", err)
	}
	for topic, numbers := range partitions {
		for _, number := range numbers {
			id := partitionID{topic, number}
			offset, err := listedOffset(listed, id)
			if err != nil {
				return fmt.Errorf("listing the starting offset of topic %s, partition %d: %w", topic, number, err)
			}
			// An assigned partition keeps this offset, even if a later one fails.
			r.reportSkipped(id, offset)
			r.queue.assign(id, r.catalog.identity(topic), at(offset), noOffset)
			starts[topic][number] = kgo.NewOffset().At(offset)
		}
	}
	return nil
}

func (r *reader) logStart(ctx context.Context, id partitionID) (int64, error) {
	listed, err := kadm.NewClient(r.direct.Client).ListStartOffsets(ctx, id.topic)
	if err != nil {
		return 0, err
	}
	return listedOffset(listed, id)
}

func listedOffset(listed kadm.ListedOffsets, id partitionID) (int64, error) {
	offset, ok := listed.Lookup(id.topic, id.number)
	if !ok || offset.Err != nil {
		return 0, cmp.Or(offset.Err, error(kerr.LeaderNotAvailable))
	}
	return offset.Offset, nil
}
