package statusview

import (
	"slices"
	"time"

	"example.com/millrace/agent/internal/command"
)

// rateWindow is long enough that a flow of bursts does not read as mostly zero.
const rateWindow = 10 * time.Second

// Rates measures each component's rate from successive reports. Its zero value is ready to use.
type Rates struct{ counts map[componentID][]count }

type componentID struct{ role, name string }

// A count is a component's events at one time.
type count struct {
	time, started time.Time
	events        int64
}

// Update sets the rates in report, which must be the latest.
func (r *Rates) Update(report *command.Report) {
	counts := map[componentID][]count{}
	for i := range report.Components {
		c := &report.Components[i]
		id := componentID{c.Role, c.Name}
		// A component that a reload has replaced counts from zero again.
		earlier := slices.DeleteFunc(r.counts[id], func(then count) bool {
			return report.Time.Sub(then.time) > rateWindow || then.events > c.Events || !then.started.IsZero() && !then.started.Equal(c.Started)
		})
		if len(earlier) > 0 && report.Time.After(earlier[0].time) {
			c.Rate = float64(c.Events-earlier[0].events) / report.Time.Sub(earlier[0].time).Seconds()
		}
		counts[id] = append(earlier, count{report.Time, c.Started, c.Events})
	}
	r.counts = counts
}
