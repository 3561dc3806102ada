package monitor

import (
	"fmt"
	"net/http"
	"strings"

	"example.com/millrace/agent"
)

// serveHealth fails if the agent cannot take events. A failing sink is only
// named: its channel holds the events meanwhile, and taking the agent out of
// service would spread the next tier's outage to this one.
func serveHealth(w http.ResponseWriter, status agent.Status) {
	var faults strings.Builder
	taking := status.State == agent.StateStart || status.State == agent.StateError
	if !taking {
		fmt.Fprintf(&faults, "agent %q is %s\n", status.Name, status.State)
	}
	for role, c := range components(status) {
		if c.State != agent.StateStart {
			fmt.Fprintf(&faults, "%s %q is %s\n", role, c.Name, c.State)
			taking = taking && role == sink
		}
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	verdict := "ok"
	switch {
	case !taking:
		verdict = "unavailable"
		w.WriteHeader(http.StatusServiceUnavailable)
	case faults.Len() > 0:
		verdict = "degraded"
	}
	fmt.Fprintf(w, "%s\n%s", verdict, &faults)
}
