package statusview

import (
	"cmp"
	"fmt"
	"time"

	"example.com/millrace/agent/internal/deadletter"
	"example.com/millrace/internal/plural"
)

// maxReasons is as many as a person will read.
const maxReasons = 20

// DeadLetters lays out the summary of the dead-letter file at path.
func DeadLetters(path string, groups []*deadletter.Group, width int) string {
	if len(groups) == 0 {
		return "no dead letters\n"
	}
	var total int64
	for _, g := range groups {
		total += g.Events
	}
	// The path is not wrapped, so that it can be copied.
	p, now := &page{width: width, lines: []string{plural.Count(total, "dead letter") + " in " + clean(path)}}, time.Now()
	digits := len(fmt.Sprint(total))
	for _, g := range groups[:min(len(groups), maxReasons)] {
		when := ""
		if !g.First.IsZero() {
			when = ", " + formatTime(g.First, now)
		}
		if last := ", " + formatTime(g.Last, now); !g.First.IsZero() && last != when {
			when += " to " + formatTime(g.Last, now)
		}
		p.blank()
		p.wrap(fmt.Sprintf("%*d  ", digits, g.Events), cmp.Or(g.Component, "no component")+when+"\n"+shorten(g.Reason, maxDetail))
	}
	if len(groups) > maxReasons {
		p.blank()
		p.wrap("", fmt.Sprintf("%s and %s, which --json lists", ellipsis, plural.Count(len(groups)-maxReasons, "rarer reason")))
	}
	return p.String()
}
