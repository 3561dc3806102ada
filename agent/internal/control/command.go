package control

import (
	"context"
	"encoding/json"
)

// A Command ties a name to the types that its client and its server exchange as JSON.
type Command[Args, Update, Result any] struct {
	Name string
	// ReadOnly means that the command changes nothing, so a client need not learn how it ended.
	// Nor does anything wait for it, so its client may stop reading for any length of time.
	ReadOnly bool
}

// None is the type of the arguments, updates or result of a command that has none.
type None struct{}

// A Handler is the server's side of a [Command].
type Handler struct {
	name     string
	readOnly bool
	run      func(ctx context.Context, args json.RawMessage, update func(any)) (result any, err error)
}

// Handle makes a handler of run, whose result is sent even with an error. run may call
// update, from one goroutine. That waits for the client to read, or until ctx ends, which it
// does when the client has gone.
func (c Command[Args, Update, Result]) Handle(run func(ctx context.Context, args Args, update func(Update)) (Result, error)) Handler {
	return Handler{c.Name, c.ReadOnly, func(ctx context.Context, encoded json.RawMessage, update func(any)) (any, error) {
		var args Args
		if err := json.Unmarshal(encoded, &args); err != nil {
			return nil, err
		}
		return run(ctx, args, func(u Update) { update(u) })
	}}
}
