package dryrun

import (
	"bytes"
	"fmt"
	"strings"

	"example.com/millrace/agent/internal/console"
	"example.com/millrace/event"
)

// AppendText appends r as lines for people to read, safe to show on a terminal.
func (r *Result) AppendText(dst []byte) []byte {
	row := func(label, text string) {
		dst = fmt.Appendf(dst, "  %-12s %s\n", console.Escape(label), console.Escape(text))
	}
	showEvent := func(label string, e event.Event) {
		row(label, string(e.Body))
		if len(e.Headers) > 0 {
			row("", "headers: "+strings.Join(headerChanges(nil, e.Headers), " "))
		}
	}

	showEvent("in", r.In)
	for _, change := range r.Changes {
		if !bytes.Equal(change.Before.Body, change.After.Body) {
			row(change.Interceptor, "set the body: "+string(change.After.Body))
		}
		if changes := headerChanges(change.Before.Headers, change.After.Headers); changes != nil {
			row(change.Interceptor, "changed headers: "+strings.Join(changes, " "))
		}
	}
	switch {
	case r.Err != nil:
		row("dead letter", r.Err.Error())
	case r.DroppedBy != "":
		row(r.DroppedBy, "dropped the event")
	case len(r.Changes) > 0:
		showEvent("out", r.Out)
	}
	if r.Outcome() == Unrouted {
		row("no channel", "the selector has no route for the event, so it is dropped")
	}
	for _, channel := range r.Channels {
		name := channel.Name
		if channel.Optional {
			name += " (optional)"
		}
		if len(channel.Sinks) == 0 {
			row("to", name)
		}
		for _, sink := range channel.Sinks {
			row("to", name+" -> "+sink.String())
		}
	}
	return dst
}

func (s Sink) String() string {
	name := s.Name + " (" + s.Type + ")"
	switch {
	case s.Err != nil:
		return name + ": dead letter: " + s.Err.Error()
	case s.Destination != "":
		return name + ": " + s.Destination
	}
	return name
}

// headerChanges lists the headers that were set, and then those that were removed.
func headerChanges(before, after event.Headers) (changes []string) {
	for _, h := range after {
		if old, ok := before.Get(h.Key); !ok || old != h.Value {
			changes = append(changes, h.Key+`="`+h.Value+`"`)
		}
	}
	for _, h := range before {
		if _, ok := after.Get(h.Key); !ok {
			changes = append(changes, h.Key+" (removed)")
		}
	}
	return changes
}

// An Outcome is a result in a few words.
type Outcome string

// The outcomes.
const (
	Kept         Outcome = "kept"
	Dropped      Outcome = "dropped"
	Unrouted     Outcome = "with no channel"
	DeadLettered Outcome = "dead-lettered"
)

// Outcome is DeadLettered if any sink would refuse the event.
func (r *Result) Outcome() Outcome {
	switch {
	case r.Err != nil:
		return DeadLettered
	case r.DroppedBy != "":
		return Dropped
	case len(r.Channels) == 0:
		return Unrouted
	}
	for _, channel := range r.Channels {
		for _, sink := range channel.Sinks {
			if sink.Err != nil {
				return DeadLettered
			}
		}
	}
	return Kept
}
