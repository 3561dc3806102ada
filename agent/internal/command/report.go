package command

import (
	"time"

	"example.com/millrace/agent/component"
)

// A Report is an agent's status, as "millrace status --json" prints it. It has paths and
// addresses, so it is only for the agent's own user.
type Report struct {
	Agent    string    `json:"agent"`
	Time     time.Time `json:"time"`
	State    string    `json:"state"`
	Draining bool      `json:"draining"`
	// Problems has the worst first.
	Problems    []Problem   `json:"problems"`
	Components  []Component `json:"components"`
	DeadLetters int64       `json:"dead_letters"`
	// DeadLettersAtDestinations counts those that sinks have written since the start.
	DeadLettersAtDestinations int64 `json:"dead_letters_at_destinations,omitzero"`
	// Reloaded is when the last reload ended, and ReloadError why it was rejected.
	Reloaded    time.Time `json:"reloaded,omitzero"`
	ReloadError string    `json:"reload_error,omitempty"`
}

// A Problem is one thing that is wrong with a component, or with the agent.
type Problem struct {
	Role     string    `json:"role"`
	Name     string    `json:"name"`
	Type     string    `json:"type,omitempty"`
	Kind     string    `json:"kind"`
	Severity string    `json:"severity"`
	Since    time.Time `json:"since,omitzero"`
	Cause    string    `json:"cause"`
	Detail   string    `json:"detail,omitempty"`
	NextStep string    `json:"next_step"`
	// Lost is set for a recent loss, whose Since is when it last happened.
	Lost *Amount `json:"lost,omitempty"`
}

// An Amount is a number of events and of bytes. Either is zero if it is unknown.
type Amount struct {
	Events int64 `json:"events"`
	Bytes  int64 `json:"bytes"`
}

// A Component is a source, a channel or a sink.
type Component struct {
	Role     string    `json:"role"`
	Name     string    `json:"name"`
	Type     string    `json:"type"`
	Started  time.Time `json:"started,omitzero"`
	Channels []string  `json:"channels,omitempty"`
	// Events counts those that a source has accepted, a channel stored, or a sink delivered.
	Events int64 `json:"events"`
	// Rate is set by the client, from two reports.
	Rate float64        `json:"events_per_second"`
	Fill *Fill          `json:"backlog,omitempty"`
	Lag  *component.Lag `json:"lag,omitempty"`
}

// Fill is what a channel holds.
type Fill struct {
	Amount
	// Used is the fraction that is used of its capacity in events or in bytes, whichever is greater.
	Used   float64   `json:"used"`
	Oldest time.Time `json:"oldest,omitzero"`
}
