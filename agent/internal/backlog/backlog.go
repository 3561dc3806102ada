// Package backlog finds and reads the events that a stopped channel or producer has
// on disk, without changing anything. Start with [OfAgent] or [InDirs].
package backlog

import (
	"context"
	"log/slog"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/flumechannel"
	"example.com/millrace/event"
	"example.com/millrace/internal/seglog"
)

// A Backlog is the events that a stopped channel, or a producer, has in one
// place. An [Inspection] finds them.
type Backlog struct {
	Place

	flume flumechannel.Dirs
	log   *slog.Logger
}

// A Place is a directory that holds a channel's events.
type Place struct {
	// Channel is the channel's name, or empty if only the directory is known.
	Channel string `json:"channel,omitempty"`
	// Dir holds the events. For Flume's own, it is the first data directory.
	Dir string `json:"folder"`
	// Flume is whether they are in Flume's format.
	Flume bool `json:"flume"`
	// Unclaimed is whether an agent with this configuration would not deliver them.
	Unclaimed bool `json:"unclaimed"`
}

// A Summary holds the totals of a place, as "millrace channel stat --json" prints them.
type Summary struct {
	Place
	// Events counts those that can be read, and Bytes their bodies and headers.
	Events int64 `json:"events"`
	Bytes  int64 `json:"bytes"`
	// Oldest is a time by which the oldest event had been put. It is zero if there
	// is none, or if the files do not tell.
	Oldest time.Time `json:"oldest,omitzero"`
	// DamagedRecords counts the places that cannot be read, each of which is
	// logged, and DamagedEvents the events known to have been there.
	DamagedRecords int64 `json:"damaged_records"`
	DamagedEvents  int64 `json:"damaged_events"`
}

// Read passes the events to deliver, which may be nil, in the order in which a
// sink would get them. It stops at that function's first error.
func (b Backlog) Read(ctx context.Context, deliver func([]event.Event) error) (sum Summary, err error) {
	sum.Place = b.Place
	count := func(events []event.Event) error {
		sum.Events += int64(len(events))
		sum.Bytes += int64(component.SizeOf(events).Bytes)
		if deliver == nil {
			return nil
		}
		return deliver(events)
	}
	onDamage := func(damage seglog.Damage) {
		sum.DamagedRecords++
		sum.DamagedEvents += damage.Events
		b.log.Error("skipping a damaged record", damage.Details()...)
	}
	if b.Flume {
		err = b.readFlume(ctx, count, onDamage)
	} else {
		sum.Oldest, err = seglog.PeekDir(ctx, b.Dir, seglog.Options{Logger: b.log, OnDamage: onDamage}, count)
	}
	return sum, err
}

func (b Backlog) readFlume(ctx context.Context, deliver func([]event.Event) error, onDamage func(seglog.Damage)) error {
	backlog, err := flumechannel.Open(ctx, b.flume)
	if err != nil {
		return err
	}
	if backlog.NoCheckpoint != nil {
		b.log.Warn("Flume has no usable checkpoint; reading all of its logs, which may include delivered events",
			"cause", backlog.NoCheckpoint)
	}
	return backlog.Read(ctx, deliver, onDamage)
}
