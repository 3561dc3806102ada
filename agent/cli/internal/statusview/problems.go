package statusview

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/millrace/agent/internal/command"
	"example.com/millrace/internal/plural"
)

// maxDetail keeps one long error from pushing the other problems off the screen.
const maxDetail = 600

// Verdict returns nil if report has no problems. The error names the worst, since a long
// report scrolls them out of sight.
func Verdict(report command.Report) error {
	if len(report.Problems) == 0 {
		return nil
	}
	worst, count := report.Problems[0], plural.Count(len(report.Problems), "problem")
	if len(report.Problems) > 1 {
		count += ", first"
	}
	return fmt.Errorf("%s: %s %s: %s", count, worst.Role, worst.Name, worst.Cause)
}

// stateOf returns one word for a problem.
func stateOf(p command.Problem) string {
	if p.Lost != nil {
		return "lost"
	}
	return p.Severity
}

// groupAlike puts together the problems that one outage gives to many flows.
func groupAlike(problems []command.Problem) (groups [][]command.Problem) {
	type groupKey struct{ role, typeName, state, cause, nextStep string }
	index := map[groupKey]int{}
	for _, p := range problems {
		key := groupKey{p.Role, p.Type, stateOf(p), p.Cause, p.NextStep}
		if i, found := index[key]; found {
			groups[i] = append(groups[i], p)
		} else {
			index[key], groups = len(groups), append(groups, []command.Problem{p})
		}
	}
	return groups
}

func (p *page) problems(alike []command.Problem, now time.Time) {
	first := alike[0]
	p.blank()
	p.wrap(fmt.Sprintf("%-10s", strings.ToUpper(clean(stateOf(first)))), subjectOf(alike))
	p.wrap("  Cause   ", first.Cause)
	if detail := shorten(first.Detail, maxDetail); detail != "" && detail != first.Cause {
		if slices.ContainsFunc(alike, func(other command.Problem) bool { return other.Detail != first.Detail }) {
			detail = first.Name + ": " + detail
		}
		p.wrap("  Detail  ", detail)
	}
	bySince := func(a, b command.Problem) int { return a.Since.Compare(b.Since) }
	label, since := "  Since   ", slices.MinFunc(alike, bySince).Since
	if first.Lost != nil {
		p.wrap("  Total   ", lossOf(alike))
		label, since = "  Latest  ", slices.MaxFunc(alike, bySince).Since
	}
	if !since.IsZero() {
		p.wrap(label, fmt.Sprintf("%s, %s ago", formatTime(since, now), formatAge(now.Sub(since))))
	}
	p.wrap("  Next    ", first.NextStep)
}

func subjectOf(alike []command.Problem) string {
	var names []string
	for _, p := range alike {
		names = append(names, p.Name)
	}
	role, typeName := alike[0].Role, ""
	if alike[0].Type != "" {
		typeName = " (" + alike[0].Type + ")"
	}
	if len(names) == 1 {
		return role + " " + names[0] + typeName
	}
	return plural.Count(len(names), role) + typeName + ": " + strings.Join(names, ", ")
}

func lossOf(alike []command.Problem) string {
	var sum command.Amount
	for _, p := range alike {
		sum.Events += p.Lost.Events
		sum.Bytes += p.Lost.Bytes
	}
	var amounts []string
	if sum.Events > 0 {
		amounts = append(amounts, plural.Count(sum.Events, "event"))
	}
	if sum.Bytes > 0 {
		amounts = append(amounts, plural.Count(sum.Bytes, "byte"))
	}
	if len(amounts) == 0 {
		return "unknown"
	}
	return strings.Join(amounts, ", ")
}
