package lifecycle

import (
	"context"
	"time"

	"example.com/millrace/agent/component"
	"example.com/millrace/agent/internal/background"
)

// A Task is a goroutine that runs a component's code. That code may ignore its context,
// so every wait for a task has a deadline, or ends when the agent stops. A nil Task
// counts as ended.
type Task struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
}

// Spawn runs work with the values of ctx, until the task itself is stopped. It first
// waits for the previous tasks, which may be nil, so that a component never has two
// users even when the agent has given up waiting for the first.
func Spawn(ctx context.Context, work func(context.Context), previous ...*Task) *Task {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	t := &Task{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		defer cancel(nil)
		for _, p := range previous {
			p.Wait(context.Background(), time.Time{})
		}
		work(ctx)
	}()
	return t
}

// Stop ends the task's context, and tells its code how long it has to return.
func (t *Task) Stop(deadline time.Time) { t.cancel(&component.Stopping{Deadline: deadline}) }

// Wait reports whether the task has ended, by deadline and before ctx has. A zero
// deadline means none.
func (t *Task) Wait(ctx context.Context, deadline time.Time) bool {
	return t == nil || Await(ctx, t.done, deadline)
}

// HasEnded reports whether the task has ended, without waiting.
func (t *Task) HasEnded() bool { return t == nil || background.IsClosed(t.done) }
