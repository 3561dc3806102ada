package kafka

import "example.com/millrace/agent/component"

func (s *sink) Differences() component.Differences {
	return component.Differences{}.
		If(s.producer.acks == acksAll, "Unless `acks` is set, a write waits for all in-sync replicas; Flume waits only for the leader.").
		Always("An event that Kafka will never accept goes to the dead-letter file, and does not block the channel.").
		If(s.allowOverride,
			"The topic header is ignored if this agent reads that topic from the same cluster, so that records cannot loop.").
		If(s.allowOverride, "An event goes to the dead-letter file if its header names a forbidden topic, or a missing topic that Kafka does not create.")
}

func (s *source) Differences() component.Differences {
	return s.reader.differences(s.format.wrapped).Always("Records go to the channel as they arrive, without waiting for a full batch.")
}

func (c *channel) Differences() component.Differences {
	return c.reader.differences(c.format.wrapped).Always("All of the channel's sinks share one member of the consumer group.")
}

func (s *subscription) differences(wrapped bool) component.Differences {
	return component.Differences{}.
		If(wrapped, "A record that is not in Flume's format is delivered unchanged, with the header `"+headerMalformed+"`, and is not skipped.").
		If(!s.explicitReset, "If Kafka has expired the group's offsets, reading resumes from a local copy of them, unless `auto.offset.reset` is set.").
		If(s.reset == latest,
			"With `auto.offset.reset = latest`, the starting offsets are committed on joining the group, and a topic or partition that appears later is read from its beginning.",
			"With `auto.offset.reset = latest`, a group whose offset is out of range resumes at the oldest record; Flume skips to the newest.")
}
