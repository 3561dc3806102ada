package sinkgroup

import (
	"errors"
	"slices"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/orderselector"
)

// A sinkSet is a group's sinks with their penalties.
type sinkSet struct {
	members   []string // in their written order
	penalties *orderselector.OrderSelector[string]
	walk      orderselector.Walk[string]
}

// penaltiesUpTo returns a backoff in which zero means no penalty at all.
func penaltiesUpTo(longest time.Duration) orderselector.Backoff {
	return orderselector.Backoff{Max: longest, Disabled: longest == 0}
}

// giveTurns follows the walk until a sink succeeds. An idle sink proves nothing
// about its health, and the next may have another channel, so the walk goes on.
func (r *sinkSet) giveTurns(turn func(sink int) error) error {
	var failure error
	idle := false
	for attempt, ok := r.walk.Next(); ok; attempt, ok = r.walk.Next() {
		// Those backing off come last, and are only for when all others failed.
		if idle && r.penalties.Status(attempt.Item).Penalty > 0 {
			attempt.Cancel()
			break
		}
		switch err := turn(slices.Index(r.members, attempt.Item)); {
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
