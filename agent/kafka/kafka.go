// Package kafka has the Kafka source, channel and sink. They read Flume's keys
// and its record format, and can share a consumer group with Flume's own.
//
// The sink and the channel write through a producer, and the source and the
// channel read through a reader that fills a queue.
package kafka

import "example.com/millrace/agent/component"

const typeName = "kafka"

// The kinds of health condition, which docs/agent/monitoring.md lists.
const (
	conditionWrite        = "kafka_write"
	conditionRead         = "kafka_read"
	conditionRefetch      = "kafka_read_again"
	conditionCommit       = "kafka_commit"
	conditionMissingTopic = "kafka_topic_missing"
	conditionBroker       = "kafka_broker_unreachable"
	conditionTopicsFile   = "kafka_topics_not_saved"
)

// SourceType returns the type of the Kafka source.
func SourceType() component.Type[component.Source] {
	return component.Type[component.Source]{
		Name:    typeName,
		Aliases: []string{"org.apache.flume.source.kafka.KafkaSource"},
		Help: "Reads Kafka topics as a member of a consumer group, and commits an offset only once its event " +
			"is on disk or delivered. See [Kafka](kafka.md).",
		InFlume: component.FlumeBatchSize(1000, "batchSize"),
		New:     func() component.Source { return &source{} },
	}
}

// ChannelType returns the type of the Kafka channel.
func ChannelType() component.Type[component.Channel] {
	return component.Type[component.Channel]{
		Name:    typeName,
		Aliases: []string{"org.apache.flume.channel.kafka.KafkaChannel"},
		Help:    "Keeps events in a Kafka topic. It may have only sources, or only sinks. See [Kafka](kafka.md).",
		New:     func() component.Channel { return &channel{} },
	}
}

// SinkType returns the type of the Kafka sink.
func SinkType() component.Type[component.Sink] {
	return component.Type[component.Sink]{
		Name:    typeName,
		Aliases: []string{"org.apache.flume.sink.kafka.KafkaSink"},
		Help: "Writes events to Kafka, and commits them once the brokers have acknowledged them. An event that " +
			"the brokers will never accept goes to the dead-letter file. See [Kafka](kafka.md).",
		InFlume: component.FlumeBatchSize(100, "flumeBatchSize", "batchSize"),
		New:     func() component.Sink { return &sink{} },
	}
}
