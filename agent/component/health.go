package component

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Severity says how much a [Condition] matters.
type Severity string

// The severities.
const (
	// Degraded means that the component works, but not fully or not safely.
	Degraded Severity = "degraded"
	// Failing means that the component moves no events. Its state is then ERROR.
	Failing Severity = "failing"
)

// A Condition is something that is wrong with a component now.
type Condition struct {
	// Kind is a constant in snake case, such as "unreadable_files". A component
	// has at most one condition of each kind, and the metrics use it as a label.
	Kind     string
	Severity Severity // Degraded if empty
	// Since is when the condition began. [Health.Raise] sets it if it is zero.
	Since time.Time
	// Summary is safe to show to anyone: it holds no path, address, setting or
	// event. If it is empty, Raise derives it from Err: see [WithSummary].
	Summary string
	// NextStep tells the operator what to do, in a sentence or two. It is as safe to show
	// as Summary, so it may name a key but not give its value. If it is empty, Raise
	// derives it from Err: see [WithNextStep].
	NextStep string
	// Err has the detail, which only the log and local users see. It may be nil.
	Err error
}

// A Loss is data that will never be delivered, and that no setting asked to drop.
type Loss struct {
	// Reason is a constant in snake case, such as "file_deleted". The metrics use it
	// as a label, and docs/agent/monitoring.md lists each one of the built-in components.
	Reason string
	// Events and Bytes say how much was lost. Either is zero if it is unknown.
	Events, Bytes int64
	// NextStep says how to prevent more, and is as safe to show as [Condition.NextStep].
	// It may be empty.
	NextStep string
}

// LossTotal is the sum of a component's losses for one reason.
type LossTotal struct {
	Loss
	// Reports counts the calls of [Health.ReportLoss], since the amounts may be unknown.
	Reports int64
	Latest  time.Time
	// Message is that of the latest report.
	Message string
}

// Health is how a component reports what is wrong with it. The log, the health
// checks, the metrics and the page all read it. It is safe for concurrent use.
type Health struct {
	log    *slog.Logger
	raised atomic.Bool         // whether there is any condition, so that Clear is cheap
	lag    atomic.Pointer[Lag] // nil unless WatchLag is running

	mu         sync.Mutex
	conditions map[string]Condition
	losses     map[string]LossTotal
}

// NewHealth returns a Health that logs each change to log.
func NewHealth(log *slog.Logger) *Health {
	return &Health{log: log, conditions: map[string]Condition{}, losses: map[string]LossTotal{}}
}

// Raise adds a condition and logs it. If there is one of that kind already, it is
// updated without a log line, and keeps its Since. The agent clears a component's
// conditions when it stops the component.
func (h *Health) Raise(c Condition) {
	c.Severity = cmp.Or(c.Severity, Degraded)
	summary, nextStep := explain(c.Err)
	c.Summary, c.NextStep = cmp.Or(c.Summary, summary), cmp.Or(c.NextStep, nextStep)
	h.mu.Lock()
	old, had := h.conditions[c.Kind]
	if c.Since.IsZero() {
		c.Since = cmp.Or(old.Since, time.Now())
	}
	h.conditions[c.Kind] = c
	h.raised.Store(true)
	h.mu.Unlock()
	if had && old.Severity == c.Severity {
		return
	}
	details := []any{"condition", c.Kind, "summary", c.Summary}
	if c.Err != nil {
		details = append(details, "error", c.Err)
	}
	details = append(details, "nextStep", c.NextStep)
	if c.Severity == Failing {
		h.log.Error("component is failing", details...)
	} else {
		h.log.Warn("component is degraded", details...)
	}
}

// Clear ends the condition of that kind, if there is one. It is cheap enough to
// call after each batch.
func (h *Health) Clear(kind string) {
	if !h.raised.Load() {
		return
	}
	h.mu.Lock()
	old, had := h.conditions[kind]
	delete(h.conditions, kind)
	h.raised.Store(len(h.conditions) > 0)
	h.mu.Unlock()
	if had {
		h.log.Info("component recovered", "condition", kind, "after", time.Since(old.Since).Round(time.Millisecond))
	}
}

// Update raises c with err as its Err or, if err is nil, clears it.
func (h *Health) Update(c Condition, err error) {
	if err == nil {
		h.Clear(c.Kind)
		return
	}
	c.Err = err
	h.Raise(c)
}

// Reset drops every condition without a log line. The losses stay.
func (h *Health) Reset() {
	h.mu.Lock()
	defer h.mu.Unlock()
	clear(h.conditions)
	h.raised.Store(false)
}

// Conditions returns the current conditions, the oldest first.
func (h *Health) Conditions() []Condition {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.SortedFunc(maps.Values(h.conditions), func(a, b Condition) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Kind, b.Kind))
	})
}

// ReportLoss logs a loss, and counts it by its reason. message is a constant that
// says what happened, which anyone may see, and details are as for [slog.Logger.Error].
func (h *Health) ReportLoss(loss Loss, message string, details ...any) {
	h.mu.Lock()
	total := h.losses[loss.Reason]
	total.Reason, total.NextStep, total.Message = loss.Reason, loss.NextStep, message
	total.Events += loss.Events
	total.Bytes += loss.Bytes
	total.Reports++
	total.Latest = time.Now()
	h.losses[loss.Reason] = total
	h.mu.Unlock()

	amounts := []any{"loss", loss.Reason}
	if loss.Events > 0 {
		amounts = append(amounts, "events", loss.Events)
	}
	if loss.Bytes > 0 {
		amounts = append(amounts, "bytes", loss.Bytes)
	}
	h.log.Log(context.Background(), slog.LevelError, message, append(amounts, details...)...)
}

// Losses returns the totals so far, in the order of their reasons.
func (h *Health) Losses() []LossTotal {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.SortedFunc(maps.Values(h.losses), func(a, b LossTotal) int { return cmp.Compare(a.Reason, b.Reason) })
}
