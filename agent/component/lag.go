package component

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/millrace/internal/pace"
	"example.com/millrace/internal/plural"
)

// Lag is the input that waits for a source or a channel outside the agent, as in files
// or in a broker.
type Lag struct {
	Unit LagUnit `json:"unit"`
	// Unread is how much waits, in that unit.
	Unread int64 `json:"unread"`
	// Read is a running total of what has been read, in that unit. Only its growth matters.
	Read int64 `json:"-"`

	// Part is a constant noun for what the input is divided into, such as "file" or
	// "partition". The metrics have it in their names.
	Part string `json:"part"`
	// Parts counts those that the component follows, and Behind those with unread input.
	Parts  int `json:"parts"`
	Behind int `json:"behind"`
	// Worst are the five that have the most, the worst first. Their names may be paths, so
	// like [Condition.Err] they are only for local users.
	Worst []PartLag `json:"worst,omitempty"`
}

// A LagUnit is what a [Lag] is measured in.
type LagUnit string

// The units.
const (
	LagBytes  LagUnit = "bytes"
	LagEvents LagUnit = "events"
)

// PartLag is the lag of one file, partition or the like.
type PartLag struct {
	Name   string `json:"name"`
	Unread int64  `json:"unread"`
}

const worstParts = 5

// Add counts one part.
func (l *Lag) Add(name string, unread int64) {
	l.Parts++
	if unread <= 0 {
		return
	}
	l.Behind++
	l.Unread += unread
	part := PartLag{Name: name, Unread: unread}
	rank, _ := slices.BinarySearchFunc(l.Worst, part, func(a, b PartLag) int {
		return cmp.Or(cmp.Compare(b.Unread, a.Unread), cmp.Compare(a.Name, b.Name))
	})
	if rank < worstParts {
		l.Worst = slices.Insert(l.Worst[:min(len(l.Worst), worstParts-1)], rank, part)
	}
}

// String is safe to show to anyone, as in "2048 bytes unread in 3 files".
func (l Lag) String() string {
	unit := strings.TrimSuffix(string(l.Unit), "s")
	return plural.Count(l.Unread, unit) + " unread in " + plural.Count(l.Behind, l.Part)
}

const (
	conditionLagging    = "lagging"
	conditionLagUnknown = "lag_unknown"

	lagInterval = time.Second
	// lagWindow is the time over which the rate of reading is taken.
	lagWindow = 5 * time.Second
	// maxCatchUp is how long the unread input may take to read, at that rate. Size alone
	// says nothing: a busy flow is always megabytes behind, and a stalled one may be a line.
	maxCatchUp = time.Minute
	// measureTimeout is far more than a measurement takes on a disk that works.
	measureTimeout = 30 * time.Second
)

// WatchLag calls measure every second until ctx ends, and publishes the result. Run it in
// a goroutine of its own, so that it goes on while the component waits for its channels.
// measure may block, since monitoring reads only the latest result.
//
// The component has the condition "lagging" once it has been behind for five seconds, if
// at its rate in that time it would need over a minute to read what is waiting.
func (h *Health) WatchLag(ctx context.Context, measure func() Lag) {
	defer func() {
		h.lag.Store(nil)
		h.Clear(conditionLagging)
	}()
	var trend lagTrend
	for {
		lag := h.measureLag(measure)
		h.lag.Store(&lag)
		if trend.isLagging(lag) {
			h.Raise(laggingCondition(lag))
		} else {
			h.Clear(conditionLagging)
		}
		if !pace.Sleep(ctx, lagInterval) {
			return
		}
	}
}

func (h *Health) measureLag(measure func() Lag) Lag {
	raised := make(chan struct{})
	overdue := time.AfterFunc(measureTimeout, func() {
		defer close(raised)
		h.Raise(Condition{
			Kind: conditionLagUnknown, Summary: "the input does not respond, so the lag is unknown",
			NextStep: "Check the disk, mount or server that holds the input.",
		})
	})
	defer func() {
		if !overdue.Stop() {
			<-raised
			h.Clear(conditionLagUnknown)
		}
	}()
	return measure()
}

func laggingCondition(lag Lag) Condition {
	c := Condition{
		Kind: conditionLagging, Summary: "falling behind: " + lag.String(),
		NextStep: "Fix any problem of the channels and sinks after it. If they have none, add sinks or raise their batch size.",
	}
	if len(lag.Worst) > 0 {
		c.Err = fmt.Errorf("the furthest behind is %s, by %d %s", lag.Worst[0].Name, lag.Worst[0].Unread, lag.Unit)
	}
	return c
}

// A lagTrend decides from successive measurements whether a component is lagging.
type lagTrend struct {
	reads   []int64 // Lag.Read at each measurement since there was last no lag, for one lagWindow
	lagging bool
}

func (t *lagTrend) isLagging(lag Lag) bool {
	if lag.Unread == 0 {
		*t = lagTrend{}
		return false
	}
	t.reads = append(t.reads, lag.Read)
	if len(t.reads) <= int(lagWindow/lagInterval) {
		return false
	}
	read := lag.Read - t.reads[0]
	t.reads = slices.Delete(t.reads, 0, 1)
	limit := maxCatchUp
	if t.lagging {
		limit /= 2 // so that a lag near the limit does not come and go
	}
	t.lagging = lag.Unread > read*int64(limit/lagWindow)
	return t.lagging
}

// Lag returns a copy of what [Health.WatchLag] last measured, or nil if that is not running.
func (h *Health) Lag() *Lag {
	latest := h.lag.Load()
	if latest == nil {
		return nil
	}
	lag := *latest
	lag.Worst = slices.Clone(lag.Worst)
	return &lag
}
