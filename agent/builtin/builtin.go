// Package builtin lists the components that come with Millrace.
package builtin

import (
	"example.com/millrace/agent/channel"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/hdfs"
	"example.com/millrace/agent/interceptor"
	"example.com/millrace/agent/kafka"
	"example.com/millrace/agent/selector"
	"example.com/millrace/agent/serializer"
	"example.com/millrace/agent/sink"
	"example.com/millrace/agent/sinkgroup"
	"example.com/millrace/agent/source"
	"example.com/millrace/agent/transform"
)

//go:generate go test -run TestTheReferenceIsCurrent . -update

// Registry returns a new registry of every built-in type, to which a program can
// add its own.
func Registry() *component.Registry {
	return &component.Registry{
		Sources:          append(source.Types(), kafka.SourceType()),
		Interceptors:     append(interceptor.Types(), transform.Type()),
		ChannelSelectors: selector.Types(),
		Channels:         append(channel.Types(), kafka.ChannelType()),
		Sinks:            append(sink.Types(), hdfs.SinkType(), kafka.SinkType()),
		SinkProcessors:   sinkgroup.Processors(),
		SinkSelectors:    sinkgroup.Selectors(),
		Serializers:      serializer.Types(),
	}
}
