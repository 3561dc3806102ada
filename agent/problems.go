package agent

import (
	"cmp"
	"slices"
	"time"

	"example.com/millrace/agent/component"
)

// RecentLoss is how long a loss stays a [Problem]. Unlike a condition, it has no end of
// its own.
const RecentLoss = 5 * time.Minute

// NotRunning is the kind of the [Problem] of a component whose state no condition explains.
const NotRunning = "not_running"

// A Problem is one thing that an operator should look at: a condition, a component that is
// not running, or a recent loss. All but its Err is safe to show to anyone.
type Problem struct {
	// Role, Name and Type identify the component. The agent itself has no Type.
	Role       Role
	Name, Type string
	State      component.State
	// Condition has the cause and the next step. For a loss, Kind is the reason, and Since
	// is when it last happened.
	component.Condition
	// Stuck is as in [component.Status], for a problem whose severity is failing.
	Stuck bool
	// Loss is set if the problem is data that has been lost, and not a state that can end.
	Loss *component.LossTotal
}

// Problems lists all that is wrong, the worst first: stuck components, failing ones,
// degraded ones, and then losses. Among equals the agent comes first, and then sinks,
// channels and sources, since a fault spreads against the flow of events.
func (s Status) Problems() []Problem {
	problems := problemsOf(RoleAgent, component.Status{Name: s.Name, State: component.StateStart, Conditions: s.Conditions})
	for role, c := range s.Components() {
		problems = append(problems, problemsOf(role, c)...)
	}
	roles := []Role{RoleAgent, RoleSink, RoleChannel, RoleSource}
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(slices.Index(roles, a.Role), slices.Index(roles, b.Role)))
	})
	return problems
}

func (p Problem) rank() int {
	switch {
	case p.Stuck:
		return 0
	case p.Severity == component.Failing:
		return 1
	case p.Loss == nil:
		return 2
	}
	return 3
}

func problemsOf(role Role, c component.Status) (problems []Problem) {
	add := func(condition component.Condition, loss *component.LossTotal) {
		stuck := c.Stuck && condition.Severity == component.Failing
		problems = append(problems, Problem{Role: role, Name: c.Name, Type: c.Type, State: c.State, Condition: condition, Stuck: stuck, Loss: loss})
	}
	isFailing := func(condition component.Condition) bool { return condition.Severity == component.Failing }
	if c.State != component.StateStart && !slices.ContainsFunc(c.Conditions, isFailing) {
		add(notRunning(c), nil)
	}
	for _, condition := range c.Conditions {
		add(condition, nil)
	}
	for _, loss := range c.Losses {
		if time.Since(loss.Latest) < RecentLoss {
			add(component.Condition{
				Kind: loss.Reason, Severity: component.Degraded, Since: loss.Latest, Summary: cmp.Or(loss.Message, "data was lost"),
				NextStep: cmp.Or(loss.NextStep, "Read in the log what was lost, and send it again if it still exists."),
			}, &loss)
		}
	}
	return problems
}

// notRunning stands in for a condition where none explains a component's state.
func notRunning(c component.Status) component.Condition {
	condition := component.Condition{
		Kind: NotRunning, Severity: component.Degraded, Since: c.Stopped, Summary: "stopped",
		NextStep: "Wait if the agent is starting, reloading or stopping. Otherwise look for a channel that has not opened.",
	}
	switch c.State {
	case component.StateIdle:
		condition.Summary = "not started yet"
	case component.StateError:
		condition.Severity, condition.Since, condition.Summary, condition.Err = component.Failing, c.FailingSince, "failed", c.Err
		condition.NextStep = "Read the error in the agent's log."
	case component.StateStart, component.StateStop:
	}
	return condition
}
