package kafka

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/tlskeys"
	"example.com/millrace/config"
)

const (
	acksAll        = "all"
	keyRequestSize = producerPrefix + "max.request.size"
	keyPartitionID = "defaultPartitionId"
	anyPartition   = -1
)

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// producerSettings holds the producer keys of the sink and the channel.
type producerSettings struct {
	connection
	partition       int32
	partitionHeader string

	acks, compression                     string
	idempotence                           tlskeys.Switch
	batchBytes, requestBytes, bufferBytes int
	retries, inFlight                     int
	deliveryTimeout, topicTimeout         time.Duration
}

func (s *producerSettings) keys() []config.Key {
	const p = producerPrefix
	s.partition, s.retries = anyPartition, math.MaxInt32
	return slices.Concat([]config.Key{
		config.Int(&s.partition, keyPartitionID, "The partition for every event. If unset, events are partitioned by the hash of the `key` header, or else round-robin.").Min(0),
		config.String(&s.partitionHeader, "partitionIdHeader", "A header whose value, where present, is the partition.").Word(),
		config.Enum(&s.acks, p+"acks", "Which replicas must acknowledge a record: all in-sync replicas, the leader, or none.",
			config.Choice(acksAll, "-1"), config.Choice("1"), config.Choice("0")).Default(acksAll).Alias("requiredAcks"),
		s.idempotence.Key(p+"enable.idempotence", "Have brokers discard duplicate batches. If unset, it is on where `acks` and the cluster allow."),
		config.Enum(&s.compression, p+"compression.type", "How batches are compressed.", config.Choice("none"),
			config.Choice("gzip"), config.Choice("snappy"), config.Choice("lz4"), config.Choice("zstd")).Default("none"),
		config.Duration(new(time.Duration), p+"linger.ms", "Accepted but not needed: events are sent as soon as they are ready."),
		config.Size(&s.batchBytes, p+"batch.size", "How many bytes of records with no key go to one partition before switching to the next.").
			Default(64 << 10).Min(0),
		config.Size(&s.requestBytes, keyRequestSize, "The largest record, and the largest batch, before compression.").
			Default(1 << 20).Min(1024).Max(math.MaxInt32),
		config.Size(&s.bufferBytes, p+"buffer.memory", "The most bytes that await acknowledgement.").Default(32 << 20).Min(1),
		config.Int(&s.retries, p+"retries", "How many times a batch is retried before the write fails. If unset, it is retried until `delivery.timeout.ms`.").Min(0),
		config.Int(&s.inFlight, p+"max.in.flight.requests.per.connection", "Without idempotence, the most requests in flight to a broker. Above 1, a retry can reorder records.").
			Default(1).Min(1),
		config.Duration(&s.deliveryTimeout, p+"delivery.timeout.ms", "How long a write may make no progress, although brokers still respond. Time spent throttled by a quota does not count.").
			Default(30 * time.Second).Min(minTimeout),
		config.Duration(&s.topicTimeout, p+"max.block.ms", "How long to wait for a missing topic to be created.").Default(5 * time.Second),
	}, s.connection.keys(p))
}

func (p *producer) configure(setup *component.Setup, servers []string, f *format) error {
	err := p.connection.configure(setup, servers)
	if p.idempotence == tlskeys.On && p.acks != acksAll {
		return errors.Join(err, &config.ConfigError{Key: producerPrefix + "acks", Value: p.acks, Want: "all, since enable.idempotence is true"})
	}
	if err != nil {
		return err
	}
	p.format, p.sendTime.millis = f, setup.Counters.Counter("KafkaEventSendTimer")
	p.requestBytes = min(p.requestBytes, maxRequestBytes)
	p.idempotent = p.acks == acksAll && p.idempotence != tlskeys.Off
	return p.validate(p.producerOptions())
}

const (
	// requestOverhead allows for the batch and request headers around a record.
	requestOverhead = 1024
	maxRequestBytes = 1<<30 - 2*requestOverhead
)

func (p *producer) producerOptions() []kgo.Opt {
	acks := map[string]kgo.Acks{acksAll: kgo.AllISRAcks(), "1": kgo.LeaderAck(), "0": kgo.NoAck()}
	opts := []kgo.Opt{
		kgo.RequiredAcks(acks[p.acks]),
		kgo.ProducerBatchCompression(codecs[p.compression]),
		kgo.ProducerBatchMaxBytes(int32(p.requestBytes)),
		kgo.BrokerMaxWriteBytes(int32(max(p.requestBytes+requestOverhead, 100<<20))),
		kgo.ProduceRequestTimeout(min(p.requestTimeout, maxTimeout)),
		kgo.RecordRetries(p.retries),
		kgo.AllowAutoTopicCreation(),
		// With manual flushing, a rejected batch also fails the later records of its
		// partition, which preserves their order.
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(2 * maxRoundRecords),
	}
	if !p.idempotent {
		opts = append(opts, kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(p.inFlight))
	}
	return opts
}
