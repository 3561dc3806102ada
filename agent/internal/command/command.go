// Package command has the commands that a running agent takes on its control socket: what
// each side sends, and the handlers that need only the agent's supervisor.
package command

import (
	"example.com/millrace/agent/internal/backlog"
	"example.com/millrace/agent/internal/control"
	"example.com/millrace/agent/internal/eventjson"
	"example.com/millrace/event"
)

// The commands.
var (
	Status = control.Command[control.None, control.None, Report]{Name: "status", ReadOnly: true}
	Tap    = control.Command[TapArgs, Events, control.None]{Name: "tap", ReadOnly: true}
	Peek   = control.Command[PeekArgs, Events, []backlog.Summary]{Name: "peek", ReadOnly: true}
	// Skip returns the number of events that it has moved.
	Skip = control.Command[SkipArgs, control.None, int64]{Name: "skip"}
	Seek = control.Command[SeekArgs, control.None, Move]{Name: "seek"}
)

// Replay returns the replay command, for package agent's options and report.
func Replay[Options, Report any]() control.Command[Options, ReplayProgress, Report] {
	return control.Command[Options, ReplayProgress, Report]{Name: "replay"}
}

// ReplayProgress counts dead letters.
type ReplayProgress struct {
	Tried int64 `json:"tried"`
	Total int64 `json:"total"`
}

// OnProgress passes a replay's updates to show, which may be nil.
func OnProgress(show func(tried, total int64)) func(ReplayProgress) error {
	return func(p ReplayProgress) error {
		if show != nil {
			show(p.Tried, p.Total)
		}
		return nil
	}
}

// TapArgs name a component, and how many of its events to send. Zero means no limit.
type TapArgs struct {
	Component string `json:"component"`
	Count     int64  `json:"count"`
}

// Events is a batch of events, formatted for printing.
type Events struct {
	// Lines has one line for each event, as package eventjson writes it.
	Lines []byte `json:"lines"`
	Count int64  `json:"count"`
	// Skipped counts the events that a tap left out after these.
	Skipped int64 `json:"skipped"`
}

func (e *Events) add(events []event.Event) {
	for i := range events {
		e.Lines = append(eventjson.Append(e.Lines, events[i]), '\n')
	}
	e.Count += int64(len(events))
}

// PeekArgs name channels, or none for all. With Dump their events are sent, and not only counted.
type PeekArgs struct {
	Channels []string `json:"channels"`
	Dump     bool     `json:"dump"`
}

// SkipArgs name a channel, and the most events to move from its head.
type SkipArgs struct {
	Channel string `json:"channel"`
	Count   int64  `json:"count"`
}

// SeekArgs name one input of a source, to rewind or else to skip.
type SeekArgs struct {
	Source string `json:"source"`
	Input  string `json:"input"`
	Rewind bool   `json:"rewind"`
}

// A Move is the position in an input, before and after a seek.
type Move struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}
