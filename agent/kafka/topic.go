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
	return &config.ConfigError{Key: key, Value: name, Want: "a topic's name: " + legalTopic}
}

// A topic is what a producer knows of one.
type topic struct {
	name string
	// configured is whether the configuration names it. If it cannot be written, that
	// is then the operator's fault, and otherwise the event's.
	configured bool

	partitions int32 // 0 until it is known to exist
	unusable   error // why it does not or is forbidden, once that has been waited for
	seenAt     time.Time
	// writable is whether the latest write to it worked.
	writable bool
	// roundBytes, until limitedUntil, is the most to send at once, because the
	// topic refuses large batches.
	roundBytes   int
	limitedUntil time.Time
}

// doubt has the topic looked up and tried alone before its next write.
func (t *topic) doubt() { t.writable, t.partitions = false, 0 }

// forbids reports whether err means that an event has named a topic which takes
// none of this client's records.
func (t *topic) forbids(err error) bool {
	return !t.configured && (errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.InvalidTopicException))
}

// recheckAfter is how long a missing topic or partition is believed to be missing.
const recheckAfter = time.Second

// lookUp brings topics up to date. It gives the brokers time to create those that
// are missing, but only once for each.
func (p *producer) lookUp(ctx context.Context, topics map[string]*topic) error {
	deadline := time.Now().Add(p.topicWait)
	pauses := pace.Exact(20*time.Millisecond, time.Second)
	for len(topics) > 0 {
		resp, err := p.client.describe(ctx, true, slices.Collect(maps.Keys(topics))...)
		if err != nil {
			return err
		}
		late := time.Now().After(deadline)
		for _, answer := range resp.Topics {
			if answer.Topic == nil || topics[*answer.Topic] == nil {
				continue
			}
			t := topics[*answer.Topic]
			settled, err := t.learn(len(answer.Partitions), kerr.ErrorForCode(answer.ErrorCode), late)
			if err != nil {
				return fmt.Errorf("topic %s: %w", t.name, err)
			}
			if settled {
				delete(topics, t.name)
			}
		}
		switch {
		case len(topics) == 0:
		case late:
			return errors.New("the broker's answer leaves out a topic")
		case !pace.Sleep(ctx, min(pauses.NextBackOff(), time.Until(deadline))):
			return ctx.Err()
		}
	}
	return nil
}

// learn takes in a broker's answer, and reports whether it is final.
func (t *topic) learn(partitions int, answer error, late bool) (settled bool, err error) {
	t.seenAt = time.Now()
	missing := errors.Is(answer, kerr.UnknownTopicOrPartition)
	switch {
	case answer == nil:
		t.partitions, t.unusable = int32(partitions), nil
		return true, nil
	case kerr.IsRetriable(answer) && !late && t.unusable == nil:
		return false, nil
	case missing:
		answer = errors.New("it does not exist, and the brokers do not create it")
	case kerr.IsRetriable(answer):
		return false, answer
	}
	t.partitions, t.unusable = 0, answer
	if t.configured {
		return false, answer
	}
	return true, nil
}
