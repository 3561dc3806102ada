package sinkgroup

import (
	"errors"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/orderselector"
)

// A sinkSet is a group's sinks with their backoff state.
type sinkSet struct {
	members []string // as listed in the configuration
	health  *orderselector.OrderSelector[string]
	walk    orderselector.Walk[string]
}

// backoffUpTo returns a backoff in which zero turns it off.
func backoffUpTo(longest time.Duration) orderselector.Backoff {
	return orderselector.Backoff{Max: longest, Disabled: longest == 0}
}

// trySinks tries the sinks in the order of s.walk until one succeeds. An idle sink has
// neither succeeded nor failed, and the next may have another channel, so it is tried too.
func (s *sinkSet) trySinks(try func(sink int) error) error {
	var failure error
	idle := false
	for attempt, ok := s.walk.Next(); ok; attempt, ok = s.walk.Next() {
		// Sinks that are backing off come last, and are tried only if all the others failed.
		if idle && s.health.Status(attempt.Item).Penalty > 0 {
			attempt.Cancel()
			break
		}
		err := try(slices.Index(s.members, attempt.Item))
		switch {
		case err == nil:
			attempt.Succeed()
			return nil
		case errors.Is(err, component.ErrIdle):
			attempt.Cancel()
			idle = true
		default:
			attempt.Fail()
			failure = err
		}
	}
	if failure != nil {
		return failure
	}
	return component.ErrIdle
}
