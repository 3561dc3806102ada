package supervisor

import (
	"slices"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
)

// Status is a snapshot of an agent's components.
type Status struct {
	Name                     string
	State                    component.State
	Draining                 bool
	Sources, Channels, Sinks []component.Status
	Conditions               []component.Condition // the agent's own
	Reload                   ReloadStatus
}

// Status returns a snapshot.
func (s *Supervisor) Status() Status {
	now := s.current()
	status, f := Status{Name: s.name, State: now.state, Draining: now.draining}, now.flow
	status.Conditions, status.Reload = s.health.Conditions(), now.reload
	if background.IsClosed(s.stopping) {
		status.State = component.StateStop
	}
	for _, source := range f.sources {
		status.Sources = append(status.Sources, source.Status())
	}
	for _, c := range f.channels {
		channel := c.Status()
		channel.Required = slices.ContainsFunc(f.sources, func(s *source) bool { return s.Processor.Requires(c) })
		status.Channels = append(status.Channels, channel)
	}
	for _, r := range f.runners {
		status.Sinks = append(status.Sinks, r.Status()...)
	}
	return status
}
