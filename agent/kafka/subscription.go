package kafka

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/javaregex"
	"example.com/millrace/config"
)

const (
	keyReset      = consumerPrefix + "auto.offset.reset"
	keyStrategies = consumerPrefix + "partition.assignment.strategy"

	earliest      = "earliest"
	latest        = "latest"
	noReset       = "none"
	readCommitted = "read_committed"

	maxFetchBytes = 1 << 29
)

var assignors = map[string]func() kgo.GroupBalancer{
	"rangeassignor":             kgo.RangeBalancer,
	"roundrobinassignor":        kgo.RoundRobinBalancer,
	"stickyassignor":            kgo.StickyBalancer,
	"cooperativestickyassignor": kgo.CooperativeStickyBalancer,
}

type topicPattern struct {
	*javaregex.Regexp
	text string
}

func compileTopicPattern(text string) (*topicPattern, error) {
	re, err := javaregex.CompileWhole(text)
	return &topicPattern{re, text}, err
}

// A subscription holds the consumer keys of the source and the channel.
type subscription struct {
	connection
	topics  []string
	pattern *topicPattern // takes precedence over topics

	group, instance, reset, isolation, rack              string
	strategies                                           []string
	sessionTimeout, heartbeat, rebalanceTimeout, maxWait time.Duration
	minBytes, maxBytes, partitionBytes                   int32
	createTopics, skipInternal                           bool

	balancers     []kgo.GroupBalancer
	explicitReset bool // whether the configuration sets reset
}

func (s *subscription) keys() []config.Key {
	const p = consumerPrefix
	return slices.Concat([]config.Key{
		config.String(&s.group, p+"group.id", "The consumer group. Its members share the partitions.").Word().Default("flume").Alias("groupId"),
		config.Enum(&s.reset, keyReset, "Where to start in a partition for which the group has no offset. If unset, a source starts at the latest and a channel at the earliest, but both resume where they stopped if the group's offsets have expired.",
			config.Choice(earliest, "smallest"), config.Choice(latest, "largest"), config.Choice(noReset)),
		config.String(&s.instance, p+"group.instance.id", "A static member ID. The member keeps its partitions if it restarts within the session timeout.").Word(),
		config.List(&s.strategies, keyStrategies, "Java's partition assignor classes. If unset, range, round-robin and sticky are offered."),
		config.Enum(&s.isolation, p+"isolation.level", "Whether to read the records of open and aborted transactions.",
			config.Choice("read_uncommitted"), config.Choice(readCommitted)).Default("read_uncommitted"),
		config.Duration(&s.sessionTimeout, p+"session.timeout.ms", "How long a member may miss heartbeats before its partitions are reassigned.").
			Default(10 * time.Second).Min(minTimeout),
		config.Duration(&s.heartbeat, p+"heartbeat.interval.ms", "How often a member sends a heartbeat, which also tells it of a rebalance.").Default(time.Second).Min(time.Millisecond),
		config.Duration(&s.rebalanceTimeout, p+"max.poll.interval.ms", "How long a rebalance waits for this member.").Default(5 * time.Minute).Min(minTimeout),
		config.Size(&s.minBytes, p+"fetch.min.bytes", "How much data a broker collects before it responds to a fetch.").Default(1).Min(0),
		config.Duration(&s.maxWait, p+"fetch.max.wait.ms", "How long a broker may wait for `fetch.min.bytes`.").Default(500 * time.Millisecond),
		config.Size(&s.maxBytes, p+"fetch.max.bytes", "The most to fetch from one broker at once. A larger batch still arrives.").Default(4 << 20).Min(1),
		config.Size(&s.partitionBytes, p+"max.partition.fetch.bytes", "The most to fetch from one partition at once.").Default(1 << 20).Min(1),
		config.String(&s.rack, p+"client.rack", "This machine's rack, for reading from a nearby replica.").Word(),
		config.Bool(&s.createTopics, p+"allow.auto.create.topics", "Let the brokers create a listed topic, if they allow automatic creation.").Default(true),
		config.Bool(&s.skipInternal, p+"exclude.internal.topics", "Keep `kafka.topics.regex` from matching Kafka's internal topics.").Default(true),
		config.Unused(p+"enable.auto.commit", "an offset is committed when its event is on disk or delivered", p+"auto.commit.enable"),
		config.Unused("migrateZookeeperOffsets", "offsets are not copied from ZooKeeper"),
	}, s.connection.keys(p))
}

