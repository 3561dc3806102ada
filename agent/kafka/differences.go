package kafka

import "example.com/millrace/agent/component"

func (s *sink) Differences() component.Differences {
	return component.Differences{}.
		If(s.settings.acks == acksAll, "Unless acks is set, a write waits for all replicas in sync, and not only for the leader.").
		Always("An event that Kafka will never accept goes to the dead-letter file, and does not block the channel.").
		If(s.allowOverride,
			"A header that names a topic which this agent reads from the same cluster is not obeyed, so records cannot loop.").
		If(s.allowOverride, "An event whose header names a topic that is forbidden, or is missing and is not created, goes to the dead-letter file.")
}

func (s *source) Differences() component.Differences {
	return s.subscription.differences(s.format.wrapped).Always("Records are passed on as they arrive, with no wait for a full batch.")
}

func (c *channel) Differences() component.Differences {
	return c.subscription.differences(c.format.wrapped).Always("All of the channel's sinks are one member of the consumer group.")
}

func (s *subscription) differences(wrapped bool) component.Differences {
	return component.Differences{}.
		If(wrapped, "A record that is not in Flume's format is delivered as it is, with the header "+headerMalformed+", and is not skipped.").
		If(s.reset == latest,
			"With offset reset latest, the starting offsets are committed on joining, and a topic or partition that appears later is read from its beginning.",
			"With offset reset latest, a group whose offset has fallen out of the log goes on at the oldest record, and does not skip to the newest.")
}
