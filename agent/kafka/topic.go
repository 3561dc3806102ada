package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/millrace/config"
	"example.com/millrace/internal/pace"
)

const legalTopic = "1 to 249 letters, digits, dots, hyphens and underscores"

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

func isLegalTopic(name string) bool {
	return len(name) <= 249 && topicName.MatchString(name) && name != "." && name != ".."
}

func illegalTopic(key, name string) error {
	return &config.ConfigError{Key: key, Value: name, Want: "a topic name: " + legalTopic}
}

// A topic holds a producer's cached state for one Kafka topic.
type topic struct {
	name string
	// configured is whether the configuration names the topic, rather than a header. If such
	// a topic cannot be written, the write fails and the event is not dead-lettered.
	configured bool

	partitions int32 // 0 until it is known to exist
	unusable   error // why it is missing or forbidden, set after topicTimeout
	seenAt     time.Time
	// writable is whether the latest write to it worked.
	writable bool
	// roundBytes limits the size of a round until limitedUntil, because the topic rejected a
	// larger batch.
	roundBytes   int
	limitedUntil time.Time
}

// invalidate makes the next write look the topic up again and send one record first.
func (t *topic) invalidate() { t.writable, t.partitions = false, 0 }

// isForbidden reports whether err means that a header named a topic that this client may not
// write to.
func (t *topic) isForbidden(err error) bool {
	return !t.configured && (errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.InvalidTopicException))
}

// recheckAfter is how long to cache that a topic or partition is missing.
const recheckAfter = time.Second

// lookUp refreshes the topics' metadata. The first time that a topic is missing, it waits
// for the brokers to create it.
func (p *producer) lookUp(ctx context.Context, topics map[string]*topic) error {
	deadline := time.Now().Add(p.topicTimeout)
	backoff := pace.Exact(20*time.Millisecond, time.Second)
	for len(topics) > 0 {
		resp, err := p.client.describe(ctx, true, slices.Collect(maps.Keys(topics))...)
		if err != nil {
			return err
		}
		timedOut := time.Now().After(deadline)
		for _, meta := range resp.Topics {
			if meta.Topic == nil || topics[*meta.Topic] == nil {
				continue
			}
			t := topics[*meta.Topic]
			final, err := t.applyMetadata(len(meta.Partitions), kerr.ErrorForCode(meta.ErrorCode), timedOut)
			if err != nil {
				return fmt.Errorf("topic %s: %w", t.name, err)
			}
			if final {
				delete(topics, t.name)
			}
		}
		if len(topics) == 0 {
			break
		}
		if timedOut {
			return errors.New("a topic is missing from the broker's metadata response")
		}
		if !pace.Sleep(ctx, min(backoff.NextBackOff(), time.Until(deadline))) {
			return ctx.Err()
		}
	}
	return nil
}

// applyMetadata updates t from a metadata response, and reports whether the result is final.
func (t *topic) applyMetadata(partitions int, topicErr error, timedOut bool) (final bool, err error) {
	t.seenAt = time.Now()
	missing := errors.Is(topicErr, kerr.UnknownTopicOrPartition)
	switch {
	case topicErr == nil:
		t.partitions, t.unusable = int32(partitions), nil
		return true, nil
	case kerr.IsRetriable(topicErr) && !timedOut && t.unusable == nil:
		return false, nil
	case missing:
		topicErr = errors.New("the topic does not exist, and the brokers did not create it")
	case kerr.IsRetriable(topicErr):
		return false, topicErr
	}
	t.partitions, t.unusable = 0, topicErr
	if t.configured {
		return false, topicErr
	}
	return true, nil
}
