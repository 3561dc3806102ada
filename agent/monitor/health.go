package monitor

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/console"
)

// recentLoss is how long a loss keeps an agent degraded. Unlike a condition, it has
// no end of its own.
const recentLoss = 5 * time.Minute

func isRecent(loss component.LossTotal) bool { return time.Since(loss.Latest) < recentLoss }

// serveHealth fails if a component stays in error. Starting is not a failure, however
// long it takes: killing an agent that is importing a backlog would only make it
// begin again.
func serveHealth(w http.ResponseWriter, status agent.Status, withDetails bool) {
	problems := describeProblems(wholeAgent, ownStatus(status), withDetails)
	stuck := false
	for role, c := range components(status) {
		problems = append(problems, describeProblems(role, c, withDetails)...)
		stuck = stuck || c.Stuck
	}
	switch {
	case status.State == component.StateStop:
		serveStatus(w, http.StatusServiceUnavailable, "unavailable", append([]string{describeAgent(status)}, problems...))
	case stuck:
		serveStatus(w, http.StatusServiceUnavailable, "unavailable", problems)
	case status.State == component.StateIdle:
		serveStatus(w, http.StatusOK, "starting", problems)
	case len(problems) > 0:
		serveStatus(w, http.StatusOK, "degraded", problems)
	default:
		serveStatus(w, http.StatusOK, "ok", nil)
	}
}

// serveReadiness fails if senders would be refused. A failing sink does not count:
// its channel holds the events meanwhile, and taking the agent out of service would
// spread the next tier's outage to this one.
func serveReadiness(w http.ResponseWriter, status agent.Status) {
	var problems []string
	if status.State != component.StateStart || status.Draining {
		problems = append(problems, describeAgent(status))
	}
	for role, c := range components(status) {
		switch {
		case role == sink, role == channel && !c.Required:
		case c.Full:
			problems = append(problems, fmt.Sprintf("%s %q is full", role, c.Name))
		case c.State != component.StateStart:
			problems = append(problems, describeState(role, c))
		}
	}
	if len(problems) > 0 {
		serveStatus(w, http.StatusServiceUnavailable, "not ready", problems)
	} else {
		serveStatus(w, http.StatusOK, "ready", nil)
	}
}

func describeAgent(status agent.Status) string {
	if status.Draining && status.State == component.StateStart {
		return fmt.Sprintf("agent %q is draining", status.Name)
	}
	return fmt.Sprintf("agent %q is %s", status.Name, status.State)
}

// describeProblems gives a line for each of a component's conditions and recent losses,
// and for its state if no condition explains that.
func describeProblems(role role, c component.Status, withDetails bool) (lines []string) {
	stateIsShown := c.State == component.StateStart
	for _, condition := range c.Conditions {
		line := fmt.Sprintf("%s %q is %s since %s", role, c.Name, condition.Severity, formatTime(condition.Since))
		if condition.Severity == component.Failing && !stateIsShown {
			line, stateIsShown = describeState(role, c), true
		}
		line += ": " + condition.Summary
		if withDetails && condition.Err != nil {
			line += ": " + condition.Err.Error()
		}
		lines = append(lines, console.Escape(line))
	}
	if !stateIsShown {
		lines = append(lines, describeState(role, c))
	}
	for _, loss := range c.Losses {
		if isRecent(loss) {
			lines = append(lines, fmt.Sprintf("%s %q lost data at %s: %s", role, c.Name, formatTime(loss.Latest), loss.Reason))
		}
	}
	return lines
}

func describeState(role role, c component.Status) string {
	line := fmt.Sprintf("%s %q is %s", role, c.Name, c.State)
	if !c.FailingSince.IsZero() {
		line += " since " + formatTime(c.FailingSince)
	}
	if c.Stuck {
		line += ", and stuck"
	}
	return line
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func serveStatus(w http.ResponseWriter, code int, word string, problems []string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	fmt.Fprintln(w, strings.Join(append([]string{word}, problems...), "\n"))
}
