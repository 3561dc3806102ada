package monitor

import (
	"time"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
)

// A flow is the JSON that the page loads. page/js/flow.d.ts declares the same types. Each
// age is in seconds, so that the viewer's clock does not matter.
type flow struct {
	Name        string          `json:"name"`
	State       component.State `json:"state"`
	Draining    bool            `json:"draining"`
	Local       bool            `json:"local"` // whether details are included
	Problems    []problem       `json:"problems"`
	Nodes       []node          `json:"nodes"`
	Reload      *reload         `json:"reload,omitempty"`
	DeadLetters deadLetters     `json:"deadLetters"`
}

type problem struct {
	Role     agent.Role         `json:"role"`
	Name     string             `json:"name"`
	Kind     string             `json:"kind"`
	Severity component.Severity `json:"severity"`
	Age      *int64             `json:"age,omitempty"`
	Summary  string             `json:"summary"`
	NextStep string             `json:"nextStep"`
	Detail   string             `json:"detail,omitempty"`
	Loss     *loss              `json:"loss,omitempty"`
}

type reload struct {
	Age      int64 `json:"age"`
	Rejected bool  `json:"rejected"`
}

type deadLetters struct {
	Events int64   `json:"events"`
	Bytes  int64   `json:"bytes"`
	Ratio  float64 `json:"ratio"` // of the limit
}

type node struct {
	Role         agent.Role       `json:"role"`
	Name         string           `json:"name"`
	Type         string           `json:"type"`
	State        component.State  `json:"state"`
	Losses       []loss           `json:"losses,omitempty"`
	Uptime       int64            `json:"uptime"`
	SinceSuccess *int64           `json:"sinceSuccess,omitempty"`
	Counts       map[string]int64 `json:"counts,omitempty"`
	Channels     []string         `json:"channels,omitempty"`
	RefusedBy    []string         `json:"refusedBy,omitempty"`
	Interceptors []string         `json:"interceptors,omitempty"`
	Drops        []part           `json:"drops,omitempty"` // events, by interceptor
	Chooser      string           `json:"chooser,omitempty"`
	Group        string           `json:"group,omitempty"`
	Fill         *fill            `json:"fill,omitempty"`
	Lag          *component.Lag   `json:"lag,omitempty"`
}

type loss struct {
	Reason  string `json:"reason"`
	Reports int64  `json:"reports"`
	Events  int64  `json:"events"`
	Bytes   int64  `json:"bytes"`
	Age     int64  `json:"age"` // of the latest
}

// A fill has a ratio and no capacities, which are configuration values.
type fill struct {
	Events  int64   `json:"events"`
	Bytes   int64   `json:"bytes"`
	Ratio   float64 `json:"ratio"` // of the event or byte limit, whichever is fuller
	Durable bool    `json:"durable"`
	Age     int64   `json:"age"` // of the oldest event
}

type part struct {
	Name   string `json:"name"`
	Amount int64  `json:"amount"`
}

// newFlow includes errors' texts and files' names only if the viewer is local.
func newFlow(status agent.Status, local bool) flow {
	dead := status.DeadLetters
	f := flow{
		Name: status.Name, State: status.State, Draining: status.Draining, Local: local, Problems: []problem{}, Nodes: []node{},
		DeadLetters: deadLetters{Events: dead.Events, Bytes: dead.Bytes, Ratio: ratio(dead.Bytes, dead.Limit)},
	}
	if last := status.Reload; !last.Time.IsZero() {
		f.Reload = &reload{Age: secondsSince(last.Time), Rejected: last.Err != nil}
	}
	for _, p := range status.Problems() {
		f.Problems = append(f.Problems, newProblem(p, local))
	}
	for role, c := range status.Components() {
		f.Nodes = append(f.Nodes, newNode(role, c, local))
	}
	return f
}

func newProblem(p agent.Problem, local bool) problem {
	shown := problem{
		Role: p.Role, Name: p.Name, Kind: p.Kind, Severity: p.Severity, Age: ageOf(p.Since),
		Summary: p.Summary, NextStep: p.NextStep,
	}
	if local && p.Err != nil {
		shown.Detail = p.Err.Error()
	}
	if p.Loss != nil {
		shown.Loss = new(newLoss(*p.Loss))
	}
	return shown
}

func newNode(role agent.Role, c component.Status, local bool) node {
	n := node{
		Role: role, Name: c.Name, Type: c.Type, State: c.State, Counts: c.Counts, SinceSuccess: ageOf(c.LastSuccess),
		Channels: c.Channels, RefusedBy: c.RefusedBy, Interceptors: c.Interceptors, Chooser: c.Chooser, Group: c.Group,
	}
	if c.State == component.StateStart {
		n.Uptime = secondsSince(c.Started)
	}
	for _, total := range c.Losses {
		n.Losses = append(n.Losses, newLoss(total))
	}
	for _, drops := range c.Drops {
		if drops.Events > 0 {
			n.Drops = append(n.Drops, part{drops.Name, drops.Events})
		}
	}
	if role == agent.RoleChannel {
		n.Fill = &fill{
			Events: c.Fill.Events, Bytes: c.Fill.Bytes, Durable: c.Fill.Durable, Age: secondsSince(c.Fill.Oldest),
			Ratio: max(ratio(c.Fill.Events, c.Fill.Capacity), ratio(c.Fill.Bytes, c.Fill.ByteCapacity)),
		}
	}
	if c.Lag != nil {
		n.Lag = new(*c.Lag)
		if !local {
			n.Lag.Worst = nil // their names may be paths
		}
	}
	return n
}

func newLoss(total component.LossTotal) loss {
	return loss{Reason: total.Reason, Reports: total.Reports, Events: total.Events, Bytes: total.Bytes, Age: secondsSince(total.Latest)}
}

// ageOf gives nil for the zero time.
func ageOf(t time.Time) *int64 {
	if t.IsZero() {
		return nil
	}
	return new(secondsSince(t))
}

// secondsSince gives 0 for the zero time, and for a time in the future, as after
// the clock is set back.
func secondsSince(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(0, int64(time.Since(t).Seconds()))
}

func ratio(used, limit int64) float64 {
	if limit <= 0 {
		return 0
	}
	return float64(used) / float64(limit)
}
