package statusview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/millrace/agent"
	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/command"
	"example.com/millrace/internal/plural"
)

const (
	stateOK = "ok"
	noValue = "-"
)

// Status lays out a report: its problems, and then a table for each role. If that is higher
// than the screen, the tables keep only their first rows.
func Status(report command.Report, screen Screen) string {
	report.Time = report.Time.Local()                         //nolint:gosmopolitan // a person at this machine reads it
	rows, maxLines := len(report.Components), screen.Height-1 // the cursor needs a line
	if screen.Height > 0 {
		rows = min(rows, maxLines)
	}
	p := layOut(report, screen.Width, rows)
	for screen.Height > 0 && len(p.lines) > maxLines && rows > 1 {
		rows--
		p = layOut(report, screen.Width, rows)
	}
	if maxLines > 0 && len(p.lines) > maxLines {
		p.lines = append(p.lines[:maxLines-1], ellipsis+" run without --watch to see the rest")
	}
	return p.String()
}

func layOut(report command.Report, width, maxRows int) *page {
	p := &page{width: width}
	p.wrap("", headline(report))
	for _, alike := range groupAlike(report.Problems) {
		p.problems(alike, report.Time)
	}
	if report.DeadLetters > 0 {
		p.blank()
		p.wrap("", plural.Count(report.DeadLetters, "dead letter")+": see millrace dead-letters")
	}
	if n := report.DeadLettersAtDestinations; n > 0 {
		p.blank()
		p.wrap("", plural.Count(n, "dead letter")+" written to the sinks' destinations since the start: see the log for the reasons, and millrace replay")
	}
	states := map[componentID]string{}
	for _, problem := range slices.Backward(report.Problems) { // so that the worst wins
		states[componentID{problem.Role, problem.Name}] = stateOf(problem)
	}
	for _, role := range []agent.Role{agent.RoleSource, agent.RoleChannel, agent.RoleSink} {
		var entries []entry
		for _, c := range report.Components {
			if c.Role == string(role) {
				entries = append(entries, entry{c, cmp.Or(states[componentID{c.Role, c.Name}], stateOK), report.Time})
			}
		}
		if len(entries) > 0 {
			p.components(role, entries, maxRows)
		}
	}
	return p
}

func headline(report command.Report) string {
	line := "agent " + report.Agent + " at " + report.Time.Format(time.TimeOnly) + ": "
	switch {
	case report.State == string(component.StateIdle):
		line += "starting, "
	case report.Draining:
		line += "draining, "
	}
	if len(report.Problems) == 0 {
		line += "no problems"
	} else {
		line += plural.Count(len(report.Problems), "problem")
	}
	if report.Reloaded.IsZero() {
		return line
	}
	result := "applied"
	if report.ReloadError != "" {
		result = "rejected"
	}
	return fmt.Sprintf("%s; last reload %s %s ago", line, result, formatAge(report.Time.Sub(report.Reloaded)))
}

// An entry is what a row shows.
type entry struct {
	command.Component
	state string
	now   time.Time
}

// rank puts first the components that have a problem, and then those that are not idle.
func (e entry) rank() int {
	switch {
	case e.state != stateOK:
		return 0
	case e.Rate > 0 || e.Fill != nil && e.Fill.Events > 0 || e.Lag != nil && e.Lag.Unread > 0:
		return 1
	}
	return 2
}

func (p *page) components(role agent.Role, entries []entry, maxRows int) {
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.rank(), b.rank()) })
	columns := []column{{title: strings.ToUpper(string(role))}, {title: "TYPE"}, {title: "STATE"}, {"EVENTS/S", true}, {"TOTAL", true}}
	var own func(entry) []string
	switch role {
	case agent.RoleSource:
		columns, own = append(columns, column{title: "LAG"}), entry.sourceCells
	case agent.RoleChannel:
		columns, own = append(columns, column{"BACKLOG", true}, column{"FULL", true}, column{"OLDEST", true}), entry.channelCells
	default:
		columns, own = append(columns, column{title: "CHANNEL"}), entry.sinkCells
	}
	var rows []row
	for _, e := range entries[:min(maxRows, len(entries))] {
		cells := []string{e.Name, e.Type, e.state, formatRate(e.Rate), formatCount(float64(e.Events))}
		rows = append(rows, row{append(cells, own(e)...), e.worstParts(len(entries))})
	}
	p.blank()
	p.table(columns, rows)
	if hidden := len(entries) - len(rows); hidden > 0 {
		p.wrap("", fmt.Sprintf("%s and %d more", ellipsis, hidden))
	}
}

func (e entry) sourceCells() []string {
	switch {
	case e.Lag == nil:
		return []string{noValue}
	case e.Lag.Unread == 0:
		return []string{"none in " + plural.Count(e.Lag.Parts, e.Lag.Part)}
	}
	return []string{e.formatUnread(e.Lag.Unread) + " in " + plural.Count(e.Lag.Behind, e.Lag.Part)}
}

func (e entry) channelCells() []string {
	fill := cmp.Or(e.Fill, new(command.Fill))
	backlog, oldest := fill.Events, noValue
	if e.Lag != nil && e.Lag.Unit == component.LagEvents {
		backlog += e.Lag.Unread // its events are outside the agent
	}
	if !fill.Oldest.IsZero() {
		oldest = formatAge(e.now.Sub(fill.Oldest))
	}
	return []string{formatCount(float64(backlog)), fmt.Sprintf("%d%%", int(100*fill.Used)), oldest}
}

func (e entry) sinkCells() []string { return []string{strings.Join(e.Channels, " ")} }

// worstParts names the files or partitions that are furthest behind. In a long table, a
// component with no problem names only one.
func (e entry) worstParts(rows int) (notes []string) {
	const shortTable = 5
	if e.Lag == nil {
		return nil
	}
	for _, part := range e.Lag.Worst {
		notes = append(notes, fmt.Sprintf("  %12s  %s", e.formatUnread(part.Unread), part.Name))
		if e.state == stateOK && rows > shortTable {
			break
		}
	}
	return notes
}

func (e entry) formatUnread(n int64) string {
	if e.Lag.Unit == component.LagBytes {
		return formatBytes(n)
	}
	return formatCount(float64(n)) + " " + string(e.Lag.Unit)
}

// formatRate does not round a trickle to zero.
func formatRate(rate float64) string {
	if 0 < rate && rate < 0.95 {
		return fmt.Sprintf("%.1f", max(rate, 0.1))
	}
	return formatCount(rate)
}
