package flume

import (
	"example.com/millrace/agent/test/internal/jvm"
	"example.com/millrace/event"
)

// A request holds the arguments of every operation of the Java programs.
type request struct {
	Op         string            `json:"op"`
	Name       string            `json:"name,omitempty"`
	Path       string            `json:"path,omitempty"`
	Client     int               `json:"client,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	Events     []jsonEvent       `json:"events,omitzero"`
	Load       *Load             `json:"load,omitempty"`
}

// An Exception is what Java threw, followed by its causes.
type Exception = jvm.Exception //nolint:errname // Java's word for it

// A jsonEvent is an event as it travels to and from Java.
type jsonEvent struct {
	Headers map[string]string `json:"headers"`
	Body    []byte            `json:"body"`
}

func toJSON(events []event.Event) []jsonEvent {
	out := make([]jsonEvent, len(events))
	for i, e := range events {
		out[i] = jsonEvent{Headers: e.Headers.Map(), Body: append([]byte{}, e.Body...)} // nil would be null
	}
	return out
}
