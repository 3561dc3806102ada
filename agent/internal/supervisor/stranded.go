package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/millrace/agent/component"
)

const (
	conditionStranded = "stranded_events"
	// strandedInterval is how often to check whether someone has moved or deleted them.
	strandedInterval = 2 * time.Second
)

// watchStranded keeps the condition on stranded events up to date. It looks at the disk
// when the flow has changed, and for as long as there are such events.
func (s *Supervisor) watchStranded(ctx context.Context) {
	for ctx.Err() == nil {
		now := s.current()
		var again <-chan time.Time
		if now.state == component.StateStart && s.checkStranded(now.flow.channels) {
			again = time.After(strandedInterval)
		}
		select {
		case <-again:
		case <-now.changed:
		case <-ctx.Done():
		}
	}
}

// checkStranded raises the condition if the agent has left events in a directory that none
// of the configured channels uses, and otherwise clears it.
func (s *Supervisor) checkStranded(configured []*channel) (found bool) {
	isUsed := func(log string) bool {
		return slices.ContainsFunc(configured, func(c *channel) bool { return c.Uses(log) })
	}
	var names, dirs []string
	for _, c := range channelsIn(s.stateDir) {
		if left := slices.DeleteFunc(c.Logs(), isUsed); len(left) > 0 {
			names, dirs = append(names, c.Name), append(dirs, left...)
		}
	}
	if len(names) == 0 {
		s.health.Clear(conditionStranded)
		return false
	}
	s.health.Raise(component.Condition{
		Kind:     conditionStranded,
		Summary:  "events are stranded in a channel that was renamed, moved or removed: " + strings.Join(names, ", "),
		NextStep: "Configure that channel as it was, with a sink, until it is empty. To discard the events, delete their directory.",
		Err:      fmt.Errorf("they are in %s", strings.Join(dirs, ", ")),
	})
	return true
}
