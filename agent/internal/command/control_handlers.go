package command

import (
	"context"
	"fmt"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/backlog"
	"example.com/millrace/agent/internal/channelrunner"
	"example.com/millrace/agent/internal/control"
	"example.com/millrace/agent/internal/supervisor"
	"example.com/millrace/event"
)

// dumpBytes is about how much a dump sends at a time.
const dumpBytes = 256 << 10

// Handlers returns the handlers of all the commands but Status and Replay.
func Handlers(s *supervisor.Supervisor) []control.Handler {
	h := handlers{s}
	return []control.Handler{Tap.Handle(h.tap), Peek.Handle(h.peek), Skip.Handle(h.skip), Seek.Handle(h.seek)}
}

type handlers struct{ agent *supervisor.Supervisor }

// tap sends an empty update first, to say that it has begun.
func (h handlers) tap(ctx context.Context, args TapArgs, update func(Events)) (control.None, error) {
	point, err := h.agent.TapPoint(args.Component)
	if err != nil {
		return control.None{}, err
	}
	t := point.Open()
	defer t.Close()
	update(Events{})
	for sent := int64(0); args.Count == 0 || sent < args.Count; {
		if ctx.Err() != nil {
			return control.None{}, context.Cause(ctx)
		}
		// After a reload, the name may be gone, or be another role's.
		if now, _ := h.agent.TapPoint(args.Component); now != point {
			return control.None{}, fmt.Errorf("a reload has removed component %q", args.Component)
		}
		sample := t.Read(ctx)
		if wanted := args.Count - sent; args.Count > 0 && wanted <= int64(len(sample.Events)) {
			sample.Events, sample.Skipped = sample.Events[:wanted], 0
		}
		events := Events{Skipped: sample.Skipped}
		events.add(sample.Events)
		if events.Count+events.Skipped > 0 {
			update(events)
		}
		sent += events.Count
	}
	return control.None{}, nil
}

func (h handlers) peek(ctx context.Context, args PeekArgs, update func(Events)) (backlogs []backlog.Summary, err error) {
	channels, err := h.agent.Channels(args.Channels...)
	if err != nil {
		return nil, err
	}
	if !args.Dump {
		update = nil
	}
	for _, c := range channels {
		if !c.CanPeek() && len(args.Channels) == 0 {
			continue
		}
		if !c.CanPeek() {
			return backlogs, fmt.Errorf("%s is of type %s, which cannot show its events: try millrace tap", c, c.Status().Type)
		}
		b, err := peekAt(ctx, c, update)
		if err != nil {
			return backlogs, fmt.Errorf("%s: %w", c, err)
		}
		backlogs = append(backlogs, b)
	}
	return backlogs, nil
}

// peekAt measures a channel's events, and passes them to dump unless that is nil.
func peekAt(ctx context.Context, c *channelrunner.Channel, dump func(Events)) (backlog.Summary, error) {
	b := backlog.Summary{Place: backlog.Place{Channel: c.Name, Dir: c.Dir()}, Oldest: c.Fill().Oldest}
	var unsent Events
	left, err := c.Peek(ctx, func(events []event.Event) error {
		b.Events += int64(len(events))
		b.Bytes += int64(component.SizeOf(events).Bytes)
		for i := 0; dump != nil && i < len(events); i++ {
			unsent.add(events[i : i+1])
			if len(unsent.Lines) >= dumpBytes {
				dump(unsent)
				unsent = Events{Lines: unsent.Lines[:0]}
			}
		}
		return nil
	})
	if unsent.Count > 0 {
		dump(unsent)
	}
	b.DamagedRecords, b.DamagedEvents = left.Records, left.Events
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return b, err
}

func (h handlers) skip(ctx context.Context, args SkipArgs, _ func(control.None)) (int64, error) {
	return h.agent.Skip(ctx, args.Channel, args.Count)
}

func (h handlers) seek(_ context.Context, args SeekArgs, _ func(control.None)) (move Move, err error) {
	source, err := h.agent.Seeker(args.Source)
	if err != nil {
		return move, err
	}
	seek := source.Skip
	if args.Rewind {
		seek = source.Rewind
	}
	move.From, move.To, err = seek(args.Input)
	return move, err
}
