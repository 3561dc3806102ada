package lifecycle

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"example.com/millrace/agent/component"
)

// Catch turns a panic into a [*component.PanicError] in *err. It must be deferred.
func Catch(err *error) {
	if value := recover(); value != nil {
		*err = &component.PanicError{Value: value, Stack: debug.Stack()}
	}
}

// Guard calls a component's code, and returns its panic as an error.
func Guard(call func() error) (err error) {
	defer Catch(&err)
	return call()
}

// IsPanic reports whether err is a recovered panic.
func IsPanic(err error) bool {
	_, ok := errors.AsType[*component.PanicError](err)
	return ok
}

// Panics tells the supervisor that a component has panicked. A buffer of one is enough,
// because the supervisor checks every component when it receives a report.
type Panics chan error

// Report logs err and passes it on, if it is a panic in the component called who.
func (p Panics) Report(log *slog.Logger, who string, err error) {
	recovered, ok := errors.AsType[*component.PanicError](err)
	if !ok {
		return
	}
	log.Error("component panicked", "panic", fmt.Sprint(recovered.Value), "stack", string(recovered.Stack))
	select {
	case p <- fmt.Errorf("%s: %w", who, err):
	default:
	}
}
