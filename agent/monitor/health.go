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

// serveHealth fails if a component stays in error. Starting is not a failure, however
// long it takes: killing an agent that is importing a backlog would only make it
// begin again.
func serveHealth(w http.ResponseWriter, r *http.Request, status agent.Status) {
	var problems []string
	stuck := false
	for _, p := range status.Problems() {
		problems, stuck = append(problems, describeProblem(p, isLocal(r))), stuck || p.Stuck
	}
	switch {
	case status.State == component.StateStop:
		serveStatus(w, r, http.StatusServiceUnavailable, "unavailable", append([]string{describeAgent(status)}, problems...))
	case stuck:
		serveStatus(w, r, http.StatusServiceUnavailable, "unavailable", problems)
	case status.State == component.StateIdle:
		serveStatus(w, r, http.StatusOK, "starting", problems)
	case len(problems) > 0:
		serveStatus(w, r, http.StatusOK, "degraded", problems)
	default:
		serveStatus(w, r, http.StatusOK, "ok", nil)
	}
}

// serveReadiness fails if senders would be refused. A failing sink does not count:
// its channel holds the events meanwhile, and taking the agent out of service would
// spread the next tier's outage to this one.
func serveReadiness(w http.ResponseWriter, r *http.Request, status agent.Status) {
	var problems []string
	if status.State != component.StateStart || status.Draining {
		problems = append(problems, describeAgent(status))
	}
	for role, c := range status.Components() {
		switch {
		case role == agent.RoleSink, role == agent.RoleChannel && !c.Required:
		case c.Full:
			problems = append(problems, fmt.Sprintf("%s %q is full", role, c.Name))
		case c.State != component.StateStart:
			problems = append(problems, describeState(role, c.Name, string(c.State), c.FailingSince, c.Stuck))
		}
	}
	if len(problems) > 0 {
		serveStatus(w, r, http.StatusServiceUnavailable, "not ready", problems)
	} else {
		serveStatus(w, r, http.StatusOK, "ready", nil)
	}
}

func describeAgent(status agent.Status) string {
	if status.Draining && status.State == component.StateStart {
		return fmt.Sprintf("agent %q is draining", status.Name)
	}
	return fmt.Sprintf("agent %q is %s", status.Name, status.State)
}

// describeProblem returns one line.
func describeProblem(p agent.Problem, withDetails bool) string {
	state := string(p.Severity)
	if p.Severity == component.Failing || p.Kind == agent.NotRunning {
		state = string(p.State)
	}
	line := describeState(p.Role, p.Name, state, p.Since, p.Stuck)
	if p.Loss != nil {
		line = fmt.Sprintf("%s %q lost data at %s: %s", p.Role, p.Name, formatTime(p.Since), p.Kind)
	}
	line += ": " + p.Summary
	if withDetails && p.Err != nil {
		line += ": " + p.Err.Error()
	}
	if p.NextStep != "" {
		line += ". Next step: " + p.NextStep
	}
	return console.Escape(line)
}

func describeState(role agent.Role, name, state string, since time.Time, stuck bool) string {
	line := fmt.Sprintf("%s %q is %s", role, name, state)
	if !since.IsZero() {
		line += " since " + formatTime(since)
	}
	if stuck {
		line += ", and stuck"
	}
	return line
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func serveStatus(w http.ResponseWriter, r *http.Request, code int, word string, problems []string) {
	if r.Context().Value(anonymousKey{}) != nil {
		problems = nil // they name components
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	fmt.Fprintln(w, strings.Join(append([]string{word}, problems...), "\n"))
}
