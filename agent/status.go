package agent

import (
	"iter"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/lifecycle"
)

// Status is a snapshot of an agent. It holds no configuration value and no
// event, except where an error's text does.
type Status struct {
	Name  string
	State component.State
	// Draining is whether the agent is in [Agent.Drain]. It then has no Sources.
	Draining bool

	Sources  []component.Status
	Channels []component.Status
	Sinks    []component.Status

	// Conditions are what is wrong with the agent itself, such as a rejected edit.
	Conditions  []component.Condition
	Reload      ReloadStatus
	DeadLetters DeadLetterStatus
	// DroppedLogLines counts the lines that a blocked or failing log did not get.
	DroppedLogLines int64
}

// A Role says which part of an agent something is.
type Role string

// The roles.
const (
	RoleAgent   Role = "agent" // the agent as a whole
	RoleSource  Role = lifecycle.SourceRole
	RoleChannel Role = lifecycle.ChannelRole
	RoleSink    Role = lifecycle.SinkRole
)

// Components yields the sources, the channels and then the sinks.
func (s Status) Components() iter.Seq2[Role, component.Status] {
	return func(yield func(Role, component.Status) bool) {
		all := func(role Role, list []component.Status) bool {
			for _, c := range list {
				if !yield(role, c) {
					return false
				}
			}
			return true
		}
		_ = all(RoleSource, s.Sources) && all(RoleChannel, s.Channels) && all(RoleSink, s.Sinks)
	}
}

// ReloadStatus describes an agent's reloads.
type ReloadStatus struct {
	// Time is when the last one ended, or zero if there has been none.
	Time time.Time
	// Err is why the last one was rejected, or nil. It may hold paths and settings.
	Err error
	// Applied and Rejected count them all.
	Applied, Rejected int64
}

// DeadLetterStatus describes an agent's dead-letter file.
type DeadLetterStatus struct {
	Path string
	// Events and Bytes are what the file holds, from earlier runs too.
	Events, Bytes int64
	// Limit is the size at which the file is full, or zero for none.
	Limit int64
	// AtDestinations counts the dead letters that sinks have written to their destinations
	// instead, since the agent started.
	AtDestinations int64
}

// Status returns a snapshot of the agent. It is cheap enough to call every second, and
// waits for no disk, network or busy component.
func (a *Agent) Status() Status {
	s, file := a.supervisor.Status(), a.supervisor.DeadLetters()
	usage := file.RecentUsage()
	return Status{
		Name: s.Name, State: s.State, Draining: s.Draining, Sources: s.Sources, Channels: s.Channels, Sinks: s.Sinks,
		Conditions: append(s.Conditions, a.logQueue.Conditions()...), Reload: ReloadStatus(s.Reload), DroppedLogLines: a.logQueue.Dropped(),
		DeadLetters: DeadLetterStatus{
			Path: file.Path, Events: usage.Events, Bytes: usage.Bytes, Limit: max(0, file.Limit), AtDestinations: file.InStores.Load(),
		},
	}
}

// ErrorGrace is how long a component may go on failing before it counts as stuck.
const ErrorGrace = lifecycle.ErrorGrace
