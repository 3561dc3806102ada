package channel

import (
	"errors"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/config"
)

const spillableHelp = "Runs as a `file` channel that holds `memoryCapacity` plus `overflowCapacity` events. Unlike in " +
	"Flume, every event is written to disk, so all of them survive a crash."

type spillable struct {
	*file
	memoryCapacity, overflowCapacity int64
}

func (s *spillable) Keys() []config.Key {
	const onDisk = "every event is written to disk"
	const summed = "memoryCapacity and overflowCapacity limit the channel and its batches"
	return append([]config.Key{
		config.Int(&s.memoryCapacity, "memoryCapacity", "Added to overflowCapacity to give the channel's capacity in events.").
			Default(10_000).Min(0).Max(unlimited / 2),
		config.Int(&s.overflowCapacity, "overflowCapacity", "Added to memoryCapacity to give the channel's capacity in events.").
			Default(100_000_000).Min(0).Max(unlimited / 2),
		config.Duration(&s.keepAlive, "overflowTimeout", "How long a source waits for free capacity, in seconds.").
			Unit(time.Second).Default(3 * time.Second),
		config.Unused("capacity", summed),
		config.Unused("transactionCapacity", summed),
		config.Unused("keep-alive", "overflowTimeout takes its place"),
		config.Unused("overflowDeactivationThreshold", onDisk),
		config.Unused("byteCapacity", onDisk),
		config.Unused("byteCapacityBufferPercentage", onDisk),
		config.Unused("avgEventSize", onDisk),
	}, s.diskKeys()...)
}

func (s *spillable) Configure(setup *component.Setup) error {
	s.capacity = s.memoryCapacity + s.overflowCapacity
	if s.capacity == 0 {
		return &config.ConfigError{
			Key: "overflowCapacity", Value: "0", Err: errors.New("memoryCapacity is 0 too"), Want: "a capacity of at least one event",
		}
	}
	return s.file.Configure(setup)
}
