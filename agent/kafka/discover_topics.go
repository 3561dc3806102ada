package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/plural"
)

const (
	// brokerRecoveryTime is how long after the last failed connection conditionBroker is
	// cleared.
	brokerRecoveryTime = 5 * time.Second
	// missingTimeout is how long a topic must be missing from the metadata to count as
	// deleted, if there is no other evidence.
	missingTimeout = 5 * time.Minute
)

// watch detects new and deleted topics, until ctx ends or the cluster is unreachable.
func (r *reader) watch(ctx context.Context) error {
	defer r.health.Clear(conditionBroker)
	tick := time.NewTicker(checkInterval)
	defer tick.Stop()
	lastDiscovery, lastFailure := time.Now(), time.Time{}
	for {
		// A pattern needs the metadata of every topic, which can be large.
		due := r.pattern == nil || time.Since(lastDiscovery) >= r.metadataAge
		select {
		case <-tick.C:
		case <-r.discoverNow:
			due = true
		case <-ctx.Done():
			return nil
		}
		connectErr := r.client.connectErr.Swap(nil)
		var err error
		if due {
			lastDiscovery, err = time.Now(), r.discover(ctx, false)
		} else {
			err = r.client.checkReachable(ctx)
		}
		switch {
		case err != nil:
			return err
		case connectErr != nil:
			lastFailure = time.Now()
			r.health.Raise(component.Condition{
				Kind: conditionBroker, Summary: "a broker cannot be reached", Err: *connectErr,
				NextStep: "Start the broker, or check that this host can reach its advertised.listeners address.",
			})
		case time.Since(lastFailure) > brokerRecoveryTime:
			r.health.Clear(conditionBroker)
		}
	}
}

// discover updates the client's topics to those in the subscription that exist now.
func (r *reader) discover(ctx context.Context, create bool) error {
	resp, err := r.client.requestMetadata(ctx, r.request(create))
	if err != nil {
		return err
	}
	previousCluster, previous := r.catalog.snapshot()
	var missing []string
	present := map[string]topicState{}
	for _, t := range r.matchingTopics(resp) {
		name, err := *t.Topic, kerr.ErrorForCode(t.ErrorCode)
		known, wasPresent := previous[name]
		switch {
		case err == nil:
			present[name] = topicState{ID: t.TopicID, Partitions: int32(len(t.Partitions))}
		case !kerr.IsRetriable(err):
			return fmt.Errorf("topic %s: %w", name, err)
		case wasPresent && !errors.Is(err, kerr.UnknownTopicOrPartition):
			present[name] = known
		default:
			missing = append(missing, name)
		}
	}
	cluster := clusterOf(resp)
	if cluster == previousCluster {
		r.keepUnlessDeleted(ctx, previous, present)
	}
	r.reportMissing(slices.DeleteFunc(missing, func(name string) bool {
		_, kept := present[name]
		return kept
	}))

	for name, before := range previous {
		if now, ok := present[name]; cluster == previousCluster && (!ok || now.ID.differs(before.ID)) {
			r.topicDeleted(name)
		}
	}
	// The library reads a recreated topic only after the deleted one has been purged.
	r.client.PurgeTopicsFromClient(r.catalog.update(cluster, present)...)

	added := maps.Clone(present)
	for _, name := range r.client.GetConsumeTopics() {
		delete(added, name)
	}
	if len(added) == 0 {
		return nil
	}
	if err := r.client.checkGroup(ctx, r.group, resp); err != nil {
		return err
	}
	r.client.AddConsumeTopics(slices.Collect(maps.Keys(added))...)
	return nil
}

// keepUnlessDeleted adds to present the previous topics that it lacks, unless there is more
// evidence that they were deleted. One response is not enough, because a broker that has
// just restarted can have stale metadata.
func (r *reader) keepUnlessDeleted(ctx context.Context, previous, present map[string]topicState) {
	// Kafka deletes a topic's offsets with the topic.
	fetchOffsets := sync.OnceValues(func() (kadm.OffsetResponses, error) { return r.groupOffsets(ctx) })
	offsetsAreGone := func(topic string) bool {
		if len(r.queue.withCommittedOffset(func(p *partition) bool { return p.topic == topic })) == 0 {
			return false
		}
		// With stale metadata, the library lists offsets under an empty name, with an error.
		stored, err := fetchOffsets()
		return err == nil && stored.Error() == nil && len(stored[topic]) == 0
	}
	missingSince := map[string]time.Time{}
	for name, state := range previous {
		if _, ok := present[name]; ok {
			continue
		}
		since := cmp.Or(r.missingSince[name], time.Now())
		if time.Since(since) < missingTimeout && !offsetsAreGone(name) {
			present[name], missingSince[name] = state, since
		}
	}
	r.missingSince = missingSince
}

func (r *reader) reportMissing(topics []string) {
	if len(topics) == 0 {
		r.health.Clear(conditionMissingTopic)
		return
	}
	r.health.Raise(component.Condition{
		Kind: conditionMissingTopic, Summary: plural.Count(len(topics), "topic") + " missing",
		Err:      fmt.Errorf("waiting for these topics to be created: %s", strings.Join(topics, ", ")),
		NextStep: "Create the topics, or correct their names in the configuration.",
	})
}

// topicDeleted reports any unread records, and ensures that a new topic of the same name is
// read from its beginning.
func (r *reader) topicDeleted(name string) {
	if !r.catalog.remove(name) {
		return
	}
	r.discoverNow.Send()
	if unread := r.queue.removeTopic(name); unread > 0 {
		r.health.ReportLoss(component.Loss{Reason: deleted.reason, Events: unread, NextStep: deleted.nextStep}, deleted.message, "topic", name)
	} else {
		r.log.Warn("a topic was deleted; if it is created again, it is read from its beginning", "topic", name)
	}
}
