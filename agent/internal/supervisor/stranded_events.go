package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
	"example.com/millrace/internal/pace"
)

const (
	conditionStranded = "stranded_events"
	// strandedInterval is how often to check whether someone has moved or deleted them.
	strandedInterval = 2 * time.Second
)

// strandedWatch keeps the condition on stranded events up to date.
type strandedWatch struct {
	mu    sync.Mutex // held for a whole check, so that an older result never follows a newer
	found pace.Signal
}

// watchStranded looks at the disk only while there are stranded events.
func (s *Supervisor) watchStranded(ctx context.Context) {
	for background.Wait(ctx, s.stranded.found) && pace.Sleep(ctx, strandedInterval) {
		s.checkStranded()
	}
}

// checkStranded raises the condition if the agent has left events in a directory that none
// of its channels uses, and otherwise clears it.
func (s *Supervisor) checkStranded() {
	s.stranded.mu.Lock()
	defer s.stranded.mu.Unlock()
	configured := s.current().flow.channels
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
		return
	}
	s.health.Raise(component.Condition{
		Kind:     conditionStranded,
		Summary:  "events are stranded in a channel that was renamed, moved or removed: " + strings.Join(names, ", "),
		NextStep: "Configure that channel as it was, with a sink, until it is empty. To discard the events, delete their directory.",
		Err:      fmt.Errorf("a renamed or removed channel left undelivered events in %s", strings.Join(dirs, ", ")),
	})
	s.stranded.found.Send()
}
