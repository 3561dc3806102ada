package channelrunner

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/internal/plural"
)

const (
	conditionRefusing = "refusing_events"

	// A refusal stays current for this long even if events move, so that a channel that
	// takes only some batches has one steady condition.
	refusalTime = 3 * time.Second
	// oversizedTime is the same for a batch that can never fit. Only its next attempt shows
	// that it is still there, and Flume's sinks pause for up to 5 s.
	oversizedTime = 7 * time.Second
)

// refusals has the latest put that a channel has refused, for each source.
type refusals struct {
	mu       sync.Mutex
	bySource map[string]refusal
}

type refusal struct {
	since, latest time.Time
	events        int
	err           error
	moved         int64 // Channel.moved at the time
}

// moved changes with each put and each committed take.
func (c *Channel) moved() int64 { return c.puts.Load() + c.takes.Load() }

func (c *Channel) isCurrent(r refusal) bool {
	age := time.Since(r.latest)
	if errors.Is(r.err, component.ErrNeverFits) {
		return age < oversizedTime
	}
	// A sender may back off for long, and would be refused again for as long as nothing moves.
	return age < refusalTime || c.refusing.Load() && r.moved == c.moved()
}

// NoteRefusal records that a batch of the named source could not be stored.
func (c *Channel) NoteRefusal(source string, events int, err error) {
	r := refusal{since: time.Now(), latest: time.Now(), events: events, err: err, moved: c.moved()}
	c.refusals.mu.Lock()
	defer c.refusals.mu.Unlock()
	if previous, ok := c.refusals.bySource[source]; ok && c.isCurrent(previous) {
		r.since = previous.since
	}
	c.refusals.bySource[source] = r
}

// Refuses reports whether the channel is now refusing the named source's events.
func (c *Channel) Refuses(source string) bool {
	c.refusals.mu.Lock()
	defer c.refusals.mu.Unlock()
	r, ok := c.refusals.bySource[source]
	return ok && c.isCurrent(r)
}

// refusingCondition describes the current refusals, if there are any.
func (c *Channel) refusingCondition() (_ component.Condition, ok bool) {
	c.refusals.mu.Lock()
	defer c.refusals.mu.Unlock()
	maps.DeleteFunc(c.refusals.bySource, func(_ string, r refusal) bool { return !c.isCurrent(r) })
	sources := slices.Sorted(maps.Keys(c.refusals.bySource))
	if len(sources) == 0 {
		return component.Condition{}, false
	}
	r, who := c.refusals.bySource[sources[0]], "source "+sources[0]
	if len(sources) > 1 {
		who += " and " + plural.Count(len(sources)-1, "other")
	}
	batch := "a batch of " + plural.Count(r.events, "event")
	cause, nextStep := "puts fail", "Read the error in the agent's log or in millrace status, and fix its cause."
	switch {
	case errors.Is(r.err, component.ErrNeverFits):
		cause, nextStep = batch+" can never fit", "Raise the channel's capacity or byteCapacity, or have the senders use smaller batches."
	case errors.Is(r.err, component.ErrFull):
		cause, nextStep = "no space for "+batch, "Fix any problem of the channel's sinks. If they have none, add sinks or raise the channel's capacity."
	}
	return component.Condition{
		Kind: conditionRefusing, Severity: component.Degraded, Since: r.since, Err: r.err,
		Summary: fmt.Sprintf("refusing events from %s: %s", who, cause), NextStep: nextStep,
	}, true
}
