package component

import (
	"context"

	"example.com/millrace/event"
)

// A Peeker is a channel that can show its events without giving them to anyone, for
// "millrace channel stat" and "dump".
type Peeker interface {
	// Peek passes the events that the channel holds now to visit, oldest first, with those
	// that are taken and not yet committed. It may leave out any that are committed before it
	// reaches them. However long visit takes, puts and takes go on as they would without it.
	//
	// Peek stops at the first error of visit, and fails with ErrClosed if the channel closes.
	Peek(ctx context.Context, visit func([]event.Event) error) (Unreadable, error)
}

// Unreadable counts the damaged records that a [Peeker] left out, and their events.
type Unreadable struct {
	Records, Events int64
}