func (s *subscription) configure(setup *component.Setup, servers []string, defaultReset string) error {
	s.explicitReset = s.reset != ""
	s.reset = cmp.Or(s.reset, defaultReset)
	if err := s.connection.configure(setup, servers); err != nil {
		return err
	}
	for _, class := range s.strategies {
		if assignor := assignors[strings.ToLower(class[strings.LastIndexByte(class, '.')+1:])]; assignor != nil {
			s.balancers = append(s.balancers, assignor())
		} else {
			setup.Warn(keyStrategies, "only Kafka's four built-in assignors are supported; other classes are ignored")
		}
	}
	if s.balancers == nil {
		// Java's consumer has always offered range, so a group can hold both kinds.
		s.balancers = []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.RoundRobinBalancer(), kgo.StickyBalancer()}
	}
	return s.validate(s.consumerOptions())
}

// String returns the list of topics, or the pattern between slashes.
func (s *subscription) String() string {
	if s.pattern != nil {
		return "/" + s.pattern.text + "/"
	}
	return strings.Join(s.topics, ",")
}

// includes reports whether the subscription includes a topic.
func (s *subscription) includes(topic string) bool {
	if s.pattern == nil {
		return slices.Contains(s.topics, topic)
	}
	matches, err := s.pattern.Match([]byte(topic))
	if err != nil {
		s.log.Warn("skipping a topic because matching the pattern against its name took too long", "topic", topic)
	}
	return matches
}

func (s *subscription) consumerOptions() []kgo.Opt {
	opts := []kgo.Opt{
		kgo.ConsumerGroup(s.group),
		kgo.Balancers(s.balancers...),
		kgo.SessionTimeout(s.sessionTimeout),
		kgo.HeartbeatInterval(min(s.heartbeat, s.sessionTimeout/3)),
		kgo.RebalanceTimeout(min(s.rebalanceTimeout, math.MaxInt32*time.Millisecond)),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.FetchMinBytes(s.minBytes),
		kgo.FetchMaxWait(min(max(s.maxWait, 10*time.Millisecond), maxTimeout)),
		kgo.FetchMaxBytes(min(s.maxBytes, maxFetchBytes)),
		kgo.FetchMaxPartitionBytes(s.partitionBytes),
		kgo.BrokerMaxReadBytes(s.maxResponseBytes()),
		kgo.FetchIsolationLevel(s.isolationLevel()),
		kgo.KeepControlRecords(),
		// The reader resets offsets itself, and reports what that skips.
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.Rack(s.rack),
	}
	if s.instance != "" {
		opts = append(opts, kgo.InstanceID(s.instance))
	}
	return opts
}

// maxResponseBytes allows for a first batch that exceeds the limit on a fetch.
func (s *subscription) maxResponseBytes() int32 { return min(s.maxBytes, maxFetchBytes) + 100<<20 }

func (s *subscription) isolationLevel() kgo.IsolationLevel {
	if s.isolation == readCommitted {
		return kgo.ReadCommitted()
	}
	return kgo.ReadUncommitted()
}

// request returns a metadata request for the topics that may be in the subscription.
func (s *subscription) request(create bool) kmsg.MetadataRequest {
	if s.pattern != nil {
		return kmsg.NewMetadataRequest()
	}
	return metadataRequest(create, s.topics)
}

// matchingTopics returns the response's topics that are in the subscription.
func (s *subscription) matchingTopics(resp *kmsg.MetadataResponse) []kmsg.MetadataResponseTopic {
	return slices.DeleteFunc(slices.Clone(resp.Topics), func(t kmsg.MetadataResponseTopic) bool {
		return t.Topic == nil || !s.includes(*t.Topic) || s.pattern != nil && s.skipInternal && t.IsInternal
	})
}
