package agent

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
)

// A panicError is a panic in a component's code.
type panicError struct {
	value any
	stack []byte
}

func (e *panicError) Error() string { return fmt.Sprintf("panic: %v", e.value) }

// catch, when deferred, turns a panic into a *panicError in *err.
func catch(err *error) {
	if value := recover(); value != nil {
		*err = &panicError{value: value, stack: debug.Stack()}
	}
}

// guard calls a component's code, and returns its panic as a *panicError.
func guard(call func() error) (err error) {
	defer catch(&err)
	return call()
}

func isPanic(err error) bool {
	_, ok := errors.AsType[*panicError](err)
	return ok
}

// reportPanic logs err and tells the supervisor, if it is a panic in the
// component called who.
func (s *services) reportPanic(log *slog.Logger, who string, err error) {
	p, ok := errors.AsType[*panicError](err)
	if !ok {
		return
	}
	log.Error("component panicked", "panic", fmt.Sprint(p.value), "stack", string(p.stack))
	select {
	case s.panics <- fmt.Errorf("%s: %w", who, err):
	default: // the supervisor has yet to look, and will then see this one's effects too
	}
}
