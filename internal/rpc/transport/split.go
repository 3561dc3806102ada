package transport

import (
	"errors"
	"slices"

	"example.com/millrace/internal/rpc/wire"
)

// A splitter resends a rejected batch of merged calls in parts, so that one bad event
// fails only its own caller.
type splitter struct {
	// send sends calls as one batch. It is not called again after an error for which
	// failsAll is true.
	send func(calls []*call) error
	// tooLarge is told that the agent has space, and yet rejects batches of n.
	tooLarge func(n int)
}

// failsAll reports whether err is not about the events: the connection is lost, or the
// sender is forbidden.
func failsAll(err error) bool {
	return err != nil && (!errors.Is(err, ErrRejected) || errors.Is(err, wire.ErrForbidden))
}

// resolve finishes calls that were sent together, with the result err. It returns an
// error if further calls would fail too: the channel is full, or the connection is lost.
func (s splitter) resolve(calls []*call, err error) error {
	if failsAll(err) {
		finish(calls, err)
		return err
	}
	if err == nil || len(calls) == 1 {
		finish(calls, err)
		return nil
	}

	first, second := calls[:len(calls)/2], calls[len(calls)/2:]
	firstErr := s.send(first)
	if failsAll(firstErr) {
		return s.resolve(calls, firstErr)
	}
	secondErr := s.send(second)
	if firstErr == nil && secondErr == nil {
		s.tooLarge(len(calls))
	}
	switch {
	case firstErr == nil || failsAll(secondErr):
		finish(first, firstErr)
		return s.resolve(second, secondErr)
	case secondErr == nil:
		finish(second, nil)
		return s.resolve(first, firstErr)
	case errors.Is(err, wire.ErrNeverFits): // which only an event that was sent alone may be told
		if err := s.resolve(first, firstErr); failsAll(err) {
			finish(second, err)
			return err
		}
		return s.resolve(second, secondErr)
	case len(first) == 1:
		finish(calls, err)
		return err
	default:
		return s.resolveInQuarters(calls)
	}
}

// resolveInQuarters follows the rejection of both halves of calls. An agent responds
// the same when its channel is full and when a batch is over its
// transactionCapacity, so one event is sent alone to tell which.
func (s splitter) resolveInQuarters(calls []*call) error {
	err := s.send(calls[:1])
	finish(calls[:1], err)
	if err == nil {
		s.tooLarge(len(calls) / 2)
	} else if errors.Is(err, wire.ErrNeverFits) {
		err = nil // it says nothing about the others
	}
	for quarter := range slices.Chunk(calls[1:], len(calls)/4) {
		if err == nil {
			err = s.resolve(quarter, s.send(quarter))
		} else {
			finish(quarter, err)
		}
	}
	return err
}
